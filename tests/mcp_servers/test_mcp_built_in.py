"""The key-value and bank servers."""

import asyncio
import http.client
import json
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pytest_aitest import Agent, MCPServer, Script, ServerStartError, Wait, call
from support.mcp_servers.harness import TRANSPORTS, address, free_port, names

AITEST = str(Path(sys.executable).with_name("aitest"))


@contextmanager
def listening(name, transport):
    """Starts a built-in server as a user would in another terminal, and gives its URL."""
    command = [AITEST, "serve", name, "--transport", transport, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.kill()


@pytest.fixture(params=TRANSPORTS)
def built_in(request, serve):
    def start(name):
        if request.param == "stdio":
            return MCPServer(["aitest", "serve", name])
        return MCPServer(transport=request.param, url=serve(listening(name, request.param)))

    return start


def outcomes(result):
    return [made.error or made.result for made in result.all_tool_calls]


def test_kv_has_ten_tools_that_work(play, built_in):
    expected = [
        (call("set", key="fruit", value="Äpfel"), "Set 'fruit' to 'Äpfel'"),
        (call("set", key="tea", value="green"), "Set 'tea' to 'green'"),
        (call("get", key="fruit"), "Äpfel"),
        (call("list_keys"), '["fruit","tea"]'),
        (call("search", pattern="^t"), '["tea"]'),
        (call("transform", key="fruit", operation="uppercase"), "ÄPFEL"),
        (call("transform", key="fruit", operation="reverse"), "lefpÄ"),
        (call("transform", key="fruit", operation="length"), "5"),
        (call("calculate", expression="7-2*3"), "1"),
        (call("compare", a="10", b="9"), "greater"),
        (call("compare", a="ant", b="bee"), "less"),
        (call("compare", a="1.0", b="1"), "equal"),
        (call("slow", ms=1, message="late"), "late"),
        (call("delete", key="tea"), "Deleted 'tea'"),
        (call("get", key="tea"), "key 'tea' not found"),
        (call("fail", message="as asked"), "as asked"),
    ]

    result = play(built_in("kv"), [step for step, _ in expected])

    assert outcomes(result) == [outcome for _, outcome in expected]
    assert [made.name for made in result.all_tool_calls if made.error] == ["get", "fail"]
    assert set(names(result.available_tools)) == result.tool_names_called
    assert [tool.name for tool in result.available_tools if not tool.read_only] == ["set", "delete"]


def test_bank_keeps_its_books_between_runs(play, built_in):
    bank = built_in("bank")
    first = play(
        bank,
        call("get_all_balances"),
        call("transfer", from_account="checking", to_account="savings", amount=200.10),
        call("deposit", account="checking", amount=0.2),
        call("withdraw", account="savings", amount=1000),
    )
    second = play(
        bank,
        call("get_balance", account="checking"),
        call("get_transactions", account="savings"),
        call("get_transactions", limit=1),
    )

    balance, savings, latest = (made.value for made in second.all_tool_calls)
    assert first.all_tool_calls[0].value == {"checking": 1500.0, "savings": 3000.0}
    assert balance["balance"] == 1300.1
    assert [entry["type"] for entry in savings["transactions"]] == ["withdraw", "transfer"]
    assert [entry["amount"] for entry in latest["transactions"]] == [1000]
    writers = [tool.name for tool in second.available_tools if not tool.read_only]
    assert writers == ["transfer", "deposit", "withdraw"]


def test_bank_refuses_what_a_bank_would_and_changes_nothing(play, bank):
    refused = [
        (call("withdraw", account="checking", amount=1500.01), "insufficient funds"),
        (call("deposit", account="checking", amount=-5), "positive"),
        (call("deposit", account="checking", amount=1e300), "at most"),
        (call("deposit", account="checking", amount="5"), "must be a number"),
        (call("deposit", account="offshore", amount=5), "checking and savings"),
        (call("deposit", amount=5), "account is required"),
        (call("transfer", from_account="savings", to_account="savings", amount=5), "differ"),
    ]

    result = play(bank, [step for step, _ in refused], call("get_all_balances"))

    *failures, balances = result.all_tool_calls
    for made, (_, words) in zip(failures, refused, strict=True):
        assert words in made.error
    assert balances.value == {"checking": 1500.0, "savings": 3000.0}


def test_the_calculator_follows_the_usual_rules(play, kv):
    sums = {"-2^2": "-4", "2^3^2": "512", "(1+2)*-3": "-9", "0.1+0.2": "0.3", "7/2": "3.5"}

    result = play(kv, [call("calculate", expression=expression) for expression in sums])

    assert outcomes(result) == list(sums.values())


def test_kv_survives_bad_input(play, kv):
    expressions = ["1/0", "", "2 +", "9^9^9", "(" * 100_000, "-" * 100_000]
    bad = [call("calculate", expression=expression) for expression in expressions]
    bad += [call("search", pattern="("), call("slow", ms=-1), call("set", key="a", value=1)]

    result = play(kv, bad, call("list_keys"))

    assert [made.error_code for made in result.all_tool_calls] == ["tool_error"] * len(bad) + [None]


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_the_default_address_is_loopback_and_other_host_names_are_refused(serve, transport):
    url = urlsplit(serve(listening("kv", transport)))
    assert url.hostname == "127.0.0.1"

    with closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("GET", url.path, headers={"Host": "shop.invalid"})
        assert connection.getresponse().status == 403


def test_a_port_in_use_is_explained(serve):
    port = str(urlsplit(serve(listening("kv", "sse"))).port)
    command = [AITEST, "serve", "bank", "--transport", "sse", "--port", port]

    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert ended.returncode != 0
    assert re.search(rf"{port}.*--port", ended.stderr)


@pytest.mark.parametrize(
    ("transport", "mode"),
    [(t, "legacy") for t in TRANSPORTS] + [("stdio", "auto"), ("streamable-http", "auto")],
)
def test_the_python_sdks_client_can_use_them(serve, transport, mode):
    from mcp import Client, StdioServerParameters
    from mcp.client.sse import sse_client

    if transport == "stdio":
        target = StdioServerParameters(command=AITEST, args=["serve", "bank"])
    else:
        url = serve(listening("bank", transport))
        target = sse_client(url) if transport == "sse" else url

    async def ask():
        async with Client(target, mode=mode) as client:
            listed = await client.list_tools()
            result = await client.call_tool("get_balance", {"account": "savings"})
            return client.protocol_version, len(listed.tools), json.loads(result.content[0].text)

    revision, count, balance = asyncio.run(ask())

    assert revision == ("2026-07-28" if mode == "auto" else "2025-11-25")
    assert (count, balance["balance"]) == (6, 3000)


@pytest.mark.parametrize(
    "fields",
    [
        {"wait": Wait.for_tools(["get", "set", "list_keys"])},
        {"name": "kv", "type": "stdio", "wait_for": Wait.for_log("server started")},
        {"name": "kv", "type": "stdio", "wait_for": Wait.for_seconds(0.1)},
    ],
    ids=["tools", "log", "seconds"],
)
def test_the_module_starts_kv_under_either_spelling_of_a_wait(play, fields):
    server = MCPServer(command=[sys.executable, "-m", "pytest_aitest.testing.mcp_server"], **fields)

    assert play.one(server, call("list_keys")).result == "[]"


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_type_is_another_spelling_of_transport(play, serve, kind):
    server = MCPServer(name="kv", type=kind, url=serve(listening("kv", kind)))

    assert play.one(server, call("list_keys")).result == "[]"


def test_a_server_left_running_is_not_taken_for_the_one_that_the_test_starts(aitest_run):
    with listening("kv", "http") as url:
        broken = MCPServer(["sleep", "60"], transport="http", url=url)
        with pytest.raises(ServerStartError, match="is in use already"):
            aitest_run(Agent(Script(["Hi"]), mcp_servers=[broken]), "Hi")


def test_trials_do_not_meet_on_the_port_of_their_server(aitest_run):
    port = free_port()
    command = [AITEST, "serve", "bank", "--transport", "http", "--port", port]
    script = Script([call("withdraw", account="checking", amount=100), "Done"])
    agent = Agent(script, mcp_servers=[MCPServer(command, **address("http", port))])

    trials = aitest_run.trials(agent, "Withdraw", n=2)

    calls = [made for result in trials.results for made in result.all_tool_calls]
    assert len(calls) == trials.passed == 2 - trials.errors > 0
    assert all("1400" in made.result for made in calls)
