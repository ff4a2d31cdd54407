"""What the plugin adds under pytest-xdist."""

from collections.abc import Callable, Generator
from typing import Any

import pytest

from . import options, plan, reporting

_CHANNEL_INPUT = "aitest_plan_channel"


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._has_collection = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # xdist tells the controller only the node ids, so the plan has a channel of its own.
        channel = node.gateway.newchannel()
        channel.setcallback(lambda sent: self._config.stash.setdefault(plan.KEY, sent))
        node.workerinput[_CHANNEL_INPUT] = channel
        settings = self._config.stash[options.SETTINGS]
        node.workerinput[options.SUITE_ID_INPUT] = settings["suite_id"]
        node.workerinput[options.STARTED_INPUT] = settings["started_ms"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        # The scheduler is still empty only at the first collection.
        is_first, self._has_collection = not self._has_collection, True
        known = self._config.stash.get(plan.KEY, None)
        if is_first and known and known["sessions"]:
            from .scheduling import keep_sessions_together

            keep_sessions_together(self._config, known["sessions"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        known = self._config.stash.get(plan.KEY, None)
        agent_tests = known["agent_tests"] if known else {}
        # With --dist=loadgroup the group's name may follow the node id.
        if test_id := agent_tests.get(crashitem) or agent_tests.get(crashitem.rpartition("@")[0]):
            from .._engine import bridge

            death = {"name": "call", "status": "harness_error", "duration_ms": 0}
            phases = [death | {"message": report.longreprtext}]
            record = bridge.send("record_without_lab", id=test_id, report={"phases": phases})
            setattr(report, reporting.RECORD_ATTRIBUTE, record)


class Worker:
    # First, so that the plan arrives before the collection does.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config: Any = session.config
        if plan.KEY in config.stash and _CHANNEL_INPUT in config.workerinput:
            config.workerinput[_CHANNEL_INPUT].send(config.stash[plan.KEY])

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self, config: pytest.Config) -> Generator[None, Any, Any]:
        """Half an emoji from a model, quoted in a failure, would kill the worker as it is sent."""
        data = yield
        if plan.KEY not in config.stash:
            return data
        from .._engine.wire import encodable

        return _map_strings(encodable, data)


def _map_strings(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if type(value) is dict:
        return {key: _map_strings(change, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_strings(change, item) for item in value)
    return value
