"""A budget stops a run before the next request or call."""

import pytest

from pytest_aitest import Agent, Budget, ConfigError, Provider, Script, call
from support.vendors import Call, LightChat, Reply, Usage

PAY = Call("pay", {"amount": 1})


@pytest.fixture
def spender(serve, ledger):
    def make(step, model="openai/gpt-5-mini"):
        mock = serve(LightChat(respond=lambda _: step))
        provider = Provider(model, api_base=mock.base_url, api_key="none")
        return Agent(provider, tools=ledger.tools), mock.requests

    return make


@pytest.mark.parametrize(("tokens", "asked", "paid"), [(0, 0, 0), (100, 1, 0), (101, 2, 1)])
def test_tokens_are_checked_against_usage_so_far(aitest_run, spender, ledger, tokens, asked, paid):
    agent, requests = spender(Reply(calls=[PAY], usage=Usage(input=50, cache_read=30, output=20)))

    result = aitest_run(agent, "Pay", budget=Budget(tokens=tokens))

    assert (result.stop_reason, result.success) == ("budget", False)
    assert f"{tokens} tokens" in result.error
    assert (len(requests), len(ledger.paid)) == (asked, paid)


def test_cost_is_checked_against_spending_so_far(aitest_run, spender):
    agent, requests = spender(Reply(calls=[PAY], usage=Usage(input=1000)))
    each = aitest_run(agent, "Pay", max_turns=1).cost_usd

    result = aitest_run(agent, "Pay", budget=Budget(cost_usd=2.5 * each))

    assert result.stop_reason == "budget"
    assert result.cost_usd == pytest.approx(3 * each)
    assert len(requests) == 1 + 3


def test_a_final_answer_that_passes_the_limit_still_counts(aitest_run, spender):
    agent, _ = spender(Reply("done", usage=Usage(output=5000)))

    assert aitest_run(agent, "Go", budget=Budget(tokens=100)).success


@pytest.mark.parametrize(("limit", "reason"), [(0, "budget"), (2, "budget"), (3, "done")])
def test_tool_calls_are_counted_within_a_reply(aitest_run, ledger, limit, reason):
    agent = Agent(Script([[call("pay", amount=1)] * 3, "done"]), tools=ledger.tools)

    result = aitest_run(agent, "Pay", budget=Budget(tool_calls=limit))

    assert (result.stop_reason, len(ledger.paid)) == (reason, limit)
    assert result.tool_was_called("pay")


def test_sub_agents_draw_on_the_same_budget(aitest_run, ledger):
    helper = Agent(Script(lambda _: call("pay", amount=1)), name="helper", tools=ledger.tools)
    lead = Agent(Script(lambda _: call("helper", task="Pay")), subagents=[helper])

    result = aitest_run(lead, "Go", budget=Budget(tool_calls=3))

    assert (result.stop_reason, ledger.paid) == ("budget", [1, 1])


def test_a_conversation_can_go_on_after_its_budget_and_each_turn_has_its_own(
    aitest_run, spender, ledger
):
    agent, _ = spender([PAY, PAY])
    chat = aitest_run.conversation(agent)

    reasons = [chat.turn("Pay", budget=Budget(tool_calls=1)).stop_reason for _ in range(2)]

    assert (reasons, ledger.paid) == (["budget", "budget"], [1, 1])


def test_a_budget_that_cannot_be_measured_is_an_error(aitest_run, spender, ledger):
    unpriced, _ = spender(PAY, model="openai/a-model-with-no-price")
    silent, _ = spender(Reply(calls=[PAY], edit=lambda body: body.pop("usage")))

    with pytest.raises(ConfigError, match=r"pricing\.toml"):
        aitest_run(unpriced, "Pay", budget=Budget(cost_usd=1))
    with pytest.raises(ConfigError, match="no usage"):
        aitest_run(silent, "Pay", budget=Budget(tokens=1000))
    assert ledger.paid == []


@pytest.mark.parametrize(
    "limit", [{"tokens": -1}, {"tool_calls": 1.5}, {"cost_usd": -1}, {"cost_usd": float("nan")}]
)
def test_a_limit_that_makes_no_sense_is_refused_by_name(aitest_run, limit):
    with pytest.raises(ConfigError, match=next(iter(limit))):
        aitest_run(Agent(Script(["done"])), "Go", budget=Budget(**limit))
