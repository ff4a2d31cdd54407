"""A real model's recorded replies, against the running key-value store. See ../README.md."""

import pytest

from pytest_aitest import Agent, MCPServer, expect


@pytest.fixture
def assistant(provider):
    store = MCPServer("aitest serve kv")
    return Agent(provider, mcp_servers=[store], allowed_tools=["get", "set", "calculate"])


def test_a_value_is_stored_under_its_key(aitest_run, assistant):
    result = aitest_run(assistant, "Set 'count' to '5'.")

    expect(result).succeeded().no_errors().executed("set", key="count", value="5")


def test_arithmetic_goes_to_the_calculator(aitest_run, assistant):
    result = aitest_run(assistant, "What is 17 * 23?")

    expect(result).succeeded().called_only("calculate").response_contains("391")
