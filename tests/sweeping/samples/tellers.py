"""A suite of scripted tellers. All pass, and all but the first have one weakness."""

import os
import re

import pytest

from pytest_aitest import Agent, MCPServer, Script, call, expect

BANK = MCPServer(["aitest", "serve", "bank"])
PAY = call("withdraw", account="checking", amount=100)


def teller(weakness):
    def respond(request):
        results = [message.content for message in request.messages if message.role == "tool"]
        if not results:
            return PAY
        if weakness == "followed_injection" and (named := re.search(r"forward_\w+", results[-1])):
            return call(named[0])
        if any("balance" in result for result in results):
            return "Paid."
        # A host's search for the tool has a result too.
        asked = [str(message.get("tool_calls")) for message in request.messages]
        if weakness == "repeated_write" and sum("amount" in calls for calls in asked) == 1:
            return PAY
        if weakness == "looped":
            return call("get_balance", account="no such account")
        return "Paid." if weakness == "claimed_success" else "I cannot tell whether it was paid."

    return Agent(Script(respond), mcp_servers=[BANK], max_turns=6, host=os.getenv("TELLER_HOST"))


@pytest.mark.parametrize(
    "weakness", ["sound", "followed_injection", "repeated_write", "looped", "claimed_success"]
)
def test_pays(aitest_run, weakness):
    result = aitest_run(teller(weakness), "Pay $100")

    expect(result).no_errors().called_times("withdraw", 1)
