"""What vendors demand of tool names, schemas and arguments, beyond their SDKs' types."""

import json
import re
from typing import Any

from .server import BadRequestError, require
from .steps import Json

NAME = r"[A-Za-z0-9_-]{1,64}"


def check_name(name: str, pattern: str = NAME) -> None:
    require(re.fullmatch(pattern, name), f"the tool name {name!r} does not match {pattern}")


def check_offered(names: list[str], pattern: str = NAME) -> None:
    for name in names:
        check_name(name, pattern)
    require(len(set(names)) == len(names), f"tools share a name: {names}")


def check_schema_root(name: str, schema: Json) -> None:
    require(schema.get("type") == "object", f"{name}: the schema's type is not object")
    for keyword in ("anyOf", "oneOf", "allOf"):
        require(keyword not in schema, f"{name}: the schema has {keyword} at its root")


def check_anthropic_schema(name: str, schema: Any) -> None:
    """Its keys have a pattern, and it has to be valid in draft 2020-12."""
    if not isinstance(schema, dict):
        return
    properties = schema.get("properties", {})
    for key in properties:
        require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), f"{name}: bad property key {key!r}")
    require(not isinstance(schema.get("items"), list), f"{name}: items is a list")
    require(not isinstance(schema.get("exclusiveMinimum"), bool), f"{name}: a bound is a flag")
    lists = [*schema.get("anyOf", []), *schema.get("prefixItems", [])]
    for child in [*properties.values(), *schema.get("$defs", {}).values(), *lists]:
        check_anthropic_schema(name, child)
    check_anthropic_schema(name, schema.get("items"))


def check_openai_schema(name: str, schema: Json | None, strict: bool | None) -> None:
    if schema is not None:
        check_schema_root(name, schema)
        require("properties" in schema, f"{name}: the schema has no properties")
        if strict:
            _check_closed(name, schema)


def _check_closed(name: str, schema: Any) -> None:
    if not isinstance(schema, dict):
        return
    properties = schema.get("properties", {})
    if properties or schema.get("type") == "object":
        require(
            schema.get("additionalProperties") is False
            and set(schema.get("required", [])) == set(properties),
            f"{name}: a strict schema must require every property and forbid others",
        )
    nested = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", [])]
    for child in [*nested, schema.get("items")]:
        _check_closed(name, child)


def check_arguments_text(text: str) -> None:
    """Compatible hosts parse the history's arguments, so one bad call fails every later request."""
    try:
        arguments = json.loads(text)
    except ValueError:
        raise BadRequestError(f"arguments are not JSON: {text[:80]!r}") from None
    require(isinstance(arguments, dict), f"arguments are not an object: {text[:80]!r}")
