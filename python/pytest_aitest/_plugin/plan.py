"""What the process that reports needs to know about the collected tests.

Under xdist that process collects nothing, so a plan is plain data that a worker can send.
"""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import TypedDict

import pytest

from . import markers


class Plan(TypedDict):
    # The reported agent tests' ids, by node id.
    agent_tests: dict[str, str]
    # The keys of the `session` marker, by node id.
    sessions: dict[str, str]
    # The files whose tests are all selected, by their part of a node id. Those below the root
    # folder are relative to it, since a worker may have its copy somewhere else.
    whole_files: dict[str, str]
    # For `--aitest-prune`: the names of all tests, selected or not, of each file that was
    # collected whole.
    collected: dict[str, list[str]]


# Absent when no test uses aitest.
KEY = pytest.StashKey[Plan]()


class Census:
    """Every test that pytest has found, before any is deselected."""

    def __init__(self) -> None:
        self._tests: dict[Path, list[str]] = {}
        self._uncertain: set[Path] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self._uncertain.add(collector.path)
        elif isinstance(collector, pytest.Module):
            self._tests.setdefault(collector.path, [])
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._tests.setdefault(item.path, []).append(markers.stable_id(item).partition("::")[2])
        # What pytest calls the one skipped test of an empty list of parameters.
        if "NOTSET" in item.name:
            self._uncertain.add(item.path)

    def whole_files(self, config: pytest.Config) -> dict[str, list[str]]:
        whole = self._tests.keys() - self._uncertain
        return {_portable_path(path, config): self._tests[path] for path in whole}


class Planner:
    def __init__(self, census: Census) -> None:
        self._census = census
        self._partial_files: set[Path] = set()

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._partial_files.update(item.path for item in items)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, object, object]:
        items, config = session.items, session.config
        if config.option.aitest_prune or markers.any_uses_aitest(items):
            # These two leave tests out without deselecting them.
            narrowed = config.getoption("lf", False) or any("::" in arg for arg in config.args)
            whole = [] if narrowed else [i for i in items if i.path not in self._partial_files]
            reported = filter(markers.is_reported, filter(markers.is_agent_test, items))
            config.stash[KEY] = Plan(
                agent_tests={item.nodeid: markers.stable_id(item) for item in reported},
                sessions={i.nodeid: key for i in items if (key := markers.session_key(i))},
                whole_files={
                    file_of(item.nodeid): _portable_path(item.path, config) for item in whole
                },
                collected={} if narrowed else self._census.whole_files(config),
            )
        return (yield)


def _portable_path(path: Path, config: pytest.Config) -> str:
    root = config.rootpath
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]
