"""Gathers the tests' records in one process, which alone writes the reports."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

from . import options, plan

if TYPE_CHECKING:
    from .._native import Suite

KEY = pytest.StashKey["Reporter"]()
# One ASCII string, since xdist carries that safely from any worker.
RECORD_ATTRIBUTE = "aitest_record"


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._suite: Suite | None = None
        self._files_cut_short: set[str] = set()
        self._summary: list[str] = []
        self._errors: list[str] = []

    def add(self, record: str) -> None:
        from .._engine import bridge
        from .._errors import AITestError

        try:
            with bridge.translated_errors:
                self._open_suite().add(record)
        except AITestError as error:
            # Raised from here it would be an internal error, and end the session.
            self._errors.append(str(error))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._files_cut_short.add(plan.file_of(report.nodeid))
        if record := getattr(report, RECORD_ATTRIBUTE, None):
            self.add(record)
            # pytest keeps every report to the end, and a record can be large.
            delattr(report, RECORD_ATTRIBUTE)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        option = self._config.option
        if self._suite is None and (option.aitest_json is None or option.collectonly):
            return
        from .._engine import bridge
        from .._errors import AITestError

        try:
            with bridge.translated_errors:
                self._summary, errors = self._open_suite().finish(self._whole_files(session))
        except AITestError as error:
            errors = [str(error)]
        self._errors += errors
        if self._errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary or self._errors:
            terminalreporter.section("aitest")
        for line in self._summary:
            terminalreporter.line(line)
        for error in dict.fromkeys(self._errors):
            terminalreporter.line(error, red=True)

    def _open_suite(self) -> Suite:
        from .._engine import bridge, wire

        if self._suite is None:
            self._suite = bridge.native.Suite(wire.encode(self._config.stash[options.SETTINGS]))
        return self._suite

    def _whole_files(self, session: pytest.Session) -> list[str]:
        """The files whose every test ran to its end, so that a cassette left over is unused."""
        stopped = session.shouldstop or session.shouldfail or self._config.option.setuponly
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if stopped or not finished or plan.KEY not in self._config.stash:
            return []
        files = self._config.stash[plan.KEY]["whole_files"]
        return [path for file, path in files.items() if file not in self._files_cut_short]
