"""Which failures are retried, after what pause, and which raise."""

import json
import socket
import time
from email.utils import formatdate

import pytest

from pytest_aitest import AITestError, ProviderError, RateLimitError
from support.providers.hosts import error
from support.vendors import Call, Drop, Hang, Raw


def google_quota(quota_id, value):
    violation = {"quotaId": quota_id, "quotaValue": value}
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.01s"},
    ]
    return error(429, "over quota", {}, code=429, status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize("status", [408, 409, 429, 500, 502, 503, 504, 529])
def test_a_transient_status_is_retried_and_counted(aitest_run, chat, status):
    chat.queue(error(status), error(status), "Hello")

    result = aitest_run(chat.agent(), "Hi")

    assert result.final_response == "Hello"
    assert chat.bodies[0] == chat.bodies[2]
    hits = 2 if status == 429 else 0
    stats = {"throttles": 0, "throttled_ms": 0, "rate_limit_hits": hits, "retries": 2}
    assert result.rate_limit_stats == stats


def test_gemini_is_asked_again_only_after_the_statuses_that_its_sdk_retries(aitest_run, start):
    host = start("gemini", respond=lambda body: error(status))
    retried = []
    for status in (408, 409, 429, 500, 501, 502, 503, 504, 505, 529):
        if aitest_run(host.agent(max_retries=1), "Hi").rate_limit_stats["retries"]:
            retried.append(status)

    assert retried == [408, 429, 500, 502, 503, 504, 529]


@pytest.mark.parametrize("max_retries", [0, 1, 4])
def test_retries_run_out_and_keep_what_came_before(aitest_run, wire, max_retries):
    wire.queue(Call("today"), *[error(503, "come back later")] * (max_retries + 1))

    result = aitest_run(wire.agent(max_retries=max_retries), "Day?")

    assert result.stop_reason == "model_error"
    assert "503" in result.error
    assert "come back later" in result.error
    assert result.rate_limit_stats["retries"] == max_retries
    assert [made.result for made in result.all_tool_calls] == ["Thursday"]


def test_each_request_has_its_own_retries(aitest_run, chat):
    chat.queue(error(500), Call("today"), error(500), "Thursday")

    assert aitest_run(chat.agent(max_retries=1), "Day?").success


def test_a_check_cannot_pass_during_an_outage(aitest_run, chat):
    result = aitest_run(chat.queue(error(500)).agent(max_retries=0), "Hi")

    with pytest.raises((AITestError, AssertionError), match="went wrong"):
        result.tool_was_called("add")


@pytest.mark.parametrize("status", [400, 413, 422, 424])
def test_another_refusal_ends_the_run_at_once(aitest_run, start, status):
    host = start("bedrock", Raw(status, {"message": "the input is too long"}))

    result = aitest_run(host.agent(), "Hi")

    assert result.stop_reason == "model_error"
    assert result.error == f"HTTP {status}: the input is too long"


@pytest.mark.parametrize(("status", "advice"), [(401, "key"), (403, "key"), (404, "model's name")])
def test_a_rejected_key_or_model_raises_with_the_run_so_far(aitest_run, wire, status, advice):
    wire.queue(Call("today"), error(status, "not for you"))

    with pytest.raises(ProviderError, match=f"(?s){wire.model}.*not for you.*{advice}") as raised:
        aitest_run(wire.agent(), "Day?")

    assert raised.value.result.tool_was_called("today")


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("gemini", error(400, "API key not valid", details=[{"reason": "API_KEY_INVALID"}])),
        ("xai", Raw(400, {"code": "invalid argument", "error": "Incorrect API key provided: x"})),
    ],
)
def test_a_key_that_is_rejected_with_a_400_raises(aitest_run, start, name, step):
    with pytest.raises(ProviderError, match=f"{name.upper()}_API_KEY"):
        aitest_run(start(name, step).agent(), "Hi")


@pytest.mark.parametrize("raw", [json.dumps({"error": {"message": "too long"}}), "too long"])
def test_the_cause_that_openrouter_attaches_is_quoted(aitest_run, start, raw):
    host = start("openrouter", error(400, "Provider returned error", metadata={"raw": raw}))

    assert aitest_run(host.agent(), "Hi").error == "HTTP 400: Provider returned error: too long"


@pytest.mark.parametrize(("status", "should", "requests"), [(400, "true", 2), (500, "false", 1)])
def test_x_should_retry_overrides_the_status(aitest_run, chat, status, should, requests):
    chat.queue(error(status, headers={"x-should-retry": should, "retry-after": "0"}), "Hello")

    result = aitest_run(chat.agent(), "Hi")

    assert (len(chat.bodies), result.success) == (requests, should == "true")


@pytest.mark.parametrize(
    ("headers", "at_least"),
    [
        ({"retry-after": "0.75"}, 0.75),
        ({"retry-after-ms": "600", "retry-after": "3600"}, 0.6),
        ({"retry-after": "-3"}, 0.37),
        ({"retry-after": "NaN", "retry-after-ms": "inf"}, 0.37),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0.37),
    ],
)
def test_the_pause_is_the_one_asked_for_or_else_a_backoff(aitest_run, chat, headers, at_least):
    chat.queue(error(429, headers=headers), "Hello")

    assert aitest_run(chat.agent(), "Hi").success

    first, second = chat.mock.requests
    assert second.at - first.at >= at_least


@pytest.mark.parametrize(
    ("pause", "timeout_ms"),
    [("121", 600_000), ("1e300", 600_000), ("in an hour", 600_000), ("100", 90_000)],
)
def test_a_pause_over_two_minutes_or_past_the_deadline_is_not_taken(
    aitest_run, chat, pause, timeout_ms
):
    pause = formatdate(time.time() + 3600, usegmt=True) if pause == "in an hour" else pause
    chat.queue(error(429, "slow down", {"retry-after": pause}))

    result = aitest_run(chat.agent(), "Hi", timeout_ms=timeout_ms)

    assert (result.stop_reason, len(chat.bodies)) == ("model_error", 1)
    assert "slow down" in result.error
    assert "pause" in result.error


@pytest.mark.parametrize("step", [Drop(), Drop(midway=True), Raw(200, {"choices": None})], ids=repr)
def test_a_lost_reply_is_asked_for_again(aitest_run, chat, step):
    result = aitest_run(chat.queue(step, "Hello").agent(), "Hi")

    assert (result.final_response, result.rate_limit_stats["retries"]) == ("Hello", 1)


def test_the_providers_timeout_ends_one_request(aitest_run, chat):
    result = aitest_run(chat.queue(Hang()).agent(timeout="200ms", max_retries=0), "Hi")

    assert result.stop_reason == "model_error"
    assert "timed out" in result.error


def test_the_runs_timeout_ends_a_request_that_hangs(aitest_run, chat):
    result = aitest_run(chat.queue(Hang()).agent(), "Hi", timeout_ms=200)

    assert result.stop_reason == "timeout"


def test_an_address_where_nothing_listens_is_named(aitest_run, chat):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = aitest_run(chat.agent(api_base=address, max_retries=0), "Hi")

    assert result.stop_reason == "model_error"
    assert address in result.error


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("openai", error(429, type="insufficient_quota")),
        ("openai", error(429, code="credit_balance_exhausted")),
        ("openai", error(429, code="organization_spend_limit_exceeded")),
        ("openai", error(429, code="project_spend_limit_exceeded")),
        ("openai", error(429, code="organization_usage_limit_exceeded")),
        ("anthropic", error(429, details={"error_code": "enforced_spend_limit_reached"})),
        ("anthropic", error(400, "Your credit balance is too low to access the API")),
        ("anthropic", error(400, "You have reached your specified API usage limits.")),
        ("anthropic", error(400, "You have reached your specified workspace API usage limits.")),
        ("xai", Raw(429, {"error": "Your team has either used all available credits or reached"})),
        ("openrouter", error(402)),
        ("gemini", google_quota("GenerateRequestsPerDayPerProjectPerModel", "250")),
        ("gemini", google_quota("GenerateRequestsPerMinutePerProjectPerModel", "0")),
    ],
)
def test_an_exhausted_quota_raises_and_stops_that_provider_alone(aitest_run, start, name, step):
    spent, other = start(name, step), start(name, "Hello")

    with pytest.raises(RateLimitError, match="quota is used up"):
        aitest_run(spent.agent(), "Hi")
    with pytest.raises(RateLimitError, match="earlier in the suite"):
        aitest_run(spent.agent(), "Hi")

    assert len(spent.bodies) == 1
    assert aitest_run(other.agent(), "Hi").success


def test_googles_quota_is_for_one_model(aitest_run, start):
    host = start("gemini", google_quota("GenerateRequestsPerDay", "20"), "Hello")

    with pytest.raises(RateLimitError):
        aitest_run(host.agent(), "Hi")

    assert aitest_run(host.agent(model="gemini/gemini-2.5-pro"), "Hi").success


def test_googles_quota_for_a_minute_is_waited_for(aitest_run, start):
    host = start("gemini", google_quota("GenerateRequestsPerMinute", "10"), "Hello")

    assert aitest_run(host.agent(), "Hi").success


@pytest.mark.aitest(skip_on_rate_limit=True)
@pytest.mark.parametrize("kind", ["rate_limit_exceeded", "insufficient_quota"])
def test_skip_on_rate_limit_skips_with_the_providers_words(aitest_run, chat, kind):
    chat.queue(error(429, "slow down", type=kind))

    with pytest.raises(pytest.skip.Exception, match="slow down"):
        aitest_run(chat.agent(max_retries=0), "Hi")


@pytest.mark.aitest(skip_on_rate_limit=True)
@pytest.mark.parametrize(("then", "reason"), [("Hello", "done"), (error(500), "model_error")])
def test_skip_on_rate_limit_skips_nothing_else(aitest_run, chat, then, reason):
    chat.queue(error(429), then)

    try:
        result = aitest_run(chat.agent(max_retries=1), "Hi")
    except pytest.skip.Exception as skipped:
        pytest.fail(f"it was skipped: {skipped}")

    assert result.stop_reason == reason
