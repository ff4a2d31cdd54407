"""What a run did."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .. import _weak as weak
from .._arguments import list_of, require
from .._engine import bridge, checks
from .._errors import ConfigError
from .._guards import methods_need_brackets, watch
from .._reprs import describe
from ._records import (
    Assertion,
    ClarificationStats,
    Elicitation,
    HostInfo,
    ImageContent,
    Injection,
    Message,
    SkillInfo,
    TokenUsage,
    ToolCall,
    ToolInfo,
    Turn,
)
from ._script import Call

if TYPE_CHECKING:
    from .._judges import Judge
    from .._native import Handle
    from ._agent import Agent
    from ._servers import StrPath

__tracebackhide__ = True

StopReason: TypeAlias = Literal[
    "done",
    "max_turns",
    "timeout",
    "budget",
    "confirmation_required",
    "truncated",
    "refused",
    "model_error",
    "malformed_calls",
    "cancelled",
]


@dataclass
class SubagentInvocation:
    """A task that was handed to a sub-agent. `status` is `completed` or `failed`."""

    name: str
    status: str
    duration_ms: float | None = None
    _: KW_ONLY
    result: AgentResult | None = None


@methods_need_brackets
@dataclass(repr=False)
class AgentResult:
    """One run of an agent. It is true when the run succeeded.

    Everything here covers this run alone, except `messages`. Questions about tools raise if the
    model never replied, so that `assert not ...` cannot pass during an outage. `cost_usd` means
    nothing unless `cost_known`. `notes` tells what the engine repaired or adapted on the way.
    `exit_code`, `stdout` and `stderr` are those of the program that `aitest_run.command` ran;
    `exit_code` is None if there was none, or if aitest ended it.
    """

    turns: list[Turn]
    success: bool
    error: str | None = None
    duration_ms: float = 0.0
    token_usage: TokenUsage = field(default_factory=TokenUsage)
    cost_usd: float = 0.0
    _messages: list[Message] = field(default_factory=list)
    session_context_count: int = 0
    assertions: list[Assertion] = field(default_factory=list)
    available_tools: list[ToolInfo] = field(default_factory=list)
    skill_info: SkillInfo | None = None
    effective_system_prompt: str = ""
    clarification_stats: ClarificationStats | None = None
    _: KW_ONLY
    stop_reason: StopReason = "done"
    cost_known: bool = True
    source: Literal["live", "script", "cassette"] = "live"
    drifted: bool = False
    pending: list[ToolCall] = field(default_factory=list)
    subagent_invocations: list[SubagentInvocation] = field(default_factory=list)
    agent_path: list[str] = field(default_factory=list)
    skills_used: list[str] = field(default_factory=list)
    host: HostInfo | None = None
    injections: list[Injection] = field(default_factory=list)
    files_changed: list[str] = field(default_factory=list)
    elicitations: list[Elicitation] = field(default_factory=list)
    rate_limit_stats: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""

    def __post_init__(self) -> None:
        # Not fields, so `asdict` never meets them and an edited copy is judged by its own fields.
        self._recorded: Handle | None = None
        self._agent: Agent | None = None
        self._is_long = False
        # The readings of which the engine wants to be told.
        self._watched: set[str] = set()
        if type(self.token_usage) is not TokenUsage:
            self.token_usage = TokenUsage(self.token_usage)

    @property
    def messages(self) -> list[Message]:
        """The whole conversation so far. Pass it as `messages=` to go on from here."""
        return list(self._messages)

    @property
    def is_session_continuation(self) -> bool:
        """Whether the run began with earlier messages."""
        return self.session_context_count > 0

    @property
    def all_responses(self) -> list[str]:
        """The text of each of the assistant's turns."""
        return [turn.content for turn in self.turns if turn.role == "assistant"]

    @property
    def final_response(self) -> str:
        """The text of the assistant's last turn."""
        self._note("response")
        return next(reversed(self.all_responses), "")

    @property
    def all_tool_calls(self) -> list[ToolCall]:
        """Every call in order, less one that is pending."""
        if not (calls := self._calls()):
            self._note("calls")
        return calls

    @property
    def tool_names_called(self) -> set[str]:
        """The names in `all_tool_calls`."""
        self._require_a_reply()
        self._note("calls")
        return {call.name for call in self._calls()}

    @property
    def tokens_used(self) -> int:
        """Prompt and completion tokens together."""
        return self.token_usage.total_tokens

    @property
    def errors(self) -> list[str]:
        """The run's error and those of its failed calls."""
        return list(bridge.send("errors", run=self._run()))

    @property
    def tool_context(self) -> str:
        """The calls and their results as text, for a judge's `context`."""
        return str(bridge.send("tool_context", run=self._run()))

    @property
    def asked_for_clarification(self) -> bool:
        """Whether the agent asked instead of acting. It needs `clarification_detection`."""
        self._require_a_reply()
        return self.clarification_count > 0

    @property
    def clarification_count(self) -> int:
        """How often the agent asked instead of acting."""
        detecting = self._agent is not None and self._agent.clarification_detection.enabled
        if self.clarification_stats is None and not detecting:
            weak.warn(
                "asked_for_clarification is always False while clarification detection is off. "
                "Give the agent clarification_detection=ClarificationDetection(enabled=True)."
            )
        return self.clarification_stats.count if self.clarification_stats else 0

    def file(self, path: StrPath) -> str:
        """The text of a file in the workspace, as the run left it."""
        return str(bridge.send("read_file", run=self._run(), path=str(path)))

    def tool_call_count(self, name: str) -> int:
        """How often the model asked for the tool."""
        require(name, (str,), "tool_call_count")
        return weak.answer(int(self._calls_to(name)["count"]), "tool_call_count")

    def tool_calls_for(self, name: str) -> list[ToolCall]:
        """The calls to the tool, in order."""
        require(name, (str,), "tool_calls_for")
        calls = self._calls()
        return [calls[place] for place in self._calls_to(name)["places"]]

    def tool_call_arg(self, tool_name: str, arg_name: str) -> Any:
        """An argument of the first call to the tool, or None."""
        calls = self.tool_calls_for(tool_name)
        return calls[0].arguments.get(arg_name) if calls else None

    def tool_images_for(self, name: str) -> list[ImageContent]:
        """Every image that the tool returned."""
        return [image for call in self.tool_calls_for(name) for image in call.images]

    def tool_was_called(self, name: str, times: int | None = None) -> bool:
        """Whether the model asked for the tool, be the call executed, denied or pending."""
        if times is None:
            return self._ask("called", call=checks.Wanted(name))
        return self._ask("called_times", tool=name, times=times)

    def tool_param_equals(self, tool: str, /, **arguments: Any) -> bool:
        """Whether some call to the tool had all of these arguments."""
        return self._ask("called", call=checks.Wanted(tool, arguments))

    def tool_param_matches(self, tool: str, /, **patterns: str | re.Pattern[str]) -> bool:
        """Whether some call to the tool had arguments in which these patterns are found."""
        compiled = {name: checks.as_pattern(pattern) for name, pattern in patterns.items()}
        return self._ask("called", call=checks.Wanted(tool, compiled))

    def tool_call_order(self, names: Sequence[str], exact: bool = False) -> bool:
        """Whether the tools were called in this order; if `exact`, with no other call."""
        calls = [checks.Wanted(name) for name in list_of(names, (str,), "tool_call_order")]
        return self._ask("called_exactly" if exact else "called_in_order", calls=calls)

    def output_contains(self, text: str) -> bool:
        """Whether the final response contains the text."""
        return self._ask("response_contains", text=text)

    def no_errors(self) -> bool:
        """Whether the run had no error and no failed call."""
        return self._ask("no_errors")

    def no_clarification_questions(self, judge: Judge) -> bool:
        """Whether, in the judge's view, the agent acted instead of asking."""
        from .._judges import acted_without_asking

        return weak.answer(acted_without_asking(self, judge), "no_clarification_questions")

    def any_of(self, *conditions: object) -> bool:
        """Whether at least one of the conditions holds."""
        return weak.answer(any(_evaluated(conditions, "any_of")), "any_of")

    def all_of(self, *conditions: object) -> bool:
        """Whether every one of the conditions holds."""
        return weak.answer(all(_evaluated(conditions, "all_of")), "all_of")

    final_output = final_response
    tool_calls = all_tool_calls
    get_tool_calls = tool_calls_for
    tool_called = tool_was_called

    def __bool__(self) -> bool:
        return self.success

    def __repr__(self) -> str:
        if self._recorded is not None:
            return f"<AgentResult {bridge.send('headline', run=self._recorded)}>"
        return describe(self, success=self.success, error=self.error, turns=len(self.turns))

    def __getstate__(self) -> dict[str, Any]:
        # The agent stays behind: it may hold keys, and functions that cannot be pickled.
        stored = self._recorded and bridge.send("store_run", run=self._recorded)
        return {
            **vars(self),
            "_recorded": stored,
            "_agent": None,
            "_watched": set(),
            "_messages": self.messages,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = state["_recorded"]
        recorded = stored and bridge.get_handle("restore_run", stored=stored)
        vars(self).update(state, _recorded=recorded, _watched=set())

    def _run(self) -> Handle:
        """The engine's record of the run, or one made to match a result that was built by hand."""
        return self._recorded or checks.run_from_fields(self)

    def _require_a_reply(self) -> None:
        """Raises as any count of calls does, so that an outage cannot pass for restraint."""
        if self._recorded is not None:
            bridge.send("require_reply", run=self._recorded)

    def _ask(self, check: str, **operands: Any) -> bool:
        answer = checks.ask(self._run(), check, operands)
        weak.warn_of_each(answer["weak_checks"])
        return weak.answer(bool(answer["holds"]), "a predicate")

    def _calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.tool_calls]

    def _calls_to(self, name: str) -> Any:
        calls = bridge.send("calls_to", run=self._run(), tool=name)
        weak.warn_of_each(calls["weak_checks"])
        return calls

    def _note(self, reading: str) -> None:
        if reading in self._watched:
            self._watched.remove(reading)
            weak.warn_of_each(bridge.send("note_reading", run=self._recorded, reading=reading))

    def _keep_assertions(self, run: Handle, views: list[dict[str, Any]]) -> None:
        made = [Assertion(**fields) for fields in views]
        # A record made from the fields is new, and knows only of the latest check.
        self.assertions = made if run is self._recorded else [*self.assertions, *made]


for _reading, _fields in {
    "ending": ["success", "error", "stop_reason", "rate_limit_stats", "pending", "exit_code"],
    "calls": ["files_changed"],
    "usage": ["token_usage"],
    "cost": ["cost_usd"],
    "cost_known": ["cost_known"],
}.items():
    watch(AgentResult, _fields, functools.partial(AgentResult._note, reading=_reading))
watch(
    SubagentInvocation,
    ["status"],
    lambda below: below.result is None or below.result._note("ending"),
)


def _messages_of(result: AgentResult) -> list[Message]:
    """Those of a long conversation stay in the engine, or each of its turns would repeat them."""
    kept: list[Message] | None = vars(result)["_messages"]
    if kept is not None:
        return kept
    messages = [Message(message) for message in bridge.send("messages", run=result._recorded)]
    _keep_messages(result, None if result._is_long else messages)
    return messages


def _keep_messages(result: AgentResult, messages: list[Message] | None) -> None:
    vars(result)["_messages"] = messages


AgentResult._messages = property(_messages_of, _keep_messages)  # type: ignore[assignment]


def _evaluated(conditions: tuple[object, ...], where: str) -> tuple[object, ...]:
    # A function, a name, a call, a list or a generator would be true whatever had happened.
    if not conditions or any(callable(c) or isinstance(c, Iterable | Call) for c in conditions):
        raise ConfigError(
            f'{where} takes conditions, as in {where}(result.tool_called("a"), ...). '
            "Put a text or a list in bool()."
        )
    return conditions
