"""One verdict for a test, from pytest's reports of its phases."""

from typing import Literal

import pytest


class Outcome:
    def __init__(self) -> None:
        self.name: Literal["passed", "failed", "skipped", "error", "interrupted"] = "passed"
        self.error = ""
        self.failed_in_teardown = False
        self._seconds: dict[str, float] = {}

    @property
    def duration_ms(self) -> float:
        return 1000 * sum(self._seconds.values())

    def note(self, report: pytest.TestReport, raised: BaseException | None) -> None:
        self._seconds[report.when] = report.duration
        if self.name in ("failed", "error"):
            return
        if report.failed:
            from .._errors import AITestError

            agent_failed = report.when == "call" and not isinstance(raised, AITestError)
            self.name = "failed" if agent_failed else "error"
            self.error = _message(report)
            self.failed_in_teardown = report.when == "teardown"
        elif report.skipped:
            self.name, self.error = "skipped", _message(report)
        elif report.when == "call":
            # The test's own report comes last, after that of any subtest that was skipped.
            self.name, self.error = "passed", ""


def _message(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else report.longreprtext
