"""The MCP SDK's client, through the proxy over HTTP and over stdio."""

import asyncio
import base64
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mcp import MCPError

from pytest_aitest import Agent, CLIServer, ImageContent, Script, call, expect
from support import PATIENCE
from support.gateway.by_hand import MCP_HEADERS, mcp_call, post
from support.gateway.sdks import Chat
from support.gateway.teller import OFFERED, proxy_of

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_real_server_is_reached_through_the_proxy(aitest_run, bank, transport, mode):
    moved = call("transfer", from_account="checking", to_account="savings", amount=200)
    script = Script([moved, call("get_balance", account="gold"), "Moved"])

    with (
        aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway,
        proxy_of(gateway, transport, mode) as proxy,
    ):
        tools = proxy.tools()
        Chat(gateway, tools=proxy.schemas()).ask("Move $200", proxy.run)

    assert len(tools) == 6
    assert tools["transfer"].description == "Move money from one account to another."
    assert tools["get_balance"].annotations.read_only_hint
    transfer, balance = gateway.result.all_tool_calls
    assert (transfer.server, transfer.executed, transfer.source) == ("bank", True, "live")
    assert json.loads(transfer.result)["balances"] == {"checking": 1300, "savings": 3200}
    assert balance.error_code == "tool_error"
    assert "'gold' not found" in script.requests[-1].messages[-1].content


def test_the_config_file_holds_the_config_while_the_gateway_is_open(aitest_run):
    with aitest_run.attach(Agent(Script(["Hello"]))) as gateway:
        path = Path(gateway.env["AITEST_MCP_CONFIG"])
        assert json.loads(path.read_text(encoding="utf-8")) == gateway.mcp_config
        Chat(gateway).ask("Hi")

    assert list(gateway.mcp_config["mcpServers"]) == ["aitest"]
    assert gateway.result.files_changed == []
    assert not path.exists()


def test_every_kind_of_tool_is_offered_less_those_not_allowed(aitest_run, kv, ledger):
    echo = CLIServer(name="echo", tools={"echo": f'"{sys.executable}" -c "print(6 * 7)"'})
    helper = Agent(Script(["Helped"]), name="helper")
    agent = Agent(
        Script([]),
        mcp_servers=[kv],
        cli_servers=[echo],
        tools=ledger.tools,
        subagents=[helper],
        allowed_tools=["list_keys", "echo", "total", "helper"],
    )

    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        assert set(proxy.tools()) == set(agent.allowed_tools)
        assert proxy.run("list_keys", {}) == ("[]", False)
        assert json.loads(proxy.run("echo", {})[0])["stdout"].strip() == "42"
        assert proxy.run("total", {}) == ("0 in all", False)
        assert proxy.run("helper", {"task": "Help"}) == ("Helped", False)
        assert is_refused(proxy, "pay", {"amount": 5})

    assert ledger.paid == []
    assert [invocation.name for invocation in gateway.result.subagent_invocations] == ["helper"]


def is_refused(proxy, name, arguments):
    """MCP has two ways to say so."""
    try:
        return proxy.call(name, arguments).is_error
    except MCPError:
        return True


def test_it_offers_tools_only(aitest_run, ledger):
    with (
        aitest_run.attach(Agent(Script([]), tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        offered = proxy.client.server_capabilities
        proxy.run("total", {})

    assert offered.tools is not None
    assert (offered.resources, offered.prompts) == (None, None)


def test_images_and_structured_results_pass_through(aitest_run):
    def photograph() -> ImageContent:
        return ImageContent(PNG, "image/png")

    def measure() -> dict:
        return {"width": 3}

    with (
        aitest_run.attach(Agent(Script([]), tools=[photograph, measure])) as gateway,
        proxy_of(gateway) as proxy,
    ):
        [image] = [block for block in proxy.call("photograph", {}).content if block.type == "image"]
        measured = proxy.call("measure", {})

    assert (base64.b64decode(image.data), image.mime_type) == (PNG, "image/png")
    assert measured.structured_content == json.loads(measured.content[0].text) == {"width": 3}
    assert gateway.result.tool_images_for("photograph") == [ImageContent(PNG, "image/png")]


def test_calls_that_no_reply_asked_for_are_recorded(aitest_run, ledger):
    script = Script([call("pay", amount=5), "Paid"])

    with (
        aitest_run.attach(Agent(script, tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        proxy.run("total", {})
        Chat(gateway, tools=proxy.schemas()).ask("Pay", proxy.run)
        proxy.run("total", {})

    outcomes = [made.result for made in gateway.result.all_tool_calls]
    assert outcomes == ["0 in all", "paid 5", "5 in all"]
    expect(gateway.result).succeeded().response_contains("Paid")


def test_a_run_of_calls_alone_can_be_checked(aitest_run, ledger):
    with (
        aitest_run.attach(Agent(Script([]), tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        proxy.run("pay", {"amount": 5})
        assert is_refused(proxy, "pay", {"amount": "much"})
        assert is_refused(proxy, "steal", {})

    expect(gateway.result).executed("pay", amount=5)
    codes = [made.error_code for made in gateway.result.all_tool_calls]
    assert codes == [None, "invalid_arguments", "not_found"]


def test_calls_sent_at_once_run_in_the_models_order(aitest_run, sdk, ledger):
    amounts = [1, 2, 3, 4]
    script = Script([[call("pay", amount=amount) for amount in amounts], "Paid"])

    with (
        aitest_run.attach(Agent(script, tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        mine = sdk(gateway, tools=proxy.schemas())
        asked = mine.say("Pay").calls
        started = {made.id: proxy.start(made.name, made.arguments) for made in asked[::-1]}
        mine.answer({id_: (s.result().content[0].text, False) for id_, s in started.items()})

    assert ledger.paid == amounts
    assert [(made.id, made.result) for made in gateway.result.all_tool_calls] == [
        (made.id, f"paid {made.arguments['amount']}") for made in asked
    ]


def test_an_agent_may_take_the_calls_one_by_one_in_its_own_order(aitest_run, ledger):
    script = Script([[call("pay", amount=1), call("pay", amount=2), call("total")], "Paid"])

    with (
        aitest_run.attach(Agent(script, tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        mine = Chat(gateway, tools=proxy.schemas())
        skipped, *others = mine.say("Pay").calls
        results = {made.id: proxy.run(made.name, made.arguments) for made in others[::-1]}
        mine.answer(results | {skipped.id: ("the user said no", True)})

    assert ledger.paid == [2]
    outcomes = {made.result: made.source for made in gateway.result.all_tool_calls}
    assert outcomes == {"the user said no": "inferred", "paid 2": "live", "0 in all": "live"}


def test_equal_calls_are_each_one_call(aitest_run, ledger):
    twice = [call("pay", amount=5)] * 2

    with (
        aitest_run.attach(Agent(Script([twice, twice, "Paid"]), tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        Chat(gateway, tools=proxy.schemas()).ask("Pay", proxy.run)

    assert ledger.paid == [5] * 4
    assert [made.source for made in gateway.result.all_tool_calls] == ["live"] * 4


def test_a_call_whose_arguments_the_agent_amended_is_still_one_call(aitest_run, ledger):
    script = Script([call("pay", amount="5"), "Paid"])

    with (
        aitest_run.attach(Agent(script, tools=ledger.tools)) as gateway,
        proxy_of(gateway) as proxy,
    ):
        mine = Chat(gateway, tools=proxy.schemas())
        mine.ask("Pay", lambda name, given: proxy.run(name, {"amount": int(given["amount"])}))

    [made] = gateway.result.all_tool_calls
    assert (made.result, made.source, ledger.paid) == ("paid 5", "live", [5])


def test_a_call_under_way_when_the_block_ends_is_on_the_record(aitest_run):
    begun = threading.Event()

    async def wait() -> str:
        begun.set()
        await asyncio.Event().wait()

    agent = Agent(Script([call("wait")]), tools=[wait])
    with ThreadPoolExecutor(1) as thread, aitest_run.attach(agent) as gateway:
        Chat(gateway, tools={"wait": OFFERED["total"]}).say("Wait")
        path = urlsplit(gateway.mcp_url).path
        under_way = thread.submit(post, gateway, path, mcp_call("wait"), MCP_HEADERS)
        assert begun.wait(PATIENCE)

    assert not isinstance(under_way.exception(), TimeoutError)
    [made] = gateway.result.all_tool_calls
    assert (made.name, made.executed) == ("wait", True)
    assert made.error
