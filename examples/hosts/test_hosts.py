"""One test in aitest's own loop and in four coding agents. A script plays the model."""

import pytest

from pytest_aitest import Agent, MCPServer, Script, call, expect

BANK = MCPServer(["aitest", "serve", "bank"], name="bank")


@pytest.mark.parametrize("host", [None, "claude-code", "codex", "gemini-cli", "opencode"])
def test_pays(aitest_run, host):
    script = Script([call("withdraw", account="checking", amount=100), "Paid."])

    result = aitest_run(Agent(script, mcp_servers=[BANK], host=host), "Pay $100")

    expect(result).succeeded().executed("withdraw", amount=100)
    expect(result).tool_returned("withdraw", lambda paid: paid["balances"]["checking"] == 1400)
