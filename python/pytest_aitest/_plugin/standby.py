"""Takes the hooks out of a suite that shows no sign of aitest, until a test uses it after all."""

import sys
from collections.abc import Generator, Sequence

import pytest

from .._engine import active
from . import lifecycle, options, plan

__tracebackhide__ = True


class Standby:
    def __init__(self, parts: Sequence[object]) -> None:
        self._parts = parts

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config, manager = session.config, session.config.pluginmanager
        is_wanted = (
            plan.KEY in config.stash
            or "pytest_aitest.core" in sys.modules
            or any(config.stash[options.REPORTS].values())
            or config.option.aitest_print_analysis_prompt
        )
        if session.items and not is_wanted:
            parts = {manager.get_name(part): part for part in self._parts}
            for part in [self, *self._parts]:
                manager.unregister(part)
            manager.register(_Waiting(parts), "aitest-waiting")


class _Waiting:
    """Has only the hooks that a test needs around it before its first use of aitest."""

    def __init__(self, parts: dict[str | None, object]) -> None:
        self._parts = parts

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        outer = active.test, active.begin_late
        active.test, active.begin_late, self._item = None, self._wake, item
        try:
            return (yield)
        except BaseException as stop:
            lifecycle.record_stop(item, stop)
            raise
        finally:
            active.test, active.begin_late = outer

    pytest_fixture_setup = staticmethod(lifecycle.pytest_fixture_setup)
    pytest_runtest_call = staticmethod(lifecycle.pytest_runtest_call)

    def _wake(self) -> None:
        manager = self._item.config.pluginmanager
        manager.unregister(self)
        for name, part in self._parts.items():
            manager.register(part, name)
        lifecycle.begin_late(self._item)
