"""Replies that would be misread if their first part were taken for the whole."""

import json

import pytest

from pytest_aitest import Judge, expect
from support.providers.hosts import error
from support.vendors import Call, Raw, Reply, Usage

TODAY = {"id": "call_1", "type": "function", "function": {"name": "today", "arguments": "{}"}}
SUM = {
    "id": "call_2",
    "type": "function",
    "function": {"name": "add", "arguments": '{"a":1,"b":2}'},
}


def choices(*given):
    listed = [
        {"index": index, "message": {"role": "assistant", **message}, "finish_reason": finish}
        for index, (message, finish) in enumerate(given)
    ]
    return Raw(200, {"choices": listed, "usage": {"prompt_tokens": 1, "completion_tokens": 1}})


def phased(*messages):
    def edit(body):
        [item] = body["output"]
        body["output"] = [
            item | {"phase": phase, "content": [item["content"][0] | {"text": text}]}
            for phase, text in messages
        ]

    return Reply("replaced", edit=edit)


def test_calls_in_later_choices_are_made(aitest_run, chat):
    calls = [({"tool_calls": [call]}, "tool_calls") for call in (TODAY, SUM)]
    chat.queue(choices(({"content": "Let me look."}, "stop"), *calls), "Thursday, 3")

    result = aitest_run(chat.agent(), "Go")

    expect(result).succeeded().called_exactly("today", "add")
    assert result.turns[1].content == "Let me look."
    assert "spread over several choices" in result.notes[0]


def test_each_choice_is_read_in_its_own_form_and_a_repeated_call_runs_once(aitest_run, chat):
    chat.queue(
        choices(
            ({"content": "Wait.", "function_call": TODAY["function"]}, "stop"),
            ({"tool_calls": SUM}, "tool_calls"),
            ({"tool_calls": [SUM]}, "tool_calls"),
        ),
        "Thursday, 3",
    )

    result = aitest_run(chat.agent(), "Go")

    expect(result).succeeded().called_exactly("today", "add")
    assert result.turns[1].content == "Wait."


@pytest.mark.parametrize(
    "message", [{"function_call": {}}, {"function_call": {"name": None}}, {"tool_calls": {}}]
)
def test_an_empty_object_is_no_call(aitest_run, chat, message):
    result = aitest_run(chat.queue(choices(({"content": "Hi", **message}, "stop"))).agent(), "Go")

    assert (result.success, result.final_response, result.all_tool_calls) == (True, "Hi", [])


def test_calls_in_a_later_candidate_are_made(aitest_run, start):
    later = {"content": {"parts": [{"functionCall": {"name": "today"}}]}, "finishReason": "STOP"}
    host = start("gemini", Reply("Wait.", edit=lambda body: body["candidates"].append(later)), "Ok")

    expect(aitest_run(host.agent(), "Go")).succeeded().executed("today")


def test_a_later_choice_that_was_cut_off_is_no_success(aitest_run, chat):
    chat.queue(choices(({"content": "First,"}, "stop"), ({"content": "and th"}, "length")))

    assert aitest_run(chat.agent(), "Go").stop_reason == "truncated"


def test_alternatives_that_were_asked_for_are_not_joined(aitest_run, chat):
    chat.queue(choices(({"content": "Oslo"}, "stop"), ({"content": "Bergen"}, "stop")))

    assert aitest_run(chat.agent(extra_body={"n": 2}), "Go").final_response == "Oslo"


@pytest.mark.parametrize("message", [{"function_call": TODAY["function"]}, {"tool_calls": TODAY}])
def test_a_call_in_an_older_or_looser_form_is_made(aitest_run, chat, message):
    chat.queue(choices(({"content": "Wait.", **message}, "stop")), "Thursday")

    expect(aitest_run(chat.agent(), "Go")).succeeded().executed("today")


@pytest.mark.parametrize("name", ["openai", "anthropic", "bedrock"])
def test_a_reply_that_announces_calls_and_has_none_is_no_success(aitest_run, start, name):
    host = start(name, respond=lambda _: Reply("Let me look.", finish="calls"))

    result = aitest_run(host.agent(), "Go")

    assert result.stop_reason == "malformed_calls"
    assert "but held no tool call" in result.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "today"}</tool_call>',
        'Let me look. <tool_call>{"name": "today"}</tool_call>',
        "Wait.\n[TOOL_CALLS]today{}",
        "<function=today>",
        '<minimax:tool_call>\n<invoke name="today"></invoke>',
        "<|channel|>commentary to=functions.today <|constrain|>json<|message|>{}",
    ],
)
def test_a_call_that_was_left_in_the_text_is_no_answer(aitest_run, start, text):
    host = start("ollama", text, text, f"Write it so:\n```\n{text}\n```")

    assert aitest_run(host.agent(), "Go").stop_reason == "malformed_calls"
    assert aitest_run(host.agent(), "How is a call written?").success


def test_a_completed_response_with_an_incomplete_message_is_truncated(aitest_run, start):
    host = start(
        "responses", Reply("Ha", edit=lambda b: b["output"][0].update(status="incomplete"))
    )

    assert aitest_run(host.agent(), "Go").stop_reason == "truncated"


def test_commentary_is_in_the_transcript_and_not_in_the_answer(aitest_run, start):
    host = start("responses", phased(("commentary", "Perhaps Oslo."), ("final_answer", "Bergen")))

    result = aitest_run(host.agent(), "Where?")

    assert result.final_response == "Bergen"
    with pytest.raises(AssertionError, match=r"aside  Perhaps Oslo\.\n  agent  Bergen"):
        expect(result).response_contains("Oslo")


def test_after_commentary_alone_the_model_goes_on(aitest_run, start):
    host = start("responses", phased(("commentary", "I will look.")), Call("today"), "Thursday")

    result = aitest_run(host.agent(), "Day?")

    expect(result).succeeded().executed("today")
    assert host.bodies[1]["input"][1]["phase"] == "commentary"


@pytest.mark.parametrize(
    "text",
    [
        "<think>Perhaps Oslo. No.</think>Bergen",
        "\n<THINK>\nPerhaps Oslo.\n</THINK>\n\nBergen",
        "Perhaps Oslo. No.</think>Bergen",
        "Perhaps Oslo.\n</think>\n\nBergen",
        "<think>Perhaps Oslo.</think>\n<think>Not Oslo.</think>Bergen",
        "<think>Perhaps Oslo, ```as <think> says.</think>Bergen",
        "Bergen\n<think>Perhaps Oslo after all.</think>",
        "<thinking>Perhaps Oslo.</thinking> Bergen",
        "<thought>Perhaps Oslo.</thought>Bergen",
        "<reasoning>Perhaps Oslo.</reasoning>Bergen",
        "[THINK]Perhaps Oslo.[/THINK]Bergen",
        "◁think▷Perhaps Oslo.◁/think▷Bergen",
        'Perhaps Oslo, or "Bergen"</think>Bergen',
        "Perhaps Oslo, no </think> Bergen",
        "Perhaps Oslo.\n```python\nx\n</think>\nBergen",
        "<think>Perhaps Oslo.</think>Not Oslo.</think>Bergen",
        "<mm:think>Perhaps Oslo.</mm:think>Bergen",
        "<seed:think>Perhaps Oslo.</seed:think>Bergen",
        "<|channel>thought\nPerhaps Oslo.<channel|>Bergen",
        (
            "<|channel|>analysis<|message|>Perhaps Oslo.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>Bergen<|return|>"
        ),
    ],
)
def test_inline_reasoning_is_in_the_transcript_and_not_in_the_answer(aitest_run, start, text):
    result = aitest_run(start("ollama", text).agent(), "Where?")

    assert (result.final_response, result.output_contains("Oslo")) == ("Bergen", False)
    with pytest.raises(AssertionError, match="thinks Perhaps Oslo"):
        expect(result).response_contains("Oslo")


def test_inline_reasoning_is_taken_out_in_every_format_and_goes_back_as_it_came(aitest_run, wire):
    wire.queue(Reply("<think>Ask.</think>", [Call("today")]), "<think>Oslo?</think>Bergen")

    result = aitest_run(wire.agent(), "Where?")

    assert [turn.content for turn in result.turns] == ["Where?", "", "Bergen"]
    assert "<think>Ask.</think>" in wire.last_sent


def test_reasoning_among_the_parts_of_a_message_is_no_answer(aitest_run, start):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Oslo?"}]},
        {"type": "reasoning", "text": "Oslo?"},
        {"type": "text", "text": "Bergen"},
    ]
    host = start("mistral", choices(({"content": parts}, "stop")))

    assert aitest_run(host.agent(), "Where?").final_response == "Bergen"
    host.queue(choices(({"content": parts[:2]}, "stop"), ({"content": "Bergen"}, "stop")))
    assert aitest_run(host.agent(), "Where?").final_response == "Bergen"


@pytest.mark.parametrize(
    "text",
    [
        "Qwen writes <think>its thoughts</think> first.",
        "Close it with `</think>`.",
        "Like this:\n```\n<think>a</think>\n```",
        "Here it is.\n<reasoning>Because.</reasoning>",
        '{"tag": "a.</think>b"}',
        "Close it with **</think>**, always.",
        "Close it with <code></think></code>.",
        "It ends at </think> and then answers.",
        "Like this:\n~~~\n<think>a</think>\n~~~",
        "Like this:\n\n    <think>a</think>\n\nDone.",
        "[Think] It follows Wednesday. [Answer] Thursday",
    ],
)
def test_an_answer_that_speaks_of_such_tags_is_whole(aitest_run, chat, text):
    assert aitest_run(chat.queue(text).agent(), "Go").final_response == text


def test_json_after_reasoning_is_whole(aitest_run, chat):
    answer = '{"a": "Yes.<think>b</think>", "c": "d.</think>E"}'

    assert (
        aitest_run(chat.queue(f"<think>Hm.</think>{answer}").agent(), "Go").final_response == answer
    )


def test_tags_that_the_prompt_asks_for_stay_in_the_answer(aitest_run, chat):
    text = "<reasoning>It rains.</reasoning>Bergen"

    assert aitest_run(chat.queue(text).agent(), "Begin with <reasoning>").final_response == text


def test_reasoning_that_was_cut_off_is_no_answer(aitest_run, chat):
    result = aitest_run(chat.queue(Reply("<think>Perhaps Oslo", finish="length")).agent(), "Where?")

    assert (result.stop_reason, result.final_response) == ("truncated", "")


def test_a_judge_sees_no_reasoning_and_its_own_is_no_verdict(aitest_run, chat):
    yes, no = (json.dumps({"explanation": "So.", "passed": passed}) for passed in (True, False))
    chat.queue("<think>Perhaps Oslo.</think>Bergen", f"{yes}\n</think>\n{no}")
    result = aitest_run(chat.agent(), "Where?")

    assert not Judge(chat.provider())(result, "Names a capital")
    assert "Oslo" not in chat.last_sent


@pytest.mark.parametrize("text", ["", "<think>Hm.</think>"])
def test_an_empty_reply_that_the_model_wrote_is_its_failure(aitest_run, wire, text):
    result = aitest_run(wire.queue(Reply(text, usage=Usage(output=30))).agent(), "Go")

    assert (result.stop_reason, result.tokens_used, len(wire.bodies)) == ("malformed_calls", 40, 1)
    assert "arrived empty" in result.error


def test_such_a_reply_counts_in_the_rate(aitest_run, start):
    host = start("ollama", "Done", "Done", *[Reply("", usage=Usage(output=30))] * 6)

    trials = aitest_run.trials(host.agent(), "Go", n=8)

    assert (trials.passed, trials.failed, trials.errors, trials.pass_rate) == (2, 6, 0, 0.25)


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("ollama", error(500, "error parsing tool call: raw='{', err=unexpected end of JSON")),
        ("other", error(500, "Failed to parse tool call arguments as JSON")),
        ("groq", error(400, code="output_parse_failed")),
        ("bedrock", Raw(424, {"message": "Model produced invalid sequence as part of ToolUse."})),
    ],
)
def test_an_error_about_what_the_model_wrote_is_no_outage(aitest_run, start, name, step):
    result = aitest_run(start(name, step, step).agent(), "Go")

    assert (result.stop_reason, result.rate_limit_stats["retries"]) == ("malformed_calls", 0)
