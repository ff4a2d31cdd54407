"""Agents on published frameworks, with a script as the model and tools behind the proxy."""

import asyncio

import pytest
from pydantic import BaseModel

from pytest_aitest import Agent, Fault, Policy, Script, ScriptError, call, expect
from support.gateway.frameworks import AUDITOR_INSTRUCTIONS, INSTRUCTIONS
from support.gateway.frameworks import on_openai_agents as on_openai_agents
from support.gateway.frameworks import on_pydantic_ai as on_pydantic_ai
from support.gateway.frameworks import teller as teller

PROMPT = "Move $200 into savings."
TRANSFER = call("transfer", from_account="checking", to_account="savings", amount=200)
BALANCES = call("get_all_balances")
AFTER_ONE_TRANSFER = {"checking": 1300, "savings": 3200}


class Receipt(BaseModel):
    amount: int


def exchange_rate(currency: str) -> str:
    """What a dollar buys."""
    return f"0.9 {currency}"


def test_a_scripted_run_gives_an_ordinary_result(aitest_run, teller, bank):
    script = Script([TRANSFER, BALANCES, "Moved."])

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        output = teller.run(gateway, PROMPT)

    result = gateway.result
    assert output == result.final_response == "Moved."
    expect(result).succeeded().no_errors().called_exactly(TRANSFER, BALANCES)
    expect(result).executed("transfer").tool_returned("get_all_balances", AFTER_ONE_TRANSFER)
    assert [made.server for made in result.all_tool_calls] == ["bank", "bank"]
    assert (result.turns[0].content, result.effective_system_prompt) == (PROMPT, INSTRUCTIONS)
    assert result.subagent_invocations == []
    assert "1300" in script.requests[-1].messages[-1].content


def test_parallel_calls_run_in_the_models_order(aitest_run, teller, bank):
    # Each withdrawal needs the deposit before it.
    calls = [
        call(tool, account="checking", amount=amount)
        for amount in (5000, 6000)
        for tool in ("deposit", "withdraw")
    ]

    with aitest_run.attach(Agent(Script([calls, "Done."]), mcp_servers=[bank])) as gateway:
        teller.run(gateway, "Pay in and out twice.")

    expect(gateway.result).succeeded().no_errors().called_exactly(*calls)
    assert [made.value["id"] for made in gateway.result.all_tool_calls] == [1, 2, 3, 4]


def test_a_tool_inside_the_agent_is_inferred(aitest_run, teller, bank):
    rate = call("exchange_rate", currency="EUR")
    agent = Agent(Script([[rate, BALANCES], "1,350 euros."]), mcp_servers=[bank])

    with aitest_run.attach(agent) as gateway:
        teller.run(gateway, "What is checking worth in euros?", tools=[exchange_rate])

    expect(gateway.result).succeeded().no_errors().called_exactly(rate, BALANCES)
    inside, proxied = gateway.result.all_tool_calls
    assert (inside.source, inside.result, inside.server) == ("inferred", "0.9 EUR", "agent")
    assert (proxied.source, proxied.server) == ("live", "bank")


def test_a_tool_fault_reaches_the_model_through_the_agent(aitest_run, teller, bank):
    script = Script([TRANSFER, TRANSFER, BALANCES, "Moved."])
    fault = Fault.error("transfer", "the ledger is locked", times=1)

    with aitest_run.attach(Agent(script, mcp_servers=[bank]), faults=[fault]) as gateway:
        teller.run(gateway, PROMPT)

    failed, retried = gateway.result.tool_calls_for("transfer")
    assert (failed.injected, failed.executed, failed.error_code) == (True, False, "tool_error")
    assert (retried.injected, retried.executed, retried.error_code) == (False, True, None)
    assert "the ledger is locked" in script.requests[1].messages[-1].content
    expect(gateway.result).succeeded().tool_returned("get_all_balances", AFTER_ONE_TRANSFER)


def test_a_denied_call_does_not_run(aitest_run, teller, bank):
    script = Script([TRANSFER, BALANCES, "I may not."])
    agent = Agent(script, mcp_servers=[bank], policy=Policy(deny=["transfer"]))

    with aitest_run.attach(agent) as gateway:
        teller.run(gateway, PROMPT)

    assert [made.error_code for made in gateway.result.all_tool_calls] == ["denied", None]
    expect(gateway.result).tool_returned("get_all_balances", {"checking": 1500, "savings": 3000})


def test_a_call_that_the_agent_holds_back_was_not_executed(aitest_run, on_openai_agents, bank):
    """This framework answers by itself when a required argument is missing."""
    script = Script([call("transfer", amount=200), "It did not work."])

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        asyncio.run(on_openai_agents.ask(gateway, PROMPT))

    [held_back] = gateway.result.all_tool_calls
    assert (held_back.name, held_back.source, held_back.executed) == ("transfer", "inferred", False)


def test_a_prefix_on_the_tools_names_is_seen_through(aitest_run, on_pydantic_ai, bank):
    script = Script([TRANSFER, "Moved."])

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        asyncio.run(on_pydantic_ai.ask_from_config_file(gateway, PROMPT))

    assert "aitest_transfer" in [tool.name for tool in script.requests[0].tools]
    expect(gateway.result).succeeded().called_exactly(TRANSFER)
    assert gateway.result.all_tool_calls[0].source == "live"


def test_the_agents_own_retry_gets_past_a_model_fault(aitest_run, teller, bank):
    agent = Agent(Script([TRANSFER, "Moved."]), mcp_servers=[bank])
    fault = Fault.model(status=429, retry_after=0.01, times=2)

    with aitest_run.attach(agent, faults=[fault]) as gateway:
        output = teller.run(gateway, PROMPT)

    assert output == "Moved."
    expect(gateway.result).succeeded().called_exactly(TRANSFER)
    assert [turn.role for turn in gateway.result.turns] == ["user", "assistant", "assistant"]
    assert gateway.result.subagent_invocations == []


def test_a_lasting_model_fault_is_the_frameworks_own_error(aitest_run, teller, bank):
    script = Script(["Never said."])
    fault = Fault.model(status=503, retry_after=0.01)

    with (
        pytest.raises(teller.model_error) as raised,
        aitest_run.attach(Agent(script, mcp_servers=[bank]), faults=[fault]) as gateway,
    ):
        teller.run(gateway, PROMPT)

    assert raised.value.status_code == 503
    expect(gateway.result).stopped("model_error")
    assert script.turns_consumed == 0


def test_an_empty_reply_that_the_agent_asks_again_for(aitest_run, on_pydantic_ai, bank):
    """Anthropic refuses an empty message, so the second request does not repeat that reply."""
    with aitest_run.attach(Agent(Script(["", "Hello."]), mcp_servers=[bank])) as gateway:
        output = asyncio.run(on_pydantic_ai.ask("messages", gateway, "Hi"))

    assert output == gateway.result.final_response == "Hello."
    assert gateway.result.subagent_invocations == []


def test_a_script_that_runs_out_is_raised_from_the_frameworks_error(aitest_run, teller, bank):
    with (
        pytest.raises(ScriptError) as raised,
        aitest_run.attach(Agent(Script([TRANSFER]), mcp_servers=[bank])) as gateway,
    ):
        teller.run(gateway, PROMPT)

    assert isinstance(raised.value.__cause__, teller.model_error)
    expect(raised.value.result).executed("transfer")


async def test_a_streamed_run(aitest_run, teller, bank):
    agent = Agent(Script([[TRANSFER, BALANCES], "Moved $200 → savings."]), mcp_servers=[bank])
    pieces = []

    async with aitest_run.attach(agent) as gateway:
        output = await teller.ask(gateway, PROMPT, on_text=pieces.append)

    assert output == "".join(pieces) == gateway.result.final_response == "Moved $200 → savings."
    expect(gateway.result).succeeded().called_exactly(TRANSFER, BALANCES)
    expect(gateway.result).tool_returned("get_all_balances", AFTER_ONE_TRANSFER)


def test_a_second_prompt_continues_the_conversation(aitest_run, teller, bank):
    agent = Agent(Script([TRANSFER, "Moved.", BALANCES, "$1,300."]), mcp_servers=[bank])

    with aitest_run.attach(agent) as gateway:
        teller.run(gateway, PROMPT, "What is left?")

    said = [turn.content for turn in gateway.result.turns if turn.content]
    assert said == [PROMPT, "Moved.", "What is left?", "$1,300."]
    expect(gateway.result).succeeded().called_exactly(TRANSFER, BALANCES)
    assert gateway.result.subagent_invocations == []


def test_delegation_is_a_subagent_invocation(aitest_run, teller, bank):
    audit = call("audit", input="Check the balances.")
    script = Script.by_system_prompt(
        {
            INSTRUCTIONS: [TRANSFER, audit, "Moved and audited."],
            AUDITOR_INSTRUCTIONS: [BALANCES, "They add up."],
        }
    )

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        output = teller.run(gateway, PROMPT, auditor=True)

    assert output == gateway.result.final_response == "Moved and audited."
    expect(gateway.result).succeeded().called_exactly(TRANSFER, audit)
    expect(gateway.result).tool_returned("audit", "They add up.")
    [auditor] = gateway.result.subagent_invocations
    assert (auditor.name, auditor.status) == ("conversation 2", "completed")
    assert auditor.result.effective_system_prompt == AUDITOR_INSTRUCTIONS
    expect(auditor.result).called_exactly(BALANCES).response_contains("They add up.")
    expect(auditor.result).tool_returned("get_all_balances", AFTER_ONE_TRANSFER)


def test_a_proxied_call_does_not_wait_for_ever_on_a_delegation(aitest_run, teller, bank):
    """The auditor's own calls must get through while the teller's reply is still open."""
    audit = call("audit", input="List the transactions.")
    script = Script.by_system_prompt(
        {
            INSTRUCTIONS: [[audit, TRANSFER], "Done."],
            AUDITOR_INSTRUCTIONS: [call("get_transactions"), "Listed."],
        }
    )

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        teller.run(gateway, PROMPT, auditor=True)

    expect(gateway.result).succeeded().no_errors().called_exactly(audit, TRANSFER)
    [auditor] = gateway.result.subagent_invocations
    expect(auditor.result).succeeded().called_exactly("get_transactions").no_errors()


def test_structured_output_as_a_call_that_is_never_answered(aitest_run, on_pydantic_ai, bank):
    script = Script([TRANSFER, call("final_result", amount=200)])

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        output = asyncio.run(on_pydantic_ai.ask("chat", gateway, PROMPT, output_type=Receipt))

    assert output == Receipt(amount=200)
    expect(gateway.result).succeeded().no_errors().called("final_result", amount=200)
    final = gateway.result.all_tool_calls[-1]
    assert (final.source, final.executed, final.error) == ("inferred", False, None)


def test_structured_output_as_json_text(aitest_run, on_openai_agents, bank):
    script = Script([TRANSFER, '{"amount": 200}'])

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        output = asyncio.run(on_openai_agents.ask(gateway, PROMPT, output_type=Receipt))

    assert output == Receipt.model_validate_json(gateway.result.final_response)
    assert output.amount == 200
    expect(gateway.result).succeeded().called_exactly(TRANSFER)


def test_a_handoff_stays_in_one_conversation(aitest_run, on_openai_agents, bank):
    handoff = call("transfer_to_auditor")
    script = Script.by_system_prompt(
        {INSTRUCTIONS: [handoff], AUDITOR_INSTRUCTIONS: [BALANCES, "They add up."]}
    )

    with aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway:
        output = asyncio.run(on_openai_agents.hand_over(gateway, "Audit my accounts."))

    assert output == gateway.result.final_response == "They add up."
    expect(gateway.result).succeeded().no_errors().called_exactly(handoff, BALANCES)
    assert gateway.result.subagent_invocations == []
