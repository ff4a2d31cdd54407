"""Servers written on versions 1 and 2 of the Python SDK, on each transport."""

import asyncio
import sys

import pytest

from pytest_aitest import ConfigError, MCPServer, call
from support.mcp_servers.harness import PROGRAMS, TRANSPORTS, address, free_port

from .programs.puppet import MODERN


@pytest.fixture(scope="module", params=[f"{sdk} {t}" for sdk in ("v1", "v2") for t in TRANSPORTS])
def running(request, mcp1_bin):
    sdk, transport = request.param.split()
    python, port = mcp1_bin / "python" if sdk == "v1" else sys.executable, free_port()
    command = [python, PROGRAMS / "on_sdk.py", transport, port]
    return MCPServer(command, name=sdk, **address(transport, port))


@pytest.fixture
def shop(running):
    yield running
    running.on_elicitation = None


def test_the_newest_revision_that_needs_no_restart_is_spoken(play, shop):
    is_modern = (shop.name, shop.transport) == ("v2", "streamable-http")

    assert play.one(shop, call("revision")).result == (MODERN if is_modern else "2025-11-25")


def test_tools_are_listed_and_results_arrive(play, shop):
    steps = [call("quote", item="tea", count=2), call("photo"), call("stock", region="süd")]

    result = play(shop, steps)

    quote, photo, stock = result.all_tool_calls
    assert quote.value == {"item": "tea", "total": 5.0}
    assert (photo.image_content, photo.image_media_type) == (b"\x89PNG shop", "image/png")
    assert stock.result == "in stock in süd"
    listed = result.available_tools[0]
    assert (listed.name, listed.description, listed.read_only) == (
        "quote",
        "Prices an order.",
        True,
    )
    assert result.notes == []


def test_the_servers_own_errors_reach_the_model(play, shop):
    refused, invalid = play(shop, call("refuse"), call("quote", item="tea")).all_tool_calls

    assert refused.error_code == invalid.error_code == "tool_error"
    assert "the shop is shut" in refused.error
    assert "count" in invalid.error
    assert "count" in invalid.schema_errors[0]


def test_a_timeout_cancels_the_tool_in_the_server(play, shop):
    assert play.one(shop, call("linger"), tool_timeout=0.5).error_code == "timeout"
    assert play.one(shop, call("await_cancellation")).result == "linger was cancelled"


def test_a_question_is_declined_and_recorded(play, shop):
    result = play(shop, call("ship"))

    (asked,) = result.elicitations
    assert (asked.server, asked.message, asked.answer) == (shop.name, "Where to?", None)
    assert asked.schema["required"] == ["city"]
    assert result.all_tool_calls[0].result == "decline"


async def answer_later(asked):
    await asyncio.sleep(0)
    return {"city": asked.message}


@pytest.mark.parametrize(
    ("handler", "answer", "outcome"),
    [
        (lambda asked: {"city": "Oslo"}, {"city": "Oslo"}, "shipped to Oslo"),
        (answer_later, {"city": "Where to?"}, "shipped to Where to?"),
        (lambda asked: None, None, "decline"),
    ],
    ids=["accepts", "async", "declines"],
)
def test_a_handler_answers_a_question(play, shop, handler, answer, outcome):
    shop.on_elicitation = handler

    result = play(shop, call("ship"))

    assert result.all_tool_calls[0].result == outcome
    assert [asked.answer for asked in result.elicitations] == [answer]


def test_a_handlers_exception_reaches_the_test(play, shop):
    shop.on_elicitation = lambda asked: {}["town"]

    with pytest.raises(KeyError, match="town"):
        play(shop, call("ship"))


def test_a_handler_must_return_a_mapping_or_none(play, shop):
    shop.on_elicitation = lambda asked: True

    with pytest.raises(ConfigError, match="on_elicitation"):
        play(shop, call("ship"))


def test_a_crash_gives_status_and_stderr(play, shop):
    made = play.one(shop, call("crash"))

    assert made.error_code == "server_exited"
    assert "status 7" in made.error
    assert "out of cheese" in made.error
