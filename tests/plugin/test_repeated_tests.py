"""Trials by marker and by flag: many runs of one test, with one verdict."""

import pytest

from support.vendors import Raw

# `attempt` counts from 1 for each test, and `said` runs a scripted agent.
HELPERS = """
    import collections

    ATTEMPTS = collections.Counter()

    @pytest.fixture
    def attempt(request):
        ATTEMPTS[request.node.name] += 1
        return ATTEMPTS[request.node.name]

    @pytest.fixture
    def said(aitest_run):
        return lambda text: aitest_run(Agent(Script([text])), "Speak").final_response
"""
LIVE = """
    @pytest.mark.aitest(trials=3, min_pass_rate=0.6)
    def test_it(aitest_run):
        result = aitest_run(Agent(Provider("openai/gpt-5-mini", max_retries=0)), "Pick")
        print(result.final_response, file=open("picked", "a", buffering=1))
        assert result.success and result.final_response != "wrong"
"""


@pytest.fixture(autouse=True)
def helpers(suite):
    suite.write(HELPERS, "conftest.py")


def answers(row):
    return [run["final_response"] for run in row["runs"]]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_every_trial_runs_and_the_rate_gives_one_verdict(suite, workers):
    suite.write(
        """
        @pytest.mark.aitest(trials=4, min_pass_rate=0.75)
        def test_enough(said, attempt):
            assert said(str(attempt)) != "1"

        @pytest.mark.aitest(trials=4, min_pass_rate=0.75)
        def test_too_few(said, attempt):
            print(f"output of attempt {attempt}")
            assert said(str(attempt)) in "14", f"number {attempt} is wrong \\ud83d"

        @pytest.mark.aitest(trials=4)
        def test_all_by_default(said, attempt):
            assert said(str(attempt)) != "4"
        """
    )

    ran = suite.run(workers, "--aitest-json=report.json")

    ran.assert_outcomes(passed=1, failed=2)
    assert {name: (row["outcome"], answers(row)) for name, row in suite.rows().items()} == {
        "test_enough": ("passed", ["1", "2", "3", "4"]),
        "test_too_few": ("failed", ["1", "2", "3", "4"]),
        "test_all_by_default": ("failed", ["1", "2", "3", "4"]),
    }
    ran.stdout.fnmatch_lines(
        [
            "*2/4 (50%, 95% interval 15% to 85%)",
            "*number 3 is wrong*",
            "*- trial 2 -*",
            ">*assert said*",
            "*attempt 2",
        ]
    )
    ran.stdout.no_fnmatch_line("output of attempt 1")


def test_a_trial_has_its_own_fixtures_and_shares_wider_ones(suite, started):
    suite.write(
        """
        from servers import store, tracked

        EVENTS, FOLDERS = [], set()
        SCRIPT, OWN = Script(["only step"]), tracked()

        @pytest.fixture(scope="module")
        def shared():
            EVENTS.append("module")
            return tracked()

        @pytest.fixture
        def narrow():
            EVENTS.append("up")
            yield
            EVENTS.append("down")

        class TestIt:
            @pytest.mark.aitest(trials=3)
            def test_it(self, aitest_run, shared, narrow, attempt, tmp_path, aitest_workspace):
                assert not hasattr(self, "used")
                self.used = True
                FOLDERS.update([tmp_path, aitest_workspace])
                key = "abc"[attempt - 1]
                assert aitest_run(Agent(SCRIPT), "Go")
                assert store(aitest_run, OWN, key) == key
                assert store(aitest_run, shared, key) == "abc"[:attempt]

        def test_afterwards():
            assert EVENTS == ["module"] + ["up", "down"] * 3
            assert len(FOLDERS) == 6
        """
    )

    suite.run().assert_outcomes(passed=2)

    assert len(started()) == 4


@pytest.mark.parametrize("flag", ["--aitest-trials=3", "--aitest-iterations=3"])
def test_the_flag_repeats_agent_tests_that_have_no_number_of_their_own(suite, flag):
    suite.write(
        """
        from conftest import ATTEMPTS

        def test_agent(said, attempt):
            assert said("yes")

        async def test_async(aitest_run, attempt):
            assert await aitest_run(Agent(Script(["yes"])), "Speak")

        @pytest.mark.aitest(trials=2)
        def test_marked(said, attempt):
            assert said("yes")

        @pytest.mark.aitest(min_pass_rate=0.5)
        def test_rate(said, attempt):
            assert said(str(attempt)) != "2"

        @pytest.mark.session("talk")
        def test_session(said, attempt):
            assert said("yes")

        def test_plain(attempt):
            assert attempt == 1

        def test_counts():
            assert list(ATTEMPTS.values()) == [3, 3, 2, 3, 1, 1]
        """
    )

    suite.run(flag).assert_outcomes(passed=7)


@pytest.mark.parametrize("runner", ["asyncio", "anyio"])
def test_an_async_plugin_runs_each_trial(suite, runner):
    suite.write(
        f"""
        @pytest.fixture
        def anyio_backend():
            return "asyncio"

        class TestIt:
            @pytest.mark.{runner}
            @pytest.mark.aitest(trials=3)
            async def test_it(self, aitest_run, attempt):
                assert await aitest_run(Agent(Script([str(attempt)])), "Speak")
        """
    )

    suite.run("-p", runner, "--aitest-json=report.json").assert_outcomes(passed=1)

    assert answers(suite.report()["tests"][0]) == ["1", "2", "3"]


def test_skips_and_expected_failures_are_about_the_whole_test(suite):
    suite.write(
        """
        pytestmark = pytest.mark.aitest(trials=2)

        @pytest.mark.skip(reason="not today")
        def test_skipped(said):
            raise AssertionError

        def test_skips_itself(said):
            pytest.skip("nor tomorrow")

        @pytest.mark.xfail(strict=True, raises=AssertionError)
        def test_known_to_be_flaky(said, attempt):
            assert said(str(attempt)) == "1"

        @pytest.mark.xfail(strict=True)
        @pytest.mark.aitest(min_pass_rate=0.5)
        def test_now_good_enough(said, attempt):
            assert said(str(attempt)) == "1"

        def test_no_such_fixture(said, absent):
            raise AssertionError

        @pytest.mark.aitest_skip_report
        def test_unreported(said):
            assert said("yes")
        """
    )

    ran = suite.run("--aitest-json=report.json", "-rs")

    ran.assert_outcomes(skipped=2, xfailed=1, failed=1, errors=1, passed=1)
    ran.stdout.fnmatch_lines(["*not today", "*nor tomorrow"])
    assert {name: row["outcome"] for name, row in suite.rows().items()} == {
        "test_skipped": "skipped",
        "test_skips_itself": "skipped",
        "test_known_to_be_flaky": "skipped",
        "test_now_good_enough": "failed",
        "test_no_such_fixture": "error",
    }


def test_a_low_rate_does_not_excuse_a_broken_fixture_or_harness(suite):
    suite.write(
        """
        pytestmark = pytest.mark.aitest(trials=3, min_pass_rate=0.1)

        @pytest.fixture
        def brittle(attempt):
            yield
            assert attempt != 2, "teardown broke"

        def test_teardown(said, brittle):
            assert said("yes")

        def test_harness(aitest_run, attempt):
            assert aitest_run(Agent(Script(["yes"][: attempt - 1])), "Speak")
        """
    )

    ran = suite.run("--aitest-json=report.json")

    ran.assert_outcomes(failed=2)
    ran.stdout.fnmatch_lines(["*teardown broke*", "*ScriptError*"])
    assert [row["outcome"] for row in suite.rows().values()] == ["error", "error"]


def test_a_failed_subtest_fails_the_test_in_the_report_as_it_does_in_pytest(suite):
    suite.write(
        """
        @pytest.mark.aitest(trials=3, min_pass_rate=0.5)
        def test_it(said, attempt, subtests):
            with subtests.test("part"):
                assert said(str(attempt)) != "2"
        """
    )

    ran = suite.run("--aitest-json=report.json")

    assert (ran.ret, suite.rows()["test_it"]["outcome"]) == (1, "failed")


def test_options_that_make_no_sense_are_the_tests_error(suite):
    suite.write(
        """
        @pytest.mark.aitest(trials=0)
        def test_none(said): ...

        @pytest.mark.aitest(trials="many")
        def test_text(said): ...

        @pytest.mark.aitest(trials=5, min_pass_rate=80)
        def test_percent(said): ...

        @pytest.mark.session("talk")
        @pytest.mark.aitest(trials=2)
        def test_session(said): ...

        @pytest.mark.aitest(trails=2)
        def test_misspelt(said):
            said("yes")
        """
    )

    ran = suite.run()

    ran.assert_outcomes(errors=4, failed=1)
    causes = ["trials", "trials", "min_pass_rate", "session cannot have trials", "mean 'trials'"]
    ran.stdout.fnmatch_lines([f"E *{cause}*" for cause in causes])


def test_each_trial_replays_its_own_replies(suite, model):
    model.queue("red", "wrong", "blue")
    suite.write(LIVE)

    suite.run("--aitest-mode=record").assert_outcomes(passed=1)
    replayed = suite.run("--aitest-mode=replay")

    replayed.assert_outcomes(passed=1)
    replayed.stdout.no_fnmatch_line("*cassettes/*")
    assert (suite.path / "picked").read_text().split() == ["red", "wrong", "blue"] * 2
    assert len(model.requests) == 3
    assert len(list(suite.path.glob("cassettes/**/*.json"))) == 3


def test_an_outage_is_an_error_and_not_a_failed_trial(suite, model):
    model.queue("red", Raw(503, {"error": {"message": "we are down"}}), "blue")
    suite.write(LIVE)

    ran = suite.run("--aitest-json=report.json")

    ran.assert_outcomes(failed=1)
    ran.stdout.fnmatch_lines(["*passed: 2/2 *", "*we are down*"])
    assert suite.rows()["test_it"]["outcome"] == "error"


def test_a_dry_run_starts_the_servers_once(suite, started):
    suite.write(
        """
        from servers import store, tracked

        @pytest.mark.aitest(trials=3)
        def test_it(aitest_run):
            store(aitest_run, tracked(), "a")
        """
    )

    suite.run("--aitest-dry-run").assert_outcomes(skipped=1)

    assert len(started()) == 1


def test_a_time_limit_still_holds_after_a_trial_has_failed(suite):
    suite.write(
        """
        import signal

        @pytest.mark.timeout(600)
        @pytest.mark.aitest(trials=3, min_pass_rate=0.6)
        def test_it(said, attempt):
            assert signal.getitimer(signal.ITIMER_REAL)[0] > 0
            assert said(str(attempt)) != "1"
        """
    )

    suite.run("-p", "timeout").assert_outcomes(passed=1)


def test_ctrl_c_keeps_the_trials_that_ran(suite):
    suite.write(
        """
        @pytest.mark.aitest(trials=5)
        def test_it(said, attempt):
            if said(str(attempt)) == "3":
                raise KeyboardInterrupt
        """
    )

    ran = suite.run("--aitest-json=report.json")

    assert ran.ret == pytest.ExitCode.INTERRUPTED
    row = suite.rows()["test_it"]
    assert (row["outcome"], answers(row)) == ("interrupted", ["1", "2", "3"])


def test_a_long_series_shows_its_progress(suite):
    suite.write(
        """
        from pytest_aitest._plugin import series

        series._SECONDS_BETWEEN_NEWS = 0

        @pytest.mark.aitest(trials=3, min_pass_rate=0.5)
        def test_it(said, attempt):
            assert said(str(attempt)) != "1"
        """
    )

    suite.run().stdout.fnmatch_lines(["test_it: 2 of 3 trials done, 1 passed"])
