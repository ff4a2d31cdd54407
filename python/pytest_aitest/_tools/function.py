"""Offering a function to a model, and calling it when the model asks."""

import functools
import inspect
import json
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast, overload

from .. import _weak as weak
from .._arguments import suggest_keywords
from .._engine import wire
from .._engine.wire import Json
from .._errors import AITestError, ConfigError
from ..core._records import ImageContent
from . import resources

__tracebackhide__ = True

F = TypeVar("F", bound=Callable[..., Any])


class ToolError(Exception):
    """Raise it in a tool to give the model, and `ToolCall.value`, an error code of your own."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


@dataclass(frozen=True)
class _Adjustments:
    name: str | None = None
    description: str | None = None
    read_only: bool = False


@overload
def tool(
    function: F, /, *, name: str | None = ..., description: str | None = ..., read_only: bool = ...
) -> F: ...
@overload
def tool(
    *, name: str | None = ..., description: str | None = ..., read_only: bool = ...
) -> Callable[[F], F]: ...
@suggest_keywords
def tool(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
) -> F | Callable[[F], F]:
    """Adjusts how a function is offered. The defaults are its name, hints and docstring."""

    def adjust(original: F) -> F:
        if not callable(original):
            raise ConfigError(f"@tool takes keywords, as in @tool(name={original!r}).")

        # A wrapper, since one function may be offered under two names and a method takes no
        # attributes.
        def forward(*args: Any, **kwargs: Any) -> Any:
            return original(*args, **kwargs)

        async def forward_async(*args: Any, **kwargs: Any) -> Any:
            return await original(*args, **kwargs)

        wrapper = forward_async if inspect.iscoroutinefunction(original) else forward
        functools.update_wrapper(wrapper, original)
        vars(wrapper)["_aitest_tool"] = _Adjustments(name, description, read_only)
        return cast(F, wrapper)

    return adjust if function is None else adjust(function)


class FunctionTool:
    def __init__(self, function: Callable[..., Any]) -> None:
        # Here, so that an agent with no function does not load the reading of hints.
        from .signature import Signature

        if not callable(function):
            raise ConfigError(f"Agent.tools takes functions, not {type(function).__name__}.")
        adjustments = getattr(function, "_aitest_tool", _Adjustments())
        self._function = function
        self._signature = Signature(function)
        self.name: str = adjustments.name or self._signature.name
        self.description: str = adjustments.description or self._signature.description
        self.read_only: bool = adjustments.read_only
        self.input_schema = self._signature.schema
        if self.name == "<lambda>":
            raise ConfigError('a lambda has no name to offer. Use tool(lambda ..., name="...").')

    def invoke(self, arguments: Json) -> Any:
        """The engine's answer, or an awaitable of it."""
        fired_before = resources.times_fired()
        try:
            args, kwargs = self._signature.bind(arguments)
            value = self._function(*args, **kwargs)
            if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
                return _finish(value, fired_before)
            answer = success(value)
        except AITestError:
            # A failure of the harness is never shown to the model.
            raise
        except Exception as error:
            answer = _raised(error, fired_before)
        return _marked(answer, fired_before)


async def _finish(started: Any, fired_before: int) -> Json:
    try:
        is_stream = isinstance(started, AsyncIterator)
        answer = success([item async for item in started] if is_stream else await started)
    except AITestError:
        raise
    except Exception as error:
        answer = _raised(error, fired_before)
    return _marked(answer, fired_before)


def _raised(error: Exception, fired_before: int) -> Json:
    if isinstance(error, AssertionError) and resources.times_fired() == fired_before:
        weak.warn(
            f"an assertion failed inside a tool, and only the model was told: {error}\n"
            "Assert on the result instead. To fail the call on purpose, raise ToolError."
        )
    return failure(error)


def failure(error: BaseException) -> Json:
    if isinstance(error, ToolError):
        return {"error": str(error), "value": {"code": error.code, "message": error.message}}
    kind = type(error).__name__
    return {"error": f"{kind}: {error}" if str(error) else kind, "value": None}


def success(value: object) -> Json:
    parts = value if isinstance(value, list | tuple) else [value]
    images = [wire.image(part) for part in parts if isinstance(part, ImageContent)]
    if not images:
        return {"value": as_json(value)}
    return {
        "images": images,
        "captions": as_json([p for p in parts if not isinstance(p, ImageContent)]),
    }


def as_json(value: object) -> Any:
    """Whatever a tool returns is shown to the model: as text, if it has no JSON form."""
    return json.loads(json.dumps(value, default=_simplify), parse_constant=str)


def _simplify(value: Any) -> object:
    if isinstance(value, Iterator):
        return list(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    try:
        return wire.simplify(value)
    except TypeError:
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _marked(answer: Json, fired_before: int) -> Json:
    return answer | {"injected": True} if resources.times_fired() > fired_before else answer
