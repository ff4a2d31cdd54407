"""Checks that a model grades. A judge that gives no clear verdict raises `JudgeError`."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from . import _weak as weak
from ._arguments import require, suggest_fields
from ._engine import views, wire
from ._engine.judging import Question
from ._guards import methods_need_brackets, other_spellings, watch
from ._reprs import describe
from .core._provider import Model
from .core._records import ImageContent
from .core.result import AgentResult

__tracebackhide__ = True


@dataclass(frozen=True, repr=False)
class AssertionResult:
    """A judge's verdict. It is true when the criterion holds."""

    passed: bool
    criterion: str
    reasoning: str
    content_preview: str = ""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        # The reasoning comes early, since pytest cuts a long repr short.
        passed = vars(self)["passed"]
        return describe(self, passed=passed, reasoning=self.reasoning, criterion=self.criterion)


watch(AssertionResult, ["passed"], weak.Unread.note_reading)


@methods_need_brackets
@other_spellings(model=("provider", None))
@suggest_fields
@dataclass
class Judge:
    """Grades a text, or a run with its prompt and calls. With no provider it is the suite's."""

    provider: Model | None = None

    def __call__(self, result_or_text: AgentResult | str, criterion: str) -> AssertionResult:
        """Whether the criterion holds: for a bulleted one, in every point."""
        question = Question("criterion", criterion=criterion).about(result_or_text)
        return _verdict_of(question.ask(self.provider))

    def score(self, result_or_text: AgentResult | str, aspect: str) -> float:
        """How good it is in one aspect, from 0 to 1."""
        question = Question("aspect", aspect=aspect).about(result_or_text)
        return weak.answer(float(question.ask(self.provider)), "judge.score")


@other_spellings(provider=("model", None))
@suggest_fields
@dataclass
class LLMAssert:
    """`assert llm_assert(content, criterion)`, in any test. With no model it is the suite's."""

    model: Model | None = None

    def __call__(self, content: AgentResult | str, criterion: str) -> AssertionResult:
        """Whether the criterion holds."""
        return Judge(self.model)(content, criterion)


def assert_image(
    image: ImageContent | bytes | PathLike[str], criterion: str, media_type: str = "image/png"
) -> AssertionResult:
    """Whether the criterion holds of an image. An `ImageContent` has its own media type."""
    require(image, (ImageContent, bytes, PathLike), "llm_assert_image")
    if not isinstance(image, ImageContent):
        data = image if isinstance(image, bytes) else Path(image).read_bytes()
        image = ImageContent(data, media_type)
    verdict = Question("image_criterion", criterion=criterion, image=wire.image(image)).ask(None)
    return _verdict_of(verdict)


def _verdict_of(view: wire.Json) -> AssertionResult:
    verdict = views.read(AssertionResult, view)
    return weak.Unread.until_read(verdict, "the judge's verdict", "Put `assert` before it.")


def acted_without_asking(result: AgentResult, judge: Judge | LLMAssert) -> bool:
    require(judge, (Judge, LLMAssert), "no_clarification_questions")
    model = judge.provider if isinstance(judge, Judge) else judge.model
    return bool(Question("no_clarification").about_run(result).ask(model)["passed"])
