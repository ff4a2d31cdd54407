"""Amazon Bedrock's Converse, held to botocore's model of the service."""

import base64
import re
from typing import Any, ClassVar
from urllib.parse import unquote

from botocore.loaders import Loader
from botocore.model import ServiceModel, Shape
from botocore.validate import ParamValidator

from . import sigv4, tool_rules
from .conversation import Turn
from .model import ModelMock
from .server import Request, require
from .steps import Json, Reply

_SERVICE = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
_CONVERSE = _SERVICE.operation_model("Converse")


class Bedrock(ModelMock):
    """Takes `api_key` as a bearer token, or a signature by the credentials in `sigv4`."""

    finishes: ClassVar = {
        "stop": "end_turn",
        "calls": "tool_use",
        "length": "max_tokens",
        "refused": "content_filtered",
    }

    def __init__(self, *steps: Any, region: str = sigv4.REGION, **options: Any) -> None:
        super().__init__(*steps, **options)
        self.region = region

    def check_request(self, request: Request) -> None:
        route = re.fullmatch(r"/model/([^/]+)/converse", request.path)
        require(route, "no such route")
        if request.headers.get("authorization", "").startswith("AWS4"):
            sigv4.check(request, _SERVICE.signing_name, self.region)
        else:
            self.check_bearer(request)
        body = self.typed_part(request.body)
        require("modelId" not in body, "modelId belongs in the path")
        _check_shape(body | {"modelId": unquote(route[1])}, _CONVERSE.input_shape)
        tools = [
            t["toolSpec"] for t in body.get("toolConfig", {}).get("tools", []) if "toolSpec" in t
        ]
        tool_rules.check_offered([tool["name"] for tool in tools])
        for tool in tools:
            tool_rules.check_schema_root(tool["name"], tool["inputSchema"]["json"])
            if "claude" in route[1]:
                tool_rules.check_anthropic_schema(tool["name"], tool["inputSchema"]["json"])
        for index, message in enumerate(body.get("messages", [])):
            role = ("user", "assistant")[index % 2]
            require(message["role"] == role, "roles must alternate, starting with the user")
            require(message["content"], "a message is empty")
            _check_blocks(message["content"], has_tools=bool(tools))
            _check_images(message["content"], route[1])

    def turns(self, body: Json) -> list[Turn]:
        return [_turn(message) for message in body.get("messages", [])]

    def reply_turn(self, body: Json) -> Turn:
        return _turn(body["output"]["message"])

    def encode(self, reply: Reply, request: Request) -> Json:
        content: list[Json] = []
        if reply.reasoning:
            signature = self.new_id("signature", reply.signature)
            reasoning = {"reasoningText": {"text": reply.reasoning, "signature": signature}}
            content.append({"reasoningContent": reasoning})
        elif reply.signature:
            redacted = base64.b64encode(reply.signature.encode()).decode()
            content.append({"reasoningContent": {"redactedContent": redacted}})
        if reply.text is not None:
            content.append({"text": reply.text})
        for call in reply.calls:
            use = {"toolUseId": self.new_id("tooluse", call.id), "name": call.name}
            content.append({"toolUse": use | {"input": call.arguments}})
        body = {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": reply.finish,
            "metrics": {"latencyMs": 1},
            "usage": {
                "inputTokens": reply.usage.input,
                "outputTokens": reply.usage.output,
                "totalTokens": reply.usage.total,
                "cacheReadInputTokens": reply.usage.cache_read,
                "cacheWriteInputTokens": reply.usage.cache_write,
            },
        }
        _check_shape(body, _CONVERSE.output_shape)
        return body

    def error_body(self, message: str) -> Json:
        return {"__type": "ValidationException", "message": message}


def _check_shape(value: Json, shape: Shape) -> None:
    errors = ParamValidator().validate(value, shape)
    require(not errors.has_errors(), errors.generate_report())
    _check_limits(value, shape)


def _check_limits(value: Any, shape: Shape) -> None:
    """ParamValidator leaves the model's maxima, patterns and enums to the service."""
    limits = shape.metadata
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            _check_limits(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            _check_limits(item, shape.member)
    elif shape.type_name == "blob":
        base64.b64decode(value, validate=True)
    elif shape.type_name == "string":
        require(value in limits.get("enum", [value]), f"{value!r} is not a {shape.name}")
        if pattern := limits.get("pattern"):
            require(re.fullmatch(pattern, value), f"{shape.name} {value!r} must match {pattern}")
    if "max" in limits:
        size = value if isinstance(value, int | float) else len(value)
        require(size <= limits["max"], f"{shape.name} is over its limit of {limits['max']}")


def _check_blocks(blocks: list[Json], *, has_tools: bool) -> None:
    for block in blocks:
        match block:
            case {"text": text}:
                require(text.strip(), "a text block is blank")
            case {"toolUse": use}:
                require(has_tools, "a conversation with calls needs toolConfig")
                require(isinstance(use["input"], dict), "a call's input is not an object")
            case {"toolResult": result}:
                failed = result.get("status") == "error"
                require(result["content"] or not failed, "an error result is empty")
                _check_blocks(result["content"], has_tools=has_tools)
            case {"json": value}:
                require(isinstance(value, dict), "a JSON result is not an object")


def _check_images(blocks: list[Json], model: str) -> None:
    results = [block["toolResult"] for block in blocks if "toolResult" in block]
    if re.search(r"openai|qwen|moonshot|pixtral", model):
        within = [block for result in results for block in result["content"]]
        require(all("image" not in block for block in within), "an image is in a toolResult")
    if "pixtral" in model:
        require(len(results) in (0, len(blocks)), "a toolResult shares its turn")


def _turn(message: Json) -> Turn:
    def of(kind: str) -> list[Json]:
        return [block[kind] for block in message["content"] if kind in block]

    return Turn(
        calls=[use["toolUseId"] for use in of("toolUse")],
        results=[result["toolUseId"] for result in of("toolResult")],
        signed=of("reasoningContent"),
    )
