"""Type hints as JSON Schemas."""

import dataclasses
import enum
import functools
import inspect
import pathlib
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NotRequired

from .._engine import wire
from .._engine.wire import Json
from .hints import JSON_TYPES, SCALARS, UNIONS, is_a, is_fixed_tuple, is_record, parts, plain
from .pydantic_fields import described, is_field

_NO_DEFAULT = inspect.Parameter.empty


class UnsupportedHintError(Exception):
    pass


def property_schema(
    hint: Any, default: Any, note: str | None = None, within: tuple[type, ...] = ()
) -> Json:
    schema = schema_of(hint, within)
    if note:
        schema.setdefault("description", note)
    if default is not None and wire.is_data(default):
        schema["default"] = wire.as_data(default)
    return schema


def schema_of(hint: Any, within: tuple[type, ...] = ()) -> Json:
    if typing.get_origin(hint) is Annotated:
        inner, *extras = typing.get_args(hint)
        notes = [{"description": extra} for extra in extras if isinstance(extra, str)]
        schema = schema_of(inner, within) | (notes[0] if notes else {})
        return functools.reduce(described, filter(is_field, extras), schema)
    kind, arguments = parts(hint)
    if kind in (Any, object):
        return {}
    if kind in UNIONS:
        return {"anyOf": [schema_of(member, within) for member in arguments]}
    if kind is Literal or is_a(kind, enum.Enum):
        return _choices(arguments or list(kind))
    if kind in SCALARS:
        return dict(SCALARS[kind][0])
    if kind in (str, bool, types.NoneType):
        return {"type": JSON_TYPES[kind]}
    if is_a(kind, pathlib.PurePath):
        return {"type": "string"}
    if is_record(kind):
        # Not every provider follows `$ref`, so a type inside itself is left open.
        return {"type": "object"} if kind in within else _record_schema(kind, (*within, kind))
    if hasattr(kind, "model_json_schema"):
        schema = kind.model_json_schema()
        return dict(_inlined(schema, schema.pop("$defs", {})))
    if is_a(kind, Mapping):
        values = schema_of(arguments[-1], within) if arguments else {}
        return {"type": "object"} | ({"additionalProperties": values} if values else {})
    if is_fixed_tuple(kind, arguments):
        items = [schema_of(item, within) for item in arguments]
        each = items[0] if all(item == items[0] for item in items) else {"anyOf": items}
        return {"type": "array", "items": each, "minItems": len(items), "maxItems": len(items)}
    if is_a(kind, Iterable) and not is_a(kind, bytes):
        return {"type": "array", "items": schema_of(arguments[0], within) if arguments else {}}
    raise UnsupportedHintError(f"{getattr(kind, '__name__', kind)} has no JSON form")


def _choices(choices: Iterable[object]) -> Json:
    values = [plain(choice) for choice in choices]
    kinds = {JSON_TYPES.get(type(value)) for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": values}


def _record_schema(record: Any, within: tuple[type, ...]) -> Json:
    hints = typing.get_type_hints(record, include_extras=True)
    if dataclasses.is_dataclass(record):
        fields = [field for field in dataclasses.fields(record) if field.init]
        missing = dataclasses.MISSING
        defaults = {f.name: _NO_DEFAULT if f.default is missing else f.default for f in fields}
        required = [f.name for f in fields if f.default is f.default_factory is missing]
    elif is_a(record, tuple):
        defaults = dict.fromkeys(record._fields, _NO_DEFAULT) | record._field_defaults
        required = [name for name in defaults if name not in record._field_defaults]
    else:
        defaults = dict.fromkeys(hints, _NO_DEFAULT)
        # `__required_keys__` cannot see a `NotRequired` in a hint that was written as a string.
        optional = {name for name, hint in hints.items() if typing.get_origin(hint) is NotRequired}
        required = [name for name in hints if name in record.__required_keys__ - optional]
    properties = {
        name: property_schema(hints.get(name, Any), default, within=within)
        for name, default in defaults.items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _inlined(schema: Any, definitions: Json) -> Any:
    """A pydantic model's references would not resolve once its schema is inside another."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("$ref"), str):
        name = schema["$ref"].rpartition("/")[2]
        others = {key: value for key, value in definitions.items() if key != name}
        return _inlined(definitions.get(name, {"type": "object"}), others)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
