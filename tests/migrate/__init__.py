"""`aitest migrate`: what it writes, and how that runs."""

import pytest

pytest.register_assert_rewrite("migrate.workshop")
