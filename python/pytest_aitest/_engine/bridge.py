"""Sends requests to the engine, and turns its errors into ours."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _errors as errors
from . import wire
from .lazy import native

if TYPE_CHECKING:
    from .._native import Handle

    Sender = Callable[[str, list[Handle]], tuple[str, list[Handle]]]

__tracebackhide__ = True

__all__ = ["native"]

_ERROR_OF_KIND: dict[str, type[errors.AITestError]] = {
    "config": errors.ConfigError,
    "judge": errors.JudgeError,
    "not_found": errors.MissingFileError,
    "provider": errors.ProviderError,
    "rate_limit": errors.RateLimitError,
    "replay": errors.ReplayError,
    "script": errors.ScriptError,
    "server_start": errors.ServerStartError,
    "skill": errors.SkillError,
}


# Settings that may hold secrets. They wait, as describing an agent must not load the engine.
_unregistered: list[object] = []


def note_secrets(settings: list[object]) -> None:
    _unregistered.extend(filter(None, settings))


def _register_secrets() -> None:
    settings, _unregistered[:] = _unregistered[:], []
    # What has no JSON form is refused when it is used.
    send("register_secrets", settings=list(filter(wire.is_data, settings)))


class Response(NamedTuple):
    value: Any
    # The value refers to these by their places.
    handles: list[Handle]


def exchange(request: str, fields: Mapping[str, Any], sender: Sender | None = None) -> Response:
    """A field that is None is left out, and a handle may stand anywhere."""
    if _unregistered:
        _register_secrets()
    text, handles = wire.encode_request(request, wire.set_fields(fields))
    text, handles = (sender or native.send)(text, handles)
    kind, value = wire.tagged(wire.decode(text))
    if kind == "error":
        partial = None if value["run"] is None else handles[value["run"]]
        raise _translate(value["kind"], value["message"], partial) from None
    return Response(value, handles)


def send(request: str, /, **fields: Any) -> Any:
    return exchange(request, fields).value


def get_handle(request: str, /, **fields: Any) -> Handle:
    place, handles = exchange(request, fields)
    handle: Handle = handles[place]
    return handle


def load(request: str, path: object, **fields: Any) -> Any:
    """Has the engine read `path`, which may be relative to the calling file."""
    return send(request, path=path, near=caller().file.absolute().parent, **fields)


def warn_of_each(messages: list[str]) -> None:
    """Gives what the engine found in a file as warnings, at the user's line."""
    for message in messages:
        warnings.warn(message, stacklevel=caller().stacklevel)


class Caller(NamedTuple):
    filename: str
    line: int
    stacklevel: int

    @property
    def file(self) -> Path:
        return Path(self.filename)


def caller() -> Caller:
    """The nearest frame that is the user's."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_back and _is_ours(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    assert frame is not None
    return Caller(frame.f_code.co_filename, frame.f_lineno, level)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("pytest_aitest", "dataclasses")


def _translate(kind: str, message: str, partial: Handle | None) -> BaseException:
    if kind == "unmet":
        return AssertionError(message)
    if kind == "skipped":
        import pytest

        return pytest.skip.Exception(message)
    error = _ERROR_OF_KIND.get(kind, errors.AITestError)(message)
    if partial is not None:
        from .views import result_of

        error.result = result_of(partial)
    return error
