"""Calls that are denied, calls that wait, and going on from a pause."""

import json
import pickle
from dataclasses import asdict

import pytest

from pytest_aitest import (
    Agent,
    Budget,
    CLIServer,
    ConfigError,
    Fault,
    Policy,
    Provider,
    Script,
    call,
    expect,
)
from support.vendors import Call, LightChat, Reply

WRITES = Policy(confirm="writes")


def pay(amount):
    return call("pay", amount=amount)


@pytest.fixture
def cashier(ledger):
    return lambda *steps, policy=WRITES: Agent(Script(steps), tools=ledger.tools, policy=policy)


def stored(paused):
    fields = {"messages": paused.messages, "pending": [asdict(call) for call in paused.pending]}
    return json.loads(json.dumps(fields))


def test_a_denied_call_is_recorded_and_the_model_is_told(aitest_run, cashier, ledger):
    agent = cashier(pay(5), "I may not", policy=Policy(confirm=["pay"], deny=["pay"]))

    result = aitest_run(agent, "Pay")

    [denied] = result.all_tool_calls
    assert result.success
    assert result.tool_was_called("pay")
    assert (denied.error_code, denied.executed, ledger.paid) == ("denied", False, [])
    assert "denied" in agent.provider.requests[1].messages[-1].content


@pytest.mark.parametrize("policy", [WRITES, Policy(confirm=["pay"])])
def test_an_asked_call_stops_the_run_and_has_not_run(aitest_run, cashier, ledger, policy):
    paused = aitest_run(cashier(call("total"), pay(5), policy=policy), "Pay")

    assert (paused.stop_reason, paused.success) == ("confirmation_required", False)
    assert [(c.name, c.arguments, c.executed) for c in paused.pending] == [
        ("pay", {"amount": 5}, False)
    ]
    assert [call.name for call in paused.all_tool_calls] == ["total"]
    assert paused.tool_was_called("pay")
    assert ledger.paid == []
    with pytest.raises(AssertionError, match="confirmation"):
        expect(paused).executed("pay")


def test_writes_are_the_tools_that_are_not_marked_read_only(aitest_run, bank):
    move = call("transfer", from_account="checking", to_account="savings", amount=1)
    shell = CLIServer("sh", tools={"hello": "echo hello"})

    for write in [move, call("hello")]:
        script = Script([call("get_all_balances"), write])
        paused = aitest_run(Agent(script, servers=[bank, shell], policy=WRITES), "Go")
        assert [call.name for call in paused.pending] == [write.name]
        assert paused.all_tool_calls[0].value == {"checking": 1500, "savings": 3000}


def by_amount(call):
    return {1: "allow", 2: "deny", 3: "ask"}[call.arguments["amount"]]


async def by_amount_later(call):
    return by_amount(call)


@pytest.mark.parametrize("policy", [by_amount, by_amount_later])
def test_a_function_decides_each_call(aitest_run, cashier, ledger, policy):
    paused = aitest_run(cashier(pay(1), pay(2), pay(3), "done", policy=policy), "Pay")
    assert [call.error_code for call in paused.all_tool_calls] == [None, "denied"]

    assert aitest_run.resume(paused, approve=True)
    assert ledger.paid == [1, 3]


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (Policy(deny=["pya"]), ConfigError, r"no such tool.*pay"),
        (Policy(confirm=["pya"]), ConfigError, r"no such tool.*pay"),
        (Policy(confirm="write"), ConfigError, "writes"),
        (lambda call: None, ConfigError, "allow"),
        (lambda call: True, ConfigError, "allow"),
        (lambda call: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_broken_policy_lets_nothing_through(aitest_run, cashier, ledger, policy, error, message):
    with pytest.raises(error, match=message):
        aitest_run(cashier(pay(5), "done", policy=policy), "Pay")

    assert ledger.paid == []


def test_approval_runs_the_call_once_and_the_same_call_asks_again(aitest_run, cashier, ledger):
    paused = aitest_run(cashier(pay(5), pay(5), "done"), "Pay")

    again = aitest_run.resume(paused, approve=True)

    assert (again.stop_reason, ledger.paid) == ("confirmation_required", [5])
    done = aitest_run.resume(again, approve=True)
    assert (done.final_response, done.pending, ledger.paid) == ("done", [], [5, 5])
    assert [m.role for m in done.messages] == ["user", *["assistant", "tool"] * 2, "assistant"]


def test_denial_tells_the_model_and_goes_on(aitest_run, cashier, ledger):
    agent = cashier(pay(5), "Cancelled")

    result = aitest_run.resume(aitest_run(agent, "Pay"), approve=False)

    assert (result.final_response, ledger.paid) == ("Cancelled", [])
    assert result.all_tool_calls[0].error_code == "denied"
    assert "denied by the user" in agent.provider.requests[1].messages[-1].content


def test_each_write_of_one_reply_asks_in_turn(aitest_run, cashier, ledger):
    agent = cashier([pay(1), call("total"), pay(2), pay(3)], "done")
    result = aitest_run(agent, "Pay")
    assert result.tool_param_equals("pay", amount=3)

    for amount, approve in [(1, True), (2, False), (3, True)]:
        assert [call.arguments for call in result.pending] == [{"amount": amount}]
        assert len(agent.provider.requests) == 1
        result = aitest_run.resume(result, approve=approve)

    assert result.success
    assert ledger.paid == [1, 3]
    assert [message.content for message in result.messages][2:4] == ["paid 1", "1"]


def test_editing_the_pending_call_does_not_change_what_runs(aitest_run, cashier, ledger):
    paused = aitest_run(cashier(pay(5), "done"), "Pay")
    paused.pending[0].arguments["amount"] = 5000

    aitest_run.resume(paused, approve=True)

    assert ledger.paid == [5]


@pytest.mark.parametrize("first", ["result", "json", "pickle"])
@pytest.mark.parametrize("second", ["result", "json", "pickle"])
def test_resuming_twice_is_an_error_from_any_copy(aitest_run, cashier, ledger, first, second):
    agent = cashier(pay(5), "done", "done")
    paused = aitest_run(agent, "Pay")
    copies = {
        "result": {"result": paused},
        "json": {"agent": agent, **stored(paused)},
        "pickle": {"agent": agent, "result": pickle.loads(pickle.dumps(paused))},
    }
    assert aitest_run.resume(**copies[first], approve=True)

    with pytest.raises(ConfigError, match="already resumed"):
        aitest_run.resume(**copies[second], approve=True)

    assert ledger.paid == [5]


def test_a_denied_call_cannot_be_approved_afterwards(aitest_run, cashier, ledger):
    agent = cashier(pay(5), "done")
    paused = aitest_run(agent, "Pay")
    denied = aitest_run.resume(paused, approve=False)

    with pytest.raises(ConfigError, match="already resumed"):
        aitest_run.resume(paused, approve=True)
    with pytest.raises(ConfigError, match="already resumed"):
        aitest_run.resume(agent=agent, messages=denied.messages, pending=paused.pending)
    assert ledger.paid == []


def test_two_pauses_that_look_alike_are_each_resumed(aitest_run, cashier, ledger):
    pauses = [aitest_run(cashier(pay(5), "done"), "Pay") for _ in range(2)]

    assert all(aitest_run.resume(paused, approve=True) for paused in pauses)
    assert ledger.paid == [5, 5]


@pytest.mark.parametrize(
    "mistake",
    [{"approve": "no"}, {"faults": [Fault.timeout("pya")]}, {"budget": Budget(cost_usd=-1)}],
    ids=["approve", "fault", "budget"],
)
def test_a_resume_that_was_refused_leaves_the_call_waiting(aitest_run, cashier, ledger, mistake):
    paused = aitest_run(cashier(pay(5), "done"), "Pay")

    with pytest.raises(ConfigError):
        aitest_run.resume(paused, **mistake)

    assert ledger.paid == []
    assert aitest_run.resume(paused, approve=True)


def test_a_run_that_is_not_paused_cannot_be_resumed(aitest_run, cashier):
    with pytest.raises(ConfigError, match="nothing to resume"):
        aitest_run.resume(aitest_run(cashier("done"), "Hi"))


@pytest.mark.parametrize("kept", [None, -1], ids=["whole", "without the assistant's message"])
def test_a_provider_accepts_a_resume_from_stored_json(aitest_run, ledger, serve, kept):
    model = serve(LightChat(Call("pay", {"amount": 5}), "Paid"))
    provider = Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="none")
    agent = Agent(provider, tools=ledger.tools, policy=WRITES)
    saved = stored(aitest_run(agent, "Pay"))

    result = aitest_run.resume(
        agent=agent, messages=saved["messages"][:kept], pending=saved["pending"]
    )

    assert (result.final_response, ledger.paid) == ("Paid", [5])
    assert [m["role"] for m in model.requests[1].body["messages"]] == ["user", "assistant", "tool"]


def test_signed_reasoning_survives_storage(aitest_run, ledger, serve):
    model = serve(LightChat(Reply(calls=[Call("pay", {"amount": 5})], signature="sealed"), "Paid"))
    provider = Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="none")
    agent = Agent(provider, tools=ledger.tools, policy=WRITES)

    assert aitest_run.resume(agent=agent, **stored(aitest_run(agent, "Pay")))
    assert b"sealed" in model.requests[1].content


def test_a_pause_that_an_application_stored_can_be_resumed(aitest_run, cashier, ledger):
    result = aitest_run.resume(
        agent=cashier("done"),
        messages=[{"role": "user", "content": "Pay"}],
        pending={"name": "pay", "arguments": {"amount": 5}},
    )

    expect(result).succeeded().executed("pay", amount=5)
    assert ledger.paid == [5]


@pytest.mark.parametrize("edit", [{"arguments": {"amount": 5000}}, {"name": "total"}])
def test_an_approval_holds_only_for_the_call_that_was_asked(aitest_run, cashier, ledger, edit):
    agent = cashier(pay(5), "done")
    saved = stored(aitest_run(agent, "Pay"))
    saved["pending"][0] |= edit

    with pytest.raises(ConfigError, match="holds only for the call that was asked"):
        aitest_run.resume(agent=agent, **saved)

    assert ledger.paid == []


def test_approval_does_not_override_a_denial(aitest_run, cashier, ledger):
    saved = stored(aitest_run(cashier(pay(5)), "Pay"))

    result = aitest_run.resume(agent=cashier("done", policy=Policy(deny=["pay"])), **saved)

    assert (result.all_tool_calls[0].error_code, ledger.paid) == ("denied", [])


def test_a_resume_takes_faults_of_its_own(aitest_run, cashier, ledger):
    paused = aitest_run(cashier(pay(5), pay(5)), "Pay")

    retried = aitest_run.resume(paused, faults=[Fault.lost_reply("pay")])

    assert (retried.stop_reason, ledger.paid) == ("confirmation_required", [5])


async def test_a_resume_is_awaited_inside_a_loop(aitest_run, cashier, ledger):
    paused = await aitest_run(cashier(pay(5), "done"), "Pay")

    assert await aitest_run.resume(paused, approve=True)
    assert ledger.paid == [5]


@pytest.mark.parametrize("policy", [WRITES, lambda call: "ask"])
def test_a_sub_agent_cannot_wait_for_confirmation(aitest_run, cashier, ledger, policy):
    helper = cashier(pay(5), policy=policy)
    lead = Agent(Script([call(helper.name, task="Pay"), "done"]), subagents=[helper])

    with pytest.raises(ConfigError, match="confirm"):
        aitest_run(lead, "Go")

    assert ledger.paid == []


def test_one_of_many_trials_is_not_resumed_on_other_servers(aitest_run, cashier):
    trials = aitest_run.trials(cashier(pay(5), "Paid."), "Pay", n=2)

    with pytest.raises(ConfigError, match=r"cannot be resumed.*trials=N"):
        aitest_run.resume(trials.results[0])
