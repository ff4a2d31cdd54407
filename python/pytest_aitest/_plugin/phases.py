"""pytest's reports of a test's phases, in the form from which the engine decides its outcome."""

from typing import Any

import pytest


class Phases:
    def __init__(self) -> None:
        self.interrupted = False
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
            from .._errors import AITestError

            status = "harness_error" if isinstance(raised, AITestError) else "failed"
        self.reported.append(
            {
                "name": report.when,
                "status": status,
                "message": None if status == "passed" else _message(report) or None,
                "duration_ms": 1000 * report.duration,
            }
        )


def _message(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else report.longreprtext
