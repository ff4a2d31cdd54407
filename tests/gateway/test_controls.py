"""Faults, policies and limits, on an agent whose loop is its own."""

import time

import pytest
from mcp import MCPError

from pytest_aitest import Agent, Budget, ConfigError, Fault, Policy, Reply, Script, call, expect
from support.gateway.by_hand import greeting, post
from support.gateway.sdks import Chat
from support.gateway.teller import OFFERED, proxy_of
from support.vendors import Hang, LightChat

PAY = call("pay", amount=5)


def paying(ledger, *steps, **fields):
    return Agent(Script(steps or [PAY, "Done"]), tools=ledger.tools, **fields)


def pay(gateway, transport="http"):
    """Runs the agent, and returns what its tools told it."""
    told = []
    with proxy_of(gateway, transport) as proxy:

        def run(name, arguments):
            told.append(proxy.run(name, arguments))
            return told[-1]

        Chat(gateway, tools=OFFERED).ask("Pay", run)
    return told


@pytest.mark.parametrize(
    ("fault", "shown", "code", "ran"),
    [
        (Fault.error("pay", "card declined"), "card declined", "tool_error", False),
        (Fault.error("pay", lambda: OSError("disk full")), "disk full", "tool_error", False),
        (Fault.timeout("pay"), "pay timed out", "timeout", False),
        (Fault.lost_reply("pay"), "pay timed out", "timeout", True),
        (Fault.returns("pay", "paid twice"), "paid twice", None, False),
    ],
    ids=repr,
)
def test_a_tool_fault_reaches_the_agent(aitest_run, ledger, fault, shown, code, ran):
    with aitest_run.attach(paying(ledger), faults=[fault]) as gateway:
        [(text, failed)] = pay(gateway)

    [made] = gateway.result.all_tool_calls
    assert shown in text
    assert (failed, ledger.paid) == (code is not None, [5] if ran else [])
    assert (made.error_code, made.source, made.executed) == (code, "fault", ran)


def test_a_fault_over_stdio_fires_as_often_as_it_was_told(aitest_run, ledger):
    faults = [Fault.error("pay", "busy", times=1)]

    with aitest_run.attach(paying(ledger, PAY, PAY, "Done"), faults=faults) as gateway:
        told = pay(gateway, "stdio")

    assert ([failed for _, failed in told], ledger.paid) == ([True, False], [5])


@pytest.mark.parametrize(
    ("fault", "code"),
    [(Fault.server("bank", "closed today"), "tool_error"), (Fault.crash("bank"), "server_exited")],
    ids=repr,
)
def test_a_whole_server_can_fail(aitest_run, bank, fault, code):
    agent = Agent(Script([call("get_all_balances"), "Sorry"]), mcp_servers=[bank])

    with aitest_run.attach(agent, faults=[fault]) as gateway:
        [(_, failed)] = pay(gateway)

    assert failed
    assert gateway.result.all_tool_calls[0].error_code == code


def test_a_resource_fault_reaches_tools_on_both_sides_for_the_block(aitest_run, ledger):
    def settle() -> str:
        return ledger.pay(5)

    agent = Agent(Script([call("settle"), "Sorry"]), tools=[settle])

    with aitest_run.attach(agent, faults=[Fault.resource(ledger, OSError("offline"))]) as gateway:
        assert pay(gateway) == [("OSError: offline", True)]
        with pytest.raises(OSError, match="offline"):
            ledger.total()

    assert gateway.result.all_tool_calls[0].injected
    assert ledger.total() == "0 in all"


@pytest.mark.parametrize("status", [401, 429, 500])
def test_a_model_fault_is_the_agents_to_handle(aitest_run, sdk, style, status):
    script = Script(["Hello"])

    with aitest_run.attach(Agent(script), faults=[Fault.model(status, retry_after=7)]) as gateway:
        answer = post(gateway, sdk.route, greeting(sdk, gateway, stream=style == "stream"))

    assert (answer.status, answer.headers["retry-after"]) == (status, "7")
    assert answer.error(sdk)
    assert (gateway.result.stop_reason, script.turns_consumed) == ("model_error", 0)


def test_the_sdks_own_retry_is_one_conversation(aitest_run, sdk, ledger):
    faults = [Fault.model(503, retry_after=0.001, times=2)]

    with aitest_run.attach(Agent(Script([PAY, "Paid"])), faults=faults, max_turns=2) as gateway:
        mine = sdk(gateway, tools=OFFERED)
        mine.client = mine.client.with_options(max_retries=2)
        mine.ask("Pay", ledger.run)

    result = gateway.result
    expect(result).succeeded().called_exactly(PAY)
    assert [turn.role for turn in result.turns] == ["user", "assistant", "assistant"]
    assert result.subagent_invocations == []


def test_a_fault_that_never_fired_fails_the_test(project, ledger):
    def test_it(aitest_run):
        with aitest_run.attach(paying(ledger), faults=[Fault.timeout("total")]) as gateway:
            pay(gateway)

    with pytest.raises(pytest.fail.Exception, match=r"total.*never fired"):
        project.run(None, test_it)


@pytest.mark.parametrize(
    ("faults", "policy"),
    [([Fault.error("search", "down")], None), ([], Policy(deny=["search"]))],
    ids=["fault", "policy"],
)
def test_a_tool_inside_the_agent_is_out_of_reach(aitest_run, ledger, faults, policy):
    attachment = aitest_run.attach(paying(ledger, policy=policy), faults=faults)

    with pytest.raises(ConfigError, match=r"(?s)search.*inside"), attachment:
        pytest.fail("the gateway opened")


@pytest.mark.parametrize(
    "policy",
    [Policy(deny=["pay"]), lambda made: "deny" if made.arguments.get("amount") else "allow"],
    ids=["list", "function"],
)
def test_a_denied_call_does_not_run(aitest_run, ledger, policy):
    with aitest_run.attach(paying(ledger, [PAY, call("total")], "No", policy=policy)) as gateway:
        denied, allowed = pay(gateway)

    assert (denied[1], allowed, ledger.paid) == (True, ("0 in all", False), [])
    assert [made.error_code for made in gateway.result.all_tool_calls] == ["denied", None]


@pytest.mark.parametrize("confirm", ["writes", ["pay"]], ids=str)
def test_confirmation_is_refused_on_entering(aitest_run, ledger, confirm):
    attachment = aitest_run.attach(paying(ledger, policy=Policy(confirm=confirm)))

    with pytest.raises(ConfigError, match="confirm"), attachment:
        pytest.fail("the gateway opened")


def test_a_policy_that_asks_is_an_error_on_exit(aitest_run, ledger):
    with (
        pytest.raises(ConfigError, match="ask"),
        aitest_run.attach(paying(ledger, policy=lambda _: "ask")) as gateway,
    ):
        pay(gateway)

    assert ledger.paid == []


@pytest.mark.parametrize(
    ("limits", "reason", "replies"),
    [
        ({}, "max_turns", 10),
        ({"max_turns": 3}, "max_turns", 3),
        ({"max_iterations": 2}, "max_turns", 2),
        ({"budget": Budget(tokens=25)}, "budget", 3),
    ],
    ids=str,
)
def test_past_a_limit_every_request_is_refused(aitest_run, sdk, ledger, limits, reason, replies):
    endless = Script(lambda _: Reply(calls=[PAY], usage={"prompt": 8, "completion": 2}))

    with aitest_run.attach(Agent(endless), **limits) as gateway:
        with pytest.raises(sdk.package.BadRequestError):
            sdk(gateway, tools=OFFERED).ask("Pay", ledger.run)
        fresh = post(gateway, sdk.route, greeting(sdk, gateway))

    assert (gateway.result.stop_reason, endless.turns_consumed) == (reason, replies)
    assert fresh.status == 400
    assert gateway.result.error in fresh.error(sdk)
    assert [made.result for made in gateway.result.all_tool_calls] == ["paid 5"] * replies


def test_the_last_replys_tools_still_run(aitest_run, ledger):
    with (
        aitest_run.attach(paying(ledger), max_turns=1) as gateway,
        pytest.raises(Chat.package.BadRequestError),
    ):
        pay(gateway)

    assert (gateway.result.stop_reason, ledger.paid) == ("max_turns", [5])


def test_a_budget_of_calls_stops_the_next_call(aitest_run, ledger):
    agent = paying(ledger, [PAY, PAY, PAY], "Done")

    with (
        aitest_run.attach(agent, budget=Budget(tool_calls=2)) as gateway,
        pytest.raises((Chat.package.BadRequestError, MCPError)),
    ):
        pay(gateway)

    assert (gateway.result.stop_reason, ledger.paid) == ("budget", [5, 5])


def test_a_budget_of_money_counts_every_conversation(aitest_run, serve):
    upstream = serve(Chat.vendor("Hello"))

    with aitest_run.attach(Agent(Chat.provider(upstream)), budget=Budget(cost_usd=1e-9)) as gateway:
        Chat(gateway).ask("Hi")
        with pytest.raises(Chat.package.BadRequestError, match="budget"):
            Chat(gateway, system="Another agent.").ask("Hi")

    assert gateway.result.stop_reason == "budget"


def test_the_timeout_ends_a_request_that_hangs(aitest_run, serve):
    provider = Chat.provider(serve(LightChat(Hang())), api_key="any key")

    with (
        aitest_run.attach(Agent(provider), timeout_ms=300) as gateway,
        pytest.raises(Chat.package.BadRequestError, match="time"),
    ):
        Chat(gateway).ask("Hi")

    assert gateway.result.stop_reason == "timeout"


def test_an_agent_that_was_silent_until_the_timeout_has_a_result(aitest_run):
    script = Script(["Hello"])

    with aitest_run.attach(Agent(script), timeout_ms=1) as gateway:
        time.sleep(0.2)

    assert (gateway.result.stop_reason, gateway.result.turns) == ("timeout", [])
