"""Hooks that a conftest.py or another plugin may implement."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ..core import Agent, AgentResult


def pytest_aitest_before_run(agent: Agent, prompt: str) -> None:
    """Called before each run, with the prompt as the model will see it."""


def pytest_aitest_after_run(agent: Agent, prompt: str, result: AgentResult) -> None:
    """Called after each run that gave a result."""


def pytest_aitest_on_tool_call(
    agent: Agent, tool_name: str, arguments: dict[str, Any], result: str
) -> None:
    """Called after each tool call, with the agent or sub-agent that made it."""


def pytest_aitest_on_failure(
    agent: Agent, prompt: str, result: AgentResult | None, error: BaseException
) -> None:
    """Called when a test fails, with its last run. `result` is None if that left no record."""


@pytest.hookspec(firstresult=True)
def pytest_aitest_analysis_prompt(config: pytest.Config) -> str | None:
    """Returns the instructions for the AI summary. `--aitest-analysis-prompt` outranks it."""
