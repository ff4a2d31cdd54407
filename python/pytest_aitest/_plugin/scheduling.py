# mypy: disable-error-code="import-untyped, misc"
"""xdist's schedulers, changed only to give each session's tests to one worker, in order."""

from collections.abc import Mapping
from typing import Any

import pytest
from xdist import scheduler


class _Load(scheduler.LoadScheduling):
    sessions: Mapping[str, str]

    def _send_tests(self, node: Any, num: int) -> None:
        def session(index: int) -> str | None:
            return self.sessions.get(self.collection[index])

        chosen, rest = self.pending[:num], self.pending[num:]
        if begun := {session(index) for index in chosen} - {None}:
            chosen += [index for index in rest if session(index) in begun]
            self.pending[:] = chosen + [index for index in rest if session(index) not in begun]
        super()._send_tests(node, len(chosen))


class _LoadScope(scheduler.LoadScopeScheduling):
    sessions: Mapping[str, str]

    def _split_scope(self, nodeid: str) -> str:
        return self.sessions.get(nodeid) or super()._split_scope(nodeid)


class _LoadGroup(_LoadScope, scheduler.LoadGroupScheduling):
    pass


# A session lies within one file, so `loadfile` and `each` already keep it together.
_REPLACEMENTS: dict[type, Any] = {
    scheduler.LoadScheduling: _Load,
    scheduler.WorkStealingScheduling: _Load,
    scheduler.LoadScopeScheduling: _LoadScope,
    scheduler.LoadGroupScheduling: _LoadGroup,
}


def keep_sessions_together(config: pytest.Config, sessions: Mapping[str, str]) -> None:
    """Swaps the scheduler, which xdist had to choose before anything was collected."""
    distributor: Any = config.pluginmanager.get_plugin("dsession")
    if replacement := _REPLACEMENTS.get(type(distributor.sched)):
        swapped = replacement(config, distributor.log)
        swapped.sessions = sessions
        for node in distributor.sched.nodes:
            swapped.add_node(node)
        distributor.sched = swapped
