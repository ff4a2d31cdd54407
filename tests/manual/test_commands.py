"""The commands of these pages succeed in order, in a shell, and print what the page shows."""

import re
import subprocess

import pytest

from support import PATIENCE
from support.drafting import Model, published
from support.manual.pages import PAGES
from support.vendors import LightChat


def follow(page, folder):
    page.save_files(folder)
    assert page.commands()
    for command, shown in page.commands():
        done = subprocess.run(
            command, shell=True, cwd=folder, capture_output=True, text=True, timeout=3 * PATIENCE
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        assert [line for line in done.stdout.splitlines() if line in shown] == shown, done.stdout


@pytest.fixture
def folder(suite, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p aitest -p xdist")
    return suite.path


@pytest.mark.usefixtures("programs")
def test_the_readme_leads_from_a_published_server_to_a_green_replay(folder, serve, monkeypatch):
    model = serve(LightChat(respond=Model(published.MEMORY)))
    monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
    block = PAGES["README"].blocks("sh")[0].text.replace("\\\n", " ")
    _install, export, tools, draft, replay, mend = re.findall(r"(?m)^\w.*", block)

    def run(*commands, status=0):
        script = " && ".join(commands)
        done = subprocess.run(
            script, shell=True, cwd=folder, capture_output=True, text=True, timeout=3 * PATIENCE
        )
        assert done.returncode == status, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    assert "9 tools" in run(tools)
    # Two tests, since each starts the server several times.
    run(export, draft.replace(" -- ", " --count 2 -- "))
    asked = len(model.requests)

    assert "2 runs (2 replayed)" in run(replay)
    assert (folder / "report.html").is_file()
    assert (folder / "tests/cassettes").is_dir()
    assert "too few" in run(export, mend, status=1).lower()
    assert len(model.requests) == asked


def test_getting_started(folder, openai):
    follow(PAGES["getting-started"], folder)

    assert len(openai.formats) == 8, "three to try, five to draft, and none to replay"
    assert (folder / "report.html").is_file()


def test_the_readmes_first_test_records_and_then_replays_with_no_key(suite, openai, monkeypatch):
    suite.write(PAGES["README"].blocks("python")[0].text, prelude=False)

    suite.run("--aitest-mode=record").assert_outcomes(passed=1)
    monkeypatch.delenv("OPENAI_API_KEY")
    replayed = suite.run("--aitest-mode=replay")

    replayed.assert_outcomes(passed=1)
    assert openai.formats == ["chat", "responses", "responses"]
    assert "unknown" not in replayed.stdout.str(), "its model has a price"


def test_ci(folder, suite, openai):
    suite.write(PAGES["README"].blocks("python")[0].text, "tests/bank/test_bank.py", prelude=False)
    suite.write(PAGES["servers"].blocks("python")[0].text, "tests/kv/test_kv.py", prelude=False)

    follow(PAGES["ci"], folder)

    assert suite.report("all.json")["summary"]["passed"] == 2
    assert suite.report("branch.json")["comparison"]["verdict"] == "inconclusive"


def test_program(folder):
    follow(PAGES["program"], folder)
