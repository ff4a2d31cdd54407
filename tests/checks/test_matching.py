"""How an expected value is compared with an argument."""

import re
from typing import Literal
from unittest import mock

import pytest

from pytest_aitest import Agent, ConfigError, Script, call, expect
from support.checks.library import complaint


def is_even(number):
    return number % 2 == 0


@pytest.fixture
def noted(after):
    return lambda note: expect(after(call("annotate", note=note)))


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (7, 7.0),
        (7.0, 7),
        (None, None),
        ("Brontë 📚", "Brontë 📚"),
        ([1, 2], (1, 2)),
        ({"a": 1, "b": [2.0]}, {"b": [2], "a": 1}),
        ({"test": {"id": 0}}, {"test": {"id": 0}}),
        ("shelf C4", re.compile(r"[A-Z]\d")),
        ("shelf C4", re.compile(r"(?<=SHELF )c", re.IGNORECASE)),
        (1815, re.compile(r"^18")),
        (4, is_even),
        ("x", str),
        (7, int),
        (7, float),
        (0.1 + 0.2, pytest.approx(0.3)),
        ([], mock.ANY),
        ({"ids": [2, "b7"]}, {"ids": [is_even, re.compile("^b")]}),
    ],
)
def test_these_match(noted, given, wanted):
    noted(given).called("annotate", note=wanted)


@pytest.mark.parametrize(
    ("given", "wanted", "difference"),
    [
        ("7", 7, 'note: expected 7, got "7"'),
        (1, True, "note: expected true, got 1"),
        (False, 0, "note: expected 0, got false"),
        ("", None, 'note: expected null, got ""'),
        ("Emma ", "Emma", 'note: expected "Emma", got "Emma "'),
        (2**53 + 1, 2**53, "note: expected 9007199254740992, got 9007199254740993"),
        ([2, 1], [1, 2], "note: expected [1,2], got [2,1]"),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, "note.a.b: expected 2, got 1"),
        ({"a": 1, "b": 2}, {"a": 1}, "note.b: not expected, got 2"),
        ({}, {"a": 1}, "note.a: expected 1, but it is missing"),
        ("C4", re.compile("^A"), 'note: expected /^A/, got "C4"'),
        (["A"], re.compile("A"), 'note: expected /A/, got ["A"]'),
        (3, is_even, "note: expected is_even, got 3"),
        ([2, 3], [is_even, is_even], "note[1]: expected is_even, got 3"),
        (7, str, "note: expected any str, got 7"),
        (True, int, "note: expected any int, got true"),
    ],
)
def test_these_differ_and_the_message_says_where(noted, given, wanted, difference):
    said = complaint(noted(given).called, "annotate", note=wanted)
    assert said.splitlines()[-1].strip() == difference


@pytest.mark.parametrize("wanted", [None, mock.ANY, lambda _: True])
def test_a_missing_argument_matches_nothing(after, wanted):
    said = complaint(expect(after(call("annotate"))).called, "annotate", note=wanted)
    assert "it is missing" in said


def test_a_misspelt_argument_gets_a_suggestion(loan):
    assert 'Did you mean "days"?' in complaint(expect(loan).called, "lend", day=7)


def test_a_lambda_can_be_told_from_another(loan):
    said = complaint(expect(loan).called, "lend", days=lambda days: days > 10)
    assert "days > 10" in said or "test_matching.py:" in said


def test_an_exception_in_a_matcher_reaches_the_test(loan):
    with pytest.raises(ZeroDivisionError):
        expect(loan).called("lend", days=lambda days: days / 0)
    with pytest.raises(ZeroDivisionError):
        loan.tool_param_equals("lend", days=lambda days: days / 0)


async def never(value):
    return False


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (list[int], "no matcher"),
        (int | float, "no matcher"),
        (Literal["1"], "no matcher"),
        (never, "an awaitable"),
        (lambda note: (letter == "x" for letter in note), "a generator"),
        (lambda note: note.isalpha, "a function"),
    ],
)
def test_a_matcher_that_would_pass_anything_is_refused(noted, wanted, message):
    with pytest.raises((ConfigError, TypeError), match=message):
        noted("100").called("annotate", note=wanted)


@pytest.mark.parametrize("check", ["never_called", "called_only", "tool_failed"])
def test_a_check_on_a_name_says_that_it_takes_no_call(loan, check):
    with pytest.raises(ConfigError, match=f"{check} takes tools by name"):
        getattr(expect(loan), check)(call("lend"))


def test_a_check_of_trials_that_forgets_to_call_is_refused(aitest_run):
    with pytest.raises(TypeError, match="a function"):
        aitest_run.trials(Agent(Script(["Hi"])), "Hi", n=1, check=lambda result: result.no_errors)


def test_a_lambda_whose_none_may_mean_no_is_warned_of(aitest_run):
    with pytest.warns(UserWarning, match=r"wrap it in bool\(\)"):
        aitest_run.trials(Agent(Script(["Hi"])), "Hi", n=1, check=lambda r: re.search("x", "y"))


def test_a_matcher_may_ask_about_the_same_result(loan):
    expect(loan).called("lend", book=lambda book: loan.tool_param_equals("search", title=book))


def test_long_texts_are_shown_where_they_part(noted):
    lines = [f"line {number}" for number in range(500)]
    wanted = "\n".join(lines)
    said = complaint(noted(wanted.replace("line 250", "line 25O")).called, "annotate", note=wanted)
    assert "- line 250" in said
    assert "+ line 25O" in said
    assert len(said) < 1500


def test_a_message_holds_no_control_code_and_no_secret(noted, monkeypatch):
    monkeypatch.setenv("CATALOGUE_TOKEN", "shelf-key-5f2a91c7")
    with pytest.raises(AssertionError) as failure:
        noted("\x1b[2J\u202e shelf-key-5f2a91c7").called("annotate", note="x")
    assert "[secret:CATALOGUE_TOKEN]" in str(failure.value)
    assert not re.search("\x1b|\u202e|5f2a91c7", str(failure.value))
