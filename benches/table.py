"""The results, as Markdown."""

from collections.abc import Iterable
from typing import NamedTuple


class Line(NamedTuple):
    measure: str
    target: str
    figures: str
    met: bool


def markdown(lines: Iterable[Line]) -> str:
    rows = [("Measure", "Target", "Figures", "Result"), ("---",) * 4]
    rows += [(*line[:3], "met" if line.met else "missed") for line in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.1 else 2}f} ms"


def memory(mib: float) -> str:
    return f"{mib:,.0f} MiB"


def times(ratio: float) -> str:
    return f"**{ratio:.{3 if ratio < 1 else 2}f} times**"
