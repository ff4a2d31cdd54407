"""Odd replies are repaired and noted, asked for again, or reported. None is an empty success."""

from typing import get_args

import pytest
from google.genai.types import FinishReason
from openai.types.responses.response import IncompleteDetails

from pytest_aitest import ProviderError, RateLimitError, expect
from support.providers.hosts import error
from support.vendors import Call, Raw, Reply, Usage

SUM = {"a": 1, "b": 2}


def chat_call(**fields):
    """A Chat reply whose one call has these fields in place of its own."""
    return Reply(
        calls=[Call("today")],
        edit=lambda body: body["choices"][0]["message"]["tool_calls"][0].update(fields),
    )


def ending(name, word, text="Half an ans"):
    """A reply with a finish reason that the SDK's types may not have."""

    def edit(body):
        match name:
            case "openai":
                body["choices"][0]["finish_reason"] = word
            case "responses":
                body["status"] = word
            case "anthropic":
                body["stop_reason"] = word
            case "gemini":
                body["candidates"][0]["finishReason"] = word
            case "bedrock":
                body["stopReason"] = word

    return Reply(text, edit=edit)


@pytest.mark.parametrize("name", ["openai", "responses"])
@pytest.mark.parametrize("blank", ["", "  ", "null"])
def test_blank_arguments_mean_none(aitest_run, start, name, blank):
    result = aitest_run(start(name, Call("today", blank), "Thursday").agent(), "Day?")

    expect(result).succeeded().no_errors().executed("today")
    assert result.all_tool_calls[0].arguments == {}
    assert "blank arguments" in result.notes[0]


@pytest.mark.parametrize(
    "function",
    [{"name": "today"}, {"name": "today", "arguments": None}, {"name": "today", "arguments": {}}],
)
def test_arguments_that_are_not_text_go_back_as_text(aitest_run, chat, function):
    chat.queue(chat_call(function=function), "Thursday")

    expect(aitest_run(chat.agent(), "Day?")).succeeded().executed("today")

    assert chat.bodies[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("name", ["openai", "responses"])
@pytest.mark.parametrize(
    "raw",
    ['{"a": 1, "b": 2', "[1, 2]", '{"a": 1}{"b": 2}', '{"a": "' + "x" * 1_900_000 + '"}'],
    ids=["cut off", "a list", "two objects", "huge"],
)
def test_unusable_arguments_are_not_run_and_leave_the_history_valid(aitest_run, start, name, raw):
    host = start(name, Call("add", raw), Call("add", SUM), "3")

    result = aitest_run(host.agent(), "Add")

    bad, good = result.all_tool_calls
    assert (bad.executed, bad.error_code) == (False, "invalid_arguments")
    assert bad.raw_arguments[:1000] == raw[:1000]
    assert (good.result, result.success) == ("3", True)
    assert "the arguments are" in host.last_sent
    assert len(host.last_sent) < 5_000


def test_a_call_that_groq_cannot_read_is_the_models_failure_and_no_outage(aitest_run, start):
    unread = error(400, "Failed to call a function", code="tool_use_failed")
    host = start("groq", unread, Call("today"), "Thursday", unread, unread)

    mended = aitest_run(host.agent(), "Day?")

    expect(mended).succeeded().executed("today")
    assert "Failed to call a function" in mended.notes[0]
    assert aitest_run(host.agent(), "Day?").stop_reason == "malformed_calls"


@pytest.mark.parametrize("name", ["openai", "responses", "anthropic", "gemini", "bedrock"])
def test_calls_that_share_an_id_stay_apart(aitest_run, start, name):
    calls = [Call("add", {"a": a, "b": 1}, id="add") for a in (10, 20, 30)]
    host = start(name, calls[:2], calls[2], "Done", calls[:2], calls[2], "Done")

    first, second = aitest_run(host.agent(), "Add"), aitest_run(host.agent(), "Add")

    assert [made.result for made in first.all_tool_calls] == ["11", "21", "31"]
    ids = [made.id for made in first.all_tool_calls]
    assert (ids[0], len(set(ids))) == ("add", 3)
    assert ids == [made.id for made in second.all_tool_calls]
    assert "id" in first.notes[0]


@pytest.mark.parametrize("odd", ["", " ", None, 7])
def test_an_odd_call_id_is_made_usable(aitest_run, chat, odd):
    chat.queue(chat_call(id=odd), "Thursday")

    result = aitest_run(chat.agent(), "Day?")

    assert result.success
    assert chat.bodies[1]["messages"][2]["tool_call_id"] == result.all_tool_calls[0].id != odd


def test_gemini_gets_back_only_the_ids_that_it_gave(aitest_run, start):
    host = start("gemini", Call("today"), Call("add", SUM, id="given"), "Done")

    aitest_run(host.agent(), "Go")

    answers = [turn["parts"][0]["functionResponse"] for turn in host.bodies[2]["contents"][2::2]]
    assert [answer.get("id") for answer in answers] == [None, "given"]


def test_null_content_is_not_sent_back(aitest_run, start):
    host = start("ollama", Call("today"), "Thursday")

    aitest_run(host.agent(), "Day?")

    assert host.bodies[1]["messages"][1]["content"] == ""


def test_empty_text_beside_a_call_is_accepted_and_not_sent_back(aitest_run, wire):
    wire.queue(Reply("", [Call("today")]), "Thursday")

    expect(aitest_run(wire.agent(), "Day?")).succeeded().executed("today")


@pytest.mark.parametrize("name", ["openai", "gemini"])
def test_a_call_to_a_name_that_no_provider_accepts_spoils_no_later_request(aitest_run, start, name):
    host = start(name, Call("multi_tool_use.parallel"), "Sorry")

    result = aitest_run(host.agent(), "Go")

    assert result.success
    assert result.all_tool_calls[0].name == "multi_tool_use.parallel"
    assert result.all_tool_calls[0].error_code == "not_found"


def test_new_fields_spoil_nothing(aitest_run, wire):
    def sprinkle(value):
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                sprinkle(item)
        if isinstance(value, dict):
            value["novelty"] = {"since": [2031]}

    wire.queue(Reply("Hello", usage=Usage(11, 7), edit=sprinkle))

    result = aitest_run(wire.agent(), "Hi")

    assert (result.final_response, result.tokens_used) == ("Hello", 18)


def test_a_new_kind_of_block_goes_back_as_it_came(aitest_run, start):
    block = {"type": "hologram", "depth": 3}
    first = Reply(calls=[Call("today")], edit=lambda body: body["content"].insert(0, block))
    host = start("anthropic", first, "Thursday")
    host.mock.check_request = lambda request: None  # The SDK cannot know of it either.

    assert aitest_run(host.agent(), "Day?").success

    assert host.bodies[1]["messages"][1]["content"][0] == block


@pytest.mark.parametrize("name", ["openai", "responses", "anthropic", "gemini", "bedrock"])
def test_a_new_finish_reason_is_noted(aitest_run, start, name):
    result = aitest_run(start(name, ending(name, "wound_down", "Hello")).agent(), "Hi")

    assert (result.success, result.final_response) == (True, "Hello")
    assert "wound_down" in result.notes[0]


def test_half_an_emoji_is_replaced(aitest_run, chat):
    chat.queue(Raw(200, '{"choices": [{"message": {"content": "Hi \\ud83d"}}]}'))

    assert aitest_run(chat.agent(), "Hi").final_response == "Hi \ufffd"


@pytest.mark.parametrize(
    ("name", "word", "reason"),
    [
        ("openai", "length", "truncated"),
        ("openai", "content_filter", "refused"),
        ("responses", "incomplete", "truncated"),
        ("anthropic", "max_tokens", "truncated"),
        ("anthropic", "model_context_window_exceeded", "truncated"),
        ("anthropic", "refusal", "refused"),
        ("gemini", "MAX_TOKENS", "truncated"),
        ("gemini", "SAFETY", "refused"),
        ("gemini", "RECITATION", "refused"),
        ("gemini", "PROHIBITED_CONTENT", "refused"),
        ("gemini", "IMAGE_PROHIBITED_CONTENT", "refused"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "malformed_calls"),
        ("gemini", "UNEXPECTED_TOOL_CALL", "malformed_calls"),
        ("bedrock", "max_tokens", "truncated"),
        ("bedrock", "model_context_window_exceeded", "truncated"),
        ("bedrock", "guardrail_intervened", "refused"),
        ("bedrock", "content_filtered", "refused"),
        ("bedrock", "malformed_tool_use", "malformed_calls"),
        ("bedrock", "malformed_model_output", "malformed_calls"),
    ],
)
def test_every_stop_that_is_no_success(aitest_run, start, name, word, reason):
    host = start(name, respond=lambda body: ending(name, word))

    result = aitest_run(host.agent(), "Hi")

    assert (result.stop_reason, result.success) == (reason, False)
    assert len(host.bodies) == (2 if reason == "malformed_calls" else 1)


def test_only_stop_is_a_success_among_geminis_finish_reasons(aitest_run, start):
    host = start("gemini", respond=lambda body: ending("gemini", word))
    reasons = {}
    for word in FinishReason.__members__.keys() - {"FINISH_REASON_UNSPECIFIED"}:
        reasons[word] = aitest_run(host.agent(max_retries=0), "Hi").stop_reason

    assert [word for word in reasons if reasons[word] == "done"] == ["STOP"]
    some = [reasons[word] for word in ("CONTINUATION", "ESCALATION", "MALFORMED_RESPONSE")]
    assert some == ["truncated", "refused", "model_error"]


def test_an_incomplete_response_is_no_success_for_any_reason(aitest_run, start):
    known, _ = get_args(IncompleteDetails.model_fields["reason"].annotation)
    host = start("responses")
    for word in [*get_args(known), "wound_down"]:
        fields = {"status": "incomplete", "incomplete_details": {"reason": word}}
        host.queue(Reply("Half an ans", edit=lambda body, fields=fields: body.update(fields)))

        reason = aitest_run(host.agent(), "Hi").stop_reason

        assert reason == ("refused" if word == "content_filter" else "truncated"), word


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("openai", "error"),
        ("openai", "insufficient_system_resource"),
        ("responses", "failed"),
        ("responses", "cancelled"),
        ("anthropic", "schema_enforcement_failed"),
    ],
)
def test_a_reply_that_the_provider_broke_off_is_asked_for_again(aitest_run, start, name, word):
    result = aitest_run(start(name, ending(name, word), "A whole answer").agent(), "Hi")

    assert result.final_response == "A whole answer"
    assert (result.rate_limit_stats["retries"], result.tokens_used) == (1, 30)


@pytest.mark.parametrize(("finish", "reason"), [("length", "truncated"), ("refused", "refused")])
def test_the_calls_of_an_unfinished_reply_do_not_run(aitest_run, wire, finish, reason):
    ran = []

    def today() -> None:
        ran.append(True)

    wire.queue(Reply(calls=[Call("today")], finish=finish), "Hello again")

    result = aitest_run(wire.agent(today), "Day?")
    later = aitest_run(wire.agent(today), "Go on", messages=result.messages)

    assert (result.stop_reason, ran) == (reason, [])
    assert later.final_response == "Hello again"


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("azure", error(400, "The prompt was filtered", code="content_filter")),
        ("openai", error(400, "Invalid prompt: your prompt was flagged", code="invalid_prompt")),
        ("responses", error(200, code="bio_policy")),
        ("openrouter", error(403, code=403, metadata={"reasons": ["hate"], "flagged_input": "Hi"})),
        ("gemini", Raw(200, {"promptFeedback": {"blockReason": "OTHER"}})),
        ("openai", Raw(200, {"choices": [{"message": {"content": None, "refusal": "I won't"}}]})),
    ],
)
def test_a_filtered_prompt_is_a_refusal_and_is_not_retried(aitest_run, start, name, step):
    assert aitest_run(start(name, step).agent(), "Hi").stop_reason == "refused"


@pytest.mark.parametrize(
    "step",
    [
        Reply("", usage=Usage(output=0)),
        Raw(200, {}),
        Raw(200, {"choices": None}),
        Raw(200, "[1]"),
        Raw(204),
    ],
    ids=["no text", "no fields", "null choices", "a list", "no body"],
)
def test_an_empty_reply_is_never_a_success(aitest_run, wire, step):
    wire.queue(step)

    result = aitest_run(wire.agent(max_retries=0), "Hi")

    assert result.stop_reason == "model_error"
    assert "empty" in result.error


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "upstream is down", "code": 502}},
        {"error": "upstream is down"},
        [{"error": {"message": "upstream is down", "code": 503}}],
        {"type": "error", "error": {"type": "overloaded_error", "message": "upstream is down"}},
        {"choices": [{"message": {"content": "Ha"}, "error": {"message": "upstream is down"}}]},
    ],
)
def test_an_error_inside_a_200_is_retried_and_then_quoted(aitest_run, chat, body):
    chat.queue(*[Raw(200, body, {"retry-after": "0"})] * 3)

    result = aitest_run(chat.agent(), "Hi")

    assert (result.stop_reason, len(chat.bodies)) == ("model_error", 3)
    assert "upstream is down" in result.error


@pytest.mark.parametrize(
    ("code", "raised"),
    [
        (401, ProviderError),
        ("permission_error", ProviderError),
        ("insufficient_quota", RateLimitError),
    ],
)
def test_a_final_error_inside_a_200_raises(aitest_run, chat, code, raised):
    chat.queue(error(200, "not for you", code=code))

    with pytest.raises(raised, match="not for you"):
        aitest_run(chat.agent(), "Hi")


@pytest.mark.parametrize("status", [200, 502])
def test_a_proxys_html_page_is_quoted_without_its_markup(aitest_run, chat, status):
    page = "<html><style>b {}</style><h1>Gateway trouble</h1>" + "<p>filler</p>" * 5_000
    chat.queue(Raw(status, page, {"content-type": "text/html"}))

    result = aitest_run(chat.agent(max_retries=0), "Hi")

    assert result.stop_reason == "model_error"
    assert "Gateway trouble" in result.error
    assert "<" not in result.error
    assert len(result.error) < 1_000
