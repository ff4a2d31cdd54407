"""`aitest_run.call`: a tool call that the test makes itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._engine import bridge, views, wire
from ._engine.specs import Specs
from ._guards import watch
from ._weak import Unread
from .core import CLIServer, MCPServer, ToolCall

if TYPE_CHECKING:
    from ._plugin.running import RunningTest

__tracebackhide__ = True


class FailedCall(ToolCall):
    """It is false, and must be looked at, since a seed that failed leaves nothing to test."""

    def __bool__(self) -> bool:
        return self.error is None


watch(FailedCall, ["error", "error_code", "result"], Unread.note_reading)


@dataclass
class PlannedCall:
    test: RunningTest
    server: MCPServer | CLIServer
    tool: str
    arguments: dict[str, Any]

    def wait(self) -> ToolCall:
        specs = Specs(self.test.lab())
        return self._finish(specs.lab.wait("call_tool", self._request(specs), specs))

    async def wait_async(self) -> ToolCall:
        specs = Specs(self.test.lab())
        job = specs.lab.start("call_tool", self._request(specs), specs)
        return self._finish(await job.wait_async())

    def _request(self, specs: Specs) -> wire.Json:
        return {"server": specs.server(self.server), "tool": self.tool, "arguments": self.arguments}

    def _finish(self, called: bridge.Response) -> ToolCall:
        call = views.call_of(called.value)
        if call.error is None:
            return call
        failed = FailedCall(**wire.fields_of(call))
        return Unread.until_read(
            failed, f"the failed call to {self.tool}", f"It said: {call.error}"
        )
