"""A run that dies with no chance to write a report."""

import os

from pytest_aitest import Agent, Script

AGENT = Agent(Script(["Done."]))


def test_ends(aitest_run):
    assert aitest_run(AGENT, "Go")


def test_dies(aitest_run):
    assert aitest_run(AGENT, "Go")
    os._exit(9)
