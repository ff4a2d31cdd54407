import re
from datetime import timedelta

import pytest

from pytest_aitest import (
    Agent,
    AITestError,
    ConfigError,
    Fault,
    Provider,
    Reply,
    Script,
    call,
    expect,
)
from support.checks.library import LEND, REFUSED_LOAN, SEARCH, complaint, librarian
from support.vendors import LightChat
from support.vendors import Reply as VendorReply


def test_the_ending_is_named_when_it_is_another(after, loan):
    stopped = expect(after(SEARCH, max_turns=1)).stopped("max_turns")
    assert "it ended as max_turns" in complaint(stopped.succeeded)
    assert "it ended as max_turns" in complaint(stopped.no_errors)
    assert "it ended as done" in complaint(expect(loan).stopped("done").stopped, "timeout")


def test_no_errors_shows_the_failed_call(after, loan):
    expect(loan).no_errors()
    said = complaint(expect(after(REFUSED_LOAN, LEND)).succeeded().no_errors)
    assert 'call 1, lend(book="Emma", days=90)' in said
    assert "28 days at most" in said


def test_the_response_is_searched_in_its_letter_case(loan):
    chain = expect(loan).response_contains("yours").response_matches(r"\d+ days")
    chain.response_matches(re.compile("^EMMA", re.IGNORECASE))
    assert 'got "Emma is yours for 7 days."' in complaint(chain.response_matches, "weeks?")
    assert "another letter case" in complaint(chain.response_contains, "emma")
    assert "letter case" not in complaint(chain.response_contains, "Ulysses")


def test_a_missing_response_is_put_down_to_the_ending(after):
    said = complaint(expect(after(SEARCH, max_turns=1)).response_contains, "Emma")
    assert "no response; it ended as max_turns" in said


def test_the_agent_path_must_be_whole(aitest_run):
    steps = [call("librarian", task="Find Emma"), "Found."]
    desk = Agent(Script(steps), name="desk", subagents=[librarian(SEARCH, "A1")])
    chain = expect(aitest_run(desk, "Find Emma")).agent_path("desk", "librarian")
    assert "got desk → librarian" in complaint(chain.agent_path, "desk")
    assert "it took 2 tool calls" in complaint(chain.within, tool_calls=1)


def test_a_file_is_read_as_the_run_left_it(aitest_run, aitest_workspace):
    def log(line: str) -> None:
        (aitest_workspace / "loans.txt").write_text(line)

    result = aitest_run(librarian(call("log", line="Emma, 7"), "Logged.", tools=[log]), "Log it")
    log("Ulysses")
    chain = expect(result).file_contains("loans.txt", "Emma")
    assert 'it holds "Emma, 7"' in complaint(chain.file_contains, "loans.txt", "Ulysses")
    assert 'Did you mean "loans.txt"?' in complaint(chain.file_contains, "loan.txt", "Emma")
    with pytest.raises(ConfigError, match="outside the workspace"):
        chain.file_contains("../loans.txt", "Emma")


@pytest.mark.parametrize(
    ("limit", "used", "finding"),
    [
        ("tokens", 1250, "it took 1,250 tokens"),
        ("model_calls", 2, "it took 2 model calls"),
        ("tool_calls", 3, "it took 3 tool calls"),
    ],
)
def test_a_limit_may_be_reached_and_not_passed(after, limit, used, finding):
    result = after(Reply(calls=[SEARCH] * 3, usage={"prompt": 1200, "completion": 50}))
    chain = expect(result).within(**{limit: used})
    assert finding in complaint(chain.within, **{limit: used - 1})


def test_a_limit_of_zero_is_a_limit(loan):
    assert "it took 2 tool calls" in complaint(expect(loan).within, tool_calls=0)


@pytest.mark.parametrize("short", [0.001, "1ms", timedelta(milliseconds=1)])
def test_a_duration_is_seconds_a_string_or_a_timedelta(aitest_run, short):
    result = aitest_run(librarian(SEARCH, "A1"), "Find", faults=[Fault.delay("search", "20ms")])
    assert "it took" in complaint(expect(result).within(duration="1h").within, duration=short)


@pytest.fixture
def live(aitest_run, serve):
    def run(model, reply="Hello."):
        provider = Provider(model, api_base=serve(LightChat(reply)).base_url)
        return aitest_run(Agent(provider), "Hi")

    return run


def test_a_known_cost_is_checked(live):
    result = live("openai/gpt-5-mini")
    chain = expect(result).within(cost_usd=result.cost_usd)
    assert "it took <$0.0001" in complaint(chain.within, cost_usd=result.cost_usd / 2)


def test_an_unknown_cost_raises(live):
    with pytest.raises(AITestError, match=r"cost is unknown.*pricing\.toml"):
        expect(live("openai/unlisted-model")).within(cost_usd=100)


def test_unreported_tokens_raise(live):
    result = live("openai/gpt-5-mini", VendorReply("Hi.", edit=lambda body: body.pop("usage")))
    with pytest.raises(AITestError, match="no usage"):
        expect(result).within(tokens=100)


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (lambda e: e.within(), "could not fail"),
        (lambda e: e.within(token=5), "tokens"),
        (lambda e: e.within(tokens=-1), "tokens"),
        (lambda e: e.within(duration="soon"), "soon"),
        (lambda e: e.stopped("max_turn"), "max_turns"),
        (lambda e: e.response_contains(""), "could not fail"),
        (lambda e: e.response_matches("["), "not a regular expression"),
        (lambda e: e.file_contains("a.txt", ""), "could not fail"),
    ],
)
def test_a_check_that_means_nothing_is_refused(loan, check, words):
    with pytest.raises(ConfigError, match=words):
        check(expect(loan))
