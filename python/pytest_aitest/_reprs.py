"""Reprs that fit pytest's one-line summaries and hold no secret."""

import re

from ._engine import active, bridge

_LONGEST_VALUE = 120


def describe(instance: object, /, **fields: object) -> str:
    """A repr of the fields that are set."""
    shown = [
        f"{name}={_brief(value)}"
        for name, value in fields.items()
        if value is not None and not (isinstance(value, str | list | dict) and not value)
    ]
    return f"{type(instance).__name__}({', '.join(shown)})"


def without_credentials(url: str | None) -> str | None:
    return url and re.sub(r"(?<=//).*@|[?#].*", "", str(url))


def _brief(value: object) -> str:
    # Only a run can have brought a secret into a value, and a run loads the engine.
    text = repr(value)
    if active.engine_is_loaded():
        text = bridge.send("scrub", text=text)
    text = " ".join(text.splitlines())
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
