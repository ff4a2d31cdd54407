"""Decides which tests are repeated. `series` repeats them."""

from typing import Any, NamedTuple

import pytest

from . import markers, options, plan, reruns

__tracebackhide__ = True


class Wanted(NamedTuple):
    trials: int
    min_pass_rate: float | None


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    option = item.config.option
    if option.aitest_dry_run or option.setuponly:
        return None
    try:
        wanted = _wanted_by(item)
    except ValueError:
        # Setup raises it again, where it is the test's error and not the session's.
        return None
    if wanted is not None and wanted.trials > 1:
        from .series import Series

        Series(item, wanted).run(nextitem)
    elif option.aitest_mode == "refresh" and markers.uses_aitest(item):
        reruns.run(item, nextitem)
    else:
        return None
    return True


def pytest_runtest_setup(item: pytest.Item) -> None:
    _wanted_by(item)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> None:
    item.stash[reruns.TIMER] = settings


def _wanted_by(item: pytest.Item) -> Wanted | None:
    # The first question is the cheaper, and settles it for a suite with no agent test.
    if plan.KEY not in item.config.stash or not markers.is_agent_test(item):
        return None
    marked = markers.trial_options_of(item)
    if not marked and item.config.option.aitest_trials is None:
        return None
    from .._engine import bridge

    settings, in_session = options.engine_settings(item.config), markers.session_key(item)
    count = bridge.send("count_trials", settings=settings, in_session=bool(in_session), **marked)
    return Wanted(count, marked.get("min_pass_rate"))
