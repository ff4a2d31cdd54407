"""Scripted models, in every form."""

import pytest

from pytest_aitest import Agent, ConfigError, Reply, Script, ScriptError, call, expect

SHARED = Script(["first", "second"])


def echo(text: str = "") -> str:
    """Says it back."""
    return text


async def answer_later(request):
    return call("echo", text=request.messages[-1].content)


@pytest.mark.parametrize(
    ("step", "said", "echoed"),
    [
        (call("echo", text="a"), "", ["a"]),
        (call("echo", {"text": "a"}), "", ["a"]),
        (call("echo", '{"text": "a"}'), "", ["a"]),
        (call("echo", ""), "", [""]),
        ([call("echo", text="a"), call("echo", text="b")], "", ["a", "b"]),
        (Reply(text="Looking.", calls=[call("echo", text="a")]), "Looking.", ["a"]),
        (lambda request: call("echo", text=request.messages[-1].content), "", ["Go"]),
        (answer_later, "", ["Go"]),
    ],
    ids=["call", "mapping", "raw", "blank", "list", "reply", "function", "async function"],
)
def test_a_step_is_one_reply(aitest_run, step, said, echoed):
    result = aitest_run(Agent(Script([step, "done"]), tools=[echo]), "Go")

    assert result.all_responses == [said, "done"]
    assert [made.result for made in result.turns[1].tool_calls] == echoed
    assert result.source == "script"


def test_an_argument_may_be_named_like_a_parameter_of_call(make):
    def use(tool: str, arguments: str):
        return f"{tool} {arguments}"

    assert make(call("use", tool="saw", arguments="fast"), tools=[use]).result == "saw fast"


def test_a_call_that_is_used_twice_gets_two_ids(aitest_run):
    again = call("echo")

    result = aitest_run(Agent(Script([[again, again], again, "done"]), tools=[echo]), "Go")

    assert len({made.id for made in result.all_tool_calls}) == 3


def test_requests_hold_what_the_model_was_shown_at_each_step(aitest_run):
    script = Script([call("echo", text="a"), "done", "spare"])
    assert (script.requests, script.turns_consumed, script.turns_remaining) == ([], 0, 3)

    aitest_run(Agent(script, system_prompt="Be brief.", tools=[echo]), "Go")

    first, second = script.requests
    assert (first.system_prompt, first.tools[0].description) == ("Be brief.", "Says it back.")
    assert [message.role for message in first.messages] == ["user"]
    assert [message.role for message in second.messages] == ["user", "assistant", "tool"]
    assert (script.turns_consumed, script.turns_remaining) == (2, 1)


@pytest.mark.parametrize("test", ["one", "another"])
def test_the_position_belongs_to_the_test_and_lasts_between_its_runs(aitest_run, test):
    assert SHARED.turns_consumed == 0

    answers = [aitest_run(Agent(SHARED, name=name), test).final_response for name in "ab"]

    assert answers == ["first", "second"]
    assert [request.messages[0].content for request in SHARED.requests] == [test, test]


def test_running_out_names_the_count_and_the_last_message(aitest_run):
    with pytest.raises(ScriptError, match=r"after 1 step.*the tool: it rains"):
        aitest_run(Agent(Script([call("echo", text="it rains")]), tools=[echo]), "Go")


def test_a_function_answers_every_request(aitest_run):
    def count_up(request):
        seen = sum(message.role == "tool" for message in request.messages)
        return call("echo", text=str(seen)) if seen < 3 else "enough"

    script = Script(count_up)

    result = aitest_run(Agent(script, tools=[echo]), "Go")

    assert [made.result for made in result.all_tool_calls] == ["0", "1", "2"]
    assert (script.turns_consumed, script.turns_remaining) == (4, None)


def test_a_function_that_returns_no_step_is_refused(aitest_run):
    with pytest.raises(ConfigError, match="not None"):
        aitest_run(Agent(Script(lambda _: None)), "Go")


@pytest.mark.parametrize("steps", ["hello", call("echo")])
def test_a_step_outside_a_list_is_refused(steps):
    with pytest.raises(ConfigError, match="list"):
        Script(steps)


def test_a_script_costs_nothing_and_uses_the_tokens_that_it_states(aitest_run):
    script = Script([call("echo"), Reply("done", usage={"prompt": 30, "completion": 12})])

    result = aitest_run(Agent(script, tools=[echo]), "Go")

    assert result.token_usage == {"prompt": 30, "completion": 12}
    assert (result.tokens_used, result.cost_usd, result.cost_known) == (42, 0, True)


def test_a_misspelt_usage_key_is_refused(aitest_run):
    with pytest.raises(ConfigError, match="promt"):
        aitest_run(Agent(Script([Reply("done", usage={"promt": 30})])), "Go")


def test_routes_keep_their_own_positions(aitest_run):
    script = Script.by_system_prompt(
        {
            "planner": [call("coder", task="a"), call("coder", task="b"), "shipped", "spare"],
            "coder": lambda request: f"did {request.messages[0].content}",
        }
    )
    coder = Agent(script, name="coder", system_prompt="You are the coder.")
    planner = Agent(script, name="lead", system_prompt="You are the planner.", subagents=[coder])

    result = aitest_run(planner, "Go")

    expect(result).agent_path("lead", "coder", "coder").tool_returned("coder", "did b")
    assert (script.route("planner").turns_consumed, script.route("planner").turns_remaining) == (
        3,
        1,
    )
    assert [r.messages[0].content for r in script.route("coder").requests] == ["a", "b"]
    assert script.turns_consumed == 5


@pytest.mark.parametrize(
    ("system_prompt", "message"),
    [
        ("The planner tells the coder.", 'ambiguous.*"planner", "coder"'),
        ("You review.", 'You review.*none.*"planner", "coder"'),
        (None, "none"),
        ("You are the coder.", 'route "coder" ran out'),
    ],
)
def test_a_request_that_no_single_route_can_answer_is_an_error(aitest_run, system_prompt, message):
    script = Script.by_system_prompt({"planner": ["plan"], "coder": []})

    with pytest.raises(ScriptError, match=message):
        aitest_run(Agent(script, system_prompt=system_prompt), "Go")

    assert script.turns_consumed == 0


def test_an_unknown_route_gets_a_suggestion():
    with pytest.raises(ConfigError, match="Did you mean 'planner'"):
        Script.by_system_prompt({"planner": []}).route("planer")
