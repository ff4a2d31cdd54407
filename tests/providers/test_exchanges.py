"""Well-formed exchanges. The mocks refuse what the vendors' SDK types and rules refuse."""

import base64
import json

import pytest

from pytest_aitest import (
    Agent,
    Judge,
    Policy,
    ProviderError,
    Script,
    ToolError,
    call,
    expect,
)
from support.providers.hosts import FORMATS, add, error
from support.providers.images import PIXELS, photo
from support.vendors import Call, Raw, Reply

VERDICT = json.dumps({"reasoning": "It says hello.", "passed": True})


def test_a_task_of_two_steps_with_parallel_calls(aitest_run, host):
    host.queue(
        [Call("add", {"a": 4000, "b": 321}), Call("add", {"a": 700, "b": 65})],
        Reply("Now the day.", [Call("today")]),
        "4321 and 765, on Thursday",
    )
    agent = host.agent(max_tokens=777)
    agent.system_prompt = "Grüße: be exact."

    result = aitest_run(agent, "Add them up")

    expect(result).succeeded().no_errors().called_exactly(
        call("add", a=4000, b=321), call("add", a=700, b=65), "today"
    )
    assert result.final_response == "4321 and 765, on Thursday"
    assert (result.source, result.notes) == ("live", [])
    assert len(host.bodies) == 3
    sent = host.last_sent
    for part in ("Grüße: be exact.", "Add them up", "Adds two numbers.", "Now the day.", ": 777"):
        assert part in sent
    assert sent.index('"4321"') < sent.index('"765"') < sent.index("Thursday")


def test_reasoning_and_signatures_go_back_unchanged(aitest_run, host):
    first = Reply(calls=[Call("today"), Call("add", {"a": 1, "b": 2})], signature="sealed-one")
    second = Reply("Once more.", [Call("today")], reasoning=" let me think\n", signature="two")
    host.queue(first, second, Reply("Thursday", reasoning="private musing"))

    result = aitest_run(host.agent(), "Which day?")

    assert result.final_response == "Thursday"
    assert "sealed-one" in host.last_sent or "c2VhbGVkLW9uZQ" in host.last_sent
    assert json.dumps(" let me think\n") in host.last_sent


def test_an_image_in_a_tool_result_reaches_the_model(aitest_run, host):
    host.queue([Call("photo"), Call("add", {"a": 1, "b": 2})], "A picture")

    expect(aitest_run(host.agent(photo, add), "Look")).succeeded()

    assert host.last_sent.count(base64.b64encode(PIXELS).decode()) == 1


def test_a_judge_asks_for_structured_output(judge, host):
    host.queue(VERDICT)

    verdict = Judge(host.provider())("Hello there", "It is a greeting")

    assert (verdict.passed, verdict.reasoning) == (True, "It says hello.")
    fields = ("response_format", "text", "output_config", "generationConfig", "outputConfig")
    [asked] = [host.bodies[0][name] for name in fields if name in host.bodies[0]]
    assert "passed" in json.dumps(asked)


def test_a_host_without_structured_output_is_asked_without_it(judge, start):
    host = start("deepseek", error(400, "This response_format type is unavailable now"), VERDICT)

    assert Judge(host.provider())("Hello there", "It is a greeting").passed

    assert ["response_format" in body for body in host.bodies] == [True, False]


def test_signatures_survive_in_the_messages_of_a_result(aitest_run, wire):
    thought = Reply(calls=[Call("today")], reasoning="pondering", signature="sealed")
    wire.queue(thought, "Thursday", "Friday")
    first = aitest_run(wire.agent(), "Which day?")

    stored = json.loads(json.dumps(first.messages))
    second = aitest_run(wire.agent(), "And tomorrow?", messages=stored)

    assert second.final_response == "Friday"
    assert "pondering" in wire.last_sent


def test_signatures_survive_a_pause_for_confirmation(aitest_run, wire):
    wire.queue(Reply(calls=[Call("today")], reasoning="pondering", signature="sealed"), "Thursday")
    agent = wire.agent()
    agent.policy = Policy(confirm=["today"])

    paused = aitest_run(agent, "Which day?")

    expect(aitest_run.resume(paused, approve=True)).succeeded().executed("today")
    assert "pondering" in wire.last_sent


@pytest.mark.parametrize("first", FORMATS)
def test_a_conversation_moves_to_another_model_without_its_signatures(
    aitest_run, start, first, wire
):
    calls = [Call("today", id="functions.today:0" if first == "openai" else None)]
    origin = start(first, Reply(calls=calls, reasoning="pondering", signature="sealed"), "Noted")
    begun = aitest_run(origin.agent(), "Which day?")
    wire.queue("Friday")

    moved = aitest_run(wire.agent(model=f"{wire.model}2"), "Tomorrow?", messages=begun.messages)

    assert moved.final_response == "Friday"
    assert "Thursday" in wire.last_sent
    assert "pondering" not in wire.last_sent


def test_a_scripted_history_goes_to_a_live_model_that_has_no_tools(aitest_run, wire):
    script = Script([call("add", a=4000, b=321), "Done"])
    begun = aitest_run(Agent(script, tools=[add]), "Add")
    wire.queue("It was a sum")

    result = aitest_run(Agent(wire.provider()), "What was it?", messages=begun.messages)

    assert result.success
    assert "4321" in wire.last_sent


def test_mistral_gets_call_ids_of_nine_characters(aitest_run, start):
    begun = aitest_run(Agent(Script([call("add", a=1, b=2), "Done"]), tools=[add]), "Add")
    host = start("mistral", "3")

    aitest_run(host.agent(), "Again?", messages=begun.messages)

    [sent] = [m["tool_call_id"] for m in host.bodies[0]["messages"] if m["role"] == "tool"]
    assert (len(sent), sent.isalnum()) == (9, True)


def test_a_failed_call_is_marked_and_an_empty_result_is_accepted(aitest_run, wire):
    def jam() -> str:
        raise ToolError("jammed", "the drawer is stuck")

    def hush() -> str:
        return ""

    wire.queue([Call("jam"), Call("hush")], "Sorry")

    expect(aitest_run(wire.agent(jam, hush), "Open it")).succeeded().tool_failed("jam")

    assert "the drawer is stuck" in wire.last_sent
    assert "error" in wire.last_sent.lower()


def test_no_temperature_is_sent_unless_one_is_set(aitest_run, start):
    for name in FORMATS:
        # Anthropic's SDK has dropped the field, which its older models still take.
        host = start(name, "a", "b", tolerate=["temperature"] if name == "anthropic" else [])
        aitest_run(host.agent(), "Hi")
        assert "temperature" not in host.last_sent
        aitest_run(host.agent(temperature=0), "Hi")
        assert '"temperature": 0' in host.last_sent


def test_headers_and_extra_body_are_laid_over_the_request(aitest_run, start, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    host = start("gemini", "Hi")
    extra = {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}, "tools": None}

    aitest_run(host.agent(max_tokens=9, headers={"X-Team": "${TEAM}"}, extra_body=extra), "Hi")

    assert host.mock.requests[0].headers["x-team"] == "blue"
    assert host.bodies[0]["generationConfig"] == {"maxOutputTokens": 9} | extra["generationConfig"]
    assert "tools" not in host.bodies[0]


def test_responses_are_not_stored_by_the_vendor(aitest_run, start):
    host = start("responses", "Hi")

    aitest_run(host.agent(), "Hi")

    assert host.bodies[0]["store"] is False


def test_a_paused_turn_is_sent_back_to_go_on(aitest_run, start):
    host = start("anthropic", Reply("Searching", finish="pause_turn"), "Found it")

    result = aitest_run(host.agent(), "Look it up")

    assert (result.stop_reason, result.final_response) == ("done", "Found it")
    assert host.bodies[1]["messages"][-1]["role"] == "assistant"


def test_a_redirect_to_another_origin_is_named_and_not_followed(aitest_run, chat, start):
    elsewhere = start("openai")
    chat.queue(Raw(307, "", {"location": f"{elsewhere.mock.base_url}/chat/completions"}))

    with pytest.raises(ProviderError, match=f"redirects to {elsewhere.mock.url}"):
        aitest_run(chat.agent(), "Hi")

    assert elsewhere.bodies == []
