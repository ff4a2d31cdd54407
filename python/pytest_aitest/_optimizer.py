"""Asking a model how an agent's instruction could be better."""

from dataclasses import dataclass

from ._arguments import require
from ._engine import bridge, views, wire
from ._engine.judging import Question
from ._pending import must_be_awaited
from .core._provider import Model
from .core.result import AgentResult

__tracebackhide__ = True


@dataclass
class InstructionSuggestion:
    """A better instruction, with why and what changed. As text it suits `pytest.fail`."""

    instruction: str
    reasoning: str
    changes: str

    def __str__(self) -> str:
        return str(bridge.send("suggestion_text", **wire.fields_of(self)))


@must_be_awaited
async def optimize_instruction(
    current_instruction: str, result: AgentResult, criterion: str, *, model: Model | None = None
) -> InstructionSuggestion:
    """Suggests an instruction under which the run would have met the criterion.

    With no `model` it uses the suite's judge.
    """
    require(result, (AgentResult,), "optimize_instruction's result")
    question = Question("better_instruction", instruction=current_instruction, criterion=criterion)
    return views.read(InstructionSuggestion, await question.about_run(result).ask_async(model))
