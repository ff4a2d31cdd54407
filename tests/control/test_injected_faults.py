"""Every kind of fault but `Fault.resource`, which the plugin's own tests cover."""

import itertools
import json
import time
from datetime import timedelta

import pytest

from pytest_aitest import (
    Agent,
    CLIServer,
    ConfigError,
    Fault,
    Judge,
    JudgeError,
    Provider,
    ProviderError,
    Script,
    ToolError,
    call,
    expect,
)
from support.vendors import Call, LightChat, Raw


def paying(ledger, *amounts, **fields):
    script = Script([*(call("pay", amount=amount) for amount in amounts), "done"])
    return Agent(script, tools=ledger.tools, **fields)


def codes(result):
    return [call.error_code for call in result.all_tool_calls]


@pytest.mark.parametrize(
    ("fault", "shown", "code", "ran"),
    [
        (Fault.error("pay", "card declined"), "card declined", "tool_error", False),
        (Fault.error("pay", OSError("disk full")), "disk full", "tool_error", False),
        (Fault.error("pay", lambda: OSError("disk full")), "disk full", "tool_error", False),
        (Fault.timeout("pay"), "pay timed out", "timeout", False),
        (Fault.lost_reply("pay"), "pay timed out", "timeout", True),
        (Fault.returns("pay", "paid twice"), "paid twice", None, False),
    ],
    ids=repr,
)
def test_the_model_sees_the_fault_and_the_record_marks_it(
    aitest_run, ledger, fault, shown, code, ran
):
    agent = paying(ledger, 5)

    result = aitest_run(agent, "Pay", faults=[fault])

    [made] = result.all_tool_calls
    assert result.success
    assert (made.error_code, made.injected, made.executed) == (code, True, ran)
    assert ledger.paid == ([5] if ran else [])
    assert shown in agent.provider.requests[1].messages[-1].content


@pytest.mark.parametrize("error", [ValueError("no such card"), ToolError("declined", "no funds")])
def test_an_injected_error_reads_as_the_real_one(aitest_run, error):
    def pay() -> str:
        raise error

    agent = Agent(Script([call("pay"), call("pay"), "done"]), tools=[pay])

    fake, real = aitest_run(
        agent, "Pay", faults=[Fault.error("pay", error, times=1)]
    ).all_tool_calls

    assert (fake.injected, real.injected) == (True, False)
    assert (fake.error, fake.value, fake.error_code) == (real.error, real.value, real.error_code)


def test_an_injected_timeout_reads_as_the_real_one(aitest_run, kv):
    slow = call("slow", ms=60_000)
    agent = Agent(Script([slow, slow, "done"]), mcp_servers=[kv], tool_timeout="50ms")

    fake, real = aitest_run(agent, "Wait", faults=[Fault.timeout("slow", times=1)]).all_tool_calls

    assert (fake.error, fake.error_code) == (real.error, "timeout")


def test_nothing_on_the_wire_gives_a_fault_away(aitest_run, ledger, serve):
    model = serve(LightChat(Call("pay", {"amount": 5}), "Sorry", "Bye"))
    provider = Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="none")
    chat = aitest_run.conversation(Agent(provider, tools=ledger.tools))

    chat.turn("Pay", faults=[Fault.error("pay", "card declined")])
    chat.turn("Thanks")

    sent = json.dumps(model.requests[-1].body)
    assert "card declined" in sent
    assert "inject" not in sent


def test_an_errors_function_is_asked_each_time(aitest_run, ledger):
    serial = itertools.count(1)
    fault = Fault.error("pay", lambda: f"outage {next(serial)}")

    result = aitest_run(paying(ledger, 1, 2), "Pay", faults=[fault])

    assert [call.error for call in result.all_tool_calls] == ["outage 1", "outage 2"]


@pytest.mark.parametrize("value", [{"rows": []}, [], 0, False, ""])
def test_a_returned_value_keeps_its_type(aitest_run, ledger, value):
    result = aitest_run(paying(ledger, 1), "Pay", faults=[Fault.returns("pay", value)])

    returned = result.all_tool_calls[0].value
    assert (returned, type(returned)) == (value, type(value))


@pytest.mark.parametrize("duration", [0.05, "50ms", timedelta(milliseconds=50)])
def test_a_delayed_tool_runs_late_and_the_record_says_why(aitest_run, ledger, duration):
    started = time.monotonic()

    result = aitest_run(paying(ledger, 5), "Pay", faults=[Fault.delay("pay", duration)])

    assert time.monotonic() - started >= 0.05
    assert ledger.paid == [5]
    assert "injected delay" in result.notes[0]


def test_a_delay_meets_the_tools_limit_and_the_runs(aitest_run, ledger):
    faults = [Fault.delay("pay", "20s")]

    assert codes(aitest_run(paying(ledger, 1, tool_timeout=0.02), "Pay", faults=faults)) == [
        "timeout"
    ]
    assert (
        aitest_run(paying(ledger, 1), "Pay", faults=faults, timeout_ms=300).stop_reason == "timeout"
    )
    assert ledger.paid == []


def test_faults_on_one_tool_take_turns_and_then_the_real_thing_answers(aitest_run, ledger):
    faults = [
        Fault.delay("pay", "1ms"),
        Fault.timeout("pay", times=2),
        Fault.error("pay", "busy", times=1),
    ]

    result = aitest_run(paying(ledger, 1, 2, 3, 4), "Pay", faults=faults)

    assert codes(result) == ["timeout", "timeout", "tool_error", None]
    assert ledger.paid == [4]


def test_a_fault_holds_for_its_run_and_counts_afresh_in_the_next(aitest_run, ledger):
    once = Fault.timeout("pay", times=1)

    aitest_run(paying(ledger, 1, 2), "Pay", faults=[once])
    aitest_run(paying(ledger, 3), "Pay")
    aitest_run(paying(ledger, 4, 5), "Pay", faults=[once])

    assert ledger.paid == [2, 3, 5]


def test_a_denied_or_invalid_call_does_not_use_up_a_fault(aitest_run, ledger):
    def small_only(call):
        return "allow" if call.arguments["amount"] < 100 else "deny"

    agent = paying(ledger, "many", 500, 1, 2, policy=small_only)

    result = aitest_run(agent, "Pay", faults=[Fault.timeout("pay", times=1)])

    assert codes(result) == ["invalid_arguments", "denied", "timeout", None]


def test_a_fault_reaches_a_sub_agents_tool(aitest_run, ledger):
    script = Script([call("cashier", task="Pay"), "done"])
    lead = Agent(script, subagents=[paying(ledger, 5, name="cashier")])

    result = aitest_run(lead, "Go", faults=[Fault.timeout("pay")])

    assert codes(result.subagent_invocations[0].result) == ["timeout"]


def test_a_server_fault_fails_all_of_that_servers_tools_and_no_other(aitest_run, kv, bank):
    calls = [call("list_keys"), call("get_all_balances"), call("set", key="a", value="1")]
    agent = Agent(Script([calls, "done"]), mcp_servers=[kv, bank])

    result = aitest_run(agent, "Go", faults=[Fault.server("kv", "in maintenance")])

    assert [c.error for c in result.all_tool_calls] == ["in maintenance", None, "in maintenance"]


def test_a_server_fault_works_on_a_command_line(aitest_run):
    agent = Agent(Script([call("hi"), "done"]), cli_servers=[CLIServer("sh", tools={"hi": "echo"})])

    assert codes(aitest_run(agent, "Go", faults=[Fault.server("sh", "down")])) == ["tool_error"]


def test_a_crash_really_ends_the_server_and_the_next_run_gets_a_new_one(aitest_run, kv):
    def run(*calls, **options):
        return aitest_run(Agent(Script([*calls, "done"]), mcp_servers=[kv]), "Go", **options)

    run(call("set", key="a", value="1"))
    crashed = run(call("list_keys"), call("list_keys"), faults=[Fault.crash("kv")])
    after = run(call("list_keys"))

    assert codes(crashed) == ["server_exited"] * 2
    assert crashed.all_tool_calls[0].injected
    assert after.all_tool_calls[0].result == "[]"
    assert any("kv" in note for note in after.notes)


def test_a_model_fault_is_retried_without_its_pause_and_uses_no_script_step(aitest_run):
    script = Script(["Hello"])

    result = aitest_run(Agent(script), "Hi", faults=[Fault.model(429, retry_after=100, times=2)])

    assert result.final_response == "Hello"
    assert len(script.requests) == 1


@pytest.mark.parametrize(("status", "times"), [(500, None), (503, 3), (400, 1)])
def test_a_model_fault_that_retries_cannot_mend_ends_the_run(aitest_run, ledger, status, times):
    result = aitest_run(paying(ledger, 1), "Pay", faults=[Fault.model(status, times=times)])

    assert result.stop_reason == "model_error"
    assert str(status) in result.error
    with pytest.raises(Exception, match=r"never (replied|answered)|no (model )?reply"):
        result.tool_was_called("pay")


def test_an_injected_401_raises_as_a_real_one_does(aitest_run, serve):
    model = serve(LightChat(Raw(401)))
    agent = Agent(Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="none"))

    for faults in [[Fault.model(401)], []]:
        with pytest.raises(ProviderError, match="401"):
            aitest_run(agent, "Hi", faults=faults)
    assert len(model.requests) == 1


@pytest.mark.parametrize("fault", [Fault.judge(), Fault.judge(reply="Looks fine to me")])
def test_a_broken_judge_gives_no_verdict_until_the_next_run(aitest_run, fault):
    judge = Judge(Script(['{"reasoning": "It greets.", "passed": true}']))
    agent = Agent(Script(["Hello", "Hello"]))

    with pytest.raises(JudgeError):
        judge(aitest_run(agent, "Hi", faults=[fault]), "It greets")

    assert judge(aitest_run(agent, "Hi"), "It greets")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Fault.timeout("pya"), r"no such tool.*pay"),
        (lambda: Fault.timeout("pya", optional=True), "no such tool"),
        (lambda: Fault.server("bnak", "down"), "names no server"),
        (lambda: Fault.crash("functions"), "names no MCP server"),
        (lambda: Fault.timeout("pay", times=0), "times"),
        (lambda: Fault.timeout("pay", times=-1), "times"),
        (lambda: Fault.delay("pay", "soon"), "soon"),
        (lambda: Fault.delay("pay", -1), "duration"),
        (lambda: Fault.model(200), "400 to 599"),
        (lambda: Fault.error("pay", 503), "not int"),
        (lambda: "pay", "faults"),
    ],
)
def test_a_fault_that_cannot_work_is_refused_before_the_model_is_asked(
    aitest_run, ledger, make, message
):
    agent = paying(ledger, 1)

    with pytest.raises(ConfigError, match=message):
        aitest_run(agent, "Pay", faults=[make()])

    assert agent.provider.requests == []


def test_a_fault_on_an_agent_without_tools_says_that_it_has_none(aitest_run):
    with pytest.raises(ConfigError, match='names the tool "pay", but the agent has no tools'):
        aitest_run(Agent(Script(["Paid."])), "Pay", faults=[Fault.timeout("pay")])


def test_a_failure_message_shows_which_outcome_was_injected(aitest_run, ledger):
    agent = paying(ledger, 1)
    result = aitest_run(agent, "Pay", faults=[Fault.returns("pay", "paid 1")])

    with pytest.raises(AssertionError, match="injected"):
        expect(result).executed("pay")


def test_a_fault_that_never_fired_fails_the_test_unless_it_is_optional(suite):
    suite.write(
        """
        def pay(): ...

        @pytest.mark.parametrize("faults", [
            pytest.param([Fault.timeout("pay"), Fault.error("pay", "late")], id="shadowed"),
            pytest.param([Fault.judge()], id="no judge"),
            pytest.param([Fault.judge(optional=True)], id="optional"),
        ])
        def test_it(aitest_run, faults):
            agent = Agent(Script([call("pay"), "done"]), tools=[pay])
            assert aitest_run(agent, "Go", faults=faults)
        """
    )

    ran = suite.run()

    ran.assert_outcomes(passed=1, failed=2)
    ran.stdout.fnmatch_lines(['Fault.error("pay") never fired*', "Fault.judge(*) never fired*"])
