"""OpenAI's Chat Completions without the SDK, for tests that only need some live model."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

from .conversation import Turn
from .openai_base import OpenAIBase
from .server import Request
from .steps import Json, Reply
from .streaming import pieces


class LightChat(OpenAIBase):
    """Checks the route and the conversation. Takes any key unless it is given one."""

    endpoint = "chat/completions"
    dated_route = r"/openai/deployments/([^/]+)/chat/completions"
    finishes: ClassVar = {"calls": "tool_calls", "refused": "content_filter"}

    def __init__(self, *steps: Any, api_key: str | None = None, **options: Any) -> None:
        super().__init__(*steps, api_key=api_key, **options)

    def check_request(self, request: Request) -> None:
        self.check_route(request)

    def model_name(self, request: Request) -> str | None:
        deployment = re.fullmatch(self.dated_route, request.path)
        return deployment[1] if deployment else request.body.get("model")

    def turns(self, body: Json) -> list[Turn]:
        turns: list[Turn] = []
        for message in body["messages"]:
            if message["role"] != "tool":
                turns.append(_turn(message))
            elif turns and turns[-1].results:
                turns[-1].results.append(message["tool_call_id"])
            else:
                turns.append(Turn(results=[message["tool_call_id"]]))
        return turns

    def reply_turn(self, body: Json) -> Turn:
        return _turn(body["choices"][0]["message"])

    def encode(self, reply: Reply, request: Request) -> Json:
        body = self.completion(reply, request)
        # OpenAI sends no reasoning here. These are DeepSeek's and Gemini's additions.
        message = body["choices"][0]["message"]
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.signature and reply.calls:
            signature = {"google": {"thought_signature": reply.signature}}
            message["tool_calls"][0]["extra_content"] = signature
        return body

    def completion(self, reply: Reply, request: Request) -> Json:
        message: Json = {"role": "assistant", "content": reply.text, "refusal": None}
        if reply.calls:
            message["tool_calls"] = [
                {
                    "id": self.new_id("call", call.id),
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments_text},
                }
                for call in reply.calls
            ]
        usage = reply.usage
        return {
            "id": self.new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": reply.model or self.model_name(request),
            "choices": [{"index": 0, "message": message, "finish_reason": reply.finish}],
            "usage": {
                "prompt_tokens": usage.prompt,
                "completion_tokens": usage.output,
                "total_tokens": usage.total,
                "prompt_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, body: Json, request: Request) -> Iterator[Json | str]:
        [choice] = body["choices"]
        head = {name: body[name] for name in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"
        for delta in _deltas(choice["message"]):
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield head | {"choices": [last]}
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": [], "usage": body["usage"]}
        yield "[DONE]"


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if message["content"] is None else ""}
    for name in ("reasoning_content", "content"):
        yield from ({name: piece} for piece in pieces(message.get(name)))
    for index, call in enumerate(message.get("tool_calls", [])):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield {"tool_calls": [opening]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _turn(message: Json) -> Turn:
    calls = message.get("tool_calls") or []
    signed = [message.get("reasoning_content"), *(call.get("extra_content") for call in calls)]
    return Turn(calls=[call["id"] for call in calls], signed=[item for item in signed if item])
