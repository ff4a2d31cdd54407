"""What is wrong or looked for lies deep: in a list of objects, and in one run of one trial."""

import itertools

import pytest

from pytest_aitest import Agent, Script, call

TRIALS = itertools.count(1)


def file(entries: list[dict[str, str]]) -> str:
    """Files entries."""
    return "filed"


def close() -> str:
    """Closes the books."""
    return "closed"


def test_files_many(aitest_run):
    entries = [{"kind": kind, "note": "n" * 100} for kind in ["a", "b", 4242, "d", "e"]]
    assert aitest_run(Agent(Script([call("file", entries=entries), "Done."]), tools=[file]), "File")


@pytest.mark.aitest(trials=3)
def test_closes_once(aitest_run):
    trial = next(TRIALS)
    for run in range(1, 6):
        steps = [call("close")] * ((trial, run) == (2, 4))
        assert aitest_run(Agent(Script([*steps, "Done."]), tools=[close]), "Go on")
