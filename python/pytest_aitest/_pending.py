"""What a run is inside an event loop, until it is awaited."""

import functools
import inspect
from collections.abc import Callable, Coroutine, Generator
from types import MethodType
from typing import Any, NoReturn, TypeVar, cast

from ._engine import active, bridge

__tracebackhide__ = True

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])
T = TypeVar("T")


class PendingRun(Coroutine[Any, Any, T]):
    """A coroutine that cannot be mistaken for its result: `assert aitest_run(...)` would pass."""

    def __init__(self, coroutine: Coroutine[Any, Any, T], function: str = "aitest_run") -> None:
        self._function = function
        self._coroutine = coroutine
        self._caller = bridge.caller()

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    def never_started(self) -> bool:
        return inspect.getcoroutinestate(self._coroutine) == inspect.CORO_CREATED

    def complaint(self) -> str:
        what = "run" if self._function == "aitest_run" else "call"
        return (
            f"the {what} at {self._caller.file.name}:{self._caller.line} was never awaited. "
            f"In an async test, write `await {self._function}(...)`."
        )

    def __bool__(self) -> NoReturn:
        raise TypeError(self.complaint())

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name if name.startswith("_") else self.complaint())

    def __repr__(self) -> str:
        return "<a run that must be awaited>"


class _AsyncFunction:
    """Passes for the function with `inspect`, which goes by `__code__`."""

    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> PendingRun[Any]:
        pending = PendingRun(self._function(*args, **kwargs), self._function.__name__)
        if test := active.current_test():
            test.awaitables.append(pending)
        return pending


def must_be_awaited(function: F) -> F:
    """Makes a test fail if it calls this async function and never awaits it."""
    return cast(F, _AsyncFunction(function))


def refuse_pending(value: object) -> None:
    if isinstance(value, PendingRun):
        raise TypeError(value.complaint())
