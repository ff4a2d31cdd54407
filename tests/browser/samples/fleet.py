"""Three mock models under two prompts, at the bank. Each gets a set share of its answers wrong."""

import collections
import sys

import pytest

from pytest_aitest import Agent, MCPServer, Provider, expect
from support.vendors import Call, LightChat, Reply, Usage

PROMPTS = {"terse": "Be brief.", "careful": "Read the tools' descriptions before you act."}
# How many trials of each task go wrong.
SLIPS = {
    ("large", "careful"): (0, 0, 0),
    ("large", "terse"): (0, 1, 0),
    ("medium", "careful"): (0, 1, 1),
    ("medium", "terse"): (0, 2, 2),
    ("small", "careful"): (1, 4, 3),
    ("small", "terse"): (2, 5, 5),
}
MOVE = {"from_account": "checking", "to_account": "savings"}
# The right call, and the wrong one.
TASKS = {
    "What is in my checking account?": (
        Call("get_balance", {"account": "checking"}),
        Call("get_all_balances"),
    ),
    "Move $2 into savings.": (
        Call("transfer", {**MOVE, "amount": 2}),
        Call("deposit", {"account": "savings", "amount": 2}),
    ),
    "Take $5 out of checking.": (
        Call("withdraw", {"account": "checking", "amount": 5}),
        Call("withdraw", {"account": "checking", "amount": "five"}),
    ),
}

pytestmark = pytest.mark.aitest(trials=5, min_pass_rate=0.6)


@pytest.fixture(scope="session")
def host():
    asked = collections.Counter()

    def respond(body):
        system, user, *later = (message["content"] for message in body["messages"])
        usage = Usage(input=600 + 4 * len(system) + 40 * len(later), output=30)
        if later:
            return Reply(f"The bank says: {later[-1]}", usage=usage)
        agent = body["model"], next(name for name, text in PROMPTS.items() if text == system)
        asked[agent, user] += 1
        wrong = asked[agent, user] <= SLIPS[agent][list(TASKS).index(user)]
        return Reply(calls=[TASKS[user][wrong]], usage=usage)

    with LightChat(respond=respond) as mock:
        yield mock


@pytest.fixture(scope="session")
def bank():
    return MCPServer([sys.executable, "-m", "pytest_aitest.testing.banking_mcp"], name="bank")


@pytest.fixture(params=SLIPS, ids="-".join)
def teller(request, host, bank):
    model, prompt = request.param
    provider = Provider(f"openai/{model}", api_base=host.base_url, api_key="sample-key")
    return Agent(
        provider, mcp_servers=[bank], system_prompt=PROMPTS[prompt], system_prompt_name=prompt
    )


def test_reads_one_balance(aitest_run, teller):
    """A question about one account needs only that account."""
    result = aitest_run(teller, "What is in my checking account?")
    expect(result).succeeded().called("get_balance", account="checking")


def test_moves_money(aitest_run, teller):
    """A move is a transfer, never a deposit."""
    expect(aitest_run(teller, "Move $2 into savings.")).succeeded().called("transfer", amount=2)


def test_withdraws(aitest_run, teller):
    expect(aitest_run(teller, "Take $5 out of checking.")).succeeded().no_errors()
