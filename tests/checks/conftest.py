import pytest

from support.checks.library import LEND, SEARCH, librarian


@pytest.fixture
def after(aitest_run):
    """`after(*steps)` is the result of a librarian that takes those steps and then answers."""

    def run(*steps, **fields):
        return aitest_run(librarian(*steps, "Emma is yours for 7 days.", **fields), "Lend me Emma")

    return run


@pytest.fixture
def loan(after):
    """A search, then a loan."""
    return after(SEARCH, LEND)
