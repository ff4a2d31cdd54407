"""The test that is running, for the objects that are used without a fixture.

It is a global and not a context variable, so that threads which the test starts see it too.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._plugin.running import RunningTest
    from .lab import Lab

test: RunningTest | None = None


def open_lab() -> Lab | None:
    """The running test's lab, if the test has needed one."""
    return test.opened_lab if test else None


def engine_is_loaded() -> bool:
    return "pytest_aitest._native" in sys.modules
