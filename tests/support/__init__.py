"""Helpers that tests share. Those for one subject are in the sub-package of that name."""

import pytest

from .processes import is_running
from .suite import Suite
from .waiting import PATIENCE, eventually

__all__ = ["PATIENCE", "Suite", "eventually", "is_running"]

# Unless told, pytest explains a failed `assert` only in test files and conftests.
pytest.register_assert_rewrite(
    "support.browser.fixtures", "support.gateway.events", "support.migrate.workshop"
)
