"""What a run is inside an event loop, until it is awaited."""

import inspect
from collections.abc import Coroutine, Generator
from typing import Any, NoReturn, TypeVar

from ._engine import bridge

__tracebackhide__ = True

T = TypeVar("T")


class PendingRun(Coroutine[Any, Any, T]):
    """A coroutine that cannot be mistaken for its result: `assert aitest_run(...)` would pass."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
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
        return (
            f"the run at {self._caller.file.name}:{self._caller.line} was never awaited. "
            "In an async test, write `await aitest_run(...)`."
        )

    def __bool__(self) -> NoReturn:
        raise TypeError(self.complaint())

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name if name.startswith("_") else self.complaint())

    def __repr__(self) -> str:
        return "<a run that must be awaited>"


def refuse_pending(value: object) -> None:
    if isinstance(value, PendingRun):
        raise TypeError(value.complaint())
