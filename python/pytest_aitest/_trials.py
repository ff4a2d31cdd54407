"""Many runs of one agent on one prompt, and their statistics."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import pytest

from . import _bytecode
from . import _weak as weak
from ._arguments import refuse_unevaluated, require
from ._engine import bridge, wire
from ._errors import AITestError, ConfigError
from ._guards import methods_need_brackets
from ._reprs import describe
from .core.result import AgentResult

if TYPE_CHECKING:
    from ._engine.specs import Specs
    from ._native import Handle
    from ._runs import PlannedRun

__tracebackhide__ = True

Check = Callable[[AgentResult], object]


@methods_need_brackets
class Trials:
    """What `aitest_run.trials` found. Trials that were errors are outside every rate."""

    def __init__(self, handle: Handle, results: list[AgentResult]) -> None:
        self._tally = bridge.send("tally", trials=handle)
        self._handle = handle
        self._results = results

    @property
    def results(self) -> list[AgentResult]:
        """The result of each trial that has one, in order."""
        self._count("passed")
        return self._results

    @property
    def passed(self) -> int:
        """How many passed."""
        return self._count("passed")

    @property
    def failed(self) -> int:
        """How many came to a verdict and did not pass."""
        return self._count("failed")

    @property
    def errors(self) -> int:
        """How many met an outage or a harness error."""
        return self._count("errors")

    @property
    def pass_rate(self) -> float:
        """The share that passed, from 0 to 1. It raises if every trial was an error."""
        return float(bridge.send("pass_rate", trials=self._handle)["rate"])

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the pass rate."""
        low, high = bridge.send("pass_rate", trials=self._handle)["interval"]
        return low, high

    def pass_at(self, k: int) -> float:
        """The chance that at least one of `k` tries passes."""
        return self._chance(_tries(k, "pass_at"), of_all=False)

    def pass_hat(self, k: int) -> float:
        """The chance that all of `k` tries pass."""
        return self._chance(_tries(k, "pass_hat"), of_all=True)

    def require(self, min_pass_rate: float) -> None:
        """Raises `AssertionError` below this rate, and `AITestError` if a trial was an error."""
        require(min_pass_rate, (float, int), "require")
        rate = float(min_pass_rate)
        failure = bridge.send("require_pass_rate", trials=self._handle, min_pass_rate=rate)
        if failure is not None:
            raise AssertionError(failure)

    def _count(self, which: str) -> int:
        bridge.send("note_trials_read", trials=self._handle, with_errors=which == "errors")
        return int(self._tally[which])

    def _chance(self, k: int, *, of_all: bool) -> float:
        return float(bridge.send("pass_chance", trials=self._handle, k=int(k), all=of_all))

    def __bool__(self) -> NoReturn:
        raise TypeError("trials are neither true nor false. Call require(min_pass_rate) on them.")

    def __repr__(self) -> str:
        return describe(self, **self._tally)


class PlannedTrials:
    def __init__(
        self, run: PlannedRun, n: int, concurrency: int | None, check: Check | None
    ) -> None:
        if check is not None and (not callable(check) or inspect.iscoroutinefunction(check)):
            raise ConfigError("check takes a plain function of the result, and not an async one.")
        if run.counts_resource_faults():
            raise ConfigError(
                "these trials share Fault.resource's object, so times= cannot count for each. "
                "Use Fault.error on the tool, or @pytest.mark.aitest(trials=...)."
            )
        self._run = run
        self._trials = wire.set_fields({"n": n, "concurrency": concurrency})
        self._check = check

    def wait(self) -> Trials:
        with self._run.running() as (job, parts):
            ended = parts.lab.wait("start_run", self._repeated(job, parts), parts)
        return self._finish(ended)

    async def wait_async(self) -> Trials:
        with self._run.running() as (job, parts):
            started = parts.lab.start("start_run", self._repeated(job, parts), parts)
            ended = await started.wait_async()
        return self._finish(ended)

    def _repeated(self, job: wire.Json, parts: Specs) -> wire.Json:
        return job | {"trials": self._trials | self._run.observer.for_trials(parts)}

    def _finish(self, ended: bridge.Response) -> Trials:
        trials = ended.handles[ended.value["trials"]]
        found, handles = bridge.exchange("trial_runs", {"trials": trials})
        runs = enumerate(found["runs"])
        results = {index: self._run.read(handles[run]) for index, run in runs if run is not None}
        if self._check is not None:
            for index in found["ungraded"]:
                try:
                    failure = _failure(self._check, results[index])
                except AITestError as error:
                    message = wire.encodable(str(error))
                    bridge.send("fail_trial", trials=trials, index=index, error=message)
                except Exception:
                    # The test gets this exception in place of the trials.
                    bridge.send("note_trials_read", trials=trials, with_errors=True)
                    raise
                else:
                    bridge.send("grade_trial", trials=trials, index=index, failure=failure)
        return Trials(trials, list(results.values()))


def _failure(check: Check, result: AgentResult) -> str | None:
    outer, weak.askers_of_false = weak.askers_of_false, []
    try:
        answer = check(result)
    except (AssertionError, pytest.fail.Exception) as failure:
        return wire.encodable(str(failure)) or "an assertion in the check failed"
    finally:
        askers, weak.askers_of_false = weak.askers_of_false or [], outer
    refuse_unevaluated(answer, "check")
    own = [check.__code__] if hasattr(check, "__code__") else []
    is_silent = answer is None and not any(map(_bytecode.can_fail_a_test, [*own, *askers]))
    if is_silent and getattr(check, "__name__", None) == "<lambda>":
        weak.warn(
            "the lambda given as check returned None, so the trial passed. If None means no, as "
            "it does from re.search, wrap it in bool(). If it means yes, use a def."
        )
    elif is_silent and askers:
        weak.warn(
            "the check asked a question, got False and returned None, so the trial passed. "
            "Return the answer, or assert it."
        )
    elif is_silent and any(map(_bytecode.returns_a_value, own)):
        weak.warn("the check returned None, so the trial passed. If that means no, return False.")
    elif isinstance(answer, float) and answer:
        weak.warn("the check returned a score, and any above 0 passes. Compare it with a minimum.")
    # A judge's verdict is false without being False.
    return None if answer is None or answer else wire.encodable(f"the check returned {answer!r}")


def _tries(k: int, where: str) -> int:
    if not isinstance(k, int) or not 0 < k < 2**32:
        raise ConfigError(f"{where} takes a number of tries from 1 up, not {k!r}.")
    return k
