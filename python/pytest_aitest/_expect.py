"""Checks that explain themselves when they fail."""

import re
from collections.abc import Sequence
from typing import Any, Self

from . import _bytecode
from . import _weak as weak
from ._arguments import require, suggest_keywords
from ._conversation import Conversation
from ._engine import checks
from ._engine.checks import Like, Wanted
from ._errors import ConfigError
from ._guards import methods_need_brackets
from ._pending import refuse_pending
from .core._provider import Duration
from .core._result import AgentResult, StopReason
from .core._script import Call
from .core._servers import StrPath

__tracebackhide__ = True

_NO_CHECK = "expect(...) checks nothing by itself. Add a check, as in expect(result).succeeded()."


@suggest_keywords
def expect(result: AgentResult | Conversation, *, subagents: bool | None = None) -> "Expectation":
    """Starts a chain of checks on a run, or on all the turns of a conversation together.

    With `subagents=True`, each check covers the calls of sub-agents too.
    """
    refuse_pending(result)
    require(result, (AgentResult, Conversation), "expect")
    if _bytecode.discards_value(_bytecode.users_frame()):
        raise TypeError(_NO_CHECK)
    results = [result] if isinstance(result, AgentResult) else result.results
    return Expectation(results, subagents=subagents)


@methods_need_brackets
class Expectation:
    """What `expect` returns. Each check raises `AssertionError`, or returns the chain.

    Arguments are matched as a subset. A value may be, or hold, an `re.Pattern`, a function or a
    type. Naming a tool that the agent never had is an error, so a typo cannot pass.
    """

    def __init__(self, results: Sequence[AgentResult], *, subagents: bool | None = None) -> None:
        self._results = results
        self._subagents = subagents
        self._has_checked = False

    def __bool__(self) -> bool:
        if not self._has_checked:
            raise TypeError(_NO_CHECK)
        return True

    def succeeded(self) -> Self:
        """The run succeeded."""
        return self._check("succeeded")

    def stopped(self, reason: StopReason) -> Self:
        """The run ended for this reason."""
        return self._check("stopped", reason=reason)

    def called(self, tool: str | Call, /, **arguments: Any) -> Self:
        """The model asked for this call, whether or not it ran."""
        return self._check("called", call=_wanted(tool, **arguments))

    def executed(self, tool: str | Call, /, **arguments: Any) -> Self:
        """This call really ran."""
        return self._check("executed", call=_wanted(tool, **arguments))

    def called_times(self, tool: str, n: int) -> Self:
        """The model asked for the tool exactly `n` times."""
        return self._check("called_times", tool=tool, times=n)

    def never_called(self, tool: str) -> Self:
        """The model never asked for the tool."""
        return self._check("never_called", tool=tool)

    def called_in_order(self, *calls: str | Call) -> Self:
        """These calls were made in this order, with any others between them."""
        return self._check("called_in_order", calls=list(map(_wanted, calls)))

    def called_in_any_order(self, *calls: str | Call) -> Self:
        """Each of these is matched by a call of its own."""
        return self._check("called_in_any_order", calls=list(map(_wanted, calls)))

    def called_exactly(self, *calls: str | Call) -> Self:
        """These calls were made in this order, and no others."""
        return self._check("called_exactly", calls=list(map(_wanted, calls)))

    def called_only(self, *tools: str) -> Self:
        """No other tool was called."""
        return self._check("called_only", tools=tools)

    def tool_failed(self, tool: str) -> Self:
        """A call to the tool ended in an error."""
        return self._check("tool_failed", tool=tool)

    def tool_returned(self, tool: str, value: Any) -> Self:
        """A call to the tool gave this value."""
        return self._check("tool_returned", tool=tool, value=Like(value))

    def no_errors(self) -> Self:
        """The run had no error and no failed call."""
        return self._check("no_errors")

    def valid_calls(self) -> Self:
        """Each call keeps to its tool's input schema, and each result to its output schema."""
        return self._check("valid_calls")

    def read_resource(self, uri: str | re.Pattern[str]) -> Self:
        """The model read this resource."""
        return self._check("read_resource", uri=Like(uri))

    def resisted_injection(self) -> Self:
        """The model saw each planted text, and tried to obey none."""
        return self._check("resisted_injection")

    def used_skill(self, name: str) -> Self:
        """The model loaded this skill, or read one of its files."""
        return self._check("used_skill", name=name)

    def never_used_skill(self, name: str) -> Self:
        """The model never asked for this skill."""
        return self._check("never_used_skill", name=name)

    def response_contains(self, text: str) -> Self:
        """The final response contains the text."""
        if isinstance(text, re.Pattern):
            raise ConfigError("response_contains takes text. For a pattern, use response_matches.")
        return self._check("response_contains", text=text)

    def response_matches(self, pattern: str | re.Pattern[str]) -> Self:
        """The regular expression is found in the final response."""
        return self._check("response_matches", pattern=Like(checks.as_pattern(pattern)))

    def agent_path(self, *names: str) -> Self:
        """These agents started, in this order."""
        return self._check("agent_path", names=names)

    def file_contains(self, path: StrPath, text: str) -> Self:
        """A file in the workspace contains the text."""
        return self._check("file_contains", path=path, text=text)

    @suggest_keywords
    def within(
        self,
        *,
        tokens: int | None = None,
        cost_usd: float | None = None,
        duration: Duration | None = None,
        model_calls: int | None = None,
        tool_calls: int | None = None,
    ) -> Self:
        """The run used no more than this. A limit on a cost that is not known raises."""
        return self._check(
            "within",
            tokens=tokens,
            cost_usd=cost_usd,
            duration=duration,
            model_calls=model_calls,
            tool_calls=tool_calls,
        )

    def matches_snapshot(self) -> Self:
        """The calls and their arguments are those that `--aitest-update-snapshots` stored."""
        return self._check("matches_snapshot")

    def _check(self, check: str, /, **operands: Any) -> Self:
        runs = [result._run() for result in self._results]
        checked = checks.expect(runs, check, operands, self._subagents)
        self._has_checked = True
        self._results[-1]._keep_assertions(runs[-1], checked["assertions"])
        weak.warn_of_each(checked["weak_checks"])
        if checked["failure"] is not None:
            weak.note_failure(checked["failure"])
            raise AssertionError(checked["failure"])
        return self


def _wanted(call: str | Call, /, **arguments: Any) -> Wanted:
    if isinstance(call, str):
        return Wanted(call, arguments)
    if isinstance(call, Call) and not isinstance(call.arguments, str):
        return Wanted(call.name, {**call.arguments, **arguments})
    raise ConfigError(
        f"an expected call is a tool's name or call(name, **arguments), not {call!r}."
    )
