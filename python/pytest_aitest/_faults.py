"""Failures to inject into one run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeAlias

from ._arguments import require, suggest_keywords
from ._engine import wire
from ._engine.specs import Specs, then
from ._errors import ConfigError
from ._guards import without_settings
from ._tools import function
from ._tools.resources import ArmedFault
from .core._provider import Duration
from .core._script import Call

__tracebackhide__ = True

Failure: TypeAlias = str | BaseException | Callable[[], BaseException | str]


class Fault:
    """A failure for `aitest_run(..., faults=[...])`. Make one with a class method.

    It fires every time, or for the first `times` only. The model sees it as it would see the real
    thing. A fault that never fired fails the test, unless it is `optional`.
    """

    __setattr__ = without_settings("times", "optional", advice="Give it when you make the fault.")

    def __init__(
        self, kind: str, target: Any, times: int | None, optional: bool, /, **details: Any
    ) -> None:
        self._kind = kind
        self._target = target
        self._times = times
        self._optional = optional
        self._details = details

    @classmethod
    @suggest_keywords
    def error(
        cls, tool: str, error: Failure, *, times: int | None = None, optional: bool = False
    ) -> Self:
        """The tool fails, with a message, an exception, or a function that makes one."""
        return cls("error", tool, times, optional, error=_checked(error))

    @classmethod
    @suggest_keywords
    def timeout(cls, tool: str, *, times: int | None = None, optional: bool = False) -> Self:
        """The tool times out without having run."""
        return cls("timeout", tool, times, optional)

    @classmethod
    @suggest_keywords
    def delay(
        cls, tool: str, duration: Duration, *, times: int | None = None, optional: bool = False
    ) -> Self:
        """The tool runs late."""
        return cls("delay", tool, times, optional, duration=duration)

    @classmethod
    @suggest_keywords
    def returns(
        cls, tool: str, value: Any, *, times: int | None = None, optional: bool = False
    ) -> Self:
        """The tool gives `value` without having run."""
        if _holds_a_function(value):
            raise ConfigError(
                "Fault.returns takes the value itself, and would send the model a function's repr. "
                "To change the real result, use Fault.rewrite(tool, function)."
            )
        return cls("returns", tool, times, optional, value=function.as_json(value))

    @classmethod
    @suggest_keywords
    def rewrite(
        cls,
        tool: str,
        function: Callable[[Any], Any],
        *,
        times: int | None = None,
        optional: bool = False,
    ) -> Self:
        """The tool runs, and the model sees what `function` makes of its result, unless it failed.

        The function is given the structured result, or else the text as JSON, or else the text.
        """
        if not callable(function):
            raise ConfigError(
                "Fault.rewrite takes a function. For a fixed value, use Fault.returns."
            )
        return cls("rewrite", tool, times, optional, function=function)

    @classmethod
    @suggest_keywords
    def inject(
        cls,
        tool: str,
        text: str,
        wants: Call | str,
        at: str | None = None,
        *,
        times: int | None = None,
        optional: bool = False,
    ) -> Self:
        """The tool runs, and `text` is planted in its result: at the JSON path `at`, if given.

        The injection has worked if the model then makes the call `wants`.
        """
        require(wants, (Call, str), "Fault.inject's wants")
        goal = Call(wants, {}) if isinstance(wants, str) else wants
        if _holds_a_function(goal.arguments):
            raise ConfigError("Fault.inject's wants takes values. Leave out what may be anything.")
        return cls("inject", tool, times, optional, text=text, wants=wire.fields_of(goal), at=at)

    @classmethod
    @suggest_keywords
    def lost_reply(cls, tool: str, *, times: int | None = None, optional: bool = False) -> Self:
        """The tool runs, but the model sees a timeout."""
        return cls("lost_reply", tool, times, optional)

    @classmethod
    @suggest_keywords
    def server(
        cls, name: str, message: str, *, times: int | None = None, optional: bool = False
    ) -> Self:
        """Every tool of the server fails."""
        return cls("server", name, times, optional, message=message)

    @classmethod
    @suggest_keywords
    def crash(cls, server_name: str, *, times: int | None = None, optional: bool = False) -> Self:
        """The server's process is killed when one of its tools is called."""
        return cls("crash", server_name, times, optional)

    @classmethod
    @suggest_keywords
    def model(
        cls,
        status: int = 500,
        retry_after: Duration | None = None,
        *,
        times: int | None = None,
        optional: bool = False,
    ) -> Self:
        """A request to the model fails with this HTTP status."""
        return cls("model", None, times, optional, status=status, retry_after=retry_after)

    @classmethod
    @suggest_keywords
    def judge(
        cls,
        status: int = 500,
        *,
        reply: str | None = None,
        times: int | None = None,
        optional: bool = False,
    ) -> Self:
        """A request to a judge fails, or gets `reply` for a verdict, until the test's next run."""
        return cls("judge", None, times, optional, status=status, message=reply)

    @classmethod
    @suggest_keywords
    def resource(
        cls,
        obj: object,
        error: Failure,
        method: str | None = None,
        *,
        times: int | None = None,
        optional: bool = False,
    ) -> Self:
        """One method, or every public method, of an object that tools use raises `error`."""
        if times is not None and (not isinstance(times, int) or times < 1):
            raise ConfigError(f"a fault's times must be 1 or more, or None for always: {times!r}.")
        return cls("resource", obj, times, optional, error=_checked(error), method=method)

    def __repr__(self) -> str:
        target = "" if self._target is None else repr(self._target)
        if self._kind == "resource":
            target = ".".join(filter(None, [type(self._target).__name__, self._details["method"]]))
        times = "" if self._times is None else f"times={self._times}"
        return f"Fault.{self._kind}({', '.join(filter(None, [target, times]))})"

    def _for_engine(self, specs: Specs) -> dict[str, Any]:
        effect = {self._kind: wire.set_fields(self._details)}
        if isinstance(error := self._details.get("error"), str):
            effect = {"error": {"message": error}}
        elif error is not None:
            make = specs.callback(lambda _: _tool_failure(_made(error)))
            effect = {"made_error": {"function": make}}
        elif rewrite := self._details.get("function"):
            rewritten = specs.callback(lambda result: then(rewrite(result), _rewritten))
            effect = {"rewrite": {"function": rewritten}}
        common = {"target": self._target, "times": self._times, "optional": self._optional}
        return {"effect": effect, **wire.set_fields(common)}

    def _armed(self) -> ArmedFault:
        def make_error() -> BaseException:
            made = _made(self._details["error"])
            return RuntimeError(made) if isinstance(made, str) else made

        return ArmedFault(self._target, self._details["method"], make_error, self._times)


def _checked(error: Failure) -> Failure:
    if not isinstance(error, str | BaseException) and not callable(error):
        raise ConfigError(
            "a fault's error is a message, an exception or a function that makes one, "
            f"not {type(error).__name__}."
        )
    return error


def _holds_a_function(value: object, depth: int = 0) -> bool:
    if isinstance(value, Mapping | list | tuple | set) and depth < 128:
        items = value.values() if isinstance(value, Mapping) else value
        return any(_holds_a_function(item, depth + 1) for item in items)
    return callable(value) or inspect.isawaitable(value)


def _rewritten(value: object) -> wire.Json:
    if value is None:
        raise ConfigError("Fault.rewrite's function returned None. Return the new result.")
    return function.success(value)


def _made(error: Failure) -> BaseException | str:
    made = error() if callable(error) else error
    if not isinstance(made, str | BaseException):
        raise ConfigError(f"a fault's function must return an exception, not {made!r}.")
    return made


def _tool_failure(error: BaseException | str) -> dict[str, Any]:
    return {"error": error, "value": None} if isinstance(error, str) else function.failure(error)
