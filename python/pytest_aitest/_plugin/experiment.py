"""What changes when `aitest mend` or `aitest sweep` has started pytest."""

import pytest

from . import markers, options


def pytest_sessionstart(session: pytest.Session) -> None:
    # Failures are what it is after.
    session.config.option.maxfail = 0


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    from .._engine import bridge

    ids = [markers.stable_id(item) for item in items if markers.is_agent_test(item)]
    planned = set(bridge.send("planned_tests", settings=options.engine_settings(config), ids=ids))
    config.hook.pytest_deselected(items=[i for i in items if markers.stable_id(i) not in planned])
    items[:] = [item for item in items if markers.stable_id(item) in planned]
