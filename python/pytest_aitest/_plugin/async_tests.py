"""Runs the async tests that use aitest, when no other plugin does."""

import inspect

import pytest

from . import markers


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    # By now pytest-asyncio has made its tests plain functions, and anyio has run its own.
    if not inspect.iscoroutinefunction(pyfuncitem.obj) or not markers.uses_aitest(pyfuncitem):
        return None
    import asyncio

    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    # With a factory, the runner leaves the thread's own event loop as it is.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(pyfuncitem.obj(**arguments))
    return True
