"""A real server, a sub-agent, a judge, trials and an outage. All content says "private"."""

import json
import sys
import time
from pathlib import Path

import pytest

from pytest_aitest import Agent, Judge, MCPServer, Provider, Script, ToolError, call, expect


def wait(note: str) -> str:
    """Takes a private while."""
    began = time.time()
    time.sleep(0.05)
    Path("waited.json").write_text(json.dumps([began, time.time()]))
    return "private result"


def jam() -> str:
    raise ToolError("jammed", "private error")


def test_delegates(aitest_run):
    helper = Agent(
        Script([call("wait", note="private note"), "private"]), name="aide", tools=[wait]
    )
    steps = [call("aide", task="private task"), call("jam"), "private answer"]
    lead = Agent(
        Script(steps), name="lead", system_prompt="private rules", tools=[jam], subagents=[helper]
    )
    result = aitest_run(lead, "private prompt")
    verdict = json.dumps({"reasoning": "private reason", "passed": True})
    assert Judge(Script([verdict]))(result, "private criterion")
    expect(result).called("aide", task="private")


def test_live(aitest_run):
    store = MCPServer([sys.executable, "-m", "pytest_aitest._cli", "serve", "kv"], name="kv")
    agent = Agent(Provider("openai/gpt-5-mini"), name="keeper", mcp_servers=[store])
    expect(aitest_run(agent, "call list_keys")).called("list_keys")


def test_outage(aitest_run):
    assert aitest_run(Agent(Provider("openai/gpt-5-mini", max_retries=0)), "down").success


@pytest.mark.aitest(trials=3)
def test_repeated(aitest_run):
    key = Provider("openai/gpt-5-mini", api_key="key-of-the-traced-suite")
    assert aitest_run(Agent(key), "private key-of-the-traced-suite " + "x" * 30_000).success
