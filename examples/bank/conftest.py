import pytest

from pytest_aitest import MCPServer


@pytest.fixture
def bank():
    """A new bank for each test, with $1,500 in checking and $3,000 in savings."""
    return MCPServer("aitest serve bank")
