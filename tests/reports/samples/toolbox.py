"""Calls that went wrong through no fault of the tool, and checks that name a tool."""

from pytest_aitest import Agent, Fault, Policy, Script, call, tool


def named(name):
    return tool(name=name, description=f"Does {name}.")(lambda: "ok")


def calling(name, **fields):
    tools = [named(name) for name in ("read", "write", "flaky", "wipe")]
    return Agent(Script([call(name), "Done."]), tools=tools, **fields)


def test_predicate(aitest_run):
    assert aitest_run(calling("read"), "Go").tool_was_called("write")


def test_negated(aitest_run):
    result = aitest_run(calling("read"), "Go")
    assert not result.tool_was_called("wipe")
    assert result.final_response == "something else"


def test_injected(aitest_run):
    assert aitest_run(calling("flaky"), "Go", faults=[Fault.error("flaky", "no disk")])


def test_denied(aitest_run):
    assert aitest_run(calling("wipe", policy=Policy(deny=["wipe"])), "Go")


def test_delegated(aitest_run):
    digger = Agent(Script([call("dig"), "Dug."]), tools=[named("dig")], name="digger")
    assert aitest_run(
        Agent(Script([call("digger", task="Dig"), "Done."]), subagents=[digger]), "Go"
    )
