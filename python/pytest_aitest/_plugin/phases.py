"""pytest's reports of a test's phases, in the form from which the engine decides its outcome."""

from typing import Any

import pytest


class Phases:
    def __init__(self) -> None:
        self.interrupted = False
        # Whether the test is failed for a check that cannot have meant anything.
        self.has_slip = False
        self.reported: list[dict[str, Any]] = []

    @property
    def duration_ms(self) -> float:
        # A test's own call comes last, and includes its subtests.
        return float(sum({p["name"]: p["duration_ms"] for p in self.reported}.values()))

    @property
    def teardown_passed(self) -> bool:
        return all(p["status"] == "passed" for p in self.reported if p["name"] == "teardown")

    def note(self, report: pytest.TestReport, raised: BaseException | None) -> None:
        status: str = "skipped" if report.skipped else "passed"
        if report.failed:
            status = "broken" if self.has_slip else _kind_of_failure(raised)
        self.reported.append(
            {
                "name": report.when,
                "status": status,
                "message": None if status == "passed" else _message(report) or None,
                "duration_ms": 1000 * report.duration,
            }
        )


def _kind_of_failure(raised: BaseException | None) -> str:
    from .._errors import AITestError

    if isinstance(raised, AITestError):
        return "harness_error"
    if isinstance(raised, BaseExceptionGroup):
        kinds = set(map(_kind_of_failure, raised.exceptions))
        return kinds.pop() if len(kinds) == 1 else "broken"
    if raised is None or isinstance(raised, AssertionError | pytest.fail.Exception):
        return "failed"
    is_about_none = isinstance(raised, TypeError | AttributeError) and "NoneType" in str(raised)
    is_bad_value = isinstance(raised, LookupError | ValueError | StopIteration | FileNotFoundError)
    return "bad_value" if is_bad_value or is_about_none else "broken"


def _message(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else report.longreprtext
