"""Tests that do nothing, so that only the cost of pytest and its plugins is left."""

import pytest

from .work import given


@pytest.mark.parametrize("number", range(given().tests))
def test_each(number: int) -> None:
    pass
