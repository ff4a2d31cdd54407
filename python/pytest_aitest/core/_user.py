"""A simulated user."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._arguments import suggest_fields
from ._provider import Model


@suggest_fields
@dataclass(frozen=True)
class User:
    """A person with a goal, played by a model, for `aitest_run.simulate`.

    They know their `facts` and nothing else. `provider` defaults to the suite's judge.
    """

    goal: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    persona: str | None = None
    provider: Model | None = None
