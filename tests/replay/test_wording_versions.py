"""A cassette replays under the wording and the defaults that it was recorded with.

The cassettes in wording_1 are from the first release. Never edit them or record them again: if
they fail, so do those that users have committed.
"""

import json
import shutil
from pathlib import Path

import pytest

from pytest_aitest import ReplayError
from support.manual.model import respond
from support.vendors.openai_service import OpenAIService

KEPT = Path(__file__).with_name("wording_1")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.json")}


def test_cassettes_of_wording_1_replay_untouched(suite):
    shutil.copytree(KEPT, suite.path, dirs_exist_ok=True)

    for mode in ("replay", "auto", "refresh"):
        suite.run("suite.py", "whole_server.py", f"--aitest-mode={mode}").assert_outcomes(passed=14)

    assert contents(suite.path / "cassettes") == contents(KEPT)


def test_recording_again_moves_a_cassette_to_the_current_wording(suite, serve, monkeypatch):
    openai = serve(OpenAIService(respond=respond))
    monkeypatch.setenv("OPENAI_BASE_URL", openai.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", openai.api_key)
    shutil.copytree(KEPT, suite.path, dirs_exist_ok=True)
    source = suite.path / "suite.py"
    source.write_text(source.read_text().replace("gpt-5-mini", "gpt-6-luna"))
    chosen = ["suite.py", "-k", "plain or default"]

    suite.run(*chosen, "--aitest-mode=record").assert_outcomes(passed=3, deselected=9)
    suite.run(*chosen, "--aitest-mode=replay").assert_outcomes(passed=3, deselected=9)

    stored = map(json.loads, contents(suite.path / "cassettes").values())
    new = {cassette["test"]: cassette for cassette in stored if "wording_version" in cassette}
    assert {test: (new[test]["format_version"], new[test]["wording_version"]) for test in new} == {
        "test_plain_run": (2, 2),
        "test_default_judge": (2, 2),
        "test_default_optimizer": (2, 2),
    }
    judges = [run for test in new.values() for run in test["runs"] if run["agent"] == "judge"]
    assert {run["model"] for run in judges} == {"openai/gpt-6.1-terra"}


def test_a_scripted_judge_is_not_held_to_an_old_cassettes_wording(suite):
    shutil.copytree(KEPT, suite.path, dirs_exist_ok=True)
    source = suite.path / "suite.py"
    scripted = """
from pytest_aitest import Judge, Script

def test_plain_run(summed):
    assert Judge(Script(['{"explanation": "It is so.", "passed": true}']))(summed, "Adds")
"""
    source.write_text(source.read_text() + scripted)

    suite.run("suite.py::test_plain_run", "--aitest-mode=replay").assert_outcomes(passed=1)


def test_a_newer_wording_is_refused_with_the_fix(project, model, agent):
    model.queue("Hello")
    project.ask("record", agent())
    project.cassette.write_text(json.dumps(project.recorded | {"wording_version": 99}))

    with pytest.raises(ReplayError, match=r"it has wording 99, .* upgrade aitest"):
        project.ask("replay", agent())


def test_a_cassette_of_format_2_replays(suite):
    shutil.copytree(KEPT.with_name("format_2"), suite.path, dirs_exist_ok=True)

    suite.run("suite.py", "--aitest-mode=replay").assert_outcomes(passed=5)
