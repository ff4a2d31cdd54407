"""Gathers the tests' records in one process, which alone writes the reports."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import options, plan

if TYPE_CHECKING:
    from .._native import Handle

KEY = pytest.StashKey["Reporter"]()
# One ASCII string, since xdist carries that safely from any worker.
RECORD_ATTRIBUTE = "aitest_record"
# The settings that must be answered even when no agent test ran.
_DEMANDS = frozenset(["html", "md", "json", "baseline", "min_pass_rate", "min_tool_coverage"])
_ORDINARY_ENDS = (
    pytest.ExitCode.OK,
    pytest.ExitCode.TESTS_FAILED,
    pytest.ExitCode.NO_TESTS_COLLECTED,
)


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._suite: Handle | None = None
        self._collection_failed = False
        self._files_cut_short: set[str] = set()
        self._failed_calls: Counter[str] = Counter()
        self._recorded: set[str] = set()
        self._summary: list[str] = []
        self._errors: list[str] = []

    def add(self, record: str) -> None:
        from .._engine import bridge
        from .._errors import AITestError

        try:
            bridge.send("add_record", suite=self._open_suite(), record=record)
        except AITestError as error:
            # Raised from here it would be an internal error, and end the session.
            self._errors.append(str(error))

    def pytest_sessionstart(self) -> None:
        reports = self._config.stash[options.REPORTS]
        if "json" in reports and not self._config.option.collectonly:
            from .._engine import bridge

            bridge.send("outdate_reports", reports=reports)

    def pytest_runtest_logstart(self) -> None:
        """Begins the journal, or an early kill would leave an older one as the last."""
        known = self._config.stash.get(plan.KEY, None)
        if self._suite is None and known and known["agent_tests"]:
            self._open_suite()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._collection_failed |= report.failed

    # First, so that the JUnit properties are there when pytest reads them.
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and report.when == "call":
            self._failed_calls[report.nodeid] += 1
        if not report.passed:
            self._files_cut_short.add(plan.file_of(report.nodeid))
        if record := getattr(report, RECORD_ATTRIBUTE, None):
            self.add(record)
            self._recorded.add(report.nodeid)
            if self._config.getoption("xmlpath", None):
                report.user_properties += _junit_properties(record)
            # pytest keeps every report to the end, and a record can be large.
            delattr(report, RECORD_ATTRIBUTE)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        asked = not _DEMANDS.isdisjoint(self._config.stash[options.REPORTS])
        asked |= self._config.option.aitest_prune
        if self._suite is None and (not asked or self._config.option.collectonly):
            return
        from .._errors import AITestError

        try:
            published = self._finish(session)
            self._summary, errors = published["lines"], published["errors"]
            pass_rate_met = published["pass_rate_met"]
        except AITestError as error:
            errors, pass_rate_met = [str(error)], False
        self._errors += errors
        if self._errors:
            if session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif pass_rate_met and self._only_agents_failed(session):
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._config.option.aitest_print_analysis_prompt:
            from .._engine import bridge

            terminalreporter.section("aitest analysis prompt")
            terminalreporter.line(self._analysis_prompt() or bridge.send("analysis_prompt"))
        if self._summary or self._errors:
            terminalreporter.section("aitest")
        for line in self._summary:
            terminalreporter.line(line)
        for error in dict.fromkeys(self._errors):
            terminalreporter.line(error, red=True)

    def _finish(self, session: pytest.Session) -> Any:
        from .._engine import bridge

        fields = {
            "suite": self._open_suite(),
            "whole_files": self._whole_files(session),
            "collection": self._collection(),
            "cut_short": self._collection_failed or not _ran_to_the_end(session),
        }

        def finish() -> Any:
            return bridge.exchange("finish_suite", fields, bridge.native.send_detached).value

        if "summary" not in self._config.stash[options.REPORTS]:
            return finish()
        from concurrent.futures import ThreadPoolExecutor

        # The summary's model can take minutes, and only a thread that is in Python sees Ctrl-C.
        with ThreadPoolExecutor(1) as thread:
            finishing = thread.submit(finish)
            try:
                return finishing.result()
            except KeyboardInterrupt:
                bridge.native.interrupt()
                session.exitstatus = pytest.ExitCode.INTERRUPTED
                return finishing.result()

    def _open_suite(self) -> Handle:
        if self._suite is None:
            from .._engine import bridge

            stash = self._config.stash
            settings, reports = stash[options.SETTINGS], stash[options.REPORTS]
            if "summary" in reports:
                reports = reports | {"analysis_prompt": self._analysis_prompt()}
            self._suite = bridge.get_handle("open_suite", settings=settings, reports=reports)
        return self._suite

    def _analysis_prompt(self) -> str | None:
        """The text of the flag's file, else the hook's, else None for the built-in prompt."""
        from .._arguments import require

        prompt: str | None = self._config.stash[options.REPORTS].get("analysis_prompt")
        try:
            prompt = prompt or self._config.hook.pytest_aitest_analysis_prompt(config=self._config)
            require(prompt or "", (str,), "the summary")
        except Exception as error:
            # A broken hook must not cost the reports of tests that were paid for.
            self._errors.append(f"pytest_aitest_analysis_prompt failed: {error!r}")
            return None
        return prompt or None

    def _only_agents_failed(self, session: pytest.Session) -> bool:
        """pytest's count also holds errors of setup and collection, and other plugins' failures."""
        if session.exitstatus != pytest.ExitCode.TESTS_FAILED or _stopped_early(session):
            return False
        failures = sum(self._failed_calls[nodeid] for nodeid in self._recorded)
        return 0 < failures == session.testsfailed

    def _collection(self) -> dict[str, Any] | None:
        config = self._config
        if not config.option.aitest_prune or plan.KEY not in config.stash:
            return None
        tests, here = config.stash[plan.KEY]["collected"], config.invocation_params.dir
        given = [Path(os.path.normpath(here / argument)) for argument in config.args]
        return {
            "tests": {str(config.rootpath / file): names for file, names in tests.items()},
            "folders": [path for path in given if path.is_dir()],
        }

    def _whole_files(self, session: pytest.Session) -> list[str]:
        """The files whose every test ran to its end, so that a cassette left over is unused."""
        ran_all = _ran_to_the_end(session) and not self._config.option.setuponly
        if not ran_all or plan.KEY not in self._config.stash:
            return []
        files, root = self._config.stash[plan.KEY]["whole_files"], self._config.rootpath
        return [str(root / files[file]) for file in files if file not in self._files_cut_short]


def _junit_properties(record: str) -> list[tuple[str, object]]:
    from .._engine import bridge

    return [(name, value) for name, value in bridge.send("junit_properties", record=record)]


def _ran_to_the_end(session: pytest.Session) -> bool:
    return session.exitstatus in _ORDINARY_ENDS and not _stopped_early(session)


def _stopped_early(session: pytest.Session) -> bool:
    return bool(session.shouldstop or session.shouldfail)
