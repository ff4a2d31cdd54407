"""A test's life, from its setup to the record on its teardown report."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .._engine import active
from . import markers, redaction, reporting, running, scopes

__tracebackhide__ = True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    # There is an outer test when pytest is run inside pytest.
    outer = active.test
    try:
        return (yield)
    except BaseException as stop:
        record_stop(item, stop)
        raise
    finally:
        active.test = outer


def record_stop(item: pytest.Item, stop: BaseException) -> None:
    """Ctrl-C and pytest.exit() leave the test with no teardown and no report."""
    if test := item.stash.get(running.KEY, None):
        cut_short(test, stop)
        reporter = item.config.stash.get(reporting.KEY, None)
        if reporter and (record := test.record()):
            reporter.add(record)


def pytest_keyboard_interrupt(excinfo: pytest.ExceptionInfo[BaseException]) -> None:
    if excinfo.type is KeyboardInterrupt:
        _hurry()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, object, object]:
    active.test = item.stash[running.KEY] = running.RunningTest(item)
    return (yield)


def begin_late(item: pytest.Item) -> None:
    """For a test that is under way, and whose setup these hooks have missed."""
    active.test = item.stash[running.KEY] = test = running.RunningTest(item)
    made = getattr(getattr(item, "_request", None), "_fixture_defs", {})
    if "tmp_path" in made and made["tmp_path"].cached_result:
        test.tmp_path = made["tmp_path"].cached_result[0]
    test.fixtures_use_lab = True


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, Any, Any]:
    value = yield
    if request.scope != "function":
        request.config.stash[scopes.KEY].own_servers_in(value, fixturedef, request)
    if fixturedef.argname == "tmp_path_factory":
        request.config.stash[running.TMP_PATH_FACTORY] = value
    elif test := request.node.stash.get(running.KEY, None):
        if fixturedef.argname == "tmp_path":
            test.tmp_path = value
        test.fixtures_use_lab |= not markers.LAB_FIXTURES.isdisjoint(fixturedef.argnames)
    return value


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    try:
        returned = yield
        if running.KEY in item.stash and (problems := item.stash[running.KEY].problems()):
            fail("\n".join(problems))
    except (Exception, pytest.fail.Exception) as error:
        test = item.stash.get(running.KEY, None)
        if test and test.runs and not isinstance(error, pytest.xfail.Exception):
            test.runs[-1].observer.failed(test.runs[-1].result, error)
        raise
    return returned


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, object, object]:
    test = item.stash.get(running.KEY, None)
    if test is None:
        return (yield)
    warnings: list[str] = []
    try:
        # Servers go before the fixtures that they stand on, unless one of those still needs them.
        if not test.fixtures_use_lab:
            warnings += _end_servers(test)
    finally:
        try:
            returned = yield
        finally:
            warnings += _end_servers(test)
    for warning in warnings:
        item.warn(pytest.PytestWarning(warning))
    return returned


def _end_servers(test: running.RunningTest) -> list[str]:
    warnings = test.close()
    test.item.config.stash[scopes.KEY].end_session_after(test.item)
    return warnings


# Outermost, to see each report as xfail has left it, and the sections that others have added.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if test := item.stash.get(running.KEY, None):
        _note_phase(test, report, call.excinfo.value if call.excinfo else None)
    if (report.longrepr or report.sections or report.user_properties) and markers.uses_aitest(item):
        redaction.scrub(report)
    return report


def _note_phase(
    test: running.RunningTest, report: pytest.TestReport, raised: BaseException | None
) -> None:
    test.phases.note(report, raised)
    if report.when == "teardown":
        # Still open if the test first used aitest in its teardown.
        test.close()
        del test.item.stash[running.KEY]
        if record := test.record():
            setattr(report, reporting.RECORD_ATTRIBUTE, record)
        test.release()
    elif test.opened_lab and report.failed:
        shown = str(raised) if isinstance(raised, AssertionError) else ""
        if explanation := test.opened_lab.explain(shown):
            report.sections.append(("aitest", explanation))
        if report.when == "call" and running.TRIAL not in test.item.stash:
            excuse(report, test.excuse())


def excuse(report: pytest.TestReport, known_failure: str | None) -> None:
    """pytest shows it as an expected failure. The record has it as failed."""
    if known_failure is not None:
        report.outcome, report.wasxfail = "skipped", known_failure


def fail(message: str) -> None:
    # With no frame in sight, pytest would add a line that says so.
    __tracebackhide__ = False
    pytest.fail(message, pytrace=False)


def _hurry() -> None:
    """After Ctrl-C, servers get no time to finish."""
    if active.engine_is_loaded():
        from .._native import interrupt

        interrupt()


def cut_short(test: running.RunningTest, stop: BaseException) -> None:
    if isinstance(stop, KeyboardInterrupt):
        _hurry()
    test.phases.interrupted = True
    test.close()
