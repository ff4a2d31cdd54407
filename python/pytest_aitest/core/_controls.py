"""Limits on what an agent may do."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._arguments import suggest_fields
from ._records import ToolCall

Decision: TypeAlias = Literal["allow", "deny", "ask"]
Decide: TypeAlias = Callable[[ToolCall], Decision | Awaitable[Decision]]


@suggest_fields
@dataclass(frozen=True)
class Policy:
    """Tools that wait for confirmation, and tools that are refused.

    `confirm="writes"` means every tool that is not marked read-only. A call that waits stops the
    run, and `aitest_run.resume` goes on from there.
    """

    confirm: Sequence[str] | Literal["writes"] = ()
    deny: Sequence[str] = ()


@suggest_fields
@dataclass(frozen=True)
class Budget:
    """What one run may use. It is checked before each request and each tool call."""

    tokens: int | None = None
    cost_usd: float | None = None
    tool_calls: int | None = None
