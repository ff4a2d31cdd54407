import itertools
import re

import pytest

from pytest_aitest import Agent, ConfigError, Fault, Policy, Script, call, expect
from support.checks.library import DISCARD, LEND, REFUSED_LOAN, SEARCH, complaint, librarian


def test_checks_chain_and_land_in_the_record(loan):
    chain = expect(loan).succeeded().called("lend", days=7).never_called("discard")
    said = complaint(chain.called_times, "search", 2)
    assert [(check.type, check.passed) for check in loan.assertions] == [
        ("succeeded", True),
        ("called", True),
        ("never_called", True),
        ("called_times", False),
    ]
    assert loan.assertions[-1].message == said
    assert loan.assertions[-1].details == {"tools": ["search"]}


def test_a_failure_shows_the_nearest_call_the_argument_and_the_transcript(aitest_run, bank):
    accounts = {"from_account": "checking", "to_account": "savings"}
    steps = [
        call("transfer", from_account="savings", to_account="checking", amount=5),
        call("transfer", **accounts, amount="75"),
        "That did not work.",
    ]
    result = aitest_run(Agent(Script(steps), name="teller", mcp_servers=[bank]), "Save $75")
    with pytest.raises(AssertionError) as failure:
        expect(result).called("transfer", amount=75, to_account="savings")
    pytest.LineMatcher(str(failure.value).splitlines()).fnmatch_lines(
        [
            'expected a call to transfer(amount=75, to_account="savings")',
            '  nearest: call 2, transfer(from_account="checking", *, amount="75")',
            '    amount: expected 75, got "75"',
            "",
            "teller (script) · done · 3 replies · *",
            "  user   Save $75",
            "  1 ok   transfer(*) → *",
            "  2 err  transfer(*)",
            "         tool_error: *amount*",
            "  agent  That did not work.",
        ]
    )


def test_a_tool_that_was_not_called_is_set_against_those_that_were(loan, after):
    assert "never called; the calls were: search, lend" in complaint(expect(loan).called, "discard")
    assert "the agent called no tool" in complaint(expect(after()).called, "discard")


def test_called_and_executed_take_a_call_too(loan):
    chain = expect(loan).called(LEND).executed(LEND)
    assert "days: expected 90, got 7" in complaint(chain.called, REFUSED_LOAN)


def test_counts_are_exact(after):
    chain = expect(after(REFUSED_LOAN, LEND)).called_times("lend", 2).called_times("search", 0)
    assert "got 2" in complaint(chain.called_times, "lend", 1)
    assert "got 2" in complaint(chain.called_times, "lend", 3)
    assert 'call 2, lend(book="Emma", days=7)' in complaint(chain.never_called, "lend")


@pytest.mark.parametrize(
    ("step", "policy", "faults", "reason"),
    [
        (LEND, Policy(deny=["lend"]), [], "denied"),
        (LEND, Policy(confirm=["lend"]), [], "waiting for confirmation"),
        (LEND, None, [Fault.returns("lend", "ok")], "injected fault"),
        (call("lend", book="Emma", days="soon"), None, [], "days"),
    ],
)
def test_a_call_may_be_made_and_not_executed(aitest_run, step, policy, faults, reason):
    chain = expect(aitest_run(librarian(step, "Well.", policy=policy), "Lend", faults=faults))
    chain.called("lend", book="Emma")
    assert reason in complaint(chain.executed, "lend", book="Emma").partition("did not run")[2]
    assert "got 1" in complaint(chain.never_called, "lend")


def test_a_call_that_ran_was_executed_whatever_came_of_it(aitest_run, after):
    expect(after(REFUSED_LOAN)).executed("lend", days=90)
    lost = aitest_run(librarian(LEND, "Hm."), "Lend", faults=[Fault.lost_reply("lend")])
    expect(lost).executed("lend").tool_failed("lend")


def test_an_order_allows_other_calls_between(after):
    chain = expect(after(SEARCH, REFUSED_LOAN, DISCARD, LEND))
    chain.called_in_order("search", call("lend", days=7)).called_in_order("lend", "discard", "lend")
    assert 'too early: call 1, search(title="Emma")' in complaint(
        chain.called_in_order, "discard", "search"
    )
    assert "days: expected 8, got 7" in complaint(
        chain.called_in_order, "discard", call("lend", days=8)
    )


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_a_loose_expectation_does_not_take_the_call_that_a_strict_one_needs(after, order):
    result = after([call("lend", book=book) for book in ("Emma", "Erewhon", "Ulysses")])
    wanted = ["lend", call("lend", book=re.compile("^E")), call("lend", book="Emma")]
    expect(result).called_in_any_order(*(wanted[index] for index in order))


def test_one_call_does_not_meet_two_expectations(loan):
    said = complaint(expect(loan).called_in_any_order, "lend", call("lend", days=7))
    assert "no other call to lend is left" in said


@pytest.mark.parametrize(
    ("calls", "finding"),
    [
        ([], "not expected: call 1, search("),
        (["search"], "not expected: call 2, lend("),
        (["search", "lend", "discard"], "missing: discard"),
        (["lend", "search"], "in place of lend came call 1, search("),
        (["search", call("lend", days=8)], "days: expected 8, got 7"),
    ],
)
def test_an_exact_sequence_names_its_first_departure(loan, calls, finding):
    chain = expect(loan).called_exactly("search", call("lend", days=7))
    assert finding in complaint(chain.called_exactly, *calls)


def test_called_only_forbids_other_tools_and_demands_none(loan, after):
    chain = expect(loan).called_only("discard", "lend", "search")
    assert "not expected: call 2, lend(" in complaint(chain.called_only, "search")
    expect(after()).called_only("search").called_only().called_exactly()


def test_tool_failed_needs_one_failure(after):
    chain = expect(after(SEARCH, REFUSED_LOAN, LEND)).tool_failed("lend")
    assert "did not fail" in complaint(chain.tool_failed, "search")
    assert "never called" in complaint(chain.tool_failed, "discard")


def test_tool_returned_takes_a_value_a_text_or_a_matcher(loan):
    found = {"title": "Emma", "copies": 2, "shelves": ["A1", "C4"]}
    chain = expect(loan).tool_returned("search", found)
    chain.tool_returned("search", found | {"shelves": list})
    chain.tool_returned("lend", "Emma is due in 7 days").tool_returned("lend", re.compile("due"))
    said = complaint(chain.tool_returned, "search", found | {"copies": 3})
    assert "result.copies: expected 3, got 2" in said


def test_a_function_is_given_what_the_tool_returned_and_nothing_else(loan):
    expect(loan).tool_returned("search", lambda found: found["copies"] == 2)
    said = complaint(expect(loan).tool_returned, "search", lambda found: found["copies"] == 3)
    assert '"copies":2' in said


def test_a_negative_function_cannot_pass_on_another_form_of_the_result(after):
    chain = expect(after(call("annotate", note=[])))
    assert "got []" in complaint(chain.tool_returned, "annotate", lambda notes: len(notes) > 0)


def test_an_error_is_not_a_returned_value(after):
    said = complaint(expect(after(REFUSED_LOAN)).tool_returned, "lend", re.compile("28 days"))
    assert "it failed" in said


def test_a_conversation_is_checked_as_a_whole(aitest_run):
    chat = aitest_run.conversation(librarian(SEARCH, "We have it.", LEND, "Enjoy."))
    chat.turn("Do you have Emma?")
    last = chat.turn("Lend it to me")
    chain = expect(chat).succeeded().called_exactly("search", "lend").response_contains("have it")
    assert "turn 2, call 1, lend(" in complaint(chain.never_called, "lend")
    assert "it took 4 model calls" in complaint(chain.within, model_calls=3)
    expect(last).never_called("search")


def test_a_confirmed_call_counts_once_in_a_conversation(aitest_run):
    chat = aitest_run.conversation(librarian(LEND, "Enjoy.", policy=Policy(confirm=["lend"])))
    aitest_run.resume(chat.turn("Lend me Emma"))
    expect(chat).succeeded().called_times("lend", 1).executed("lend").within(tool_calls=1)


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (lambda r: expect(r).called_in_order(), "could not fail"),
        (lambda r: expect(r).called_in_any_order(), "could not fail"),
        (lambda r: expect(r).called_in_order(["search", "lend"]), "name or call"),
        (lambda r: expect(r).called_exactly(call("lend", "{")), "name or call"),
        (lambda r: expect(r).called_only(["search"]), "tools"),
        (lambda r: expect(r).called_times("lend", "1"), "times"),
        (lambda r: expect(r.final_response), "AgentResult"),
    ],
)
def test_a_malformed_expectation_is_refused(loan, check, words):
    with pytest.raises(ConfigError, match=words):
        check(loan)
