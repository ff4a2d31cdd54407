"""No check passes because there was nothing to look at, or because a name was misspelt."""

from dataclasses import replace

import pytest

from pytest_aitest import Agent, AITestError, ConfigError, Fault, Script, call, expect
from support.checks.library import SEARCH, complaint, librarian

ABOUT_A_TOOL = {
    "called": lambda r, tool: expect(r).called(tool),
    "executed": lambda r, tool: expect(r).executed(tool),
    "called_times": lambda r, tool: expect(r).called_times(tool, 0),
    "never_called": lambda r, tool: expect(r).never_called(tool),
    "called_in_order": lambda r, tool: expect(r).called_in_order(tool),
    "called_in_any_order": lambda r, tool: expect(r).called_in_any_order(call(tool)),
    "called_exactly": lambda r, tool: expect(r).called_exactly(tool),
    "called_only": lambda r, tool: expect(r).called_only(tool),
    "tool_failed": lambda r, tool: expect(r).tool_failed(tool),
    "tool_returned": lambda r, tool: expect(r).tool_returned(tool, "x"),
}
PREDICATES = {
    "tool_was_called": lambda r, tool: r.tool_was_called(tool),
    "times": lambda r, tool: r.tool_was_called(tool, times=0),
    "tool_called": lambda r, tool: r.tool_called(tool),
    "tool_param_equals": lambda r, tool: r.tool_param_equals(tool, book="Emma"),
    "tool_param_matches": lambda r, tool: r.tool_param_matches(tool, book="E"),
    "tool_call_order": lambda r, tool: r.tool_call_order([tool]),
    "tool_call_count": lambda r, tool: r.tool_call_count(tool),
    "tool_calls_for": lambda r, tool: r.tool_calls_for(tool),
    "tool_call_arg": lambda r, tool: r.tool_call_arg(tool, "book"),
    "tool_images_for": lambda r, tool: r.tool_images_for(tool),
}
OTHERS = {
    "tool_names_called": lambda r, _: r.tool_names_called,
    "output_contains": lambda r, _: r.output_contains("sorry"),
    "no_calls": lambda r, _: expect(r).called_exactly(),
    "within": lambda r, _: expect(r).within(tool_calls=1),
    "agent_path": lambda r, _: expect(r).agent_path("librarian"),
    "matches_snapshot": lambda r, _: expect(r).matches_snapshot(),
}


def each(checks):
    return pytest.mark.parametrize("check", checks.values(), ids=checks)


@pytest.fixture
def outage(aitest_run):
    return aitest_run(librarian("unreached"), "Tidy up", faults=[Fault.model(status=503)])


@each(ABOUT_A_TOOL | PREDICATES | OTHERS)
def test_a_check_raises_if_the_model_never_answered(outage, check):
    with pytest.raises(AITestError, match=r"never answered.*model_error.*503") as error:
        check(outage, "discard")
    assert not isinstance(error.value, AssertionError)


def test_a_copy_of_an_outage_is_no_evidence_either(outage):
    with pytest.raises(AITestError, match="never answered"):
        replace(outage).tool_was_called("discard")


def test_how_an_outage_ended_can_be_checked(outage):
    expect(outage).stopped("model_error")
    assert outage.no_errors() is False
    assert "503" in complaint(expect(outage).succeeded)


def test_one_silent_turn_spoils_a_conversation(aitest_run):
    chat = aitest_run.conversation(librarian("Hello."))
    chat.turn("Hi")
    chat.turn("Tidy up", faults=[Fault.model(status=503)])
    with pytest.raises(AITestError, match="never answered"):
        expect(chat).never_called("discard")


def test_a_conversation_with_no_turn_is_no_evidence(aitest_run):
    with pytest.raises(AITestError, match="no turn yet"):
        expect(aitest_run.conversation(librarian())).succeeded()


@each(ABOUT_A_TOOL)
def test_expect_refuses_a_misspelt_tool(loan, check):
    with pytest.raises(ConfigError, match=r'no tool named "discrad".*Did you mean "discard"'):
        check(loan, "discrad")


def test_a_tool_that_the_model_made_up_may_be_named(after):
    expect(after(call("renew"))).called("renew").tool_failed("renew")


def test_a_tool_of_a_subagent_is_not_the_parents(aitest_run):
    steps = [call("librarian", task="Find Emma"), "Found."]
    result = aitest_run(Agent(Script(steps), subagents=[librarian(SEARCH, "A1")]), "Find Emma")
    with pytest.raises(ConfigError, match='sub-agent "librarian" has it'):
        expect(result).never_called("search")
    expect(result.subagent_invocations[0].result).called("search")


def test_a_name_that_two_servers_offer_is_refused(aitest_run, kv):
    servers = [replace(kv, name="left"), replace(kv, name="right")]
    result = aitest_run(Agent(Script(["Nothing to do."]), mcp_servers=servers), "Rest")
    for check in (ABOUT_A_TOOL | PREDICATES).values():
        with pytest.raises(ConfigError, match=r"ambiguous.*left.+get, right.+get"):
            check(result, "get")
