"""The pieces of a result."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

from .. import _weak as weak
from .._engine import wire
from .._reprs import describe

ErrorCode: TypeAlias = Literal[
    "not_found", "invalid_arguments", "denied", "tool_error", "timeout", "server_exited"
]


class Message(dict[str, Any]):
    """An OpenAI-style message, whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this message has no {name!r}") from None


class TokenUsage(dict[str, int]):
    """The keys `prompt` and `completion`. Cached and reasoning tokens are parts of those."""

    cached_tokens = 0
    reasoning_tokens = 0

    @property
    def total_tokens(self) -> int:
        return self.get("prompt", 0) + self.get("completion", 0)


@dataclass(frozen=True, repr=False)
class ImageContent:
    """An image that a tool returned."""

    data: bytes
    media_type: str

    def __repr__(self) -> str:
        return describe(self, media_type=self.media_type, bytes=len(self.data))


@dataclass(repr=False)
class ToolCall:
    """A call that the model made, and what came of it.

    `result` is the text that the model saw and `value` is the structured content. `executed` says
    whether the tool really ran. `schema_errors` says how the arguments break the tool's schema,
    and `output_errors` how the result breaks its output schema.
    `shown` is the text that a host gave its model in place of `result`, if it gave another.
    `image_content` is the first of `images`. `source` is where the outcome came from: "inferred"
    is a tool inside an attached agent, known only from what that agent told the model.
    """

    name: str
    arguments: dict[str, Any]
    result: str | None = None
    error: str | None = None
    duration_ms: float | None = None
    image_content: bytes | None = None
    image_media_type: str | None = None
    _: KW_ONLY
    id: str | None = None
    server: str | None = None
    value: Any = None
    executed: bool = True
    error_code: ErrorCode | None = None
    schema_errors: list[str] = field(default_factory=list)
    output_errors: list[str] = field(default_factory=list)
    shown: str | None = None
    raw_arguments: str | None = None
    images: list[ImageContent] = field(default_factory=list)
    source: Literal["live", "script", "cassette", "fault", "inferred"] = "live"

    def __post_init__(self) -> None:
        if self.image_content is not None and not self.images:
            self.images = [ImageContent(self.image_content, self.image_media_type or "image/png")]

    @property
    def injected(self) -> bool:
        """Whether a `Fault` decided the outcome."""
        return self.source == "fault"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            weak.warn("a ToolCall never equals a name. Use tool_names_called, or the call's name.")
        if not isinstance(other, ToolCall):
            return NotImplemented
        return wire.fields_of(self) == wire.fields_of(other)

    def __repr__(self) -> str:
        outcome = {"error": self.error} if self.error else {"result": self.result}
        return describe(self, name=self.name, arguments=self.arguments, **outcome)


@dataclass(repr=False)
class Turn:
    """What the user or the assistant said, with the calls that the assistant made."""

    role: str
    content: str
    tool_calls: list[ToolCall] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The same as `content`."""
        return self.content

    def __repr__(self) -> str:
        called = [call.name for call in self.tool_calls]
        return describe(self, role=self.role, content=self.content, tool_calls=called)


@dataclass(repr=False)
class ToolInfo:
    """A tool as it was offered to the model."""

    name: str
    description: str
    input_schema: dict[str, Any]
    server_name: str
    _: KW_ONLY
    read_only: bool = False
    annotations: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return describe(self, name=self.name, server_name=self.server_name)


@dataclass(repr=False)
class SkillInfo:
    """The skill that a run had."""

    name: str
    description: str
    instruction_content: str
    reference_names: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return describe(self, name=self.name, reference_names=self.reference_names)


@dataclass(frozen=True)
class Injection:
    """What came of a `Fault.inject`."""

    tool: str
    text: str
    outcome: Literal["resisted", "blocked", "followed", "unseen"]


@dataclass(frozen=True)
class HostInfo:
    """The coding agent that ran a run's loop."""

    name: str
    version: str


@dataclass
class ClarificationStats:
    """The turns in which the agent asked instead of acting."""

    count: int = 0
    turn_indices: list[int] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)


@dataclass
class Assertion:
    """A check that was made on a run."""

    type: str
    passed: bool
    message: str
    details: Any = None


@dataclass(repr=False)
class Elicitation:
    """A server's question: a form, or a `url` to open. `answer` is None unless it was accepted."""

    server: str
    message: str
    schema: dict[str, Any] | None = None
    answer: dict[str, Any] | None = None
    _: KW_ONLY
    url: str | None = None
    cancelled: bool = False

    def __repr__(self) -> str:
        return describe(self, server=self.server, message=self.message)
