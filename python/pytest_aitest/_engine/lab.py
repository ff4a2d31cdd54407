"""One test's context in the engine: its servers, workspace, scripts and cassette."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import active, bridge, views, wire
from .job import Job
from .lazy import asyncio
from .specs import Specs

if TYPE_CHECKING:
    from .._native import Handle
    from ..core._script import Script, ScriptRequest
    from ..core._servers import MCPServer

__tracebackhide__ = True

# -P, so that no file in an agent's working directory can pass for a module.
_OWN_COMMAND = [sys.executable, "-P", "-m", "pytest_aitest._cli"]


def open_settings(options: Mapping[str, Any]) -> Handle:
    return bridge.get_handle("open_settings", settings={**options, "own_command": _OWN_COMMAND})


class Lab:
    def __init__(
        self,
        settings: Handle,
        test: Mapping[str, Any],
        owner_of: Callable[[MCPServer], str | None] = lambda _: None,
    ) -> None:
        self.handle = bridge.get_handle("open_lab", settings=settings, test=wire.set_fields(test))
        self.owner_of = owner_of
        self._known: dict[int, object] = {}
        self._runners: dict[int, asyncio.Runner] = {}

    def identity(self, shared: object) -> int:
        """The object's id, which stays its own because the lab keeps it alive."""
        self._known[id(shared)] = shared
        return id(shared)

    def send(self, request: str, /, **fields: Any) -> Any:
        return bridge.send(request, lab=self.handle, **fields)

    def start(self, request: str, fields: Mapping[str, Any], specs: Specs) -> Job:
        return Job(bridge.exchange(request, {"lab": self.handle, **fields}), specs.callbacks)

    def wait(self, request: str, fields: Mapping[str, Any], specs: Specs) -> bridge.Response:
        return self.start(request, fields, specs).wait(self._private_runner)

    @contextmanager
    def borrowed_runner(self, thread: int) -> Iterator[asyncio.Runner]:
        """That thread's private loop, for another thread that waits in its place."""
        runner = self._runners.pop(thread, None) or _new_runner()
        try:
            yield runner
        finally:
            if self._runners.setdefault(thread, runner) is not runner:
                runner.close()

    def workspace(self) -> Path:
        return Path(self.send("workspace"))

    def script_consumed(self, script: Script, route: str | None) -> int:
        log = self.send("script_log", script=id(script), route=route, with_requests=False)
        return int(log["consumed"])

    def script_requests(self, script: Script, route: str | None) -> list[ScriptRequest]:
        log = self.send("script_log", script=id(script), route=route, with_requests=True)
        return [views.request_of(request) for request in log["requests"]]

    def explain(self, shown: str) -> str:
        """Transcripts and explanations for a failure, less those in its own message."""
        return str(self.send("explain", shown=wire.encodable(shown)))

    def close(self, report: Mapping[str, Any]) -> wire.Json:
        """Ends the servers. Returns the test's `record`, the `warnings` to show, and `rerun`."""
        lab: wire.Json = {"lab": self.handle}
        try:
            if self.send("is_busy"):
                bridge.exchange("shut_down", lab, bridge.native.send_interruptibly)
            closed = bridge.exchange(
                "close_lab", lab | {"report": report}, bridge.native.send_detached
            )
            return dict(closed.value)
        finally:
            while self._runners:
                self._runners.popitem()[1].close()

    def _private_runner(self) -> asyncio.Runner:
        """The loop for a blocking run's async callbacks. It lasts, as clients bound to it do."""
        return self._runners.setdefault(threading.get_ident(), _new_runner())


def _new_runner() -> asyncio.Runner:
    # With a factory, the runner leaves the thread's own event loop as it is.
    return asyncio.Runner(loop_factory=asyncio.new_event_loop)


@contextmanager
def current_lab() -> Iterator[Lab]:
    """The running test's lab. Outside a test, one that lasts for the block."""
    if test := active.current_test():
        yield test.lab()
        return
    settings = open_settings({"root": Path.cwd()})
    lab = Lab(settings, {"id": "", "name": "", "file": bridge.caller().file.absolute()})
    try:
        yield lab
    finally:
        lab.close({})
