"""One run of an agent, from the arguments of `aitest_run` to its result."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from . import _weak as weak
from ._arguments import list_of, require
from ._engine import bridge, specs, views, wire
from ._errors import AITestError, ConfigError
from ._faults import Fault
from ._plugin.observer import Observer
from ._tools import resources
from .core._controls import Budget
from .core._prompt import Prompt
from .core._servers import ServerPrompt
from .core.agent import Agent
from .core.result import AgentResult

if TYPE_CHECKING:
    from ._native import Handle
    from ._plugin.running import RunningTest

__tracebackhide__ = True


UserPrompt = str | Prompt | ServerPrompt


class Limits(TypedDict, total=False):
    faults: Sequence[Fault] | None
    budget: Budget | None
    timeout_ms: float | None
    max_turns: int | None
    max_iterations: int | None


class GatewayOptions(Limits, total=False):
    files: Mapping[Any, str | bytes] | None


class SimulationOptions(TypedDict, total=False):
    faults: Sequence[Fault] | None
    budget: Budget | None
    timeout_ms: float | None
    files: Mapping[Any, str | bytes] | None


class RunOptions(GatewayOptions, total=False):
    variables: Mapping[str, Any] | None
    messages: Sequence[Mapping[str, Any]] | None


@dataclass
class PlannedRun:
    test: RunningTest
    agent: Agent
    job: dict[str, Any]
    limits: Limits
    prompt: UserPrompt | None = None

    def __post_init__(self) -> None:
        self.result: AgentResult | None = None
        text = None if isinstance(self.prompt, ServerPrompt) else self.prompt
        self.observer = Observer(self.test.item, self.agent, text)
        faults = list_of(self.limits.get("faults"), (Fault,), "faults")
        self._engine_faults = [fault for fault in faults if fault._kind != "resource"]
        self._resource_faults = [(f, f._armed()) for f in faults if f._kind == "resource"]

    def wait(self) -> AgentResult:
        with self.running() as (job, parts):
            ended = parts.lab.wait("start_run", job, parts)
        return self.finish(ended)

    async def wait_async(self) -> AgentResult:
        with self.running() as (job, parts):
            ended = await parts.lab.start("start_run", job, parts).wait_async()
        return self.finish(ended)

    def resource_faults(self) -> list[wire.Json]:
        """How often each has fired, once the run has a result."""
        return [
            {"name": repr(fault), "fired": armed.fired, "optional": bool(fault._optional)}
            for fault, armed in self._resource_faults
            if self.result is not None
        ]

    def counts_resource_faults(self) -> bool:
        return any(armed.times is not None for _, armed in self._resource_faults)

    @contextmanager
    def running(self) -> Iterator[tuple[dict[str, Any], specs.Specs]]:
        parts = specs.Specs(self.test.lab())
        job = self.job | {
            "agent": parts.agent(self.agent),
            "faults": [fault._for_engine(parts) for fault in self._engine_faults],
            "budget": self._budget(),
            "timeout_ms": self.limits.get("timeout_ms"),
            "max_turns": self._max_turns(),
            "paths": self.test.paths(),
            "observer": self.observer.for_engine(parts),
        }
        if self.prompt is not None:
            job["start"] = _start_from(self.prompt, parts)
        self.test.runs.append(self)
        try:
            with resources.armed([armed for _, armed in self._resource_faults]):
                yield job, parts
        except AITestError as error:
            self.result = error.result
            weak.note_failure(str(error))
            raise

    def finish(self, ended: bridge.Response) -> AgentResult:
        return self.read(ended.handles[ended.value["run"]], ended.value["conversation"])

    def read(self, run: Handle, conversation: int | None = None) -> AgentResult:
        self.result = result = views.result_of(run)
        result._agent = self.agent
        if conversation is not None:
            self.test.conversations[conversation]._add(result)
        for warning in bridge.send("warnings", run=run) if result.clarification_stats else ():
            warnings.warn(warning, stacklevel=bridge.caller().stacklevel)
        # What a hook reads, the test has not looked at.
        watched, result._watched = result._watched, set()
        self.observer.finished(result)
        result._watched = watched
        return result

    def _budget(self) -> Budget | None:
        budget = self.limits.get("budget")
        if budget is not None:
            require(budget, (Budget,), "budget")
        return budget

    def _max_turns(self) -> int | None:
        given = {self.limits.get("max_turns"), self.limits.get("max_iterations")} - {None}
        if len(given) > 1:
            raise ConfigError("max_iterations is another name for max_turns. Give only one.")
        return next(iter(given), None)


def _start_from(prompt: UserPrompt, parts: specs.Specs) -> wire.Json:
    if isinstance(prompt, ServerPrompt):
        server = parts.server(prompt.server)["mcp"]
        return {"server_prompt": wire.fields_of(prompt) | {"server": server}}
    if isinstance(prompt, Prompt):
        return {"template": wire.set_fields_of(prompt)}
    return {"prompt": prompt}
