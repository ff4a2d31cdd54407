"""`aitest_run.attach`: a run whose agent is the code in a `with` block."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, field
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

from ._engine import bridge, views, wire
from ._engine.background import BackgroundJob, on_loop, promise
from ._errors import AITestError, ConfigError
from ._reprs import describe

if TYPE_CHECKING:
    from ._runs import PlannedRun
    from .core.result import AgentResult

__tracebackhide__ = True

# How long what stops a test waits for the run to end in good order, before it is cancelled.
_GRACE_SECONDS = 5.0
_CTRL_C_SECONDS = 0.2


@dataclass(repr=False, eq=False)
class Gateway:
    """Where your own agent finds its model and its tools, until the `with` block ends.

    `env` has the same addresses as environment variables, and `mcp_config` is an `mcpServers`
    object with one stdio server that offers every tool. `mcp_urls` has each server by itself.
    """

    openai_base_url: str
    anthropic_base_url: str
    api_key: str
    mcp_url: str
    env: dict[str, str]
    mcp_config: dict[str, Any]
    _: KW_ONLY
    gemini_base_url: str = ""
    mcp_urls: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._result: AgentResult | None = None
        self._why_no_result = "the gateway is still open. Read its result after the `with` block."

    @property
    def result(self) -> AgentResult:
        """What the agent did. It is there once the block has ended, even by an exception."""
        if self._result is None:
            raise ConfigError(self._why_no_result)
        return self._result

    def __repr__(self) -> str:
        return describe(self, anthropic_base_url=self.anthropic_base_url)


class Attachment:
    """Opens the gateway for a `with` or an `async with` block."""

    def __init__(self, run: PlannedRun) -> None:
        self._run = run
        self._caller = bridge.caller()
        self._entered = False
        self._running = ExitStack()
        self._job: BackgroundJob | None = None
        self._opened: futures.Future[Gateway] = promise()
        # What left the block, if anything. The engine keeps the gateway open until it is told.
        self._left: futures.Future[str | None] = promise()

    def __enter__(self) -> Gateway:
        with self._opening(None) as job:
            futures.wait([self._opened, job.ended], return_when=futures.FIRST_COMPLETED)
            return self._gateway_of(job)

    async def __aenter__(self) -> Gateway:
        with self._opening(asyncio.get_running_loop()) as job:
            await _first_of(self._opened, job.ended)
            return self._gateway_of(job)

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        with self._closing(error) as job:
            futures.wait([job.ended], _patience(error))

    async def __aexit__(
        self, kind: object, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with self._closing(error) as job:
            await _first_of(job.ended, seconds=_patience(error))

    def never_started(self) -> bool:
        return not self._entered

    def complaint(self) -> str:
        return (
            f"the gateway at {self._caller.file.name}:{self._caller.line} was never opened. "
            "Write `with aitest_run.attach(...) as gateway:`."
        )

    def abandon(self) -> None:
        """Ends a gateway that is still open. The lab keeps what it had recorded."""
        if self._job is not None:
            self._job.cancel()

    def __getattr__(self, name: str) -> NoReturn:
        advice = f"{name} belongs to the gateway in `with aitest_run.attach(...) as gateway:`."
        raise AttributeError(name if name.startswith("_") else advice)

    def __repr__(self) -> str:
        return "<a gateway that `with` opens>"

    @contextmanager
    def _opening(self, loop: asyncio.AbstractEventLoop | None) -> Iterator[BackgroundJob]:
        if self._entered:
            raise ConfigError("a gateway opens once. Call aitest_run.attach again for another run.")
        self._entered = True
        with ExitStack() as stack:
            job, parts = stack.enter_context(self._run.running())
            if loop is not None:
                parts.callbacks[:] = [on_loop(loop, f) for f in parts.callbacks]
            job["start"] = {"attach": {"function": parts.callback(self._hold_open)}}
            self._job = BackgroundJob(parts.lab, job, parts)
            stack.callback(self._job.cancel)
            yield self._job
            self._running = stack.pop_all()

    async def _hold_open(self, addresses: dict[str, Any]) -> str | None:
        self._opened.set_result(views.read(Gateway, addresses))
        return await asyncio.wrap_future(self._left)

    def _gateway_of(self, job: BackgroundJob) -> Gateway:
        if not self._opened.done():
            job.ended.result()
            raise AITestError("the gateway ended before it had opened.")
        return self._opened.result()

    @contextmanager
    def _closing(self, error: BaseException | None) -> Iterator[BackgroundJob]:
        assert self._job is not None
        gateway, ended = self._opened.result(), self._job.ended
        gateway._why_no_result = "the gateway has no result, as its run was cut short."
        with self._running:
            self._left.set_result(None if error is None else _described(error))
            yield self._job
            if not ended.done():
                return
            if (failure := ended.exception()) is not None:
                if isinstance(failure, AITestError):
                    gateway._result = self._run.result = failure.result
                if _stops_the_test(error):
                    return
                raise failure from error or failure.__cause__
        gateway._result = self._run.finish(ended.result())


def _stops_the_test(error: BaseException | None) -> bool:
    """Ctrl-C, a cancelled task, `pytest.skip` and the like, which no error of ours may replace."""
    return error is not None and not isinstance(error, Exception)


def _patience(error: BaseException | None) -> float | None:
    if isinstance(error, KeyboardInterrupt):
        return _CTRL_C_SECONDS
    return _GRACE_SECONDS if _stops_the_test(error) else None


def _described(error: BaseException) -> str:
    # Unlike `str`, this survives an exception whose own `__str__` fails.
    message = str(traceback.TracebackException(type(error), error, None))
    kind = type(error).__name__
    return wire.encodable(f"{kind}: {message}" if message else kind)


async def _first_of(*awaited: futures.Future[Any], seconds: float | None = None) -> None:
    waits = [asyncio.wrap_future(future) for future in awaited]
    try:
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        # This also keeps asyncio from logging an exception that is read from the original.
        for wait in waits:
            wait.cancel()
