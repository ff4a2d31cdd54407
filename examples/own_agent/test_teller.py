"""Tests for an agent that has its own loop and knows nothing of aitest.

See docs/reference/gateway.md.
"""

import pytest

from pytest_aitest import Agent, Fault, MCPServer, Script, call, expect

pytest.importorskip("pydantic_ai", reason="needs: pip install 'pydantic-ai-slim[mcp,openai]'")

import teller

BANK = MCPServer("aitest serve bank")
TRANSFER = call("transfer", from_account="checking", to_account="savings", amount=200)
BALANCES = call("get_all_balances")


@pytest.fixture
def ask(aitest_run, monkeypatch):
    """Runs the teller with the script as its model, and gives its answer and aitest's result."""
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")

    async def through_gateway(request, script, faults=()):
        agent = Agent(script, name="pydantic-ai teller", mcp_servers=[BANK])
        async with aitest_run.attach(agent, faults=faults) as gateway:
            for name, value in gateway.env.items():
                monkeypatch.setenv(name, value)
            answer = await teller.ask(request, bank_url=gateway.mcp_url)
        return answer, gateway.result

    return through_gateway


async def test_it_converts_with_its_own_tool_and_pays_with_the_banks(ask):
    script = Script([call("euros_to_dollars", euros=160), TRANSFER, BALANCES, "I moved $200."])

    answer, result = await ask("Move 160 euros into savings.", script)

    assert answer == "I moved $200."
    expect(result).succeeded().no_errors().called_in_order("euros_to_dollars", "transfer")
    expect(result).tool_returned("euros_to_dollars", "200.0")
    expect(result).tool_returned("get_all_balances", {"checking": 1300, "savings": 3200})


async def test_it_tells_the_model_when_the_bank_fails(ask):
    script = Script([TRANSFER, "The bank is closed."])
    closed = Fault.error("transfer", "closed for maintenance")

    _, result = await ask("Move $200 into savings.", script, [closed])

    expect(result).succeeded().tool_failed("transfer").called_times("transfer", 1)
    assert "closed for maintenance" in script.requests[-1].messages[-1].content


async def test_it_outlasts_a_rate_limit(ask):
    """aitest does not retry for it: this is the teller's own error handling."""
    limited = Fault.model(status=429, retry_after=0.01, times=2)

    _, result = await ask("Move $200 into savings.", Script([TRANSFER, "Moved."]), [limited])

    expect(result).succeeded().called_exactly(TRANSFER)
