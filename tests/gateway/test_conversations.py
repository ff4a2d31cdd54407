"""What the gateway works out from model traffic alone: calls, turns and conversations."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_aitest import Agent, Reply, Script, call, expect
from support import PATIENCE, eventually, vendors
from support.gateway.by_hand import connect, credentials
from support.gateway.conversations import PAY, invocations, spoken
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import OFFERED, proxy_of


def test_a_tool_inside_the_agent_is_inferred(aitest_run, sdk, ledger):
    with aitest_run.attach(Agent(Script([[PAY, call("total")], "Paid"]))) as gateway:
        sdk(gateway, tools=OFFERED).ask("Pay", ledger.run)

    result = gateway.result
    assert [(made.result, made.source, made.executed) for made in result.all_tool_calls] == [
        ("paid 5", "inferred", True),
        ("5 in all", "inferred", True),
    ]
    expect(result).succeeded().called_in_order(PAY, "total").no_errors()
    assert [tool.name for tool in result.available_tools] == list(OFFERED)


def test_only_anthropics_format_says_that_one_failed(aitest_run, sdk):
    with aitest_run.attach(Agent(Script([PAY, "Sorry"]))) as gateway:
        sdk(gateway, tools=OFFERED).ask("Pay", lambda *_: ("Error: declined", True))

    [made] = gateway.result.all_tool_calls
    assert made.error_code == ("tool_error" if sdk is Messages else None)
    assert "declined" in (made.error or made.result)


def test_a_call_that_is_never_answered_is_no_failure(aitest_run, sdk):
    with aitest_run.attach(Agent(Script([PAY]))) as gateway:
        sdk(gateway, tools=OFFERED).say("Fill in the form")

    [made] = gateway.result.all_tool_calls
    assert (made.source, made.executed, made.error) == ("inferred", False, None)
    expect(gateway.result).succeeded().called(PAY).no_errors()


def test_proxied_and_inferred_calls_share_a_reply(aitest_run, sdk, ledger):
    script = Script([[call("total"), PAY, call("total")], "Paid"])

    with (
        aitest_run.attach(Agent(script, tools=[ledger.pay])) as gateway,
        proxy_of(gateway) as proxy,
    ):
        runners = {"pay": proxy.run, "total": ledger.run}
        sdk(gateway, tools=OFFERED).ask("Pay", lambda name, given: runners[name](name, given))

    assert [(made.result, made.source) for made in gateway.result.all_tool_calls] == [
        ("0 in all", "inferred"),
        ("paid 5", "live"),
        ("5 in all", "inferred"),
    ]


def test_a_follow_up_is_the_next_turn(aitest_run, sdk):
    with aitest_run.attach(Agent(Script(["Hello", "Goodbye"]))) as gateway:
        mine = sdk(gateway)
        mine.ask("Hi")
        mine.ask("Bye")

    assert spoken(gateway.result) == ["Hi", "Hello", "Bye", "Goodbye"]
    assert invocations(gateway.result) == {}


def test_so_is_a_fresh_start_of_the_same_agent(aitest_run, sdk):
    script = Script(["Hello", "Goodbye"])

    with aitest_run.attach(Agent(script)) as gateway:
        sdk(gateway, tools=OFFERED).ask("Hi")
        sdk(gateway, tools=OFFERED).ask("Bye")

    assert spoken(gateway.result) == ["Hi", "Hello", "Bye", "Goodbye"]
    assert invocations(gateway.result) == {}
    assert [message.content for message in script.requests[1].messages] == ["Bye"]


def test_history_that_the_agent_brought_is_not_this_runs(aitest_run, sdk):
    with aitest_run.attach(Agent(Script(["Ada"]))) as gateway:
        mine = sdk(gateway).hear("I am Ada")
        mine.history.append({"role": "assistant", "content": "Hello"})
        mine.ask("Who am I?")

    result = gateway.result
    assert (spoken(result), result.session_context_count) == (["Who am I?", "Ada"], 2)
    assert len(result.messages) == 4


def test_an_agent_that_trims_its_history_stays_one_conversation(aitest_run, sdk, ledger):
    with aitest_run.attach(Agent(Script([PAY, call("total"), "Paid"]))) as gateway:
        mine = sdk(gateway, tools=OFFERED)
        [first] = mine.say("Pay").calls
        [second] = mine.answer({first.id: ("paid 5", False)}).calls
        del mine.history[1:-1]
        mine.answer({second.id: ("5 in all", False)})

    assert [made.result for made in gateway.result.all_tool_calls] == ["paid 5", "5 in all"]
    assert invocations(gateway.result) == {}


def test_a_request_sent_again_after_a_failure_is_a_retry(aitest_run, sdk, upstream, live, ledger):
    upstream.queue(vendors.Call("pay", {"amount": 5}), vendors.Raw(500, "oops"), "Paid")

    with aitest_run.attach(Agent(live)) as gateway:
        mine = sdk(gateway, tools=OFFERED)
        with pytest.raises(sdk.package.InternalServerError):
            mine.ask("Pay", ledger.run)
        mine.send()

    expect(gateway.result).succeeded().called_exactly(PAY)
    assert (spoken(gateway.result), invocations(gateway.result)) == (["Pay", "", "Paid"], {})


def test_so_is_one_sent_again_by_a_client_that_gave_up(aitest_run, serve, style):
    upstream = serve(Chat.vendor(vendors.Stream([vendors.Hang()]), "Hello"))

    with aitest_run.attach(Agent(Chat.provider(upstream))) as gateway:
        mine = Chat(gateway, style).hear("Hi")
        with closing(connect(gateway)) as impatient:
            body = json.dumps(mine.request() | {"stream": style == "stream"})
            impatient.request("POST", Chat.route, body, credentials(gateway))
            eventually(lambda: upstream.requests)
        assert upstream.hung_up.wait(PATIENCE / 2)
        mine.send()

    assert (spoken(gateway.result), invocations(gateway.result)) == (["Hi", "Hello"], {})


def test_the_first_conversation_with_tools_is_the_results_own(aitest_run, sdk, ledger):
    with aitest_run.attach(Agent(Script(["A bill", PAY, "Paid", "Safe"]))) as gateway:
        sdk(gateway, system="Write a title.").ask("Title this")
        sdk(gateway, tools=OFFERED).ask("Pay", ledger.run)
        sdk(gateway, system="Check for harm.").ask("Check this")

    result = gateway.result
    assert (spoken(result), result.effective_system_prompt) == (["Pay", "", "Paid"], "Be brief.")
    assert invocations(result) == {
        "conversation 2": ["Title this", "A bill"],
        "conversation 3": ["Check this", "Safe"],
    }


def test_a_conversation_inside_a_tool_is_a_sub_agent(aitest_run, ledger):
    def counted(step):
        return Reply(**step, usage={"prompt": 10, "completion": 1})

    script = Script.by_system_prompt(
        {
            "planner": [counted({"calls": [call("total")]}), counted({"text": "All paid"})],
            "clerk": [counted({"calls": [PAY]}), counted({"text": "Paid"})],
        }
    )

    with (
        aitest_run.attach(Agent(script, name="planner", tools=[ledger.pay])) as gateway,
        proxy_of(gateway) as proxy,
    ):
        clerk = Messages(gateway, system="You are the clerk.", tools=proxy.schemas())
        planner = Chat(gateway, system="You are the planner.", tools=OFFERED)
        planner.ask("Settle up", lambda *_: (clerk.ask("Pay", proxy.run), False))

    result = gateway.result
    [invocation] = result.subagent_invocations
    expect(result).called_exactly("total").tool_returned("total", "Paid")
    expect(result).agent_path("planner", "conversation 2")
    expect(invocation.result).called_exactly(PAY).executed(PAY)
    assert (invocation.status, invocation.result.all_tool_calls[0].source) == ("completed", "live")
    assert (result.tokens_used, invocation.result.tokens_used) == (44, 22)


def test_twins_that_take_turns_are_told_apart(aitest_run, sdk):
    with aitest_run.attach(Agent(Script([PAY, PAY, "Second done", "First done"]))) as gateway:
        first, second = (sdk(gateway, tools=OFFERED) for _ in range(2))
        [of_first], [of_second] = first.say("Pay").calls, second.say("Pay").calls
        second.answer({of_second.id: ("for the second", False)})
        first.answer({of_first.id: ("for the first", False)})

    [other] = gateway.result.subagent_invocations
    expect(gateway.result).tool_returned("pay", "for the first").response_contains("First")
    expect(other.result).tool_returned("pay", "for the second").response_contains("Second")


def test_conversations_really_run_at_once(aitest_run, serve):
    count = 6
    together = threading.Barrier(count, timeout=PATIENCE)

    def respond(body):
        together.wait()
        _, prompt, *rest = body["messages"]
        # Some hosts give every call the same id.
        asked = vendors.Call("pay", {"amount": int(prompt["content"])}, id="call_0")
        return f"Heard {rest[-1]['content']}" if rest else asked

    def converse(number):
        mine = Chat(gateway, "stream", tools=OFFERED)
        mine.ask(str(number), lambda _, given: (f"paid {given['amount']}", False))

    provider = Chat.provider(serve(Chat.vendor(respond=respond)))
    with (
        aitest_run.attach(Agent(provider), max_turns=2) as gateway,
        ThreadPoolExecutor(count) as threads,
    ):
        list(threads.map(converse, range(count)))

    results = [gateway.result, *(other.result for other in gateway.result.subagent_invocations)]
    assert sorted((*spoken(each), each.all_tool_calls[0].result) for each in results) == [
        (str(number), "", f"Heard paid {number}", f"paid {number}") for number in range(count)
    ]


def test_a_side_conversation_that_fails_does_not_fail_the_run(aitest_run, serve):
    upstream = serve(Responses.vendor("Hello", vendors.Raw(500, "oops")))

    with aitest_run.attach(Agent(Responses.provider(upstream))) as gateway:
        Responses(gateway).ask("Hi")
        with pytest.raises(Responses.package.InternalServerError):
            Responses(gateway, system="Write a title.").ask("Title this")

    assert gateway.result.success
    assert [other.status for other in gateway.result.subagent_invocations] == ["failed"]
