"""The test that is running, for the objects that are used without a fixture.

It is a global and not a context variable, so that threads which the test starts see it too.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._plugin.running import RunningTest
    from .lab import Lab

test: RunningTest | None = None
# Sets `test`, in a suite whose tests the plugin has not been following.
begin_late: Callable[[], None] | None = None
_beginning = threading.Lock()


def current_test() -> RunningTest | None:
    if test is None and begin_late is not None:
        with _beginning:
            if test is None:
                begin_late()
    return test


def open_lab() -> Lab | None:
    """The running test's lab, if the test has needed one."""
    return test.opened_lab if test else None


def engine_is_loaded() -> bool:
    return "pytest_aitest._native" in sys.modules
