"""Agents that do not just repeat the history and add to it, and what the result makes of them."""

from contextlib import suppress

import pytest

from pytest_aitest import Agent, ConfigError, Script, call, expect
from support.gateway.conversations import PAY, invocations, spoken
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import OFFERED, proxy_of


def calls(result):
    return [(made.name, made.source, made.executed) for made in result.all_tool_calls]


def test_a_system_prompt_that_holds_the_time_starts_no_other_conversation(aitest_run, sdk, ledger):
    with aitest_run.attach(Agent(Script(["Hello", PAY, "Paid"]))) as gateway:
        sdk(gateway, system="It is 10:00:01.", tools=OFFERED).ask("Hi")
        sdk(gateway, system="It is 10:00:02.", tools=OFFERED).ask("Pay", ledger.run)

    assert spoken(gateway.result) == ["Hi", "Hello", "Pay", "", "Paid"]
    with pytest.raises(AssertionError, match="pay"):
        expect(gateway.result).never_called("pay")


def test_a_check_on_a_tool_called_only_in_another_conversation_is_refused(aitest_run, ledger):
    with aitest_run.attach(Agent(Script(["Hello", PAY, "Paid"]))) as gateway:
        Chat(gateway, tools=OFFERED).ask("Hi")
        Chat(gateway, tools={"pay": OFFERED["pay"]}).ask("Pay", ledger.run)

    for check in (expect(gateway.result).never_called, expect(gateway.result).called):
        with pytest.raises(ConfigError, match='only in "conversation 2"'):
            check("pay")
    expect(gateway.result).never_called("total").called_only("total")
    expect(gateway.result.subagent_invocations[0].result).executed(PAY)


def test_a_request_for_a_title_is_no_handoff(aitest_run, sdk):
    with aitest_run.attach(Agent(Script(["You have $5.", "A balance"]))) as gateway:
        mine, titler = sdk(gateway, tools=OFFERED), sdk(gateway, system="You write titles.")
        mine.ask("Balance?")
        titler.history = list(mine.history)
        titler.ask("Title?")

    assert gateway.result.final_response == "You have $5."
    assert invocations(gateway.result) == {"conversation 2": ["Title?", "A balance"]}


def test_max_turns_stops_an_agent_that_writes_results_into_the_reply(aitest_run):
    script = Script(lambda request: "Action: look")

    with aitest_run.attach(Agent(script), max_turns=3) as gateway:
        mine = Chat(gateway).hear("Go")
        with suppress(Chat.package.BadRequestError):
            for _ in range(12):
                mine.send()
                mine.history[-1]["content"] += "\nObservation: nothing"

    assert (gateway.result.stop_reason, script.turns_consumed) == ("max_turns", 3)


def test_a_reference_may_stand_for_the_models_call(aitest_run, ledger):
    with aitest_run.attach(Agent(Script([PAY, call("total"), "Paid"]))) as gateway:
        mine = Responses(gateway, tools=OFFERED)
        said = mine.say("Pay")
        for _ in range(2):
            [asked] = said.calls
            mine.history[-1] = {"type": "item_reference", "id": mine.history[-1]["id"]}
            said = mine.answer({asked.id: ledger.run(asked.name, asked.arguments)})

    assert spoken(gateway.result) == ["Pay", "", "", "Paid"]
    assert [made.result for made in gateway.result.all_tool_calls] == ["paid 5", "5 in all"]


def test_a_prefilled_answer_does_not_hide_the_results_before_it(aitest_run):
    with aitest_run.attach(Agent(Script([PAY, '"paid": true}']))) as gateway:
        mine = Messages(gateway, tools=OFFERED)
        [asked] = mine.say("Pay").calls
        mine.history += mine.results({asked.id: ("paid 5", False)})
        mine.history.append({"role": "assistant", "content": "{"})
        mine.send()

    expect(gateway.result).executed(PAY).tool_returned("pay", "paid 5")


def test_the_agents_own_tool_may_share_a_name_with_the_proxys(aitest_run, ledger):
    script = Script([PAY, call("mcp__aitest__pay", amount=7), "Paid"])

    with (
        aitest_run.attach(Agent(script, tools=[ledger.pay])) as gateway,
        proxy_of(gateway) as proxy,
    ):
        runners = {"pay": ledger.run, "mcp__aitest__pay": proxy.run}
        mine = Chat(gateway, tools=dict.fromkeys(runners, proxy.schemas()["pay"]))
        mine.descriptions = {"pay": "Pays in cash.", "mcp__aitest__pay": "Pays a bill."}
        mine.ask("Pay", lambda name, given: runners[name]("pay", given))

    assert calls(gateway.result) == [("pay", "inferred", True), ("pay", "live", True)]
    assert (ledger.paid, gateway.result.notes) == ([5, 7], [])


@pytest.mark.parametrize(
    ("name", "description"),
    [("mcp__aitest__pay", "Pays a…"), ("aitest_pay", ""), ("bank_pay", "[bank] Pays a bill.")],
)
def test_a_prefixed_tool_is_known_by_our_prefix_or_its_description(
    aitest_run, ledger, name, description
):
    agent = Agent(Script([call(name, amount=5), "Paid"]), tools=[ledger.pay])

    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        mine = Chat(gateway, tools={name: proxy.schemas()["pay"]})
        mine.descriptions = {name: description}
        mine.ask("Pay", lambda _, given: proxy.run("pay", given))

    assert calls(gateway.result) == [("pay", "live", True)]


def test_an_agent_that_quits_before_a_proxied_call_has_failed(aitest_run, ledger):
    agent = Agent(Script([PAY]), tools=[ledger.pay])

    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        Chat(gateway, tools=proxy.schemas()).say("Pay")

    assert not gateway.result.success
    with pytest.raises(AssertionError, match="left without making the model's call to pay") as told:
        expect(gateway.result).succeeded()
    assert "pay(amount=5) [not run]" in str(told.value)
