"""Jobs that ask a model about a text or a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._arguments import require
from .._pending import refuse_pending
from ..core import AgentResult
from ..core._provider import Model
from . import bridge, wire
from .lab import current_lab
from .specs import Specs

if TYPE_CHECKING:
    from .._native import Handle

__tracebackhide__ = True


class Question:
    def __init__(self, kind: str, **fields: Any) -> None:
        self._kind = kind
        self._fields = wire.set_fields(fields)
        self._judged: tuple[AgentResult, Handle] | None = None

    def about(self, subject: AgentResult | str) -> Question:
        refuse_pending(subject)
        require(subject, (AgentResult, str), "a judge")
        if isinstance(subject, str):
            self._fields["subject"] = {"text": subject}
        else:
            self._fields["subject"] = {"run": self._run_of(subject)}
        return self

    def about_run(self, result: AgentResult) -> Question:
        self._fields["run"] = self._run_of(result)
        return self

    def ask(self, model: Model | None) -> Any:
        with current_lab() as lab:
            specs = Specs(lab)
            return self._read(lab.wait("ask_judge", self._request(model, specs), specs))

    async def ask_async(self, model: Model | None) -> Any:
        with current_lab() as lab:
            specs = Specs(lab)
            job = lab.start("ask_judge", self._request(model, specs), specs)
            return self._read(await job.wait_async())

    def _run_of(self, result: AgentResult) -> Handle:
        self._judged = (result, result._run())
        return self._judged[1]

    def _request(self, model: Model | None, specs: Specs) -> wire.Json:
        return {"model": specs.model(model), "question": {self._kind: self._fields}}

    def _read(self, judged: bridge.Response) -> Any:
        if self._judged is not None:
            result, run = self._judged
            result._keep_assertions(run, bridge.send("assertions", run=run))
        return wire.tagged(judged.value)[1]
