"""The trials of one test, which pytest sees as one setup, one call and one teardown."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

import pytest
from _pytest.skipping import xfailed_key

from .._engine import bridge, wire
from . import lifecycle, markers, options, redaction, reporting, reruns, running, trials

__tracebackhide__ = True

_SECONDS_BETWEEN_NEWS = 10.0


@dataclass
class _Trial:
    test: running.RunningTest
    reports: list[pytest.TestReport] = field(default_factory=list)
    # What ended the first phase that did not pass.
    raised: BaseException | None = None

    @property
    def deciding_report(self) -> pytest.TestReport:
        return next((report for report in self.reports if not report.passed), self.reports[-1])

    def has_failed_subtest(self) -> bool:
        calls = [report for report in self.reports if report.when == "call"]
        return any(report.failed for report in calls[:-1])

    def sections(self, number: int, shown: str) -> list[tuple[str, str]]:
        """The traceback and the output, and the explanation less what is already shown."""
        report, lab = self.deciding_report, self.test.opened_lab
        sections = {f"trial {number}": report.longreprtext, **dict(report.sections)}
        sections["aitest"] = lab.explain(shown) if lab else ""
        return [(title, wire.encodable(text)) for title, text in sections.items() if text]


class Series:
    def __init__(self, item: pytest.Item, wanted: trials.Wanted) -> None:
        self._item = item
        self._wanted = wanted
        self._trials: list[_Trial] = []
        self._properties = list(item.user_properties)
        self._series = bridge.get_handle(
            "open_series",
            settings=options.engine_settings(item.config),
            id=markers.stable_id(item),
            test=item.name,
            progress_seconds=_SECONDS_BETWEEN_NEWS,
            **wanted._asdict(),
        )

    def run(self, nextitem: pytest.Item | None) -> None:
        item, hooks = self._item, self._item.ihook
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        item.config.pluginmanager.register(self)
        try:
            for number in range(1, self._wanted.trials + 1):
                self._run_trial(number, nextitem)
        except BaseException as stop:
            self._keep_what_ran(stop)
            raise
        finally:
            item.config.pluginmanager.unregister(self)
            del item.stash[running.TRIAL]
        for report in self._reports():
            hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        trial = self._current_trial()
        # An xfail marker is about the verdict, so a single trial's report must not see it.
        expected = item.stash.get(xfailed_key, None)
        item.stash[xfailed_key] = None
        try:
            report = yield
        finally:
            item.stash[xfailed_key] = expected
        trial.reports.append(report)
        if call.excinfo and trial.raised is None:
            trial.raised = call.excinfo.value
        return report

    def _current_trial(self) -> _Trial:
        if len(self._trials) < self._item.stash[running.TRIAL]:
            self._trials.append(_Trial(self._item.stash[running.KEY]))
        return self._trials[-1]

    def _run_trial(self, number: int, nextitem: pytest.Item | None) -> None:
        self._item.stash[running.TRIAL] = number
        if number > 1:
            reruns.start_afresh(self._item, self._properties)
        # With its parent to come next, only the test's own fixtures are torn down.
        upcoming: Any = nextitem if number == self._wanted.trials else self._item.parent
        reruns.run_silently(self._item, upcoming, on_rerun=self._trials.pop)
        self._hand_in(self._current_trial().test)

    def _hand_in(self, test: running.RunningTest) -> None:
        lab = test.opened_lab and test.opened_lab.handle
        progress = bridge.send("add_trial", series=self._series, record=test.stored(), lab=lab)
        config = self._item.config
        terminal: Any = config.pluginmanager.get_plugin("terminalreporter")
        if progress and terminal is not None and not hasattr(config, "workerinput"):
            terminal.write_line(progress)

    def _verdict(self) -> wire.Json:
        # pytest has already reported a failed subtest, and fails the test for it at any rate.
        strict = any(trial.has_failed_subtest() for trial in self._trials)
        return dict(bridge.send("finish_series", series=self._series, every_trial=strict))

    def _keep_what_ran(self, stop: BaseException) -> None:
        """After Ctrl-C, the trials that were paid for still reach the journal."""
        if running.KEY not in self._item.stash:
            return
        lifecycle.cut_short(self._current_trial().test, stop)
        self._hand_in(self._item.stash[running.KEY])
        del self._item.stash[running.KEY]
        reporter = self._item.config.stash.get(reporting.KEY, None)
        if reporter and markers.is_reported(self._item):
            record = self._verdict()["record"]
            reporter.add(bridge.send("overrule_record", record=record, outcome="interrupted"))

    def _reports(self) -> list[pytest.TestReport]:
        merged = self._verdict()
        record, message = merged["record"], merged["message"]
        verdict = merged["outcome"] if merged["outcome"] in ("passed", "skipped") else "failed"
        self._item._report_sections.clear()
        *reports, deciding = self._opening_reports(verdict, message)
        deciding.duration = sum(trial.test.phases.duration_ms for trial in self._trials) / 1000
        if deciding.outcome != verdict:
            # An xfail marker has turned the verdict round.
            error_text = message or deciding.longreprtext
            record = bridge.send(
                "overrule_record", record=record, outcome=deciding.outcome, error=error_text
            )
        elif deciding.when == "call":
            lifecycle.excuse(deciding, merged["known_failure"])
        teardown = self._report("teardown", lambda: self._warn(merged["warnings"]))
        if markers.is_reported(self._item):
            setattr(teardown, reporting.RECORD_ATTRIBUTE, record)
        return [*reports, deciding, teardown]

    def _opening_reports(self, verdict: str, message: str) -> list[pytest.TestReport]:
        """The reports of the setup and, if a trial came that far, of the call."""
        first = self._trials[0].deciding_report
        if not any(trial.reports[0].passed for trial in self._trials):
            return [first]
        setup = self._report("setup")
        if verdict == "skipped":
            reports = (trial.deciding_report for trial in self._trials)
            skipped = next((report for report in reports if report.skipped), first)
            skipped.when = "call"
            return [setup, skipped]
        if verdict == "failed":
            return [setup, self._failure(message)]
        call = self._report("call")
        call.sections += self._trials[-1].reports[-1].sections
        return [setup, call]

    def _failure(self, message: str) -> pytest.TestReport:
        numbered = enumerate(self._trials, 1)
        failed = [(number, trial) for number, trial in numbered if trial.deciding_report.failed]
        number, trial = failed[0] if failed else (1, self._trials[0])
        verdict = pytest.CallInfo.from_call(lambda: lifecycle.fail(message), "call").excinfo
        assert verdict is not None
        # Made from the trial's own exception, which is what xfail(raises=...) looks at.
        cause = trial.raised if failed and trial.raised else verdict.value
        report = self._report("call", lambda: _raise(cause))
        if report.failed:
            report.longrepr = self._item.repr_failure(verdict)
            report.sections += trial.sections(number, message)
            redaction.scrub(report)
        return report

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self._item.warn(pytest.PytestWarning(warning))

    def _report(
        self, when: Literal["setup", "call", "teardown"], phase: Callable[[], None] = lambda: None
    ) -> pytest.TestReport:
        call = pytest.CallInfo.from_call(phase, when)
        report: pytest.TestReport = self._item.ihook.pytest_runtest_makereport(
            item=self._item, call=call
        )
        return report


def _raise(error: BaseException) -> NoReturn:
    raise error
