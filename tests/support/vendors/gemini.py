"""Gemini's generateContent, also as Vertex serves it, held to the SDK's types."""

import base64
import json
import re
from enum import Enum
from typing import Any, ClassVar

from google.genai import types
from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel

from . import tool_rules
from .conversation import Turn
from .model import ModelMock
from .server import BadRequestError, Request, require
from .steps import Json, Reply

_ROUTE = (
    r"/(?:v1(?:beta)?|(?P<vertex>v1(?:beta1)?/projects/[^/]+/locations/[^/]+/publishers/google))"
    r"/models/(?P<model>[^/]+):generateContent"
)
_NAME = r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"
# What Google takes in place of a signature, on a call that another model made.
_UNSIGNED = base64.urlsafe_b64decode("skip_thought_signature_validator")


class _Body(BaseModel, extra="forbid", alias_generator=to_camel, populate_by_name=True):
    """The SDK has a type for each of these fields, but none for the body."""

    contents: list[types.Content]
    system_instruction: types.Content | None = None
    tools: list[types.Tool] | None = None
    tool_config: types.ToolConfig | None = None
    generation_config: types.GenerationConfig | None = None
    safety_settings: list[types.SafetySetting] | None = None
    cached_content: str | None = None
    labels: dict[str, str] | None = None


class Gemini(ModelMock):
    """Gives a call no id unless the `Call` has one. Signatures are sent in base64."""

    finishes: ClassVar = {
        "stop": "STOP",
        "calls": "STOP",
        "length": "MAX_TOKENS",
        "refused": "SAFETY",
    }

    def check_request(self, request: Request) -> None:
        route = re.fullmatch(_ROUTE, request.path)
        require(route, "no such route")
        require("key" not in request.query, "the key is in the URL, where errors would show it")
        if route["vertex"]:
            self.check_bearer(request)
        else:
            self.check_key(request, "x-goog-api-key")
        body = self._parse(request.body)
        _check_enums(body.model_dump())
        _check_tools(body.tools or [], vertex=bool(route["vertex"]))
        used: set[str] = set()
        for content in body.contents:
            require(content.role in ("user", "model"), f"the role is {content.role!r}")
            require(content.parts, "a message has no parts")
            for part in content.parts:
                _check_part(part)
            turn = _turn(content)
            self._check_ids_kept(turn, used)
            used.update(turn.calls)

    def _parse(self, body: Json) -> _Body:
        try:
            return _Body.model_validate_json(json.dumps(self.typed_part(body)))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise BadRequestError("; ".join(faults)) from None

    def _check_ids_kept(self, turn: Turn, used: set[str]) -> None:
        given = [old.calls for old in self._issued if old.anchor and old.anchor == turn.anchor]
        # A client may add ids that were missing, and repair those that were repeated.
        if given and all(
            len(set(ids) - used) == len(ids) and "#" not in "".join(ids) for ids in given
        ):
            require(turn.calls in given, f"the ids {given[-1]} came back as {turn.calls}")

    def turns(self, body: Json) -> list[Turn]:
        return [_turn(content) for content in self._parse(body).contents]

    def reply_turn(self, body: Json) -> Turn:
        content = self.typed_part(body["candidates"][0]["content"])
        return _turn(types.Content.model_validate_json(json.dumps(content), extra="ignore"))

    def encode(self, reply: Reply, request: Request) -> Json:
        thoughts = [types.Part(text=reply.reasoning, thought=True)] if reply.reasoning else []
        text = [] if reply.text is None else [types.Part(text=reply.text)]
        calls = [
            types.Part(function_call=types.FunctionCall(id=c.id, name=c.name, args=c.arguments))
            for c in reply.calls
        ]
        if reply.signature:
            (calls or text or thoughts)[0].thought_signature = reply.signature.encode()
        content = types.Content(role="model", parts=thoughts + text + calls or None)
        usage = reply.usage
        response = types.GenerateContentResponse(
            response_id=self.new_id("response"),
            model_version=reply.model or re.search(r"models/([^/]+):", request.path)[1],
            candidates=[types.Candidate(content=content, finish_reason=reply.finish, index=0)],
            usage_metadata=types.GenerateContentResponseUsageMetadata(
                prompt_token_count=usage.prompt,
                cached_content_token_count=usage.cache_read or None,
                candidates_token_count=usage.output - usage.reasoning,
                thoughts_token_count=usage.reasoning or None,
                total_token_count=usage.total,
            ),
        )
        return response.model_dump(mode="json", by_alias=True, exclude_none=True)

    def error_body(self, message: str) -> Json:
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def _check_enums(value: Any) -> None:
    """The SDK makes up a member for a value that it does not know, and only warns."""
    if isinstance(value, Enum):
        kind = type(value)
        require(value.name in kind.__members__, f"{value.value!r} is not a {kind.__name__}")
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_enums(item)


def _check_tools(tools: list[types.Tool], *, vertex: bool) -> None:
    require(all(tool.function_declarations for tool in tools), "a tool declares no function")
    functions = [function for tool in tools for function in tool.function_declarations]
    tool_rules.check_offered([function.name or "" for function in functions], _NAME)
    for function in functions:
        if function.parameters:
            require(function.parameters_json_schema is None, f"{function.name} has two schemas")
            schema = function.parameters.model_dump_json(exclude_none=True)
            require(
                vertex or '"additional_properties":' not in schema,
                f"{function.name}: only Vertex takes additionalProperties in parameters",
            )


def _check_part(part: types.Part) -> None:
    data = [part.text, part.inline_data, part.file_data, part.function_call, part.function_response]
    require(sum(item is not None for item in data) == 1, "a part must hold exactly one thing")
    require(part.text != "" or part.thought_signature, "a text part is empty")
    if result := part.function_response:
        require(result.name and result.response is not None, "a result lacks name or response")


def _turn(content: types.Content) -> Turn:
    parts = content.parts or []
    calls = [part.function_call for part in parts if part.function_call]
    results = [part.function_response for part in parts if part.function_response]
    return Turn(
        calls=_ids(calls),
        results=_ids(results),
        # A signature belongs to the part that it came on.
        signed=[
            (part.function_call.name if part.function_call else part.text, part.thought_signature)
            for part in parts
            if part.thought_signature and part.thought_signature != _UNSIGNED
        ],
        anchor=[(call.name, call.args or {}) for call in calls],
    )


def _ids(items: list[types.FunctionCall] | list[types.FunctionResponse]) -> list[str]:
    """Without ids, results are paired with calls by position."""
    return [f"{item.name} {item.id or f'#{index}'}" for index, item in enumerate(items)]
