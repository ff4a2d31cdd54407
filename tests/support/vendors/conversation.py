"""The rules for a conversation that every vendor has and no SDK type expresses."""

from dataclasses import dataclass, field
from typing import Any

from .server import require


@dataclass
class Turn:
    """One message, or the run of messages or items that a format uses in its place."""

    #: The ids of the calls made, and of the calls answered.
    calls: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    #: Reasoning and signatures, which have to come back as they were sent.
    signed: list[Any] = field(default_factory=list)
    #: What tells this turn's calls from another's, in a format whose ids cannot.
    anchor: Any = None


def check_answered(turns: list[Turn]) -> None:
    require(turns, "the conversation is empty")
    waiting: list[str] = []
    for turn in [*turns, Turn()]:
        require(
            sorted(turn.results) == sorted(waiting),
            f"the calls {waiting} are followed by results for {turn.results}",
        )
        waiting = turn.calls
        require(all(waiting), "a call has an empty id")
        require(len(set(waiting)) == len(waiting), f"calls share an id: {waiting}")


def check_unchanged(turns: list[Turn], issued: list[Turn]) -> None:
    for turn in turns:
        # Vendors let reasoning be left out, but not from a turn that made calls.
        key = turn.anchor or turn.calls
        originals = [old.signed for old in issued if key and key == (old.anchor or old.calls)]
        if originals or turn.signed:
            expected = originals or [old.signed for old in issued]
            require(
                turn.signed in expected,
                f"reasoning came back as {turn.signed}, not as one of {expected}",
            )
