"""Runs a test again, for its next trial or because a refresh has asked."""

from collections.abc import Callable
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from . import running

__tracebackhide__ = True

# What pytest-timeout set the test's timer with.
TIMER = pytest.StashKey[Any]()


def run_silently(
    item: pytest.Item, nextitem: Any, on_rerun: Callable[[], object] = lambda: None
) -> list[pytest.TestReport]:
    """The reports of the first attempt that stands, which no plugin has been told of."""
    properties = list(item.user_properties)
    while True:
        item.stash[running.WANTS_RERUN] = False
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if not item.stash[running.WANTS_RERUN]:
            return reports
        on_rerun()
        start_afresh(item, properties)


def run(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in run_silently(item, nextitem):
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def start_afresh(item: pytest.Item, properties: list[tuple[str, object]]) -> None:
    item._report_sections.clear()
    item.user_properties[:] = properties
    if isinstance(item, pytest.Function) and isinstance(item.parent, pytest.Class):
        # pytest makes a new `self` when it finds none.
        vars(item).pop("_instance", None)
        item._obj = None
    timer = item.stash.get(TIMER, None)
    if timer is not None and not timer.func_only:
        item.config.hook.pytest_timeout_cancel_timer(item=item)
        item.config.hook.pytest_timeout_set_timer(item=item, settings=timer)
