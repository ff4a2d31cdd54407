"""Scores that a model gives against a rubric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NoReturn

from ._arguments import list_of, require, suggest_fields, suggest_keywords
from ._engine import views, wire
from ._engine.judging import Question
from ._engine.lab import current_lab
from ._guards import other_spellings, watch
from ._pending import must_be_awaited
from ._reprs import describe
from ._weak import Unread
from .core._provider import Model
from .core.result import AgentResult

__tracebackhide__ = True


@suggest_fields
@dataclass(frozen=True)
class ScoringDimension:
    """One line of a rubric, scored from 1 to `max_score`."""

    name: str
    description: str
    max_score: int = 5
    weight: float = 1.0


@dataclass(repr=False)
class ScoreResult:
    """Scores by dimension. `weighted_score` is the weighted mean of score over maximum."""

    scores: dict[str, int]
    total: int
    max_total: int
    weighted_score: float
    reasoning: str

    def __bool__(self) -> NoReturn:
        raise TypeError("scores are neither true nor false. Call assert_score on them.")

    def __repr__(self) -> str:
        return describe(self, **{field.name: vars(self)[field.name] for field in fields(self)})


watch(ScoreResult, ["scores", "total", "weighted_score"], Unread.note_reading)


@other_spellings(provider=("model", None))
@suggest_fields
@dataclass
class LLMScore:
    """Scores a text or a run against a rubric. With no model it uses the suite's judge."""

    model: Model | None = None

    @suggest_keywords
    def __call__(
        self,
        content: AgentResult | str,
        rubric: Sequence[ScoringDimension],
        *,
        content_label: str = "content",
        context: str | None = None,
    ) -> ScoreResult:
        """`content_label` says what the text is, and `context` gives the judge background."""
        question = _question(rubric, content_label, context)
        return _scores_of(question.about(content).ask(self.model))

    @must_be_awaited
    async def async_score(
        self,
        content: AgentResult | str,
        rubric: Sequence[ScoringDimension],
        *,
        content_label: str = "content",
        context: str | None = None,
    ) -> ScoreResult:
        """The same as calling the scorer, without blocking the event loop."""
        question = _question(rubric, content_label, context)
        scores = await question.about(content).ask_async(self.model)
        return _scores_of(scores)


@suggest_keywords
def assert_score(
    result: ScoreResult,
    *,
    min_total: int | None = None,
    min_pct: float | None = None,
    min_dimensions: Mapping[str, int] | None = None,
) -> None:
    """Raises `AssertionError` unless every minimum is met. `min_pct` is from 0 to 1."""
    require(result, (ScoreResult,), "assert_score")
    minimums = {"min_total": min_total, "min_pct": min_pct, "min_dimensions": min_dimensions}
    with current_lab() as lab:
        failure = lab.send("check_scores", result=result, thresholds=wire.set_fields(minimums))
    if failure is not None:
        raise AssertionError(failure)


def _scores_of(view: wire.Json) -> ScoreResult:
    return Unread.until_read(
        views.read(ScoreResult, view), "the scores", "Call assert_score on them."
    )


def _question(
    rubric: Sequence[ScoringDimension], content_label: str, context: str | None
) -> Question:
    dimensions = list_of(rubric, (ScoringDimension,), "llm_score's rubric")
    return Question("rubric", rubric=dimensions, content_label=content_label, context=context)
