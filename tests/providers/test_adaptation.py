"""Requests are fitted to what a provider accepts, and the run says how."""

import json
import re
from itertools import pairwise

import pytest

from pytest_aitest import Agent, ImageContent, ToolError, expect, tool
from support.providers.hosts import add, error, today
from support.providers.schemas import offered, server_of
from support.vendors import Call, Reply

BY_ID = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
BY_NAME = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
RICH = {
    "type": "object",
    "properties": {"kind": {"const": "card"}, "note": {"type": ["string", "null"]}},
    "additionalProperties": False,
}


def test_names_that_providers_refuse_get_stable_aliases(aitest_run, wire):
    names = ["files.read", "files/read", "files_read", "3d_view", "größe", "x" * 70, "x" * 71]
    tools = [tool(today, name=name) for name in names]
    wire.queue(lambda body: [Call(alias) for alias in offered(body)], "Done", "Again")

    result = aitest_run(wire.agent(*tools), "Call each")
    aitest_run(wire.agent(*reversed(tools)), "Hi")

    expect(result).no_errors().called_exactly(*names)
    aliases = list(offered(wire.bodies[0]))
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", alias) for alias in aliases)
    assert aliases == list(offered(wire.bodies[2]))[::-1]
    assert aliases[2] == "files_read"
    assert len(result.notes) == len(names) - 1
    assert '"files.read"' in result.notes[0]
    assert aliases[0] in result.notes[0]


def test_a_schema_that_needs_no_change_gets_none(aitest_run, wire):
    wire.queue("Hi")

    result = aitest_run(Agent(wire.provider(), mcp_servers=[server_of(pay=RICH)]), "Hi")

    assert offered(wire.bodies[0]) == {"pay": RICH}
    assert result.notes == []


def test_every_change_to_a_schema_is_noted(aitest_run, wire):
    schemas = {
        "bare": {"type": "object"},
        "untyped": {},
        "either": {"anyOf": [BY_ID, BY_NAME]},
        "one": {"type": "object", "oneOf": [BY_ID, BY_NAME]},
        "both": {"allOf": [{"$ref": "#/$defs/id"}, BY_NAME], "$defs": {"id": BY_ID}},
        "linked": {"$ref": "#/$defs/id", "$defs": {"id": BY_ID}},
        "listed": {"type": "object", "properties": {"tags": {"type": "array"}}},
    }
    wire.queue("Hi")

    result = aitest_run(Agent(wire.provider(), mcp_servers=[server_of(**schemas)]), "Hi")

    sent = offered(wire.bodies[0])
    changed = {name for name in schemas if sent[name] != schemas[name]}
    assert changed >= {"untyped", "either", "both", "linked"}
    assert {name for name in schemas if f"schema of {name} " in str(result.notes)} == changed
    assert sent["linked"]["required"] == ["id"]


def test_merged_branches_keep_their_fields_and_calls_meet_the_original(aitest_run, chat):
    server = server_of(either={"anyOf": [BY_ID, BY_NAME]}, both={"allOf": [BY_ID, BY_NAME]})
    chat.queue([Call("either", {"name": "Ada"}), Call("either")], "Done")

    result = aitest_run(Agent(chat.provider(), mcp_servers=[server]), "Find")

    sent = offered(chat.bodies[0])
    assert list(sent["either"]["properties"]) == ["id", "name"]
    assert "required" not in sent["either"]
    assert sent["both"]["required"] == ["id", "name"]
    assert [bool(made.schema_errors) for made in result.all_tool_calls] == [False, True]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("anthropic", "tools.1.custom.input_schema: JSON schema is invalid"),
        ("openai", "Invalid 'tools[1].function.description': string too long"),
        ("gemini", "GenerateContentRequest.tools[0].function_declarations[1].name: bad"),
        ("bedrock", "The value at toolConfig.tools.1.toolSpec.inputSchema.json is invalid"),
    ],
)
def test_a_tools_number_in_an_error_becomes_its_name(aitest_run, start, name, complaint):
    result = aitest_run(start(name, error(400, complaint)).agent(add, today), "Hi")

    assert result.stop_reason == "model_error"
    assert complaint in result.error
    assert '"today"' in result.error


@pytest.mark.parametrize(
    ("name", "status", "first", "then"),
    [
        ("azure", 400, "max_completion_tokens", "max_tokens"),
        ("other", 422, "max_tokens", "max_completion_tokens"),
    ],
)
def test_a_refused_limit_field_is_switched_once(aitest_run, start, name, status, first, then):
    refusal = error(status, f"Unsupported parameter: '{first}' is not supported with this model.")
    host = start(name, refusal, Call("today"), "Thursday")
    model = host.model.replace("gpt-5-mini", "production")

    result = aitest_run(host.agent(model=model, max_tokens=50, max_retries=0), "Day?")

    assert result.success
    limits = [[key for key in body if key.startswith("max_")] for body in host.bodies]
    assert limits == [[first], [then], [then]]
    assert then in result.notes[0]


def test_a_host_that_refuses_both_limit_fields_is_not_asked_for_ever(aitest_run, start):
    refusal = error(400, "Unknown fields: max_tokens, max_completion_tokens")
    host = start("other", refusal, refusal)

    assert aitest_run(host.agent(max_tokens=50), "Hi").stop_reason == "model_error"


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("anthropic", "`temperature` is deprecated for this model."),
        ("bedrock", "The model returned the following errors: temperature is deprecated"),
        ("bedrock", "This model doesn't support the temperature field. Remove temperature."),
        ("openai", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("responses", "Unsupported parameter: 'temperature' is not supported with this model."),
    ],
)
def test_a_refused_temperature_is_dropped_once_and_noted(aitest_run, start, name, complaint):
    host = start(name, error(400, complaint), Call("today"), "Thursday", tolerate=["temperature"])

    result = aitest_run(host.agent(temperature=0), "Day?")

    assert result.success
    assert ["temperature" in json.dumps(body) for body in host.bodies] == [True, False, False]
    assert "temperature" in result.notes[0]


def test_a_temperature_out_of_range_stays_an_error(aitest_run, chat):
    chat.queue(error(400, "Invalid 'temperature': decimal above maximum value."))

    assert "above maximum" in aitest_run(chat.agent(temperature=9), "Hi").error


def test_a_model_without_reasoning_is_not_asked_for_it_again(aitest_run, start):
    refusal = error(400, "Encrypted content is not supported with this model.", param="include")
    host = start("azure-responses", refusal, Call("today"), "Thursday")

    result = aitest_run(host.agent(model="azure/gpt-4.1"), "Day?")

    assert result.success
    assert ["include" in body for body in host.bodies] == [True, False, False]
    assert "encrypted reasoning" in result.notes[0]


def test_a_reply_that_was_cut_off_in_its_reasoning_spoils_no_later_request(aitest_run, wire):
    wire.queue(Reply(reasoning="pondering", finish="length"), "Hello")
    cut_off = aitest_run(wire.agent(), "Hi")

    later = aitest_run(wire.agent(), "Go on", messages=cut_off.messages)

    assert (cut_off.stop_reason, later.final_response) == ("truncated", "Hello")
    assert "pondering" not in wire.last_sent
    assert "(no reply)" in wire.last_sent
    assert "(no reply)" in later.notes[0]


@pytest.mark.parametrize(
    ("model", "status"), [("us.amazon.nova-lite-v1:0", "error"), ("writer.palmyra-x5-v1:0", None)]
)
def test_bedrock_gets_a_results_status_only_for_models_that_take_it(
    aitest_run, start, model, status
):
    def jam() -> str:
        raise ToolError("jammed", "the drawer is stuck")

    host = start("bedrock", Call("jam"), "Sorry")

    aitest_run(host.agent(jam, model=f"bedrock/{model}"), "Open it")

    sent = host.bodies[1]["messages"][2]["content"][0]["toolResult"]
    assert sent.get("status") == status
    assert status or sent["content"][0]["text"].startswith("Error")


def test_an_image_that_providers_cannot_read_is_described_instead(aitest_run, wire):
    def draw() -> ImageContent:
        return ImageContent(b"<svg/>", "image/svg+xml")

    wire.queue(Call("draw"), "Drawn")

    result = aitest_run(wire.agent(draw), "Draw")

    assert result.tool_images_for("draw")[0].data == b"<svg/>"
    assert "PHN2Zy8+" not in wire.last_sent
    assert "image/svg+xml" in wire.last_sent
    assert "image/svg+xml" in result.notes[0]


@pytest.mark.parametrize("name", ["mistral", "openrouter"])
def test_mistral_gets_no_user_message_right_after_a_tool_message(aitest_run, start, name):
    def photo() -> ImageContent:
        return ImageContent(b"pixels", "image/png")

    host = start(name, Call("photo"), Call("today"), "Hello again")
    model = host.model.replace("openai/gpt-4o-mini", "mistralai/devstral-small")
    agent = host.agent(photo, today, model=model)

    stopped = aitest_run(agent, "Look", max_turns=2)
    aitest_run(agent, "Go on", messages=stopped.messages)

    assert "cGl4ZWxz" in host.last_sent
    assert ("tool", "user") not in pairwise(m["role"] for m in host.bodies[2]["messages"])
