"""Every kind of ending and a known number of calls to each tool."""

import sys

import pytest

from pytest_aitest import Agent, MCPServer, Provider, Script, ToolError, call, expect


def stock(item: str) -> int:
    """Counts an item that is on the shelf."""
    if item == "ink":
        raise ToolError("unknown_item", "there is no ink")
    return 4


def order(item: str, count: int) -> str:
    """Orders more of an item."""
    return "ordered"


def refund(receipt: str) -> str:
    return "refunded"


def clerk(*steps):
    return Agent(Script([*steps, "Done."]), tools=[stock, order, refund], name="clerk")


def test_counts(aitest_run):
    """Counts the pens."""
    result = aitest_run(clerk(call("stock", item="pen"), call("stock", item="ink")), "Count")
    expect(result).called("stock", item="pen")


def test_orders_twice(aitest_run):
    assert aitest_run(clerk(call("order", item="pen", count="many")), "Order many")
    assert aitest_run(clerk(call("order", item="pen", count=2)), "Order two")


def test_picks_the_wrong_tool(aitest_run):
    expect(aitest_run(clerk(call("stock", item="pen")), "Order a pen")).called("order")


def test_invents_a_tool(aitest_run):
    assert aitest_run(clerk(call("restock", item="pen")), "Restock")


def test_server_never_starts(aitest_run):
    server = MCPServer([sys.executable, "-c", "raise SystemExit('the till is locked')"])
    aitest_run(Agent(Script(["unreached"]), mcp_servers=[server], name="clerk"), "Open")


@pytest.mark.skip(reason="closed on Sundays")
def test_skipped(aitest_run):
    raise AssertionError


@pytest.mark.parametrize("prompt", ["hello", "call missing"], ids=["short", "long"])
def test_live(aitest_run, prompt):
    assert aitest_run(Agent(Provider("openai/gpt-5-mini"), name="clerk"), prompt)
