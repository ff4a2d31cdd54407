"""Recorded replies against a server whose ids and times are new in each run. See ../README.md."""

import sys
from pathlib import Path

import pytest

from pytest_aitest import Agent, MCPServer, expect

pytest.importorskip("mcp.server.mcpserver", reason="the server needs: pip install 'mcp>=2'")

# Labels are a set, which the server lists in any order.
TRACKER = MCPServer(
    [sys.executable, Path(__file__).with_name("tracker.py")],
    unordered=["$..labels"],
    scope="module",
)


@pytest.fixture
def clerk(provider):
    return Agent(provider, mcp_servers=[TRACKER])


def test_a_ticket_is_opened(aitest_run, clerk):
    result = aitest_run(clerk, "Create a ticket with the title 'Printer jam'.")

    expect(result).succeeded().no_errors().executed("create_ticket", title="Printer jam")


def test_the_right_ticket_is_closed(aitest_run, clerk):
    ticket = aitest_run.call(TRACKER, "create_ticket", title="Broken lamp").value["id"]

    result = aitest_run(clerk, f"Close the ticket {ticket}.")

    expect(result).succeeded().executed("close_ticket", ticket_id=ticket)
    assert aitest_run.call(TRACKER, "get_ticket", ticket_id=ticket).value["status"] == "closed"
