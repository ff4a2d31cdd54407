"""`aitest_run.call`, and `Fault.rewrite`."""

import sys

import pytest

from pytest_aitest import Agent, CLIServer, Fault, MCPServer, Script, ToolError, call, expect


def test_a_call_seeds_and_reads_the_server_that_the_agent_uses(
    aitest_run, node_bin, aitest_workspace
):
    command = [node_bin / "mcp-server-filesystem", "${AITEST_WORKSPACE}"]
    files = MCPServer(command, allowed_tools=["move_file"])
    old, new = (str(aitest_workspace / name) for name in ("old.txt", "new.txt"))
    assert aitest_run.call(files, "write_file", path=old, content="seed").error is None
    script = Script([call("move_file", source=old, destination=new), "Moved"])

    result = aitest_run(Agent(script, mcp_servers=[files]), "Rename it")

    expect(result).called_exactly("move_file").no_errors()
    assert aitest_run.call(files, "read_text_file", path=new).result == "seed"


async def test_it_is_awaited_in_an_async_test_and_takes_a_command_line(aitest_run):
    echo = CLIServer("echo", tools={"say": "echo {server} {tool}"})

    made = await aitest_run.call(echo, "say", server="a", tool="b")

    assert (made.name, made.executed, "a b" in made.result) == ("say", True, True)


def test_it_is_in_no_figure_and_leaves_a_sessions_history_alone(suite):
    suite.write("""
        kv = MCPServer(KV)

        @pytest.mark.session("s")
        def test_it(aitest_run):
            aitest_run.call(kv, "set", key="a", value="b")
            result = aitest_run(Agent(Script([call("get", key="a"), "b"]), mcp_servers=[kv]), "Get")
            assert result.no_errors() and not result.is_session_continuation
    """)

    suite.run("--aitest-json=report.json").assert_outcomes(passed=1)

    used = [tool["name"] for tool in suite.report()["analysis"]["tools"] if tool["calls"]]
    assert (used, len(suite.rows()["test_it"]["runs"])) == (["get"], 1)


def test_a_rewrite_runs_the_tool_and_shows_the_model_what_the_function_made(aitest_run):
    bank = MCPServer([sys.executable, "-m", "pytest_aitest.testing.banking_mcp"])
    script = Script([*[call("get_balance", account="checking")] * 2, "Done"])
    fault = Fault.rewrite("get_balance", lambda real: {"balance": -real["balance"]}, times=1)

    result = aitest_run(Agent(script, mcp_servers=[bank]), "Balance?", faults=[fault])

    rewritten, real = result.all_tool_calls
    assert (rewritten.executed, rewritten.injected, real.injected) == (True, True, False)
    assert rewritten.value == {"balance": -real.value["balance"]}
    assert script.requests[1].messages[-1].content == rewritten.result


def test_a_rewrite_leaves_a_failed_call_and_its_own_exception_reaches_the_test(aitest_run):
    def look(fails: bool) -> str:
        """Looks."""
        if fails:
            raise ToolError("blind", "It is dark")
        return "seen"

    async def shout(text):
        return text.upper()

    def agent():
        return Agent(
            Script([call("look", fails=True), call("look", fails=False), "Ok"]), tools=[look]
        )

    result = aitest_run(agent(), "Go", faults=[Fault.rewrite("look", shout, times=1)])

    assert [made.injected and made.result for made in result.all_tool_calls] == [False, "SEEN"]
    with pytest.raises(ZeroDivisionError):
        aitest_run(agent(), "Go", faults=[Fault.rewrite("look", lambda _: 1 / 0)])
