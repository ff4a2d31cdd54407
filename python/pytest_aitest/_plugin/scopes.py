"""Servers that outlive a test: through a wider fixture, `scope=` or the `session` marker."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .._engine import active
from . import markers, plan

if TYPE_CHECKING:
    from ..core import MCPServer

__tracebackhide__ = True

KEY = pytest.StashKey["ServerScopes"]()

_NARROW_TO_WIDE = ("function", "class", "module", "package", "session")
_NODE_OF_SCOPE: dict[str, type[pytest.Collector]] = {
    "class": pytest.Class,
    "module": pytest.Module,
    "session": pytest.Session,
}
_serial_numbers = itertools.count(1)


class _Owner:
    """A scope that servers live in. Holding them keeps their ids their own."""

    def __init__(self, name: str, scope: str) -> None:
        self.name = name
        self.width = _NARROW_TO_WIDE.index(scope)
        self.servers: dict[int, MCPServer] = {}

    def close(self) -> None:
        if active.engine_is_loaded():
            from .._engine import bridge

            bridge.exchange("close_scope", {"scope": self.name}, bridge.native.send_interruptibly)


class ServerScopes:
    def __init__(self) -> None:
        self._of_fixture: dict[object, _Owner] = {}
        self._of_node: dict[object, _Owner] = {}
        self._of_session: dict[str, _Owner] = {}
        self._session_ending_at: dict[pytest.Item, str] = {}

    def owner_of(self, server: MCPServer, item: pytest.Item) -> str | None:
        """The name of the scope that the server lives in, if that is wider than the test."""
        if self._of_session and (key := markers.session_key(item)) in self._of_session:
            self._of_session[key].servers[id(server)] = server
        if server.scope is not None:
            return self._named_owner(server, item)
        owners = [owner for owner in self._of_fixture.values() if id(server) in owner.servers]
        return max(owners, key=lambda owner: owner.width).name if owners else None

    def end_session_after(self, item: pytest.Item) -> None:
        if item in self._session_ending_at:
            self._of_session.pop(self._session_ending_at.pop(item)).close()

    def own_servers_in(
        self, value: object, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> None:
        """Has the servers in a fixture's value live as long as the fixture."""
        # A suite that has not imported the class has no servers to look for.
        if "pytest_aitest.core" in sys.modules:
            for server in _servers_in(value):
                owner = _open(self._of_fixture, fixturedef, request.scope, request.addfinalizer)
                owner.servers[id(server)] = server

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if plan.KEY not in session.config.stash:
            return
        in_sessions = session.items if session.config.stash[plan.KEY]["sessions"] else []
        last_tests = {key: item for item in in_sessions if (key := markers.session_key(item))}
        self._session_ending_at = {item: key for key, item in last_tests.items()}
        self._of_session = {key: _Owner(f"session:{key}", "module") for key in last_tests}

    def pytest_sessionfinish(self) -> None:
        while self._of_session:
            self._of_session.popitem()[1].close()

    def _named_owner(self, server: MCPServer, item: pytest.Item) -> str | None:
        from .._arguments import refuse_unknown

        scope = str(server.scope)
        refuse_unknown([scope], ["run", "function", *_NODE_OF_SCOPE], "MCPServer", noun="scope")
        # As with fixtures, class scope outside a class is the test.
        node = item.getparent(_NODE_OF_SCOPE[scope]) if scope in _NODE_OF_SCOPE else None
        if node is None:
            return None
        owner = _open(self._of_node, node, scope, node.addfinalizer)
        owner.servers[id(server)] = server
        return owner.name


def _open(
    owners: dict[object, _Owner],
    holder: object,
    scope: str,
    add_finalizer: Callable[[Callable[[], object]], None],
) -> _Owner:
    if holder not in owners:
        owners[holder] = _Owner(f"scope:{next(_serial_numbers)}", scope)
        add_finalizer(functools.partial(_close, owners, holder))
    return owners[holder]


def _close(owners: dict[object, _Owner], holder: object) -> None:
    owners.pop(holder).close()


def _servers_in(fixture_value: object) -> Iterator[MCPServer]:
    from ..core import Agent, MCPServer

    seen: set[int] = set()
    values = [fixture_value]
    while values:
        value = values.pop()
        if isinstance(value, MCPServer):
            yield value
        elif isinstance(value, Agent | dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Agent):
                values += [value.mcp_servers, value.subagents]
            else:
                values += value.values() if isinstance(value, dict) else value
