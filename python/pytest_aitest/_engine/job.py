"""Waiting for the engine.

Engine threads never enter Python. A job writes to a socket when it has news, and whoever waits
runs its callbacks. So they run on the test's own thread, where Ctrl-C, breakpoints and context
variables work. Only an open gateway waits on another thread: see `background`.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import select
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from .._errors import AITestError
from . import bridge, wire
from .lazy import asyncio

__tracebackhide__ = True

# How long a cancelled callback is given to run its `finally` blocks.
_CLEANUP_SECONDS = 1.0
_MANY_FILES = 128
_MOST_FILES = 65_536


@functools.cache
def _allow_more_files() -> None:
    """Each run at once takes three, and systems start a process with as few as 256."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def loop_is_running() -> bool:
    if "asyncio" not in sys.modules:
        return False
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class Job:
    """Work that the engine has started. Wait for it once."""

    def __init__(self, started: bridge.Response, callbacks: Sequence[Callable[[Any], Any]]) -> None:
        self._job = started.handles[started.value["job"]]
        self._callbacks = callbacks
        self._socket = socket.socket(fileno=started.value["socket"])
        if self._socket.fileno() > _MANY_FILES:
            _allow_more_files()
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._failure: BaseException | None = None

    def wait(self, private_runner: Callable[[], asyncio.Runner]) -> bridge.Response:
        """Blocks, and returns the last event. The private loop turns only for async callbacks."""
        try:
            self._block_for_news()
            while (outcome := self._advance(lambda: private_runner().get_loop())) is None:
                if self._tasks:
                    self._turn(private_runner(), self._news())
                else:
                    self._block_for_news()
            if self._tasks:
                self._turn(private_runner(), self._end_tasks())
            return outcome
        except BaseException:
            self._cancel()
            raise
        finally:
            self._socket.close()

    async def wait_async(self) -> bridge.Response:
        try:
            while (outcome := self._advance(asyncio.get_running_loop)) is None:
                await self._news()
            await self._end_tasks()
            return outcome
        except BaseException:
            self._cancel()
            raise
        finally:
            self._socket.close()

    def interrupt(self) -> None:
        """Stops the work, and makes a wait for it raise. Any thread may call this."""
        self._failure = self._failure or AITestError("the run was cancelled.")
        bridge.send("cancel", job=self._job)
        self._stop_waiting()

    def _advance(self, loop: Callable[[], asyncio.AbstractEventLoop]) -> bridge.Response | None:
        """Serves what the engine has asked for, and returns the last event if it has come."""
        if self._failure is not None:
            raise self._failure
        if self._tasks:
            self._tasks = {ticket: task for ticket, task in self._tasks.items() if not task.done()}
        while (response := bridge.exchange("next_event", {"job": self._job})).value:
            kind, event = wire.tagged(response.value)
            if kind == "callback":
                self._call(event, loop)
            elif kind != "abandoned":
                return bridge.Response(event, response.handles)
            elif event["ticket"] in self._tasks:
                self._tasks[event["ticket"]].cancel()
        return None

    def _call(self, event: wire.Json, loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        ticket, (_, argument) = event["ticket"], wire.tagged(event["argument"])
        answer = self._callbacks[event["function"]](argument)
        if inspect.isawaitable(answer):
            self._tasks[ticket] = loop().create_task(self._answer_later(ticket, answer))
        else:
            self._answer(ticket, answer)

    def _answer(self, ticket: int, answer: object) -> None:
        bridge.send("answer", job=self._job, ticket=ticket, value=answer)

    async def _answer_later(self, ticket: int, answer: Awaitable[Any]) -> None:
        try:
            self._answer(ticket, await answer)
        except BaseException as failure:
            task = asyncio.current_task()
            if isinstance(failure, asyncio.CancelledError) and task and task.cancelling():
                raise
            self._failure = failure
            self._stop_waiting()

    def _block_for_news(self) -> None:
        # Windows handles Ctrl-C only between waits.
        if sys.platform != "win32" or select.select([self._socket], [], [], 0.1)[0]:
            self._socket.setblocking(True)
            self._socket.recv(4096)

    async def _news(self) -> None:
        self._socket.setblocking(False)
        await asyncio.get_running_loop().sock_recv(self._socket, 4096)

    async def _end_tasks(self) -> None:
        for task in self._tasks.values():
            if not task.cancelling():
                task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=_CLEANUP_SECONDS)

    def _turn(self, runner: asyncio.Runner, until: Coroutine[Any, Any, None]) -> None:
        if not loop_is_running():
            runner.run(until)
            return
        from concurrent.futures import ThreadPoolExecutor

        # A blocking call from an async test: a thread cannot run a second loop inside its first.
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(runner.run, until).result()
            except BaseException:
                self._stop_waiting()
                raise

    def _stop_waiting(self) -> None:
        """Makes a read that is waiting on the socket return."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _cancel(self) -> None:
        bridge.send("cancel", job=self._job)
        for task in self._tasks.values():
            task.cancel()
