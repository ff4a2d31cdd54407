"""The work that every contender is given, and the timing that they share."""

import json
import os
import statistics
import time
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import NamedTuple

MODEL = "gpt-5-mini"
INSTRUCTIONS = "Read the pages that you are asked for."
WARM_UP_RUNS = 5

# Does the run of this number, with this delay for each reply, and checks its answer.
Run = Callable[[int, float], Awaitable[None]]


class Work(NamedTuple):
    tests: int = 1
    # Of the tests that time themselves, and of a conversation.
    runs: int = 1
    calls: int = 2
    result_size: int = 64
    delay: float = 0.0
    model_url: str = ""
    server: tuple[str, ...] = ()

    def prompt(self, run: int, delay: float = 0.0) -> str:
        """It tells the loopback model what to do, so that the model keeps no state."""
        return f"Run {run}: read {self.calls} pages of {self.result_size}, waiting {delay:f} s."


def given() -> Work:
    return Work(**json.loads(os.environ["BENCH_WORK"]))


def page_name(run: int, call: int) -> str:
    return f"{run}-{call}"


def final_answer(run: int) -> str:
    return f"Run {run} is done."


def publish(**figures: float) -> None:
    with Path("figures.jsonl").open("a") as file:
        print(json.dumps(figures), file=file)


def on_a_loop(timing: Coroutine[None, None, None]) -> None:
    # Not at the top, since empty tests and blocking runs load this module too.
    import asyncio

    asyncio.run(timing)


async def time_in_a_row(run: Run, runs: int) -> None:
    seconds = [await _timed(run(number, 0)) for number in range(WARM_UP_RUNS + runs)]
    publish(run_seconds=statistics.median(seconds[WARM_UP_RUNS:]))


async def time_at_once(run: Run, runs: int, delay: float) -> None:
    import asyncio

    for number in range(WARM_UP_RUNS):
        await run(number, 0)
    alone = await _timed(run(0, delay))
    together = await _timed(asyncio.gather(*(run(number, delay) for number in range(runs))))
    publish(alone_seconds=alone, together_seconds=together)


async def _timed(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start
