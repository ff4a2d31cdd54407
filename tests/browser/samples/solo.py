"""One agent, with a test for each thing that a test's page can show."""

import json
import struct
import sys
import zlib

import pytest

from pytest_aitest import (
    Agent,
    ClarificationDetection,
    Fault,
    ImageContent,
    Judge,
    MCPServer,
    Policy,
    Provider,
    Script,
    call,
    expect,
)
from support.vendors import LightChat, Raw

SYSTEM = "You keep the shop's stock."


def count(item: str) -> dict:
    """Counts an item in the store room."""
    return {"item": item, "in_stock": 12, "shelves": ["A1", "B4"]}


def order(item: str, quantity: int) -> str:
    """Orders more of an item."""
    return f"ordered {quantity} of {item}"


def photograph(shelf: str) -> ImageContent:
    """Takes a picture of a shelf."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + bytes([60, 110 + 2 * y, 200]) * 96 for y in range(48))
    header = b"IHDR" + struct.pack(">IIBBBBB", 96, 48, 8, 2, 0, 0, 0)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    return ImageContent(b"\x89PNG\r\n\x1a\n" + b"".join(chunks), "image/png")


def discard(item: str) -> None:
    pass


def clerk(*steps, provider=None, **options):
    tools = [count, order, photograph, discard]
    model = provider or Script(list(steps))
    return Agent(model, name="clerk", system_prompt=SYSTEM, tools=tools, **options)


def judging(passed, reasoning):
    return Script([json.dumps({"reasoning": reasoning, "passed": passed})])


def test_counts(aitest_run):
    """The clerk looks before it answers."""
    agent = clerk(call("count", item="tea"), call("photograph", shelf="A1"), "There are 12.")
    result = aitest_run(agent, "How much tea is left?")
    expect(result).called("count", item="tea")
    assert Judge(judging(True, "It names the number twelve."))(result, "Gives a number")


def test_orders(aitest_run):
    agent = clerk(call("count", item="tea"), "We have enough.")
    expect(aitest_run(agent, "Order 5 tea.")).called("order", quantity=5)


def test_survives_a_fault(aitest_run):
    agent = clerk(call("count", item="tea"), call("count", item="tea"), "There are 12.")
    faults = [Fault.error("count", "the scanner is down", times=1)]
    expect(aitest_run(agent, "Count the tea.", faults=faults)).succeeded()


def test_waits_for_confirmation(aitest_run):
    steps = call("order", item="tea", quantity=500), "Ordered."
    paused = aitest_run(clerk(*steps, policy=Policy(confirm=["order"])), "Order a lot of tea.")
    expect(aitest_run.resume(paused, approve=True)).executed("order")


def test_asks_a_question(aitest_run):
    judge = judging(True, "It asks which tea is meant.")
    detection = ClarificationDetection(enabled=True, judge_model=judge)
    result = aitest_run(clerk("Which tea?", clarification_detection=detection), "Order tea.")
    assert result.asked_for_clarification


def test_outlasts_a_rate_limit(aitest_run):
    busy = Raw(429, {"error": {"message": "slow down"}}, {"retry-after-ms": "1"})
    with LightChat(busy, "Hello.") as host:
        provider = Provider("openai/unpriced", api_base=host.base_url, api_key="sample-key")
        assert aitest_run(clerk(provider=provider), "Hello?").success


def test_delegates(aitest_run):
    buyer = Agent(
        Script([call("order", item="rice", quantity=3), "Rice is on its way."]),
        name="buyer",
        tools=[order],
    )
    agent = clerk(call("buyer", task="Get rice."), "Done.", subagents=[buyer])
    expect(aitest_run(agent, "We need rice.")).agent_path("clerk", "buyer")


@pytest.mark.session("restock")
class TestRestock:
    def test_first_look(self, aitest_run):
        assert aitest_run(clerk(call("count", item="salt"), "12 left."), "Any salt?").success

    def test_then_order(self, aitest_run):
        agent = clerk(call("order", item="salt", quantity=2), "Ordered.")
        assert aitest_run(agent, "Get two more of it.").success


def test_server_never_starts(aitest_run):
    server = MCPServer([sys.executable, "-c", "raise SystemExit('no database')"], name="till")
    aitest_run(clerk("Hello.", mcp_servers=[server]), "Hello?")


def test_not_today(aitest_run):
    pytest.skip("the shop is closed")
