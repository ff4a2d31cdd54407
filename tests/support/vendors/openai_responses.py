"""OpenAI's Responses, also as Azure serves it, held to the SDK's types."""

from collections.abc import Iterator
from itertools import groupby
from typing import ClassVar

from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import (
    ResponseCreateParamsNonStreaming,
    ResponseCreateParamsStreaming,
)

from . import tool_rules
from .conversation import Turn
from .event_types import EventTypes
from .openai_base import OpenAIBase
from .server import Request, require
from .steps import Json, Reply
from .streaming import pieces
from .typed_dicts import RequestTypes

_REQUEST = RequestTypes(ResponseCreateParamsNonStreaming, ResponseCreateParamsStreaming)
EVENTS = EventTypes(ResponseStreamEvent)


class OpenAIResponses(OpenAIBase):
    """Stores nothing, so each request has to carry the whole conversation."""

    endpoint = "responses"
    dated_route = "/openai/responses"
    finishes: ClassVar = {
        "stop": "completed",
        "calls": "completed",
        "length": "max_output_tokens",
        "refused": "content_filter",
    }

    def check_request(self, request: Request) -> None:
        self.check_route(request)
        body = self.typed_part(request.body)
        _REQUEST.check(body)
        require(body.get("model"), "model is missing")
        tools = body.get("tools", [])
        tool_rules.check_offered([tool["name"] for tool in tools])
        for tool in tools:
            tool_rules.check_openai_schema(tool["name"], tool["parameters"], tool["strict"])
        output = body.get("text", {}).get("format", {})
        if "schema" in output:
            tool_rules.check_name(output["name"])
            tool_rules.check_openai_schema(output["name"], output["schema"], output.get("strict"))
        for item in _items(body):
            _check_item(item, stored=body.get("store") is not False)

    def turns(self, body: Json) -> list[Turn]:
        return [_turn(list(items)) for _, items in groupby(_items(body), _speaker)]

    def reply_turn(self, body: Json) -> Turn:
        return _turn(body["output"])

    def encode(self, reply: Reply, request: Request) -> Json:
        usage, complete = reply.usage, reply.finish == "completed"
        body = {
            "id": self.new_id("resp"),
            "object": "response",
            "created_at": 1_700_000_000,
            "model": reply.model or request.body["model"],
            "status": "completed" if complete else "incomplete",
            "error": None,
            "incomplete_details": None if complete else {"reason": reply.finish},
            "output": self._output(reply, "completed" if complete else "incomplete"),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.prompt,
                "output_tokens": usage.output,
                "total_tokens": usage.total,
                "input_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }
        typed = Response.model_validate(body, extra="forbid").to_dict(mode="json")
        # The SDK reads this as a float, but the service sends whole seconds.
        return typed | {"created_at": body["created_at"]}

    def events(self, body: Json, request: Request) -> Iterator[Json]:
        begun = body | {"status": "in_progress", "output": [], "usage": None}
        begun["incomplete_details"] = None
        events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
        for index, item in enumerate(body["output"]):
            events += [(kind, said | {"output_index": index}) for kind, said in _item_events(item)]
        events.append((body["status"], {"response": body}))
        for number, (kind, said) in enumerate(events):
            yield EVENTS.check({"type": f"response.{kind}", "sequence_number": number, **said})

    def _output(self, reply: Reply, status: str) -> list[Json]:
        items: list[Json] = []
        if reply.reasoning or reply.signature:
            summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
            item = {"type": "reasoning", "id": self.new_id("rs"), "summary": summary}
            items.append(item | {"encrypted_content": self.new_id("encrypted", reply.signature)})
        if reply.text is not None:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            item = {"type": "message", "id": self.new_id("msg"), "status": status}
            items.append(item | {"role": "assistant", "content": content})
        for call in reply.calls:
            item = {"type": "function_call", "id": self.new_id("fc"), "status": status}
            item["call_id"] = self.new_id("call", call.id)
            items.append(item | {"name": call.name, "arguments": call.arguments_text})
        return items


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    of_item = {"item_id": item["id"]}
    match item:
        case {"type": "message", "content": [part]}:
            of_part = of_item | {"content_index": 0}
            yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
            yield "content_part.added", of_part | {"part": part | {"text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", of_part | {"delta": piece, "logprobs": []}
            yield "output_text.done", of_part | {"text": part["text"], "logprobs": []}
            yield "content_part.done", of_part | {"part": part}
        case {"type": "function_call", "arguments": arguments}:
            yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
            for piece in pieces(arguments):
                yield "function_call_arguments.delta", of_item | {"delta": piece}
            yield "function_call_arguments.done", of_item | {"arguments": arguments}
        case _:
            yield "output_item.added", {"item": item | {"summary": []}}
    yield "output_item.done", {"item": item}


def _items(body: Json) -> list[Json]:
    items = body.get("input", [])
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _check_item(item: Json, *, stored: bool) -> None:
    match item:
        case {"type": "function_call"}:
            tool_rules.check_name(item["name"])
            tool_rules.check_arguments_text(item["arguments"])
        case {"type": "function_call_output"}:
            require(item.get("call_id"), "a result has no call_id")
        case {"type": "reasoning"}:
            require(stored or item.get("encrypted_content"), "unstored reasoning has no content")
        case {"role": "assistant", "content": list(parts)}:
            kinds = {part["type"] for part in parts}
            require(kinds <= {"output_text", "refusal"}, f"an assistant message holds {kinds}")


def _speaker(item: Json) -> str:
    return "tool" if item.get("type") == "function_call_output" else item.get("role", "assistant")


def _turn(items: list[Json]) -> Turn:
    def of(kind: str) -> list[Json]:
        return [item for item in items if item.get("type") == kind]

    return Turn(
        calls=[item["call_id"] for item in of("function_call")],
        results=[item["call_id"] for item in of("function_call_output")],
        signed=[(r["id"], r["summary"], r.get("encrypted_content")) for r in of("reasoning")],
    )
