"""Python values as the JSON text that the engine reads."""

import base64
import dataclasses
import datetime
import enum
import functools
import json
import os
from collections.abc import Iterable, KeysView, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any

from .._errors import ConfigError
from .lazy import native

if TYPE_CHECKING:
    from .._native import Handle
    from ..core._records import ImageContent

__tracebackhide__ = True

Json = dict[str, Any]


TOO_DEEP = "a value is nested too deeply to be passed on as JSON."

_DECODER = json.JSONDecoder()


def decode(text: str) -> Any:
    # Quicker than `json.loads`, which looks for spaces around the value.
    return _DECODER.raw_decode(text)[0]


def tagged(message: Json) -> tuple[str, Any]:
    """The name and the content of one variant of a union."""
    return next(iter(message.items()))


def encode_request(request: str, fields: Json) -> tuple[str, list["Handle"]]:
    """The JSON, in which each handle stands as its place in the list."""
    handles: list[Handle] = []

    def place_or_simplify(value: object) -> object:
        if not isinstance(value, native.Handle):
            return simplify(value)
        handles.append(value)
        return len(handles) - 1

    encoder = json.JSONEncoder(allow_nan=False, default=place_or_simplify)
    try:
        return encoder.encode({request: fields}), handles
    except RecursionError:
        raise ConfigError(TOO_DEEP) from None
    except (TypeError, ValueError) as problem:
        place = ".".join(_path_to_problem(fields, encoder)) or "a value"
        raise ConfigError(f"{place} has no JSON form: {problem}.") from None


def _path_to_problem(value: object, encoder: json.JSONEncoder) -> list[str]:
    path: list[str] = []
    visited = set()
    # A structure that holds itself would be followed for ever.
    while id(value) not in visited:
        visited.add(id(value))
        bad = [(key, item) for key, item in _members(value) if not _can_encode(encoder, item)]
        if not bad:
            break
        key, value = bad[0]
        path.append(str(key))
    return path


def _members(value: object) -> Iterable[tuple[object, object]]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return fields_of(value).items()
    if isinstance(value, Mapping):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def is_data(value: object) -> bool:
    return _can_encode(_ENCODER, value)


def as_data(value: object) -> Any:
    return decode(_ENCODER.encode(value))


def _can_encode(encoder: json.JSONEncoder, value: object) -> bool:
    try:
        encoder.encode(value)
    except (TypeError, ValueError, RecursionError):
        return False
    return True


def encodable(text: str) -> str:
    """The text with each lone surrogate spelt out, since UTF-8 cannot hold one."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def base64_of(data: bytes) -> str:
    return base64.b64encode(data).decode()


def image(content: "ImageContent") -> Json:
    return {"media_type": content.media_type, "base64": base64_of(content.data)}


def simplify(value: object) -> object:
    """Takes a value that `json` does not know one step towards one that it does."""
    match value:
        case enum.Enum():
            return value.value
        case os.PathLike():
            return os.fspath(value)
        case datetime.timedelta():
            return value.total_seconds()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Mapping():
            return dict(value)
        case Set():
            # Sorted, so that a recording does not depend on the hash seed.
            return sorted(value, key=repr)
        case Sequence() if not isinstance(value, bytes | bytearray):
            return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return fields_of(value)
    raise TypeError(f"it is of type {type(value).__name__}")


_ENCODER = json.JSONEncoder(allow_nan=False, default=simplify)


def fields_of(instance: Any) -> dict[str, Any]:
    """Unlike `dataclasses.asdict`, this copies nothing."""
    return {name: getattr(instance, name) for name in field_names(instance.__class__)}


@functools.lru_cache(maxsize=256)
def field_names(dataclass: Any) -> KeysView[str]:
    return dict.fromkeys(field.name for field in dataclasses.fields(dataclass)).keys()


def set_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the nulls, so that the receiver's defaults apply."""
    return {name: value for name, value in fields.items() if value is not None}


def set_fields_of(instance: Any) -> dict[str, Any]:
    return set_fields(fields_of(instance))
