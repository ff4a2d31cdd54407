"""Type hints as JSON Schemas, and JSON values as the types that were hinted."""

import dataclasses
import datetime
import decimal
import enum
import inspect
import pathlib
import types
import typing
import uuid
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Annotated, Any, Literal, NotRequired, Required, Union

from .._engine import bridge
from .._errors import ConfigError

Json = dict[str, Any]

_JSON_TYPES: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    types.NoneType: "null",
    list: "array",
    dict: "object",
}
# Types that travel as a scalar: the schema, and the way back.
_SCALARS: dict[Any, tuple[Json, Callable[[Any], Any]]] = {
    int: ({"type": "integer"}, int),
    float: ({"type": "number"}, float),
    decimal.Decimal: ({"type": "number"}, lambda number: decimal.Decimal(str(number))),
    datetime.datetime: ({"type": "string", "format": "date-time"}, datetime.datetime.fromisoformat),
    datetime.date: ({"type": "string", "format": "date"}, datetime.date.fromisoformat),
    datetime.time: ({"type": "string", "format": "time"}, datetime.time.fromisoformat),
    uuid.UUID: ({"type": "string", "format": "uuid"}, uuid.UUID),
}
_UNIONS = (Union, types.UnionType)
_NO_DEFAULT = inspect.Parameter.empty


class UnsupportedHintError(Exception):
    pass


def property_schema(
    hint: Any, default: Any, note: str | None = None, within: tuple[type, ...] = ()
) -> Json:
    schema = _schema(hint, within)
    if note:
        schema.setdefault("description", note)
    if default is not _NO_DEFAULT and default is not None:
        try:
            schema["default"] = bridge.decode(bridge.encode(default))
        except ConfigError:
            return schema
    return schema


def _schema(hint: Any, within: tuple[type, ...]) -> Json:
    if typing.get_origin(hint) is Annotated:
        inner, *extras = typing.get_args(hint)
        notes = [{"description": extra} for extra in extras if isinstance(extra, str)]
        return _schema(inner, within) | (notes[0] if notes else {})
    kind, arguments = _parts(hint)
    if kind in (Any, object):
        return {}
    if kind in _UNIONS:
        return {"anyOf": [_schema(member, within) for member in arguments]}
    if kind is Literal or _is(kind, enum.Enum):
        return _choices(arguments or list(kind))
    if kind in _SCALARS:
        return dict(_SCALARS[kind][0])
    if kind in (str, bool, types.NoneType):
        return {"type": _JSON_TYPES[kind]}
    if _is(kind, pathlib.PurePath):
        return {"type": "string"}
    if _is_record(kind):
        # Not every provider follows `$ref`, so a type inside itself is left open.
        return {"type": "object"} if kind in within else _record_schema(kind, (*within, kind))
    if hasattr(kind, "model_json_schema"):
        schema = kind.model_json_schema()
        return dict(_inlined(schema, schema.pop("$defs", {})))
    if _is(kind, Mapping):
        values = _schema(arguments[-1], within) if arguments else {}
        return {"type": "object"} | ({"additionalProperties": values} if values else {})
    if _is_fixed_tuple(kind, arguments):
        items = [_schema(item, within) for item in arguments]
        each = items[0] if all(item == items[0] for item in items) else {"anyOf": items}
        return {"type": "array", "items": each, "minItems": len(items), "maxItems": len(items)}
    if _is(kind, Iterable) and not _is(kind, bytes):
        return {"type": "array", "items": _schema(arguments[0], within) if arguments else {}}
    raise UnsupportedHintError(f"{getattr(kind, '__name__', kind)} has no JSON form")


def convert(hint: Any, value: Any) -> Any:
    """Converts a value that has already passed the hint's schema."""
    kind, arguments = _parts(hint)
    if kind in _UNIONS:
        return _convert_union(arguments, value)
    if kind is Literal:
        return next((choice for choice in arguments if _plain(choice) == value), value)
    if kind in _SCALARS:
        return _SCALARS[kind][1](value)
    if _is(kind, enum.Enum) or _is(kind, pathlib.PurePath):
        return kind(value)
    if _is_record(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{name: convert(hints.get(name, Any), item) for name, item in value.items()})
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if _is(kind, Mapping) and arguments:
        return {convert(arguments[0], k): convert(arguments[-1], v) for k, v in value.items()}
    if _is_fixed_tuple(kind, arguments):
        return tuple(convert(*pair) for pair in zip(arguments, value, strict=True))
    if _is(kind, Iterable) and isinstance(value, list):
        items = [convert(arguments[0] if arguments else Any, item) for item in value]
        return (set if kind is Set else list if inspect.isabstract(kind) else kind)(items)
    return value


def _convert_union(members: tuple[Any, ...], value: Any) -> Any:
    given = _JSON_TYPES[type(value)]
    schemas = [(member, _schema(member, ()).get("type")) for member in members]
    fitting = [member for member, wanted in schemas if wanted in (given, None)]
    if isinstance(value, int | float) and not fitting:
        fitting = [member for member, wanted in schemas if wanted in ("integer", "number")]
    for member in fitting[:-1]:
        try:
            return convert(member, value)
        except (TypeError, ValueError):
            continue
    return convert(fitting[-1], value) if fitting else value


def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """A hint's class and arguments, seen through everything that only renames or marks it."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (Annotated, Required, NotRequired):
        return _parts(arguments[0])
    if isinstance(hint, typing.NewType):
        return _parts(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":
        return _parts(hint.__value__)
    if isinstance(hint, typing.TypeVar):
        return Any, ()
    return origin or (types.NoneType if hint is None else hint), arguments


def _is(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__")


def _is_fixed_tuple(kind: Any, arguments: tuple[Any, ...]) -> bool:
    return kind is tuple and bool(arguments) and arguments[-1] is not ...


def _plain(choice: object) -> object:
    return choice.value if isinstance(choice, enum.Enum) else choice


def _choices(choices: Iterable[object]) -> Json:
    values = [_plain(choice) for choice in choices]
    kinds = {_JSON_TYPES.get(type(value)) for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": values}


def _record_schema(record: Any, within: tuple[type, ...]) -> Json:
    hints = typing.get_type_hints(record, include_extras=True)
    if dataclasses.is_dataclass(record):
        fields = [field for field in dataclasses.fields(record) if field.init]
        missing = dataclasses.MISSING
        defaults = {f.name: _NO_DEFAULT if f.default is missing else f.default for f in fields}
        required = [f.name for f in fields if f.default is f.default_factory is missing]
    else:
        defaults = dict.fromkeys(hints, _NO_DEFAULT)
        # `__required_keys__` cannot see a `NotRequired` in a hint that was written as a string.
        optional = {name for name, hint in hints.items() if typing.get_origin(hint) is NotRequired}
        required = [name for name in hints if name in record.__required_keys__ - optional]
    properties = {
        name: property_schema(hints[name], default, within=within)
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
