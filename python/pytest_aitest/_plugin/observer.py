"""Tells the `pytest_aitest_*` hooks, and a verbose terminal, how a run is going."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from ..core import Agent, AgentResult, Prompt

if TYPE_CHECKING:
    from .._engine.specs import Specs

__tracebackhide__ = True


class Observer:
    def __init__(self, item: pytest.Item, agent: Agent, prompt: str | Prompt | None) -> None:
        self._config = item.config
        self._item = item
        self._agent = agent
        self._prompt = (prompt.prompt if isinstance(prompt, Prompt) else prompt) or ""

    @property
    def _hooks(self) -> Any:
        """Those of the conftest files that apply to the test, which take a while to work out."""
        return self._item.ihook

    def for_engine(self, specs: Specs) -> dict[str, int]:
        """Each callback costs a trip between threads, so only those with a listener are sent."""
        hooks = self._config.hook
        wanted: dict[str, Callable[[Any], None]] = {}
        if self._config.option.aitest_verbose:
            wanted["line"] = self._show
        elif self._agent.verbose:
            wanted["line"] = print
        if hooks.pytest_aitest_before_run.get_hookimpls():
            wanted["started"] = self._started
        if hooks.pytest_aitest_on_tool_call.get_hookimpls():
            wanted["tool_call"] = self._called
        return {event: specs.callback(listener) for event, listener in wanted.items()}

    def for_trials(self, specs: Specs) -> dict[str, int]:
        """A worker has no terminal on which to show progress."""
        on_worker = hasattr(self._config, "workerinput")
        return {} if on_worker else {"progress": specs.callback(self._show)}

    def finished(self, result: AgentResult) -> None:
        if self._config.hook.pytest_aitest_after_run.get_hookimpls():
            prompt = self._prompt_of(result)
            self._hooks.pytest_aitest_after_run(agent=self._agent, prompt=prompt, result=result)

    def failed(self, result: AgentResult | None, error: BaseException) -> None:
        self._hooks.pytest_aitest_on_failure(
            agent=self._agent, prompt=self._prompt_of(result), result=result, error=error
        )

    def _started(self, prompt: str) -> None:
        self._hooks.pytest_aitest_before_run(agent=self._agent, prompt=prompt)

    def _called(self, event: dict[str, Any]) -> None:
        named = (agent for agent in _family(self._agent) if agent.name == event["agent"])
        self._hooks.pytest_aitest_on_tool_call(
            agent=next(named, self._agent),
            tool_name=event["name"],
            arguments=event["arguments"],
            result=event["result"],
        )

    def _prompt_of(self, result: AgentResult | None) -> str:
        """The prompt as it was expanded, if the run came that far."""
        messages = [] if result is None else result.messages
        said = (message.content for message in reversed(messages) if message.role == "user")
        return next(said, self._prompt)

    def _show(self, line: str) -> None:
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        # A worker has no terminal. What it prints travels with the test's report.
        has_terminal = self._config.pluginmanager.has_plugin("terminalreporter")
        if capture is None or not has_terminal or hasattr(self._config, "workerinput"):
            print(line)
            return
        with capture.global_and_fixture_disabled():
            terminal = self._config.get_terminal_writer()
            terminal.line(f"\n{line}" if terminal.width_of_current_line else line)
            terminal.flush()


def _family(agent: Agent) -> Iterator[Agent]:
    yield agent
    for subagent in agent.subagents:
        yield from _family(subagent)
