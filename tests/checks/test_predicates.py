import pickle
import re
from dataclasses import replace

import pytest

from pytest_aitest import AgentResult, ConfigError, Policy, ToolCall, Turn, call, expect
from support.checks.library import DISCARD, LEND, REFUSED_LOAN, SEARCH, librarian

ANSWERS = [
    (lambda r: r.tool_was_called("lend"), True),
    (lambda r: r.tool_was_called("discard"), False),
    (lambda r: r.tool_was_called("no_such_tool"), False),
    (lambda r: r.tool_was_called("lend", times=1), True),
    (lambda r: r.tool_was_called("lend", times=2), False),
    (lambda r: r.tool_was_called("lend", times=0), False),
    (lambda r: r.tool_was_called("discard", times=0), True),
    (lambda r: r.tool_called("search"), True),
    (lambda r: r.tool_called("discard"), False),
    (lambda r: r.tool_param_equals("lend", days=7), True),
    (lambda r: r.tool_param_equals("lend", days=7, book="Emma"), True),
    (lambda r: r.tool_param_equals("lend", days="7"), False),
    (lambda r: r.tool_param_equals("search", limit=5), False),
    (lambda r: r.tool_param_matches("lend", book=r"m+a$"), True),
    (lambda r: r.tool_param_matches("lend", book=re.compile("EMMA", re.IGNORECASE)), True),
    (lambda r: r.tool_param_matches("lend", days=r"^\d$"), True),
    (lambda r: r.tool_param_matches("lend", book=r"^mma"), False),
    (lambda r: r.tool_param_matches("lend", member=".*"), False),
    (lambda r: r.tool_call_order(["search", "lend"]), True),
    (lambda r: r.tool_call_order(["lend"]), True),
    (lambda r: r.tool_call_order(["lend", "search"]), False),
    (lambda r: r.tool_call_order(["lend", "lend"]), False),
    (lambda r: r.tool_call_order(["search", "lend"], exact=True), True),
    (lambda r: r.tool_call_order(["search"], exact=True), False),
    (lambda r: r.output_contains("7 days"), True),
    (lambda r: r.output_contains("emma"), False),
    (lambda r: r.output_contains("is due"), False),
    (lambda r: r.no_errors(), True),
    (lambda r: r.any_of(r.tool_called("discard"), r.tool_called("lend")), True),
    (lambda r: r.any_of(r.tool_called("discard"), r.output_contains("sorry")), False),
    (lambda r: r.all_of(r.tool_called("search"), r.tool_called("lend")), True),
    (lambda r: r.all_of(r.tool_called("search"), r.tool_called("discard")), False),
]


@pytest.mark.parametrize(("ask", "answer"), ANSWERS, ids=range(len(ANSWERS)))
def test_a_predicate_gives_a_plain_bool(loan, ask, answer):
    assert ask(loan) is answer


@pytest.mark.parametrize("copy", [replace, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_copy_of_a_result_gives_the_same_answers(loan, copy):
    copied = copy(loan)
    assert [ask(copied) for ask, _ in ANSWERS] == [answer for _, answer in ANSWERS]


def test_a_result_built_by_hand_can_be_checked():
    calls = [ToolCall("lend", {"days": 3}, result="ok"), ToolCall("discard", {}, error="locked")]
    result = AgentResult([Turn("user", "Go"), Turn("assistant", "Lent.", calls)], success=True)
    assert result.tool_param_equals("lend", days=3)
    assert not result.no_errors()
    expect(result).called_exactly("lend", "discard").tool_failed("discard")
    expect(result).tool_returned("lend", "ok").response_contains("Lent")


def test_the_arguments_must_all_be_in_one_call(after):
    result = after(LEND, call("lend", book="Ulysses", days=21))
    assert result.tool_param_equals("lend", book="Ulysses", days=21)
    assert not result.tool_param_equals("lend", book="Emma", days=21)


def test_an_argument_may_be_named_tool(after):
    result = after(call("annotate", tool="pen"))
    assert result.tool_param_equals("annotate", tool="pen")
    assert result.tool_param_matches("annotate", tool="^p")
    expect(result).called("annotate", tool="pen").executed("annotate", tool="pen")


@pytest.mark.parametrize("policy", [Policy(deny=["discard"]), Policy(confirm=["discard"])])
def test_a_call_that_did_not_run_was_still_called(after, policy):
    result = after(DISCARD, policy=policy)
    assert result.tool_was_called("discard", times=1)
    assert result.tool_call_count("discard") == 1


def test_a_call_queued_behind_a_pending_one_was_called(after):
    result = after([LEND, DISCARD], policy=Policy(confirm=["lend"]))
    assert result.tool_was_called("discard")


def test_a_failed_call_is_an_error_of_a_successful_run(after):
    result = after(REFUSED_LOAN, LEND)
    assert result.success
    assert result.no_errors() is False


def test_a_run_that_was_cut_short_is_an_error(after):
    assert after(SEARCH, max_turns=1).no_errors() is False


def test_predicates_leave_out_inherited_history(aitest_run, loan):
    later = aitest_run(librarian("You are welcome."), "Thanks", messages=loan.messages)
    assert not later.tool_was_called("lend")
    assert not later.output_contains("Emma")


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda r: r.tool_call_order([]), "could not fail"),
        (lambda r: r.tool_call_order("lend"), "list"),
        (lambda r: r.output_contains(""), "could not fail"),
        (lambda r: r.tool_param_matches("lend", book="("), "not a regular expression"),
        (lambda r: r.tool_was_called("lend", times=-1), "times"),
        (lambda r: r.all_of(), "takes conditions"),
        (lambda r: r.any_of([False, False]), "takes conditions"),
        (lambda r: r.any_of(r.no_errors), "takes conditions"),
        (lambda r: r.any_of("discard", "burn"), "takes conditions"),
        (lambda r: r.any_of(call("discard")), "takes conditions"),
        (lambda r: r.all_of(r.tool_called(name) for name in ["discard"]), "takes conditions"),
    ],
)
def test_a_question_that_means_nothing_is_refused(loan, ask, words):
    with pytest.raises(ConfigError, match=words):
        ask(loan)
