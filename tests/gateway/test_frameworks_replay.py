"""Agents on published frameworks, recorded from a vendor's mock and replayed once it has gone."""

import pytest

from pytest_aitest import Agent, Fault, ReplayError, expect
from support.gateway.frameworks import on_openai_agents as on_openai_agents
from support.gateway.frameworks import on_pydantic_ai as on_pydantic_ai
from support.gateway.frameworks import teller as teller
from support.vendors import Call
from support.vendors.model import API_KEY

PROMPT = "Move $200 into savings."
TRANSFER = Call("transfer", {"from_account": "checking", "to_account": "savings", "amount": 200})
BALANCES = Call("get_all_balances")


@pytest.fixture
def run(project, teller, bank):
    """`run(mode, mock)` is the framework's output and the result, from a test in that mode."""

    def in_mode(mode, mock, prompt=PROMPT, *, faults=(), **options):
        outcome = []

        def test_it(aitest_run):
            agent = Agent(teller.provider(mock), mcp_servers=[bank])
            with aitest_run.attach(agent, faults=faults) as gateway:
                output = teller.run(gateway, prompt, **options)
            outcome.extend([output, gateway.result])

        # pytest takes a second to lay out a traceback through a framework.
        project.run(mode, test_it, flags=["--tb=native"])
        return outcome

    return in_mode


def calls(result):
    return [(made.name, made.arguments, made.result) for made in result.all_tool_calls]


def test_a_run_replays_with_its_tools_and_its_subagent(run, teller, project):
    rates = []

    def exchange_rate(currency: str) -> str:
        """What a dollar buys."""
        rates.append(currency)
        return f"0.9 {currency}"

    steps = [
        [TRANSFER, Call("exchange_rate", {"currency": "EUR"})],
        Call("audit", {"input": "Check the balances."}),
        BALANCES,
        "They add up.",
        "Moved 180 euros.",
    ]
    with teller.mock(*steps) as mock:
        said, recorded = run("record", mock, tools=[exchange_rate], auditor=True)

    said_again, replayed = run("replay", mock, tools=[exchange_rate], auditor=True)

    assert said == said_again == "Moved 180 euros."
    assert (recorded.source, replayed.source) == ("live", "cassette")
    assert len(mock.requests) == len(steps)
    assert rates == ["EUR", "EUR"]
    assert calls(replayed) == calls(recorded)
    assert replayed.token_usage == recorded.token_usage == {"prompt": 50, "completion": 25}
    expect(replayed).succeeded().called_exactly("transfer", "exchange_rate", "audit")
    [auditor] = replayed.subagent_invocations
    expect(auditor.result).tool_returned("get_all_balances", {"checking": 1300, "savings": 3200})
    assert API_KEY not in project.cassette.read_text(encoding="utf-8")


def test_faults_are_injected_again_in_replay(run, teller):
    faults = [
        Fault.model(status=500, retry_after=0.01, times=1),
        Fault.lost_reply("transfer", times=1),
    ]
    with teller.mock(TRANSFER, TRANSFER, BALANCES, "Moved.") as mock:
        _, recorded = run("record", mock, faults=faults)

    _, replayed = run("replay", mock, faults=faults)

    assert calls(replayed) == calls(recorded)
    assert [made.error_code for made in replayed.all_tool_calls] == ["timeout", None, None]
    expect(replayed).tool_returned("get_all_balances", {"checking": 1100, "savings": 3400})


def test_a_changed_agent_misses_the_cassette(run, teller):
    rate = "0.9"

    def exchange_rate() -> str:
        """What a dollar buys in euros."""
        return rate

    with teller.mock(Call("exchange_rate"), "90 cents.") as mock:
        run("record", mock, "What is a dollar worth?", tools=[exchange_rate])

    with pytest.raises(ReplayError, match=r"(?s)prompt.*- What is a dollar.*\+ What is a cent"):
        run("replay", mock, "What is a cent worth?", tools=[exchange_rate])
    rate = "0.8"
    with pytest.raises(ReplayError, match=r"- .*exchange_rate: 0\.9\n *\+ .*exchange_rate: 0\.8"):
        run("replay", mock, "What is a dollar worth?", tools=[exchange_rate])
