"""Anthropic's Messages, also as Vertex serves it, held to the SDK's types."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, ClassVar

from anthropic.types import Message, RawMessageStreamEvent
from anthropic.types.message_create_params import (
    MessageCreateParamsNonStreaming,
    MessageCreateParamsStreaming,
)

from . import tool_rules
from .conversation import Turn, check_answered
from .event_types import EventTypes
from .server import Request, require
from .steps import Drop, Hang, Json, Raw, Reply, Stream
from .streaming import StreamingMock, pieces
from .typed_dicts import RequestTypes

_REQUEST = RequestTypes(MessageCreateParamsNonStreaming, MessageCreateParamsStreaming)
EVENTS = EventTypes(RawMessageStreamEvent)
_VERTEX = r"/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/([^/]+):rawPredict"
_THINKING = ("thinking", "redacted_thinking")


class AnthropicMessages(StreamingMock):
    finishes: ClassVar = {
        "stop": "end_turn",
        "calls": "tool_use",
        "length": "max_tokens",
        "refused": "refusal",
    }

    def check_request(self, request: Request) -> None:
        body = self.typed_part(request.body)
        if vertex := re.fullmatch(_VERTEX, request.path):
            self.check_bearer(request)
            version = body.pop("anthropic_version", None)
            require(version == "vertex-2023-10-16", f"anthropic_version is {version!r}")
            require("model" not in body, "Vertex takes the model from the path alone")
            body["model"] = vertex[1]
        else:
            require(request.path == "/v1/messages", "no such route")
            self.check_key(request, "x-api-key")
            version = request.headers.get("anthropic-version")
            require(version == "2023-06-01", f"anthropic-version is {version!r}")
        _REQUEST.check(body)
        tools = body.get("tools", [])
        tool_rules.check_offered([tool["name"] for tool in tools])
        for tool in tools:
            tool_rules.check_schema_root(tool["name"], tool["input_schema"])
            tool_rules.check_anthropic_schema(tool["name"], tool["input_schema"])
        if isinstance(body.get("system"), list):
            _check_blocks(body["system"])
        for message in body["messages"]:
            require(message["content"], "a message is empty")
        ids = [block["id"] for blocks in _merged(body) for block in _of(blocks, "tool_use")]
        require(len(set(ids)) == len(ids), f"tool_use ids are not unique: {ids}")
        for blocks in _merged(body):
            _check_blocks(blocks)
            _check_order(blocks)

    def turns(self, body: Json) -> list[Turn]:
        return [_turn(blocks) for blocks in _merged(body)]

    def reply_turn(self, body: Json) -> Turn:
        return _turn(body["content"])

    def encode(self, reply: Reply, request: Request) -> Json:
        content: list[Json] = []
        if reply.reasoning:
            signature = self.new_id("signature", reply.signature)
            content.append(
                {"type": "thinking", "thinking": reply.reasoning, "signature": signature}
            )
        elif reply.signature:
            content.append({"type": "redacted_thinking", "data": reply.signature})
        if reply.text is not None:
            content.append({"type": "text", "text": reply.text})
        for call in reply.calls:
            block = {"type": "tool_use", "id": self.new_id("toolu", call.id)}
            content.append(block | {"name": call.name, "input": call.arguments})
        vertex = re.fullmatch(_VERTEX, request.path)
        body = {
            "id": self.new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": reply.model or (vertex[1] if vertex else request.body["model"]),
            "content": content,
            "stop_reason": reply.finish,
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.usage.input,
                "output_tokens": reply.usage.output,
                "cache_read_input_tokens": reply.usage.cache_read,
                "cache_creation_input_tokens": reply.usage.cache_write,
                "output_tokens_details": {"thinking_tokens": reply.usage.reasoning},
            },
        }
        return Message.model_validate(body, extra="forbid").to_dict(mode="json")

    def events(self, body: Json, request: Request) -> Iterator[Json]:
        # The input is counted at the start, and the output at the end.
        output = {name: count for name, count in body["usage"].items() if "output" in name}
        usage = {name: count for name, count in body["usage"].items() if name not in output}
        begun = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield EVENTS.check({"type": "message_start", "message": begun})
        # The service sends these, and the SDK has no type for them.
        yield {"type": "ping"}
        for index, block in enumerate(body["content"]):
            yield from (EVENTS.check(event | {"index": index}) for event in _block_events(block))
        ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
        yield EVENTS.check({"type": "message_delta", "delta": ending, "usage": output})
        yield EVENTS.check({"type": "message_stop"})

    def error_body(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


class BindingAnthropic(AnthropicMessages):
    """Claude 5: a thinking block holds only under the system prompt and tools that it had."""

    def __init__(self, *steps: Any, **options: Any) -> None:
        super().__init__(*steps, **options)
        self._bindings: dict[str, Any] = {}

    def check(self, request: Request) -> None:
        # Thinking may be left out, so the base's check that it comes back does not hold.
        self.check_request(request)
        check_answered(self.turns(request.body))

    def encode(self, reply: Reply, request: Request) -> Json:
        body = super().encode(reply, request)
        for block in _of(body["content"], "thinking"):
            self._bindings[block["signature"]] = _prefix(request.body)
        return body

    def _handle(self, request: Request) -> Raw | Stream | Drop | Hang:
        sent = [block for blocks in _merged(request.body) for block in _of(blocks, "thinking")]
        if all(self._bindings[block["signature"]] == _prefix(request.body) for block in sent):
            return super()._handle(request)
        self.requests.append(request)
        complaint = (
            "messages.1.content.0: Invalid `signature` in `thinking` block. "
            "The block is bound to a different conversation."
        )
        return Raw(400, self.error_body(complaint))


def _prefix(body: Json) -> Any:
    return body.get("system"), body.get("tools")


def _block_events(block: Json) -> Iterator[Json]:
    match block:
        case {"type": "text", "text": text}:
            empty: Json = {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
        case {"type": "thinking", "thinking": text, "signature": signature}:
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(text)]
            deltas.append({"type": "signature_delta", "signature": signature})
        case {"type": "tool_use", "input": arguments}:
            empty = {"input": {}}
            # With no arguments, the service sends one empty piece and no braces.
            parts = ["", *pieces(json.dumps(arguments) if arguments else "")]
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
        case _:
            empty, deltas = {}, []
    yield {"type": "content_block_start", "content_block": block | empty}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}


def _merged(body: Json) -> list[list[Json]]:
    """The blocks of each turn. The service joins neighbouring messages of one role."""
    return [
        [block for message in messages for block in _blocks(message["content"])]
        for _, messages in groupby(body["messages"], lambda message: message["role"])
    ]


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _of(blocks: list[Json], *kinds: str) -> list[Json]:
    return [block for block in blocks if block["type"] in kinds]


def _check_blocks(blocks: list[Json]) -> None:
    for block in blocks:
        match block:
            case {"type": "text"}:
                require(block["text"].strip(), "a text block is blank")
            case {"type": "tool_use"}:
                require(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), f"bad id {block['id']!r}")
            case {"type": "tool_result"}:
                content = block.get("content")
                require(content or not block.get("is_error"), "an error result is empty")
                if isinstance(content, list):
                    _check_blocks(content)


def _check_order(blocks: list[Json]) -> None:
    results = _of(blocks, "tool_result")
    require(blocks[: len(results)] == results, "tool results must come first in their message")
    if _of(blocks, *_THINKING):
        require(blocks[0]["type"] in _THINKING, "thinking must come first in its message")


def _turn(blocks: list[Json]) -> Turn:
    return Turn(
        calls=[block["id"] for block in _of(blocks, "tool_use")],
        results=[block["tool_use_id"] for block in _of(blocks, "tool_result")],
        signed=_of(blocks, *_THINKING),
    )
