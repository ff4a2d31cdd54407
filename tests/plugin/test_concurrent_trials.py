"""`aitest_run.trials`: many runs at once, and their statistics."""

import asyncio
import itertools

import pytest

from pytest_aitest import (
    Agent,
    AITestError,
    ConfigError,
    Fault,
    Judge,
    JudgeError,
    Provider,
    Script,
    call,
    expect,
)
from support.vendors import LightChat, Raw


def counting():
    """An agent that answers 1, 2, 3 and so on."""
    numbers = itertools.count(1)
    return Agent(Script(lambda request: str(next(numbers))))


def up_to(limit):
    return lambda result: int(result.final_response) <= limit


def live(mock):
    return Agent(Provider("openai/m", api_base=mock.base_url, api_key="test-key", max_retries=0))


def test_the_figures_of_seven_in_ten(aitest_run):
    trials = aitest_run.trials(counting(), "Count", n=10, check=up_to(7))

    assert sorted(int(result.final_response) for result in trials.results) == [*range(1, 11)]
    assert (trials.passed, trials.failed, trials.errors, trials.pass_rate) == (7, 3, 0, 0.7)
    assert trials.interval == pytest.approx((0.39678, 0.89221), abs=1e-5)
    # Of the 45 pairs of trials, 3 are both failures and 21 are both passes.
    assert trials.pass_at(2) == pytest.approx(42 / 45)
    assert trials.pass_hat(2) == pytest.approx(21 / 45)
    assert repr(trials) == "Trials(passed=7, failed=3, errors=0)"
    trials.require(0.7)
    with pytest.raises(AssertionError, match="7/10"):
        trials.require(0.71)


def test_twenty_trials_go_by_success_unless_told_otherwise(aitest_run):
    def wait():
        """Waits."""

    agent = Agent(Script([call("wait"), "done"]), tools=[wait])

    assert aitest_run.trials(agent, "Go").passed == 20
    assert aitest_run.trials(agent, "Go", n=3, max_turns=1).failed == 3


def test_a_check_fails_by_assertion_or_by_a_false_answer(aitest_run):
    def check(result):
        number = int(result.final_response)
        assert number != 1, "one is wrong"
        if number == 2:
            pytest.fail("two is wrong")
        return {3: False, 4: [], 5: None, 6: expect(result).succeeded()}[number]

    trials = aitest_run.trials(counting(), "Count", n=6, check=check)

    assert (trials.passed, trials.failed) == (2, 4)
    with pytest.raises(AssertionError) as failure:
        trials.require(1)
    for cause in ("one is wrong", "two is wrong", "returned False"):
        assert cause in str(failure.value)


def test_a_bug_in_the_check_is_not_a_failed_trial(aitest_run):
    with pytest.raises(ZeroDivisionError):
        aitest_run.trials(counting(), "Count", n=2, check=lambda result: 1 / 0)


def test_a_judge_that_gives_no_verdict_makes_the_trial_an_error(aitest_run):
    judge = Judge(Script(lambda request: "no idea"))
    with pytest.raises(JudgeError):
        judge("1", "It is a number")

    trials = aitest_run.trials(counting(), "Count", n=2, check=lambda r: judge(r, "It counts"))

    assert (trials.passed, trials.failed, trials.errors) == (0, 0, 2)
    with pytest.raises(AITestError, match="every trial was an error"):
        _ = trials.pass_rate


def test_an_outage_is_outside_the_rate_and_makes_require_raise(aitest_run, serve):
    mock = serve(LightChat("1", Raw(503, {"error": {"message": "we are down"}}), "2", "9"))

    trials = aitest_run.trials(live(mock), "Count", n=4, check=up_to(5))

    assert (trials.passed, trials.failed, trials.errors) == (2, 1, 1)
    assert trials.pass_rate == pytest.approx(2 / 3)
    with pytest.raises(AITestError, match="we are down"):
        trials.require(0.1)


def test_each_trial_has_its_own_server_script_faults_and_workspace(aitest_run, kv):
    steps = [call("list_keys"), call("list_keys"), call("set", key="mark", value="1"), "done"]

    trials = aitest_run.trials(
        Agent(Script(steps), mcp_servers=[kv]),
        "Mark",
        n=3,
        concurrency=1,
        faults=[Fault.error("list_keys", "busy", times=1)],
        files={"seed.txt": "sown"},
    )

    assert trials.passed == 3
    for result in trials.results:
        assert [bool(made.error) for made in result.all_tool_calls] == [True, False, False]
        assert "mark" not in result.all_tool_calls[1].result
        assert result.file("seed.txt") == "sown"


async def test_as_many_trials_run_at_once_as_were_asked_for(aitest_run):
    barrier, inside, most = asyncio.Barrier(3), set(), []

    async def meet():
        """Returns once three trials are here."""
        inside.add(asyncio.current_task())
        most.append(len(inside))
        await barrier.wait()
        inside.remove(asyncio.current_task())

    agent = Agent(Script([call("meet"), "met"]), tools=[meet])

    trials = await aitest_run.trials(agent, "Meet", 6, 3, lambda result: result.no_errors())

    assert (trials.passed, max(most)) == (6, 3)


def test_a_resource_fault_meets_every_trial(aitest_run):
    class Store:
        def read(self):
            return "fine"

    store = Store()

    def read():
        """Reads."""
        return store.read()

    agent = Agent(Script([call("read"), "done"]), tools=[read])

    trials = aitest_run.trials(agent, "Read", n=2, faults=[Fault.resource(store, "offline")])

    assert all("offline" in result.all_tool_calls[0].error for result in trials.results)
    assert (len(trials.results), store.read()) == (2, "fine")
    with pytest.raises(ConfigError, match="times="):
        aitest_run.trials(agent, "Read", faults=[Fault.resource(store, "offline", times=1)])


async def later(result):
    return False


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"n": 0}, r"\bn\b|trials"),
        ({"n": -1}, r"\bn\b"),
        ({"concurrency": 0}, "concurrency"),
        ({"check": "success"}, "check"),
        ({"check": later}, "async"),
        ({"concurency": 2}, "Did you mean 'concurrency'"),
    ],
)
def test_options_that_make_no_sense_are_refused(aitest_run, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        aitest_run.trials(counting(), "Count", **options)


@pytest.mark.parametrize(
    ("method", "argument"),
    [
        ("pass_at", 0),
        ("pass_at", -1),
        ("pass_at", 3),
        ("pass_hat", 1.5),
        ("pass_hat", 3),
        ("require", 80),
        ("require", "0.8"),
        ("require", float("nan")),
    ],
)
def test_a_question_that_the_trials_cannot_answer_is_refused(aitest_run, method, argument):
    trials = aitest_run.trials(counting(), "Count", n=2)

    with pytest.raises(AITestError):
        getattr(trials, method)(argument)


def test_trials_cannot_be_asserted_without_a_rate(aitest_run):
    with pytest.raises(TypeError, match="require"):
        assert aitest_run.trials(counting(), "Count", n=1)


def test_hooks_see_every_trial_and_a_forgotten_await_fails(suite):
    suite.write(
        """
        SEEN = []

        def pytest_aitest_before_run(prompt):
            SEEN.append("before")

        def pytest_aitest_after_run(result):
            SEEN.append("after")
        """,
        "conftest.py",
    )
    suite.write(
        """
        from conftest import SEEN

        def test_hooks(aitest_run):
            aitest_run.trials(Agent(Script(["yes"])), "Go", n=3)
            assert SEEN == ["before"] * 3 + ["after"] * 3

        async def test_forgets(aitest_run):
            aitest_run.trials(Agent(Script(["yes"])), "Go")
        """
    )

    ran = suite.run("--aitest-json=report.json")

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*never awaited*"])
    assert len(suite.rows()["test_hooks"]["runs"]) == 3
