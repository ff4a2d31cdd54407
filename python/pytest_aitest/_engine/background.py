"""Waiting for the engine on a thread of ours, while the test's own is busy being the agent."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .lab import Lab
    from .specs import Specs

__tracebackhide__ = True

# Cancelling cannot stop a callback that blocks, so it waits only this long for the thread.
_JOIN_SECONDS = 0.2


def promise() -> Future[Any]:
    """A future that stays usable when one who waits for it is cancelled."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class BackgroundJob:
    """Starts at once. Callbacks see the context variables of the thread that started it."""

    def __init__(self, lab: Lab, job: Mapping[str, Any], specs: Specs) -> None:
        self.ended = promise()
        self._job = lab.start("start_run", job, specs)
        self._thread = threading.Thread(
            target=contextvars.copy_context().run,
            args=(self._serve, lab, threading.get_ident()),
            name="aitest-gateway",
            daemon=True,
        )
        self._thread.start()

    def cancel(self) -> None:
        if not self.ended.done():
            self._job.interrupt()
            self._thread.join(_JOIN_SECONDS)

    def _serve(self, lab: Lab, test_thread: int) -> None:
        try:
            with lab.borrowed_runner(test_thread) as runner:
                outcome = self._job.wait(lambda: runner)
        except BaseException as failure:
            self.ended.set_exception(failure)
        else:
            self.ended.set_result(outcome)


def on_loop(
    loop: asyncio.AbstractEventLoop, callback: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    """Has an async callback run on the test's loop, to which its clients and locks are bound."""

    async def there(answer: Awaitable[Any]) -> Any:
        return await answer

    async def here(answer: Awaitable[Any]) -> Any:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(there(answer), loop))

    def forward(argument: Any) -> Any:
        answer = callback(argument)
        return here(answer) if inspect.isawaitable(answer) else answer

    return forward
