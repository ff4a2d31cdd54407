"""The rows that set aitest beside bare pytest, pydantic-ai and the bare loop."""

from collections.abc import Iterable, Iterator

from .harness import (
    AITEST,
    EMPTY,
    EMPTY_WITH_PLUGIN,
    LOOP,
    PEER,
    RECORD,
    REPLAY,
    VITEST,
    Harness,
    Job,
)
from .suites.work import Work
from .table import Line, duration, memory, times

_CONTENDERS = {"aitest": AITEST, "pydantic-ai": PEER, "bare loop": LOOP}


def unused(harness: Harness) -> Iterator[Line]:
    # One test shows what the plugin adds to the start, and many what it adds to each test.
    for tests, repeats in [(1, 31), (harness.size(1000), 21)]:
        work = Work(tests=tests)
        ours, bare = harness.medians(repeats, Job(EMPTY_WITH_PLUGIN, work), Job(EMPTY, work))
        ratio = ours["seconds"] / bare["seconds"]
        yield Line(
            f"A suite with no agent test, {tests:,} empty",
            "at most 1.05 times bare pytest",
            f"{times(ratio)}: {duration(ours['seconds'])}, bare {duration(bare['seconds'])}",
            ratio <= 1.05,
        )


def process(harness: Harness) -> Iterator[Line]:
    results = harness.medians(5, *_jobs(Work(), "test_each"))
    for what, figure, show, limit in [
        ("time", "seconds", duration, 0.1),
        ("memory", "peak_mib", memory, 0.42),
    ]:
        values = [result[figure] for result in results]
        ratio = values[0] / values[1]
        yield Line(
            f"A process with one agent test, {what}",
            f"at most {limit} of pydantic-ai's",
            f"{times(ratio)}: {_named(map(show, values))}",
            ratio <= limit,
        )


def run(harness: Harness) -> Iterator[Line]:
    results = harness.medians(7, *_jobs(Work(runs=harness.size(100)), "test_in_a_row"))
    seconds = [result["run_seconds"] for result in results]
    ratio = seconds[0] / seconds[1]
    yield Line(
        "Time per run, server warm",
        "at most 0.08 of pydantic-ai's",
        f"{times(ratio)}: {_named(map(duration, seconds))}",
        ratio <= 0.08,
    )


def concurrent(harness: Harness) -> Iterator[Line]:
    work = Work(runs=harness.size(1000), delay=0.5)
    results = harness.medians(3, *_jobs(work, "test_at_once"))
    ratios = [result["together_seconds"] / result["alone_seconds"] for result in results]
    yield Line(
        f"{work.runs:,} runs at once, {work.delay} s per reply",
        "at most 1.2 times one run",
        f"{times(ratios[0])}: {_named(f'{ratio:.2f}' for ratio in ratios)}",
        ratios[0] <= 1.2,
    )


def replay(harness: Harness) -> Iterator[Line]:
    work = Work(tests=harness.size(1000))
    harness.run(Job(AITEST, work, flags=(RECORD,)))
    ours, empty = harness.medians(15, Job(AITEST, work, flags=(REPLAY,)), Job(EMPTY, work))
    ratio = ours["seconds"] / empty["seconds"]
    yield Line(
        f"{work.tests:,} replayed tests on a session server",
        "at most 3.3 times as many empty tests",
        f"{times(ratio)}: {duration(ours['seconds'])}, empty {duration(empty['seconds'])}",
        ratio <= 3.3,
    )


def vitest(harness: Harness) -> Iterator[Line]:
    work = Work(tests=harness.size(1000))
    jobs = [Job(contender, work, flags=(REPLAY,)) for contender in (VITEST, AITEST)]
    for job in jobs:
        harness.run(Job(job.contender, work, flags=(RECORD,)))
    ours, in_pytest = (figures["seconds"] for figures in harness.medians(7, *jobs))
    yield Line(
        f"{work.tests:,} replayed tests in vitest",
        "at most twice pytest's time",
        f"{times(ours / in_pytest)}: {duration(ours)}, pytest {duration(in_pytest)}",
        ours <= 2 * in_pytest,
    )


def _jobs(work: Work, test: str) -> list[Job]:
    return [Job(contender, work, test) for contender in _CONTENDERS.values()]


def _named(figures: Iterable[str]) -> str:
    return ", ".join(f"{name} {figure}" for name, figure in zip(_CONTENDERS, figures, strict=True))
