"""What the slips of test_slips.py are written with. Each slip is appended as a test."""

import asyncio  # noqa: F401
import json
import os
import re  # noqa: F401
import sys
import warnings  # noqa: F401
from concurrent.futures import ThreadPoolExecutor  # noqa: F401
from dataclasses import dataclass, replace  # noqa: F401
from unittest import mock  # noqa: F401

import pytest

from pytest_aitest import *  # noqa: F403
from pytest_aitest import Agent, MCPServer, Provider, Reply, Script, call

KV = MCPServer([sys.executable, "-m", "pytest_aitest.testing.mcp_server"])
YES, NO = (json.dumps({"explanation": "So.", "passed": passed}) for passed in (True, False))
SCORES = json.dumps({"explanation": "So.", "scores": {"tone": 1}})


def look(n: int = 0) -> str:
    """Looks."""
    return "seen"


def delete() -> str:
    """Deletes."""
    return "gone"


def picky() -> str:
    """Asserts."""
    raise AssertionError("not like that")


def scripted(*steps, **fields):
    return Agent(Script(steps or [call("look"), "Done"]), tools=[look, delete, picky], **fields)


def hosted(model, **fields):
    """The stand-in behaves as the model's name says."""
    provider = Provider(
        f"openai/{model}", api_base=os.environ["STAND_IN"], api_key="k", max_retries=0
    )
    return Agent(provider, tools=[look, delete], **fields)


def delegating(below=None):
    below = below or scripted(call("delete"), "Deleted", name="helper")
    return scripted(call("helper", task="Go"), "Done", subagents=[below])


@pytest.fixture
def run(aitest_run):
    return aitest_run


@pytest.fixture
def r(aitest_run):
    return aitest_run(scripted(), "Go")


@pytest.fixture
def cut(aitest_run):
    return aitest_run(scripted(Reply(calls=[call("look")]), call("delete")), "Go", max_turns=1)
