"""Agents as tools of other agents."""

import asyncio

import pytest

from pytest_aitest import (
    Agent,
    Budget,
    CLIServer,
    ConfigError,
    Policy,
    Reply,
    Script,
    ScriptError,
    call,
    expect,
)


def agent(name, *steps, **fields):
    return Agent(Script(steps), name=name, **fields)


def test_a_subagent_is_a_tool_of_its_name_that_takes_a_task(offer):
    tools = offer(subagents=[agent("coder", system_prompt="You write Go.")])

    assert list(tools) == ["coder"]
    assert tools["coder"].input_schema["required"] == ["task"]
    assert "You write Go." in tools["coder"].description


def test_a_subagent_sees_only_its_task_and_its_answer_is_the_calls_result(aitest_run):
    coder = agent("coder", "written", system_prompt="You code.")
    lead = agent("lead", call("coder", task="Write it"), "ok", system_prompt="You lead.")
    lead.subagents = [coder]

    result = aitest_run(lead, "Ship the feature")

    (request,) = coder.provider.requests
    assert (request.system_prompt, request.tools) == ("You code.", [])
    assert [(m.role, m.content) for m in request.messages] == [("user", "Write it")]
    assert result.all_tool_calls[0].result == "written"
    (invocation,) = result.subagent_invocations
    assert (invocation.name, invocation.status) == ("coder", "completed")
    assert invocation.duration_ms == invocation.result.duration_ms
    assert invocation.result.final_response == "written"


def test_a_subagents_calls_are_in_its_own_result(aitest_run, kv):
    clerk = agent("clerk", call("set", key="a", value="1"), "stored", servers=[kv])
    steps = call("clerk", task="Store a"), call("get", key="a"), "ok"

    result = aitest_run(agent("lead", *steps, subagents=[clerk], servers=[kv]), "Go")

    expect(result).called_exactly("clerk", "get").tool_returned("get", "1")
    expect(result.subagent_invocations[0].result).called_exactly(call("set", key="a"))


def test_agent_path_has_every_start_in_order(aitest_run):
    tester = agent("tester", "green")
    coder = agent("coder", call("tester", task="t"), "first", "second", subagents=[tester])
    steps = [call(name, task="t") for name in ("coder", "writer", "coder")], "ok"
    team = [agent("idle"), agent("writer", "docs"), coder]

    result = aitest_run(agent("lead", *steps, subagents=team), "Go")

    assert result.agent_path == ["lead", "coder", "tester", "writer", "coder"]
    assert [each.name for each in result.subagent_invocations] == ["coder", "writer", "coder"]
    assert result.subagent_invocations[0].result.agent_path == ["coder", "tester"]
    assert len(coder.provider.requests[-1].messages) == 1


def test_usage_adds_up_through_every_level(aitest_run):
    def costing(tokens, *calls):
        return Reply("text", calls, usage={"prompt": tokens, "completion": 1})

    low = agent("low", costing(100))
    middle = agent("middle", costing(10, call("low", task="t")), costing(10), subagents=[low])
    top = agent("top", costing(1, call("middle", task="t")), costing(1), subagents=[middle])

    result = aitest_run(top, "Go")

    assert result.token_usage == {"prompt": 122, "completion": 5}
    assert result.subagent_invocations[0].result.token_usage == {"prompt": 120, "completion": 3}


def test_a_subagent_that_fails_is_a_failed_call_and_the_parent_goes_on(aitest_run):
    stuck = Agent(Script(lambda _: call("missing")), name="stuck", max_turns=2)

    result = aitest_run(agent("lead", call("stuck", task="t"), "ok", subagents=[stuck]), "Go")

    (invocation,) = result.subagent_invocations
    assert result.success
    assert (invocation.status, invocation.result.stop_reason) == ("failed", "max_turns")
    assert result.all_tool_calls[0].error_code == "tool_error"
    assert "max_turns" in result.all_tool_calls[0].error


def test_a_harness_error_below_is_raised_with_the_run_so_far(aitest_run):
    lead = agent("lead", call("mute", task="t"), "unreached", subagents=[agent("mute")])

    with pytest.raises(ScriptError) as raised:
        aitest_run(lead, "Go")

    assert raised.value.result.agent_path == ["lead", "mute"]
    assert raised.value.result.subagent_invocations[0].status == "failed"


def test_the_runs_timeout_keeps_the_subagent_that_was_at_work(aitest_run):
    async def never(_):
        await asyncio.Event().wait()

    lead = agent(
        "lead", call("slow", task="t"), subagents=[agent("slow", never)], tool_timeout=0.01
    )

    result = aitest_run(lead, "Go", timeout_ms=3000)

    assert result.stop_reason == "timeout"
    assert [(each.name, each.status) for each in result.subagent_invocations] == [
        ("slow", "failed")
    ]


def test_the_budget_covers_the_subagents(aitest_run):
    costly = agent("costly", Reply("done", usage={"prompt": 500, "completion": 0}))
    lead = agent("lead", call("costly", task="t"), "unreached", subagents=[costly])

    assert aitest_run(lead, "Go", budget=Budget(tokens=100)).stop_reason == "budget"


def test_a_subagent_shares_the_workspace(aitest_run):
    shell = CLIServer("sh", tools={"copy": "cp a.txt b.txt"}, cwd="${AITEST_WORKSPACE}")
    copier = agent("copier", call("copy"), "copied", servers=[shell])
    lead = agent("lead", call("copier", task="t"), "ok", subagents=[copier])

    result = aitest_run(lead, "Go", files={"a.txt": "text"})

    assert (result.files_changed, result.file("b.txt")) == (["b.txt"], "text")


def test_a_call_with_no_task_starts_no_subagent(aitest_run):
    result = aitest_run(agent("lead", call("coder"), "ok", subagents=[agent("coder")]), "Go")

    assert result.all_tool_calls[0].error_code == "invalid_arguments"
    assert (result.subagent_invocations, result.agent_path) == ([], ["lead"])


def chain(depth):
    return agent(f"level{depth}", subagents=[chain(depth - 1)] if depth else [])


@pytest.mark.parametrize(
    ("subagents", "message"),
    [
        ([agent("twin"), agent("twin")], 'named "twin"'),
        ([agent("wary", policy=Policy(confirm="writes"))], "cannot pause"),
        ([chain(8)], "limit of 8 levels"),
    ],
    ids=["same name", "confirmation", "depth"],
)
def test_a_team_that_cannot_work_is_refused(offer, subagents, message):
    with pytest.raises(ConfigError, match=message):
        offer(subagents=subagents)
