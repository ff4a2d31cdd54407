"""JSON values as the types that were hinted."""

import enum
import inspect
import pathlib
import typing
from collections.abc import Iterable, Mapping, Set
from typing import Any, Literal

from .hints import JSON_TYPES, SCALARS, UNIONS, is_a, is_fixed_tuple, is_record, parts, plain
from .schemas import schema_of


def convert(hint: Any, value: Any) -> Any:
    """Converts a value that has already passed the hint's schema."""
    kind, arguments = parts(hint)
    if kind in UNIONS:
        return _convert_union(arguments, value)
    if kind is Literal:
        return next((choice for choice in arguments if plain(choice) == value), value)
    if kind in SCALARS:
        return SCALARS[kind][1](value)
    if is_a(kind, enum.Enum) or is_a(kind, pathlib.PurePath):
        return kind(value)
    if is_record(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{name: convert(hints.get(name, Any), item) for name, item in value.items()})
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if is_a(kind, Mapping) and arguments:
        return {convert(arguments[0], k): convert(arguments[-1], v) for k, v in value.items()}
    if is_fixed_tuple(kind, arguments):
        return tuple(convert(*pair) for pair in zip(arguments, value, strict=True))
    if is_a(kind, Iterable) and isinstance(value, list):
        items = [convert(arguments[0] if arguments else Any, item) for item in value]
        return (set if kind is Set else list if inspect.isabstract(kind) else kind)(items)
    return value


def _convert_union(members: tuple[Any, ...], value: Any) -> Any:
    given = JSON_TYPES[type(value)]
    schemas = [(member, schema_of(member).get("type")) for member in members]
    fitting = [member for member, wanted in schemas if wanted in (given, None)]
    if isinstance(value, int | float) and not fitting:
        fitting = [member for member, wanted in schemas if wanted in ("integer", "number")]
    for member in fitting[:-1]:
        try:
            return convert(member, value)
        except (TypeError, ValueError):
            continue
    return convert(fitting[-1], value) if fitting else value
