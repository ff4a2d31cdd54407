"""An integer past 64 bits reaches every place with all of its digits."""

import json
import sys

import pytest

from pytest_aitest import Agent, CLIServer, Fault, MCPServer, Script, call, expect
from support.gateway.sdks import Chat
from support.gateway.teller import proxy_of
from support.vendors import Call, Reply

BIG = 10**20 + 5001
SERVER = """
from mcp.server import MCPServer

server = MCPServer("numbers")

@server.tool()
def successor(n: int) -> int:
    return n + 1

server.run()
"""


def successor(n: int) -> int:
    """The next number."""
    return n + 1


@pytest.mark.parametrize("n", [BIG, -BIG, 2**64, -(2**63) - 2, 7**400])
def test_a_function_and_an_mcp_server_get_it_and_give_it(aitest_run, n):
    server = MCPServer([sys.executable, "-c", SERVER], scope="module")
    for tools in ({"tools": [successor]}, {"mcp_servers": [server]}):
        result = aitest_run(Agent(Script([call("successor", n=n), "Done"]), **tools), "Go")

        expect(result).no_errors().called("successor", n=n).tool_returned("successor", n + 1)
        [made] = result.all_tool_calls
        assert (made.arguments, made.result, made.schema_errors) == ({"n": n}, str(n + 1), [])
        assert not result.tool_param_equals("successor", n=n + 1)
        assert result.tool_param_equals("successor", n=lambda given: given == n)
        assert f'{{"n":{n}}}' in result.tool_context


def test_it_equals_only_the_float_that_is_the_same_number(aitest_run):
    calls = [call("successor", n=10**20), "Done"]
    result = aitest_run(Agent(Script(calls), tools=[successor]), "Go")

    assert [result.tool_param_equals("successor", n=n) for n in (1e20, 1.0001e20)] == [True, False]


def test_a_command_a_template_and_a_fault_get_it(aitest_run):
    echo = CLIServer("echo", tools={"say": "echo {n:int}"})
    steps = [call("say", n=BIG), call("successor", n=1), "Done"]
    agent = Agent(Script(steps), cli_servers=[echo], tools=[successor])
    faults = [Fault.returns("successor", {"n": BIG})]

    result = aitest_run(agent, "{{n}} {{{n}}}", variables={"n": BIG}, faults=faults)

    said, injected = result.all_tool_calls
    assert (result.turns[0].content, injected.value) == (f"{BIG} {BIG}", {"n": BIG})
    assert f'"{BIG}' in said.result


def test_an_agent_behind_the_gateway_gets_it(aitest_run, transport):
    agent = Agent(Script([call("successor", n=BIG), "Done"]), tools=[successor])
    offered = {"successor": {"type": "object", "properties": {"n": {"type": "integer"}}}}
    with aitest_run.attach(agent) as gateway, proxy_of(gateway, transport) as proxy:
        Chat(gateway, tools=offered).ask("Go", proxy.run)

    expect(gateway.result).executed("successor", n=BIG).tool_returned("successor", BIG + 1)


@pytest.fixture(params=["http", "stdio"])
def transport(request):
    return request.param


def test_a_model_a_cassette_a_snapshot_and_the_reports_get_it(suite, serve, monkeypatch):
    model = serve(Chat.vendor(Reply(calls=[Call("successor", {"n": BIG})]), "Done"))
    monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", model.api_key)
    suite.write(f"""
        def successor(n: int) -> dict:
            return {{"n": n + int(os.environ.get("STEP", 1))}}

        def test_it(aitest_run):
            result = aitest_run(Agent("openai/gpt-6.1", tools=[successor]), "Go")
            expect(result).called("successor", n={BIG}).matches_snapshot()
    """)
    suite.run("--aitest-mode=record", "--aitest-update-snapshots").assert_outcomes(passed=1)
    suite.run("--aitest-mode=replay", "--aitest-json=first.json").assert_outcomes(passed=1)
    suite.aitest("report", "first.json", "--json=report.json")

    asked, answered = model.requests[1].body["messages"][1:]
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {"n": BIG}
    assert json.loads(answered["content"]) == {"n": BIG + 1}
    [made] = suite.rows()["test_it"]["agent_result"]["turns"][1]["tool_calls"]
    assert (made["arguments"], made["value"]) == ({"n": BIG}, {"n": BIG + 1})
    assert not [file for file in suite.path.rglob("*.json*") if "aitest:int" in file.read_text()]
    monkeypatch.setenv("STEP", "2")
    suite.run("--aitest-mode=replay").stdout.fnmatch_lines(["*successor changed since*"])
