"""OpenAI's Chat Completions, also as Azure serves it, held to the SDK's types."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import (
    CompletionCreateParamsNonStreaming,
    CompletionCreateParamsStreaming,
)

from . import tool_rules
from .light_chat import LightChat
from .model import API_KEY
from .server import Request, require
from .steps import Json, Reply
from .typed_dicts import RequestTypes

_REQUEST = RequestTypes(CompletionCreateParamsNonStreaming, CompletionCreateParamsStreaming)


class OpenAIChat(LightChat):
    def __init__(self, *steps: Any, api_key: str | None = API_KEY, **options: Any) -> None:
        super().__init__(*steps, api_key=api_key, **options)

    def check_request(self, request: Request) -> None:
        self.check_route(request)
        body = {"model": self.model_name(request), **self.typed_part(request.body)}
        _drop_reasoning(body)
        _REQUEST.check(body)
        if re.match(r"gpt-[56]|o\d", body["model"]):
            require("max_tokens" not in body, "reasoning models take max_completion_tokens")
        _check_tools(body)
        for message in body["messages"]:
            if message["role"] == "assistant":
                _check_assistant(message)

    def completion(self, reply: Reply, request: Request) -> Json:
        body = super().completion(reply, request)
        return ChatCompletion.model_validate(body, extra="forbid").to_dict(mode="json")

    def events(self, body: Json, request: Request) -> Iterator[Json | str]:
        for event in super().events(body, request):
            if isinstance(event, dict):
                typed = deepcopy(event)
                _drop_reasoning({"messages": [choice["delta"] for choice in typed["choices"]]})
                ChatCompletionChunk.model_validate(typed, strict=True, extra="forbid")
            yield event


def _drop_reasoning(body: Json) -> None:
    """The SDK lacks the compatible hosts' fields. They are checked against what was sent."""
    for message in body.get("messages", []):
        if message.get("reasoning_content"):
            del message["reasoning_content"]
        for call in message.get("tool_calls") or []:
            if call.get("extra_content"):
                del call["extra_content"]


def _check_tools(body: Json) -> None:
    require(body.get("tools") != [], "tools is empty")
    for option in ("tool_choice", "parallel_tool_calls"):
        require(option not in body or "tools" in body, f"{option} needs tools")
    functions = [tool["function"] for tool in body.get("tools", [])]
    tool_rules.check_offered([function["name"] for function in functions])
    for tool in functions:
        tool_rules.check_openai_schema(tool["name"], tool.get("parameters"), tool.get("strict"))
    if output := body.get("response_format", {}).get("json_schema"):
        tool_rules.check_name(output["name"])
        tool_rules.check_openai_schema(output["name"], output.get("schema"), output.get("strict"))


def _check_assistant(message: Json) -> None:
    calls = message.get("tool_calls")
    require(calls != [], "tool_calls is empty")
    require(calls or message.get("content") is not None, "a message has no content and no calls")
    for call in calls or []:
        tool_rules.check_name(call["function"]["name"])
        tool_rules.check_arguments_text(call["function"]["arguments"])
