"""History that goes on: from turn to turn, and from test to test."""

import pytest

from pytest_aitest import Agent, Fault, Policy, Provider, Script, ScriptError, call, expect
from support.vendors import Call, LightChat


def said(messages):
    return [message.content for message in messages if message.role == "user"]


def test_each_turn_sees_those_before_it_and_reports_only_itself(aitest_run, kv):
    script = Script([call("set", key="a", value="1"), "Stored", call("get", key="a"), "It is 1"])
    chat = aitest_run.conversation(Agent(script, mcp_servers=[kv], system_prompt="Be brief."))

    first, second = chat.turn("Store"), chat.turn("Recall")

    assert chat.results == [first, second]
    assert said(script.requests[-1].messages) == ["Store", "Recall"]
    assert script.requests[-1].system_prompt == "Be brief."
    assert [(call.name, call.result) for call in second.all_tool_calls] == [("get", "1")]
    assert (first.session_context_count, second.session_context_count) == (0, 4)


def test_a_long_conversation_keeps_its_place_and_all_of_its_history(aitest_run, ledger):
    turns = range(80)
    script = Script([step for turn in turns for step in (call("pay", amount=turn), f"Paid {turn}")])
    agent = Agent(script, tools=ledger.tools)
    chat = aitest_run.conversation(agent)

    for turn in turns:
        agent.policy = Policy(confirm=["pay"] * (turn % 10 == 3))
        result = chat.turn(f"Pay {turn}")
        if result.pending:
            result = aitest_run.resume(result, approve=turn % 20 == 3)
        assert result.final_response == f"Paid {turn}"

    asked = script.requests[-1].messages
    assert said(asked) == [f"Pay {turn}" for turn in turns]
    assert [message.role for message in asked] == (["user", "assistant", "tool", "assistant"] * 80)[
        :-1
    ]
    assert result.messages[:-1] == asked
    assert script.turns_remaining == 0


def test_expect_checks_all_turns_together(aitest_run, ledger):
    script = Script([call("pay", amount=1), "Paid", call("total"), call("pay", amount=2), "Again"])
    chat = aitest_run.conversation(Agent(script, tools=ledger.tools))
    chat.turn("Pay")
    chat.turn("Once more")

    expect(chat).succeeded().called_exactly("pay", "total", "pay").called_times("pay", 2)
    expect(chat).within(model_calls=5, tool_calls=3)
    with pytest.raises(AssertionError):
        expect(chat).within(tool_calls=2)
    with pytest.raises(AssertionError, match=r"(?s)Pay.*Once more"):
        expect(chat).never_called("total")


def test_a_conversation_with_no_turn_proves_nothing(aitest_run, ledger):
    chat = aitest_run.conversation(Agent(Script(["Hi"]), tools=ledger.tools))

    with pytest.raises(Exception, match="no turn"):
        expect(chat).never_called("pay")


def test_a_turns_fault_ends_with_it_but_is_not_forgotten_by_expect(aitest_run, ledger):
    script = Script([call("pay", amount=1), "Failed", call("pay", amount=2), "Paid"])
    chat = aitest_run.conversation(Agent(script, tools=ledger.tools))
    chat.turn("Pay", faults=[Fault.error("pay", "declined")])

    expect(chat.turn("Retry")).no_errors()

    assert ledger.paid == [2]
    with pytest.raises(AssertionError, match="declined"):
        expect(chat).no_errors()


def test_an_earlier_turn_that_failed_fails_succeeded(aitest_run):
    chat = aitest_run.conversation(Agent(Script(["Hello"])))
    chat.turn("Hi", faults=[Fault.model(500)])

    assert chat.turn("Hi again")
    with pytest.raises(AssertionError, match="model_error"):
        expect(chat).succeeded()


def test_a_turn_that_raised_is_left_out(aitest_run):
    chat = aitest_run.conversation(Agent(Script(["Hello"])))
    first = chat.turn("Hi")

    with pytest.raises(ScriptError):
        chat.turn("More")

    assert chat.results == [first]


def test_a_resume_joins_its_conversation(aitest_run, ledger):
    script = Script([call("pay", amount=5), "Paid", "Bye"])
    chat = aitest_run.conversation(Agent(script, tools=ledger.tools, policy=Policy(["pay"])))

    aitest_run.resume(chat.turn("Pay"), approve=True)
    last = chat.turn("Thanks")

    expect(chat).succeeded().executed("pay").called_times("pay", 1)
    assert "paid 5" in [message.content for message in last.messages]


def test_talking_past_a_pending_call_never_runs_it(aitest_run, ledger, serve):
    model = serve(LightChat([Call("pay", {"amount": 5})] * 2, "Fine"))
    provider = Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="none")
    chat = aitest_run.conversation(Agent(provider, tools=ledger.tools, policy=Policy(["pay"])))
    chat.turn("Pay")

    assert chat.turn("Never mind").final_response == "Fine"

    assert ledger.paid == []
    assert b"did not run" in model.requests[1].content


async def test_conversations_are_awaited_and_kept_apart(aitest_run):
    agent = Agent(Script(lambda request: " ".join(said(request.messages))))
    one, other = aitest_run.conversation(agent), aitest_run.conversation(agent)

    await one.turn("a")
    await other.turn("b")

    assert (await one.turn("c")).final_response == "a c"


SESSIONS = """
    @pytest.fixture
    def deposit(aitest_run):
        def run(amount, **options):
            script = Script([call("deposit", account="savings", amount=amount), "done"])
            agent = Agent(script, mcp_servers=[MCPServer(BANK)])
            result = aitest_run(agent, str(amount), **options)
            said = [message.content for message in result.messages if message.role == "user"]
            return said, result.all_tool_calls[0].value["balances"]["savings"] - 3000
        return run

    @pytest.mark.session("one")
    def test_one_begins(deposit):
        assert deposit(1) == (["1"], 1)

    @pytest.mark.session("two")
    def test_two_is_apart(deposit):
        assert deposit(10) == (["10"], 10)

    def test_outside(deposit):
        assert deposit(100) == (["100"], 100)

    @pytest.mark.session("one")
    @pytest.mark.xfail(strict=True, raises=ZeroDivisionError)
    def test_one_fails_after_its_run(deposit):
        assert deposit(2) == (["1", "2"], 3)
        1 / 0

    @pytest.mark.session("one")
    def test_one_goes_on_with_every_run(deposit):
        deposit(3)
        assert deposit(4) == (["1", "2", "3", "4"], 10)

    @pytest.mark.session("two")
    def test_given_messages_win(deposit):
        assert deposit(20, messages=[]) == (["20"], 30)
"""


@pytest.mark.parametrize("flags", [[], ["-n2"]], ids=["serial", "xdist"])
def test_sessions_carry_history_and_servers_each_for_itself(suite, flags):
    suite.write(SESSIONS)

    suite.run(*flags).assert_outcomes(passed=5, xfailed=1)


def test_a_turn_that_is_taken_out_of_the_results_is_forgotten(aitest_run):
    script = Script(["One", "Two", "Three", "Four"])
    chat = aitest_run.conversation(Agent(script))
    chat.turn("a")
    chat.turn("b")
    chat.results.pop()

    chat.turn("c")
    last = chat.turn("d")

    assert [message.content for message in last.messages] == ["a", "One", "c", "Three", "d", "Four"]
