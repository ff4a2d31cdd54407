"""How time and memory grow with ten times the work, with all three reports on."""

from collections.abc import Iterator

from .harness import AITEST, LOOP, REPORT_FLAGS, Figures, Harness, Job
from .suites.work import Work
from .table import Line, duration, memory, times

_REPEATS = 5
_LIMIT = 12


def scaling(harness: Harness) -> Iterator[Line]:
    tests = _tenfold(harness.size(400))
    yield _line(harness, "tests", tests, [Work(tests=count) for count in tests])

    turns = _tenfold(harness.size(100))
    works = [Work(tests=10, calls=count) for count in turns]
    yield _line(harness, "turns, scripted", turns, works, "test_scripted")

    # Every request repeats the history, so the bytes sent grow a hundredfold for any client.
    turns = _tenfold(harness.size(50))
    works = [Work(tests=4, calls=count) for count in turns]
    line = _line(harness, "turns, over HTTP", turns, works)
    loops = [Job(LOOP, Work(calls=count), "test_in_a_row") for count in turns]
    small, large = harness.medians(_REPEATS, *loops)
    floor = large["run_seconds"] / small["run_seconds"]
    yield line._replace(figures=f"{line.figures}; the bare loop's time {floor:.0f} times")

    turns = _tenfold(harness.size(100))
    works = [Work(tests=4, runs=count, result_size=1000) for count in turns]
    # Each turn's request lists all messages before it, so only memory can be linear.
    yield _line(harness, "turns of a conversation", turns, works, "test_conversation", ("memory",))

    # The larger is the most that a model is shown uncut. Few tests, lest their cost hide the rest.
    sizes = _tenfold(harness.size(10_000))
    works = [Work(tests=5, calls=harness.size(100), result_size=size) for size in sizes]
    yield _line(harness, "result size, scripted", sizes, works, "test_scripted")


def reports(harness: Harness) -> Iterator[Line]:
    work = Work(tests=harness.size(5000))
    (figures,) = harness.medians(3, Job(AITEST, work, flags=REPORT_FLAGS))
    megabytes = figures["peak_mib"] * 2**20 / 1e6
    yield Line(
        f"{work.tests:,} tests with all reports, memory",
        "at most 250 MB",
        f"**{megabytes:.0f} MB**, in {duration(figures['seconds'])}",
        megabytes <= 250,
    )


def _tenfold(size: int) -> tuple[int, int]:
    return size, 10 * size


def _line(
    harness: Harness,
    what: str,
    sizes: tuple[int, int],
    works: list[Work],
    test: str = "test_each",
    limited: tuple[str, ...] = ("time", "memory"),
) -> Line:
    # One small test stands for the start-up.
    jobs = [Job(AITEST, work, test, REPORT_FLAGS) for work in [Work(), *works]]
    results = harness.medians(_REPEATS, *jobs)
    parts, met = [], True
    for name, figure, show in [("time", "seconds", duration), ("memory", "peak_mib", memory)]:
        start, small, large = (show(result[figure]) for result in results)
        growth = _growth(results, figure)
        parts.append(f"{name} {times(growth)}: {small} to {large}, start-up {start}")
        met &= growth <= _LIMIT or name not in limited
    target = f"at most {_LIMIT} times the {' and '.join(limited)}"
    return Line(f"10 times the {what}, {sizes[0]:,} to {sizes[1]:,}", target, "; ".join(parts), met)


def _growth(results: list[Figures], figure: str) -> float:
    """Infinite if the smaller work is lost in the noise, so that no target is met by accident."""
    start, small, large = (result[figure] for result in results)
    return (large - start) / (small - start) if min(small, large) > start else float("inf")
