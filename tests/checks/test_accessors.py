from pytest_aitest import Policy, call
from support.checks.library import LEND, REFUSED_LOAN, SEARCH


def test_calls_can_be_listed_counted_and_picked(after):
    result = after([SEARCH, REFUSED_LOAN], LEND)
    assert [made.name for made in result.all_tool_calls] == ["search", "lend", "lend"]
    assert result.tool_calls == result.all_tool_calls
    assert result.tool_names_called == {"search", "lend"}
    assert [result.tool_call_count(name) for name in ("lend", "discard")] == [2, 0]
    assert [made.arguments["days"] for made in result.tool_calls_for("lend")] == [90, 7]
    assert result.get_tool_calls("lend") == result.tool_calls_for("lend")
    assert result.tool_calls_for("discard") == []


def test_tool_call_arg_reads_the_first_call(after):
    result = after(REFUSED_LOAN, LEND)
    assert result.tool_call_arg("lend", "days") == 90
    assert result.tool_call_arg("lend", "member") is None
    assert result.tool_call_arg("discard", "book") is None


def test_a_pending_call_is_counted_but_not_listed(after):
    result = after(LEND, policy=Policy(confirm=["lend"]))
    assert result.tool_call_count("lend") == 1
    assert result.tool_calls_for("lend") == []
    assert [waiting.name for waiting in result.pending] == ["lend"]


def test_what_was_said_is_there_by_turn_and_by_message(loan):
    assert loan.final_response == loan.final_output == "Emma is yours for 7 days."
    assert loan.all_responses[-1] == loan.final_response
    assert (loan.turns[0].role, loan.turns[0].text) == ("user", "Lend me Emma")
    roles = ["user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert [message.role for message in loan.messages] == roles


def test_errors_has_those_of_the_calls_and_of_the_run(after, loan):
    assert loan.errors == []
    result = after(REFUSED_LOAN, max_turns=1)
    assert len(result.errors) == 2
    assert result.error in result.errors
    assert any("28 days at most" in error for error in result.errors)


def test_a_tool_that_returned_no_image_has_none(loan):
    assert loan.tool_images_for("search") == []


def test_tool_context_has_each_call_with_its_outcome(after):
    first, refused, second, lent = after(REFUSED_LOAN, LEND).tool_context.splitlines()
    assert first == '1. lend {"book":"Emma","days":90}'
    assert refused.startswith("error: ")
    assert "28 days at most" in refused
    assert second == '2. lend {"book":"Emma","days":7}'
    assert lent == "result: Emma is due in 7 days"


def test_tool_context_says_when_there_was_no_call(after):
    assert after().tool_context == "No tools were called."


def test_a_long_argument_does_not_push_the_outcome_out_of_tool_context(after):
    context = after(call("lend", book="x" * 50_000, days=90)).tool_context
    assert "28 days at most" in context
    assert "[cut: " in context
    assert len(context) < 10_000
