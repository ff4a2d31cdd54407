"""Tests with known pass counts, from which reports to compare are put together."""

import itertools
import os
from collections import defaultdict

import pytest

from pytest_aitest import Agent, Provider, Script

COUNTS = [(0, 1), (1, 1), (0, 3), (3, 3), (0, 4), (4, 4), (3, 7), (20, 20), (12, 20)]
COUNTS += [(passes, 10) for passes in (0, 2, 5, 6, 7, 8, 9, 10)]
TRIAL = defaultdict(itertools.count)


def look() -> str:
    """Looks around."""
    return "a shelf"


def take() -> str:
    """Takes what is there."""
    return "a pen"


LIVE = Agent(Provider("openai/gpt-5-mini", max_retries=0), tools=[look, take], name="clerk")


def case(passes, n):
    marks = [pytest.mark.aitest(trials=n)] if n > 1 else []
    return pytest.param(passes, marks=marks, id=f"live-{passes}-{n}")


@pytest.mark.parametrize("passes", [case(*counts) for counts in COUNTS])
def test_live(aitest_run, request, passes):
    assert aitest_run(LIVE, "hello")
    assert next(TRIAL[request.node.name]) < passes


@pytest.mark.parametrize("word", ["yes", "no"], ids=["script-pass", "script-fail"])
def test_scripted(aitest_run, word):
    said = os.environ.get("SAYS", word)
    assert aitest_run(Agent(Script([said]), name="clerk"), "hello").final_response == "yes"


@pytest.mark.parametrize("prompt", ["call look", "call take take"], ids=["looks", "takes"])
def test_calls(aitest_run, prompt):
    assert aitest_run(LIVE, prompt)


@pytest.mark.parametrize("prompt", ["down"], ids=["outage"])
def test_outage(aitest_run, prompt):
    assert aitest_run(LIVE, prompt)


@pytest.mark.parametrize("reason", ["not today"], ids=["skipped"])
def test_skipped(aitest_run, reason):
    pytest.skip(reason)
