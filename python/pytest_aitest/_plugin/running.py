"""What the plugin knows about one test while it runs."""

from __future__ import annotations

import functools
import inspect
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import markers, options, parameters, scopes
from .phases import Phases

if TYPE_CHECKING:
    from .._conversation import Conversation
    from .._engine.lab import Lab
    from .._gateway import Attachment
    from .._pending import PendingRun
    from .._runs import PlannedRun
    from .._weak import Unread

__tracebackhide__ = True

KEY = pytest.StashKey["RunningTest"]()
# The number of the trial under way, from 1. Absent when the test runs once.
TRIAL = pytest.StashKey[int]()
# Present while a refresh may ask for the test to be run again: whether it has.
WANTS_RERUN = pytest.StashKey[bool]()
TMP_PATH_FACTORY = pytest.StashKey[pytest.TempPathFactory]()

_opening = threading.Lock()


class RunningTest:
    """Every test has one. It costs nothing until something asks for its lab."""

    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.phases = Phases()
        self.opened_lab: Lab | None = None
        self.runs: list[PlannedRun] = []
        self.awaitables: list[PendingRun[Any]] = []
        self.attachments: list[Attachment] = []
        # By their numbers in the lab.
        self.conversations: dict[int, Conversation] = {}
        self.tmp_path: Path | None = None
        self.unread: list[Unread] = []
        self.fixtures_use_lab = False
        self._strict_failures: list[str] | None = []
        self._closed = False
        self._record: str | None = None

    def lab(self) -> Lab:
        if self._closed:
            from .._errors import AITestError

            raise AITestError(f"{self.item.name} has ended, and its servers with it.")
        with _opening:
            if self.opened_lab is None:
                self.opened_lab = self._open_lab()
        return self.opened_lab

    def paths(self) -> dict[str, Path]:
        """The temporary folders that exist so far, which cassettes keep as placeholders."""
        factory = self.item.config.stash.get(TMP_PATH_FACTORY, None)
        paths = {"tmp_path": self.tmp_path, "basetemp": factory.getbasetemp() if factory else None}
        return {name: path for name, path in paths.items() if path}

    def fails_for(self, weak_check: str) -> bool:
        """Keeps a weak check to fail the test with, if the suite is strict and it still can."""
        if self._strict_failures is None or not self.item.config.option.aitest_strict:
            return False
        if _is_waived(weak_check):
            return False
        self._strict_failures.append(weak_check)
        return True

    def problems(self) -> list[str]:
        """Why a test whose assertions all held has still proved nothing."""
        slips = [pending.complaint() for pending in self.awaitables if pending.never_started()]
        slips += [unused.complaint() for unused in self.attachments if unused.never_started()]
        problems, weak_checks = (
            [],
            [unread.complaint for unread in self.unread if not unread.is_read],
        )
        if self.opened_lab is not None:
            faults = [fault for run in self.runs for fault in run.resource_faults()]
            findings = self.opened_lab.send("findings", resource_faults=faults)
            problems, weak_checks = findings["problems"], weak_checks + findings["weak_checks"]
        for message in weak_checks:
            if not self.fails_for(message):
                from .._engine import bridge
                from .._errors import WeakCheckWarning

                self.item.warn(WeakCheckWarning(bridge.send("scrub", text=message)))
        slips += [
            f"weak check: {message}" for message in dict.fromkeys(self._strict_failures or ())
        ]
        self._strict_failures = None
        self.phases.has_slip = bool(slips)
        return slips + problems

    def excuse(self) -> str | None:
        """The marker's `known_failure`, if that excuses how the test has failed."""
        reason: str | None = self.lab().send("excuse", report=self._report())
        return reason

    def close(self) -> list[str]:
        """Ends the lab, if there is one to end, and returns the warnings to show."""
        for pending in self.awaitables:
            if pending.never_started():
                pending.close()
        for attachment in self.attachments:
            attachment.abandon()
        # Ctrl-C during the closing loses the record, and closing again gets it.
        if self.opened_lab is None or self._record is not None:
            return []
        self._closed = True
        closed = self.opened_lab.close(self._report())
        self._record = closed["record"]
        if closed["rerun"]:
            self.item.stash[WANTS_RERUN] = True
        return list(closed["warnings"])

    def release(self) -> None:
        """Its runs refer back to it, so they and their results would wait for the collector."""
        self.runs, self.awaitables, self.attachments, self.conversations = [], [], [], {}

    def record(self) -> str | None:
        """The test's row in the reports, if it has one."""
        takes_part = self.opened_lab is not None or markers.is_agent_test(self.item)
        return self.stored() if takes_part and markers.is_reported(self.item) else None

    def stored(self) -> str:
        """The record, whether or not it is reported."""
        from .._engine import bridge

        if self._record is None:
            test_id = markers.stable_id(self.item)
            return str(bridge.send("record_without_lab", id=test_id, report=self._report()))
        if self.phases.teardown_passed:
            return self._record
        # The lab was closed before the fixtures were torn down.
        return str(bridge.send("add_teardown", record=self._record, report=self._report()))

    def _open_lab(self) -> Lab:
        from .._engine.lab import Lab

        config = self.item.config
        owner_of = functools.partial(config.stash[scopes.KEY].owner_of, item=self.item)
        return Lab(options.engine_settings(config), self._description(), owner_of)

    def _description(self) -> dict[str, Any]:
        test_id = markers.stable_id(self.item)
        trial = {"trial": self.item.stash[TRIAL]} if TRIAL in self.item.stash else {}
        session = markers.session_key(self.item)
        return markers.options_of(self.item) | {
            **trial,
            "id": test_id,
            "name": test_id.partition("::")[2],
            "file": self.item.path,
            "session": session,
            # A test of a session would need the earlier ones run again too.
            "can_rerun": WANTS_RERUN in self.item.stash and not session,
            "paths": self.paths(),
        }

    def _report(self) -> dict[str, Any]:
        function = getattr(self.item, "function", None)
        return {
            "phases": self.phases.reported,
            "interrupted": self.phases.interrupted,
            "docstring": inspect.getdoc(function) if function else None,
            "params": parameters.labels_of(self.item),
        }


def _is_waived(weak_check: str) -> bool:
    """By a filter that ignores `WeakCheckWarning` by name, and not just every warning."""
    return any(
        action == "ignore" and (pattern is None or pattern.match(weak_check) is not None)
        for action, pattern, category, *_ in warnings.filters
        if getattr(category, "__name__", "") == "WeakCheckWarning"
    )
