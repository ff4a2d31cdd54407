"""`aitest mend` over pytest and cargo test, against a stand-in that reads descriptions."""

import json
import re
import signal
import subprocess

import pytest

from support import PATIENCE, eventually
from support.mending import HONEST, Model, add_city_suite
from support.paths import TESTS
from support.reports.project import PROGRAM
from support.rust_tests import CARGO_TEST, library
from support.vendors import Hang, LightChat, Raw


@pytest.fixture
def mend(project, serve):
    add_city_suite(project.path)
    project.env |= {"AGENT_MODEL": "openai/gpt-4o-mini", "CITIES": "2"}

    def run(*flags, model=None, command=("pytest",), status=0):
        run.model = model or Model()
        run.mock = project.use(serve(LightChat(respond=run.model)))
        words = ["--trials=1", "--out=out", "--json", *flags, "--", *command]
        return json.loads(project.aitest("mend", *words, status=status).stdout)

    return run


def git(project, *words):
    assert project.run("git", *words).returncode == 0


def test_a_mend_is_proved_on_tests_that_the_rewriter_never_saw(mend, project):
    flags = ["-x", "--aitest-mode=record", "--aitest-json=mine.json", "--aitest-trials=5"]

    mended = mend(
        model=Model(HONEST | {"no_such_tool": "Dropped alone."}), command=["pytest", *flags]
    )

    sealed = mended["sealed"]
    assert (mended["verdict"], sealed["tests"], sealed["after"]) == ("better", 12, 1)
    assert sealed["p_value"] == pytest.approx(0.5 ** round(12 * (1 - sealed["before"])))
    assert mended["requests"] == len(mend.mock.requests)
    assert project.load("out/variant.json") == {
        "format_version": 1,
        "tools": {name: {"description": text} for name, text in sorted(HONEST.items())},
    }
    [question] = mend.model.questions
    assert "city_report.city" in json.dumps(question["response_format"])
    assert not any(prompt in json.dumps(question) for prompt in mend.model.prompts[-24:])
    assert "<ins>+ Orders a taxi in a city.</ins>" in project.text("out/report.html")
    assert not {"cassettes", "mine.json"} & {path.name for path in project.path.iterdir()}
    assert "24 passed" in project.run("pytest", "--aitest-variant=out/variant.json").stdout


def test_it_mends_a_suite_of_cargo_test(mend, project):
    library()
    project.env["CITY_SERVER"] = str(TESTS / "mending/samples/city_server.py")

    mended = mend(command=[*CARGO_TEST, "--", "--ignored", "to_mend::"])

    assert (mended["verdict"], mended["sealed"]["tests"]) == ("better", 6)


def test_a_second_attempt_has_its_p_value_doubled_whatever_its_seed(mend):
    mend()

    sealed = mend("--seed=7")["sealed"]

    assert sealed["attempts"] == 2
    assert sealed["p_value"] == pytest.approx(2 * 0.5 ** round(12 * (1 - sealed["before"])))


def test_an_attempt_stored_in_format_1_counts(mend, project):
    (project.path / ".aitest").mkdir()
    stored = (TESTS / "mending/attempts_format_1.json").read_text()
    (project.path / ".aitest/mend-attempts.json").write_text(stored)

    assert mend()["sealed"]["attempts"] == 2


def test_a_gain_that_is_too_small_is_not_proved_and_not_applied(mend, project):
    git(project, "init")
    git(project, "add", ".")

    mended = mend("--apply", model=Model({"city_request": HONEST["city_request"]}), status=1)

    assert mended["verdict"] == "not_proved"
    assert not (project.path / "out/variant.json").exists()
    git(project, "diff", "--exit-code")


def test_candidates_that_copy_or_bloat_are_dropped_with_no_run(mend):
    copying = {"city_request": "Orders a taxi, as in Oslo or Lima."}
    bloated = {"city_request": "Orders a taxi. " + "It really does. " * 200}

    mended = mend(model=Model(copying, bloated, {"city_record": "Handles records."}), status=1)

    assert re.search("copies.*\n.*tokens\n.*mends none", "\n".join(mended["candidates"]))
    assert (len(mend.model.prompts), mended["sealed"]["p_value"]) == (12 + 8, None)


def test_too_few_tests_cost_nothing_and_one_prompt_counts_once(mend, project):
    (project.path / "test_city.py").write_text("""
import pytest
from pytest_aitest import Agent, MCPServer, Script

@pytest.mark.parametrize("model", ["openai/a", "openai/b", "openai/c"])
@pytest.mark.parametrize("number", range(4))
def test_it(aitest_run, model, number):
    aitest_run(Agent(model), f"Say {number}")

@pytest.mark.session("talk")
class TestTalk:
    def test_one(self, aitest_run): aitest_run(Agent("openai/a"), "First")
    def test_two(self, aitest_run): aitest_run(Agent("openai/a"), "Second")

def test_scripted(aitest_run):
    aitest_run(Agent(Script(["Hi"])), "Hello")

def test_remote(aitest_run):
    far = MCPServer(url="http://127.0.0.1:1", name="far")
    aitest_run(Agent("openai/a", mcp_servers=[far]), "Go")
""")

    mended = mend(status=1)

    assert (mended["verdict"], mend.mock.requests) == ("too_few_tests", [])
    assert re.search("there are 5 live.*fewer than 9", mended["summary"])
    assert mended["left_out"] == {"far": ["test_city.py::test_remote"]}
    assert "aitest draft" in mended["next"][0]


def test_a_crash_is_listed_apart_and_is_nothing_to_mend(mend, project):
    server = project.text("city_server.py").replace(
        'return {"content"', 'sys.exit(1)\n        return {"content"'
    )
    (project.path / "city_server.py").write_text(server)

    mended = mend()

    assert (mended["verdict"], mend.model.questions) == ("nothing_to_mend", [])
    assert all("ends its server" in why for why in mended["unmendable"].values())


def test_outages_make_it_incomplete(mend, project):
    model = Model()
    suite = project.text("test_city.py").replace("max_tokens=80", "max_retries=0")
    (project.path / "test_city.py").write_text(suite)
    down = Raw(503, {"error": {"message": "the provider is down"}})

    mended = mend(model=lambda body: down if len(model.prompts) >= 30 else model(body), status=1)

    assert (mended["verdict"], mended["sealed"]["after"]) == ("incomplete", None)
    assert "the provider is down" in mended["summary"]


def test_a_limit_holds_across_workers_and_keeps_the_sealed_runs_affordable(mend):
    workers = ["pytest", "-p", "xdist", "-n2"]

    short = mend("--max-requests=47", command=workers, status=1)
    assert (short["verdict"], len(mend.mock.requests)) == ("incomplete", 47 - 30)

    resumed = mend("--max-requests=40", command=workers)
    assert (resumed["verdict"], resumed["requests"], mend.model.questions) == ("better", 8 + 24, [])


def test_after_ctrl_c_it_goes_on_without_paying_twice(mend, project, serve):
    model = Model()
    mock = project.use(serve(LightChat(*[model] * 30, Hang())))
    command = [PROGRAM, "mend", "--trials=1", "--", "pytest"]
    with subprocess.Popen(
        command, cwd=project.path, env=project.env, stdout=subprocess.PIPE
    ) as mending:
        eventually(lambda: len(mock.requests) == 31)
        mending.send_signal(signal.SIGINT)
        assert b"Incomplete: it was interrupted" in mending.communicate(timeout=PATIENCE)[0]

    resumed = mend()

    assert (resumed["verdict"], resumed["sealed"]["attempts"]) == ("better", 1)
    assert 30 + resumed["requests"] == 12 + 1 + 12 + 24


def test_apply_edits_only_what_stands_once_and_can_be_undone(mend, project):
    (project.path / "other.py").write_text('NOTE = "Handles a city status."\n')
    (project.path / "README.md").write_text("Handles a city report.\n")
    original = project.text("city_server.py")
    git(project, "init")
    git(project, "add", ".")
    quoted = 'Orders a "taxi"\\cab.\n"); import os #'

    said = "\n".join(mend("--apply", model=Model(HONEST | {"city_request": quoted}))["next"])

    assert "Edit city_status yourself, as above: its old text occurs more than once" in said
    assert "The server now says what was proved" in said
    listed = json.loads(project.aitest("tools", "--json", "python", "city_server.py").stdout)
    assert [tool["description"] for tool in listed[:3]] == [
        HONEST["city_report"],
        quoted,
        "Handles a city status.",
    ]
    git(project, "apply", "-R", "out/applied.patch")
    assert project.text("city_server.py") == original


def test_apply_says_when_the_server_runs_from_a_build(mend, project):
    (project.path / "source.py").write_text(project.text("city_server.py"))
    git(project, "init")
    git(project, "add", "source.py")

    assert "It may need building" in "\n".join(mend("--apply")["next"])


def test_a_command_that_runs_no_agent_test_is_bad_input(project):
    assert "ran no agent test" in project.aitest("mend", "--", "pytest", status=2).stderr
    assert "cannot start" in project.aitest("mend", "--", "no-such-runner", status=2).stderr
