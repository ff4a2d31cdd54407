"""Jobs that ask a model about a text or a run."""

from typing import Any

from ..core._provider import Model
from ..core.result import AgentResult
from . import wire
from .lab import current_lab
from .specs import Specs

__tracebackhide__ = True


def ask(kind: str, model: Model | None, about: AgentResult | None, **fields: Any) -> Any:
    run = None if about is None else about._run()
    with current_lab() as lab:
        specs = Specs(lab)
        answer = lab.wait({"kind": kind, "model": specs.model(model), **fields}, specs, run)
    if about is not None and run is not None:
        about._collect_assertions(run)
    return wire.decode(answer)


async def ask_async(
    kind: str, model: Model | None, about: AgentResult | None, **fields: Any
) -> Any:
    run = None if about is None else about._run()
    with current_lab() as lab:
        specs = Specs(lab)
        job = {"kind": kind, "model": specs.model(model), **fields}
        return wire.decode(await lab.wait_async(job, specs, run))
