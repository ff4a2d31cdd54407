"""Jobs that ask a model about a text or a run."""

from typing import TYPE_CHECKING, Any

from .._arguments import require
from .._pending import refuse_pending
from ..core import AgentResult
from ..core._provider import Model
from . import wire
from .lab import current_lab
from .specs import Specs

if TYPE_CHECKING:
    from .._native import Run

__tracebackhide__ = True

Subject = AgentResult | str


def ask(kind: str, model: Model | None, subject: Subject, **fields: Any) -> Any:
    run, content = _split(subject)
    with current_lab() as lab:
        specs = Specs(lab)
        job = {"kind": kind, "model": specs.model(model), "content": content, **fields}
        return _read(lab.wait(job, specs, run), subject, run)


async def ask_async(kind: str, model: Model | None, subject: Subject, **fields: Any) -> Any:
    run, content = _split(subject)
    with current_lab() as lab:
        specs = Specs(lab)
        job = {"kind": kind, "model": specs.model(model), "content": content, **fields}
        return _read(await lab.wait_async(job, specs, run), subject, run)


def _split(subject: Subject) -> tuple["Run | None", str | None]:
    refuse_pending(subject)
    require(subject, (AgentResult, str), "a judge")
    return (None, subject) if isinstance(subject, str) else (subject._run(), None)


def _read(answer: str, subject: Subject, run: "Run | None") -> Any:
    if isinstance(subject, AgentResult) and run is not None:
        subject._collect_assertions(run)
    return wire.decode(answer)
