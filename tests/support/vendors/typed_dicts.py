"""Strict validation of JSON against the TypedDicts in OpenAI's and Anthropic's SDKs."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, SchemaValidator

from .server import BadRequestError


class StrictType:
    def __init__(self, typed_dict: type) -> None:
        # In a list, because pydantic takes no configuration for a bare TypedDict.
        adapter = TypeAdapter(list[typed_dict], config=ConfigDict(arbitrary_types_allowed=True))
        self._validator = SchemaValidator(_tighten(adapter.core_schema))

    def check(self, body: Any) -> None:
        try:
            self._validator.validate_python([body], strict=True, extra="forbid")
        except ValidationError as error:
            faults = (f"{_path(body, e)}: {e['msg']}" for e in _likeliest(error.errors()))
            raise BadRequestError("; ".join(list(dict.fromkeys(faults))[:3])) from None


class RequestTypes:
    """An SDK's two types for one request, of which its `stream` picks one."""

    def __init__(self, plain: type, streamed: type) -> None:
        self._types = (plain, streamed)

    def check(self, body: Any) -> None:
        _strict_type(self._types[bool(body.get("stream"))]).check(body)


# Each takes long to build, and most tests never stream.
_strict_type = cache(StrictType)


def _tighten(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(map(_tighten, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "model":
        # Some unions admit response classes, for Python callers. JSON must not match those.
        ref = {"ref": schema["ref"]} if "ref" in schema else {}
        return {"type": "is-instance", "cls": schema["cls"], **ref}
    tightened = {key: _tighten(value) for key, value in schema.items()}
    if schema.get("type") == "generator":
        # An Iterable is checked only as it is consumed, after its union has picked a member.
        tightened["type"] = "list"
    return tightened


def _likeliest(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Every member of a union reports. Those with the right tag come first, the deepest leading."""
    mistagged = {
        error["loc"][:-1]
        for error in errors
        if error["loc"][-1] in ("type", "role") and error["type"] != "missing"
    }

    def rank(error: ErrorDetails) -> tuple[int, int]:
        loc = error["loc"]
        misses = sum(loc[:end] in mistagged for end in range(len(loc)))
        return misses + (loc[-1] == "str" or error["type"] == "is_instance_of"), -len(loc)

    best = min(map(rank, errors))
    return [error for error in errors if rank(error) == best]


def _path(value: Any, error: ErrorDetails) -> str:
    """The error's place in the body, without pydantic's labels for the members of unions."""
    path = []
    for key in error["loc"][1:]:
        if isinstance(key, int) or (isinstance(value, dict) and key in value):
            path.append(key)
            value = value[key]
    if error["type"] == "missing":
        path.append(error["loc"][-1])
    return ".".join(map(str, path))
