"""Several turns with one agent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NoReturn, Unpack

from ._guards import without_settings
from ._reprs import describe
from ._runs import RunOptions, UserPrompt

if TYPE_CHECKING:
    from ._runner import AgentRunner
    from .core import Agent, AgentResult

__tracebackhide__ = True


class Conversation:
    """What `aitest_run.conversation` returns. `expect` checks all of its `results` together."""

    __setattr__ = without_settings(*RunOptions.__annotations__, advice="Give it to each turn.")

    def __init__(self, runner: AgentRunner, agent: Agent, number: int) -> None:
        self._runner = runner
        self._agent = agent
        self._number = number
        self.results: list[AgentResult] = []
        self.ended: Literal["goal_met", "gave_up", "max_turns"] | None = None
        self._latest: AgentResult | None = None

    def turn(self, prompt: UserPrompt, **options: Unpack[RunOptions]) -> Any:
        """Says one more thing. It takes the options of `aitest_run`, and is awaited as that is."""
        last = self.results[-1] if self.results else None
        if last is not self._latest and options.get("messages") is None:
            # The test has taken turns out of `results`, which the engine cannot know.
            options["messages"] = last.messages if last is not None else []
        return self._runner._start(self._runner._plan(self._agent, prompt, options, self._number))

    def _add(self, result: AgentResult) -> None:
        self.results.append(result)
        self._latest = result

    def __bool__(self) -> NoReturn:
        raise TypeError("a conversation is neither true nor false. Use expect(chat).succeeded().")

    def __repr__(self) -> str:
        return describe(self, agent=self._agent.name, turns=len(self.results))
