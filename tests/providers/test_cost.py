"""Usage and prices. The pricing.toml beside this file applies to these tests."""

import genai_prices
import pytest
from genai_prices.data import providers

from pytest_aitest import AITestError, Budget, ConfigError, expect
from support.providers.hosts import error
from support.vendors import Call, Reply, Usage

PLAIN = Usage(input=1_000, output=100)
MIXED = Usage(input=7, cache_read=9_000, cache_write=1_000, output=500, reasoning=300)


def test_each_token_is_counted_once(aitest_run, wire):
    wire.queue(Reply(calls=[Call("today")], usage=MIXED), Reply("Thursday", usage=PLAIN))

    usage = aitest_run(wire.agent(), "Day?").token_usage

    assert usage == {"prompt": 11_007, "completion": 600}
    assert (usage.total_tokens, usage.cached_tokens) == (11_607, 9_000)
    # Converse does not say how much of the output was reasoning.
    assert usage.reasoning_tokens == (0 if wire.model.startswith("bedrock") else 300)


def test_each_bucket_has_its_own_price(aitest_run, wire):
    vendor = wire.model.partition("/")[0]
    wire.queue(Reply("Hello", usage=MIXED))

    result = aitest_run(wire.agent(model=f"{vendor}/cached"), "Hi")

    # Gemini reports no cache writes, so those tokens are plain input.
    written = 1_000 * (2 if vendor == "gemini" else 4)
    assert result.cost_usd == pytest.approx((7 * 2 + 9_000 * 0.5 + written + 500 * 10) / 1e6)


@pytest.mark.parametrize(
    ("name", "counts", "expected"),
    [
        ("deepseek", {"prompt_cache_hit_tokens": 60, "total_tokens": 120}, (60, 20)),
        (
            "xai",
            {"completion_tokens_details": {"reasoning_tokens": 70}, "total_tokens": 190},
            (0, 90),
        ),
    ],
)
def test_compatible_hosts_count_in_their_own_ways(aitest_run, start, name, counts, expected):
    counts = {"prompt_tokens": 100, "completion_tokens": 20} | counts
    host = start(name, Reply("Hello", edit=lambda body: body.update(usage=counts)))

    usage = aitest_run(host.agent(), "Hi").token_usage

    assert (usage["prompt"], usage.cached_tokens, usage["completion"]) == (100, *expected)


@pytest.mark.parametrize(
    ("name", "per_million"),
    [
        ("openai", (0.25, 0.025, 2)),
        ("azure", (0.25, 0.025, 2)),
        ("anthropic", (3, 0.3, 15)),
        ("gemini", (0.3, 0.03, 2.5)),
        ("vertex", (0.3, 0.03, 2.5)),
        ("bedrock", (0.06, 0.015, 0.24)),
    ],
)
def test_the_bundled_table_prices_a_well_known_model(aitest_run, start, name, per_million):
    host = start(name, Reply("Hello", usage=Usage(input=1_000, cache_read=5_000, output=100)))

    result = aitest_run(host.agent(), "Hi")

    fresh, cached, output = per_million
    assert result.cost_known
    assert result.cost_usd == pytest.approx((1_000 * fresh + 5_000 * cached + 100 * output) / 1e6)


@pytest.mark.parametrize(
    "name", ["vertex-claude", "openrouter", "groq", "mistral", "deepseek", "xai", "together"]
)
def test_the_bundled_table_covers_the_other_hosts(aitest_run, start, name):
    result = aitest_run(start(name, Reply("Hello", usage=PLAIN)).agent(), "Hi")

    assert result.cost_known
    assert 0 < result.cost_usd < 0.01


PRICE_LISTS = {"gemini": "google", "bedrock": "aws", "xai": "x-ai"}


@pytest.mark.parametrize(
    "name", ["openai", "azure", "anthropic", "gemini", "bedrock", "openrouter", "mistral", "xai"]
)
def test_the_bundled_table_agrees_with_its_source(aitest_run, start, name):
    source = PRICE_LISTS.get(name, name)
    [listed] = [provider.models for provider in providers if provider.id == source]
    models = [model.id for model in listed if model.is_match(model.id)]
    host = start(name)
    host.mock.check_request = lambda request: None
    for model in models[:: 1 + len(models) // 40]:
        for fresh in (1_000, 300_000):
            host.queue(Reply("Hi", usage=Usage(fresh, 500, cache_read=2_000)))
            usage = {
                "input_tokens": fresh + 2_000,
                "cache_read_tokens": 2_000,
                "output_tokens": 500,
            }
            price = genai_prices.calc_price(genai_prices.Usage(**usage), model, provider_id=source)

            result = aitest_run(host.agent(model=f"{name}/{model}"), "Hi")

            assert result.cost_known, model
            assert result.cost_usd == pytest.approx(float(price.total_price)), model


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("anthropic", "claude-sonnet-5-6"),
        ("bedrock", "us.anthropic.claude-opus-5-6"),
        ("openai", "gpt-6.1-terra"),
        ("openai", "gpt-6.2-sol"),
        ("azure", "gpt-6.3-astra"),
        ("openai", "gpt-5.2-20251211"),
        ("gemini", "gemini-4-argon"),
    ],
)
def test_a_cost_limit_can_be_kept_on_todays_models(aitest_run, start, name, model):
    agent = start(name, Call("today"), "Thursday").agent(model=f"{name}/{model}")

    result = aitest_run(agent, "Day?", budget=Budget(cost_usd=1))

    assert result.success
    assert result.cost_usd > 0


def test_each_request_is_priced_alone_so_a_long_run_stays_in_the_low_tier(aitest_run, start):
    long = Usage(input=150_000, output=0)
    host = start("anthropic", Reply(calls=[Call("today")], usage=long), Reply("Done", usage=long))

    assert aitest_run(host.agent(), "Day?").cost_usd == pytest.approx(0.9)


def test_a_deployment_is_priced_as_the_model_that_answered(aitest_run, start):
    host = start("azure", Reply("Hello", usage=PLAIN, model="gpt-5-mini-2025-08-07"))

    assert aitest_run(host.agent(model="azure/prod"), "Hi").cost_usd == pytest.approx(0.00045)


@pytest.mark.parametrize(
    ("model", "cost"),
    [("openai/flat", 0.003), ("groq/flat", 0.0011), ("openai/gpt-4o", 0.11), ("ollama/free", 0)],
)
def test_pricing_toml_outranks_the_table_and_a_full_name_a_bare_one(aitest_run, chat, model, cost):
    chat.queue(Reply("Hello", usage=Usage(input=400, cache_read=600, output=100)))

    result = aitest_run(chat.agent(model=model), "Hi")

    assert (result.cost_known, result.cost_usd) == (True, pytest.approx(cost))


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai/unheard-of", Reply("Hello")),
        ("ollama/gpt-4o-mini", Reply("Hello")),
        ("openai/flat", Reply("Hello", edit=lambda body: body.pop("usage"))),
    ],
    ids=["no price", "local", "no usage"],
)
def test_an_unknown_cost_is_not_zero(aitest_run, chat, model, reply):
    result = aitest_run(chat.queue(reply).agent(model=model), "Hi")

    assert (result.success, result.cost_known) == (True, False)
    assert "$0" not in repr(result)
    with pytest.raises(AITestError, match="unknown"):
        expect(result).within(cost_usd=100)


def test_an_empty_reply_is_paid_for_and_an_error_is_not(aitest_run, chat):
    chat.queue(Reply("", usage=Usage(input=1_000, output=0)), error(500), Reply("Hi", usage=PLAIN))

    result = aitest_run(chat.agent(model="openai/flat"), "Hi")

    assert (result.tokens_used, result.cost_usd) == (2_100, pytest.approx(0.005))


def test_a_cost_budget_stops_a_run(aitest_run, start):
    host = start("openai", respond=lambda _: Reply(calls=[Call("today")], usage=PLAIN))

    result = aitest_run(host.agent(model="openai/flat"), "Go", budget=Budget(cost_usd=0.005))

    assert (result.stop_reason, len(host.bodies)) == ("budget", 2)


def test_a_cost_budget_raises_when_the_cost_is_unknown(aitest_run, chat):
    agent = chat.queue(Call("today")).agent(model="openai/unheard-of")

    with pytest.raises(ConfigError, match=r"pricing\.toml"):
        aitest_run(agent, "Go", budget=Budget(cost_usd=1))
