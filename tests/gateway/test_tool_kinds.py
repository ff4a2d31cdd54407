"""OpenAI's tools that are not functions: free-form ones, built-in ones and hosted ones."""

import json
from dataclasses import dataclass

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionMessageCustomToolCall
from openai.types.responses import Response

from pytest_aitest import Agent, ConfigError, Script, call, expect
from support.gateway.by_hand import post, strictly
from support.gateway.events import chat_events, responses_events
from support.gateway.recordings import attached
from support.gateway.sdks import Chat, Responses
from support.vendors import Call, LightChat
from support.vendors.conversation import Turn
from support.vendors.openai_responses import OpenAIResponses

SQL = 'DROP TABLE "bills";\n'
DELETION = {"type": "delete_file", "path": "bills.txt"}


@dataclass
class Kind:
    sdk: type
    tool: dict
    name: str
    arguments: dict
    #: The call in its format, less its ids and status.
    wire: dict


KINDS = {
    "responses-custom": Kind(
        Responses,
        {"type": "custom", "name": "sql"},
        "sql",
        {"input": SQL},
        {"type": "custom_tool_call", "name": "sql", "input": SQL},
    ),
    "responses-patch": Kind(
        Responses,
        {"type": "apply_patch"},
        "apply_patch",
        {"operation": DELETION},
        {"type": "apply_patch_call", "operation": DELETION},
    ),
    "chat-custom": Kind(
        Chat,
        {"type": "custom", "custom": {"name": "sql"}},
        "sql",
        {"input": SQL},
        {"type": "custom", "custom": {"name": "sql", "input": SQL}},
    ),
}


class AnyCallResponses(OpenAIResponses):
    """Sends a `Call`'s arguments as the call itself."""

    def check_request(self, request):
        self.check_route(request)

    def turns(self, body):
        return [Turn()]

    def _output(self, reply, status):
        calls = [made.arguments | {"id": "item_1", "call_id": "call_1"} for made in reply.calls]
        calls = [made if "input" in made else made | {"status": status} for made in calls]
        return calls or super()._output(reply, status)

    def events(self, body, request):
        [item] = body["output"]
        said = [
            ("created", {"response": body | {"status": "in_progress", "output": []}}),
            ("output_item.added", {"output_index": 0, "item": item}),
            ("output_item.done", {"output_index": 0, "item": item}),
            ("completed", {"response": body}),
        ]
        for number, (kind, fields) in enumerate(said):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}


class AnyCallChat(LightChat):
    """The same, and a stream has the input in two pieces."""

    def encode(self, reply, request):
        body = self.completion(reply, request)
        for made in reply.calls:
            body["choices"][0]["message"]["tool_calls"] = [made.arguments | {"id": "call_1"}]
        return body

    def events(self, body, request):
        message = body["choices"][0]["message"]
        calls = message.pop("tool_calls", [])
        opening, *rest = super().events(body, request)
        yield opening
        for made in calls:
            words = made["custom"]["input"]
            first = made | {"custom": made["custom"] | {"input": words[:4]}}
            for part in (first, {"custom": {"input": words[4:]}}):
                delta = {"tool_calls": [part | {"index": 0}]}
                yield opening | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield from rest


def use_in_responses(gateway, kind, stream):
    def send():
        answer = post(gateway, Responses.route, body | {"stream": stream})
        whole = responses_events(answer.frames)[-1]["response"] if stream else answer.body
        strictly(Response, whole)
        return whole["output"]

    body = Responses(gateway).hear("Clear up").request() | {"tools": [kind.tool]}
    [made] = send()
    output = {"type": f"{made['type']}_output", "call_id": made["call_id"], "output": "gone"}
    body["input"] += [made, output]
    send()
    return made


def use_in_chat(gateway, kind, stream):
    def send():
        answer = post(gateway, Chat.route, body | {"stream": stream})
        if not stream:
            return strictly(ChatCompletion, answer.body).choices[0].message.to_dict()
        # The SDK has no type for a piece of a custom call, so the pieces are checked once joined.
        chunks = [json.loads(data) for _, data in answer.frames[:-1]]
        parts = [part for c in chunks for part in c["choices"][0]["delta"].pop("tool_calls", [])]
        chat_events([*((None, json.dumps(chunk)) for chunk in chunks), answer.frames[-1]])
        assert all(part.pop("index") == 0 for part in parts)
        words = "".join(part["custom"]["input"] for part in parts)
        calls = [first | {"custom": first["custom"] | {"input": words}} for first in parts[:1]]
        for joined in calls:
            strictly(ChatCompletionMessageCustomToolCall, joined)
        return {"role": "assistant", "tool_calls": calls}

    body = Chat(gateway).hear("Clear up").request() | {"tools": [kind.tool]}
    message = send()
    [made] = message["tool_calls"]
    body["messages"] += [message, {"role": "tool", "tool_call_id": made["id"], "content": "gone"}]
    send()
    return made


def agent_that_uses(kind, style):
    def act(gateway):
        use = use_in_chat if kind.sdk is Chat else use_in_responses
        made = use(gateway, kind, style == "stream")
        assert {key: made[key] for key in made.keys() - {"id", "call_id", "status"}} == kind.wire

    return act


def assert_seen(result, kind):
    [made] = result.all_tool_calls
    assert (made.name, made.arguments, made.result) == (kind.name, kind.arguments, "gone")
    expect(result).succeeded().executed(kind.name).response_contains("Cleared")
    with pytest.raises(AssertionError, match=kind.name):
        expect(result).never_called(kind.name)


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def test_a_script_calls_a_tool_in_the_form_in_which_it_is_offered(aitest_run, kind, style):
    script = Script([call(kind.name, **kind.arguments), "Cleared"])

    with aitest_run.attach(Agent(script)) as gateway:
        agent_that_uses(kind, style)(gateway)

    assert_seen(gateway.result, kind)


def test_a_live_call_is_seen_and_replayed_in_its_own_form(project, serve, kind, style):
    vendor = AnyCallChat if kind.sdk is Chat else AnyCallResponses
    upstream = serve(vendor(Call(kind.name, kind.wire), "Cleared"))
    agent = Agent(kind.sdk.provider(upstream))

    for mode, source in [("record", "live"), ("replay", "cassette")]:
        result = attached(project, mode, agent, agent_that_uses(kind, style))

        assert result.source == source
        assert_seen(result, kind)


def test_a_check_that_names_a_hosted_tool_is_refused(aitest_run):
    tools = [{"type": "web_search"}, {"type": "apply_patch"}]

    with aitest_run.attach(Agent(Script(["Sunny"]))) as gateway:
        Responses(gateway, extra_body={"tools": tools}).ask("Weather?")

    expect(gateway.result).never_called("apply_patch")
    with pytest.raises(ConfigError, match="web_search"):
        expect(gateway.result).never_called("web_search")
