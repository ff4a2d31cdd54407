"""Each mistake gives one error that names the cause and the fix."""

import re
import sys

import pytest

from pytest_aitest import (
    Agent,
    Budget,
    CLIServer,
    ConfigError,
    Fault,
    MCPServer,
    Policy,
    Prompt,
    Provider,
    Script,
    ServerStartError,
    Wait,
    call,
    expect,
    tool,
)


def agent_on(server):
    return Agent(Script(["unreached"]), mcp_servers=[server])


def test_a_prompt_object_is_refused_as_a_system_prompt(aitest_run):
    agent = Agent(Script(["unreached"]), system_prompt=Prompt("terse", "Be brief."))

    with pytest.raises(ConfigError, match=r"Agent\.system_prompt takes str, not Prompt"):
        aitest_run(agent, "Hello")


def test_a_missing_program_is_named(aitest_run):
    with pytest.raises(ServerStartError, match=r"(?s)no-such-program.*PATH"):
        aitest_run(agent_on(MCPServer(["no-such-program"])), "Hello")


def test_a_server_that_exits_at_start_gives_its_status_and_stderr(aitest_run, tmp_path):
    program = tmp_path / "server.py"
    program.write_text("import sys; print('the database is locked', file=sys.stderr); sys.exit(37)")

    with pytest.raises(ServerStartError, match=r"(?s)\b37\b.*the database is locked"):
        aitest_run(agent_on(MCPServer([sys.executable, program])), "Hello")


def test_a_server_that_never_answers_gives_its_stderr_and_the_setting_to_raise(aitest_run):
    command = ["sh", "-c", "echo still warming UP | tr A-Z a-z >&2; exec sleep 600"]

    with pytest.raises(ServerStartError, match="still warming up") as raised:
        aitest_run(agent_on(MCPServer(command, wait=Wait.ready(timeout_ms=1500))), "Hello")

    assert "raise the timeout of its wait" in str(raised.value)


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        (Provider("openai/gpt-5-mini"), "OPENAI_API_KEY"),
        (Provider("opneai/gpt-5-mini"), "unknown provider.*openai"),
        (Provider(), "--aitest-model"),
    ],
    ids=["no key", "unknown provider", "no model"],
)
def test_a_provider_that_cannot_be_used_says_what_to_set(aitest_run, provider, message):
    with pytest.raises(ConfigError, match=message):
        aitest_run(Agent(provider), "Hello")


@pytest.mark.parametrize(
    ("mistake", "meant"),
    [
        (lambda: Agent(Script([]), sytem_prompt="x"), "system_prompt"),
        (lambda: Agent(provder=Script([])), "provider"),
        (lambda: Agent(Script([]), settings={"max_iteration": 3}), "max_iterations"),
        (lambda: Provider("m", temprature=0), "temperature"),
        (lambda: MCPServer(comand=["x"]), "command"),
        (lambda: CLIServer("x", workingdir="."), "working_dir"),
        (lambda: Wait.ready(timeout=5), "timeout_ms"),
        (lambda: Budget(token=5), "tokens"),
        (lambda: Policy(confirms=[]), "confirm"),
        (lambda: Fault.timeout("x", time=1), "times"),
        (lambda: tool(readonly=True), "read_only"),
    ],
)
def test_a_misspelt_keyword_gets_a_suggestion(mistake, meant):
    with pytest.raises(ConfigError, match=f"Did you mean '{meant}'") as raised:
        mistake()

    assert isinstance(raised.value, TypeError)


def test_a_misspelt_keyword_of_a_run_gets_a_suggestion(aitest_run):
    with pytest.raises(ConfigError, match="Did you mean 'max_turns'"):
        aitest_run(Agent(Script([])), "Hello", max_turn=1)


def test_a_keyword_like_no_other_gets_the_list():
    with pytest.raises(ConfigError, match="tokens, cost_usd, tool_calls"):
        Budget(zzz=1)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"mcp_servers": MCPServer(["x"])}, {}, "mcp_servers takes a list, not one MCPServer"),
        ({"mcp_servers": [CLIServer("x", "x")]}, {}, "takes MCPServer, not CLIServer"),
        ({"mcp_servers": [MCPServer(["x"], scope="modul")]}, {}, "Did you mean 'module'"),
        ({"tools": ["search"]}, {}, "tools takes functions, not str"),
        ({"policy": "writes"}, {}, "policy takes Policy, not str"),
        ({}, {"faults": Fault.timeout("x")}, "faults takes a list"),
        ({}, {"budget": 100}, "budget takes Budget, not int"),
        ({}, {"messages": "earlier"}, "messages takes a list"),
        ({}, {"variables": {"x": object()}}, "variables.x has no JSON form"),
        ({}, {"max_turns": 1, "max_iterations": 2}, "Give only one"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(aitest_run, fields, options, message):
    with pytest.raises(ConfigError, match=message):
        aitest_run(Agent(Script(["unreached"]), **fields), "Hello", **options)


def test_swapped_arguments_are_refused(aitest_run):
    with pytest.raises(ConfigError, match="agent takes Agent, not str"):
        aitest_run("Hello", Agent(Script([])))


def test_an_agent_cannot_be_its_own_subagent(aitest_run):
    agent = Agent(Script([]), name="loop")
    agent.subagents.append(agent)

    with pytest.raises(ConfigError, match="'loop' is its own sub-agent"):
        aitest_run(agent, "Hello")


@pytest.mark.parametrize("step", [42, None, ["text", call("x")]])
def test_a_step_that_is_no_reply_is_refused_where_it_is_written(step):
    with pytest.raises(ConfigError, match="a script's step is text"):
        Script([step])


def test_errors_point_at_the_users_line_and_show_no_frame_of_ours(suite):
    suite.write(
        """
        def test_start(aitest_run):
            aitest_run(Agent(Script([]), mcp_servers=[MCPServer(["no-such-program"])]), "Hello")

        async def test_awaited(aitest_run):
            await aitest_run(Agent(Script([])), "Hello")

        def test_keyword():
            Agent(Script([]), nmae="x")

        def test_check(aitest_run):
            expect(aitest_run(Agent(Script(["no"])), "Hello")).response_contains("yes")
        """
    )

    ran = suite.run("--tb=short")

    ran.assert_outcomes(failed=4)
    frames = [line.partition(": in ")[0] for line in ran.outlines if ": in " in line]
    assert frames == ["test_it.py:3", "test_it.py:6", "test_it.py:9", "test_it.py:12"]
    ran.stdout.no_fnmatch_line("*During handling*")
    ran.stdout.fnmatch_lines(["E * pytest_aitest.ServerStartError: *"])


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda result: expect(result).called(print), "a tool's name or call"),
        (lambda result: expect(result).response_contains(re.compile("a")), "use response_matches"),
        (lambda result: result.tool_call_count(None), "takes str, not NoneType"),
    ],
)
def test_a_check_given_the_wrong_kind_of_value_says_what_it_takes(aitest_run, check, message):
    with pytest.raises(ConfigError, match=message):
        check(aitest_run(Agent(Script(["done"])), "Go"))
