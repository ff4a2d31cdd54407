"""Many workers give the report that one would."""

import pytest


def outcomes(suite):
    return {name: row["outcome"] for name, row in suite.rows().items()}


def test_the_report_has_every_test(suite):
    suite.write(
        """
        @pytest.mark.parametrize("n", range(9))
        def test_it(aitest_run, n):
            assert aitest_run(Agent(Script([f"reply {n}"])), "Go").final_response != "reply 4"
        """
    )

    ran = suite.run("-n2", "--aitest-json=report.json")

    ran.assert_outcomes(passed=8, failed=1)
    ran.stdout.fnmatch_lines(["*- aitest -*", "*agent*reply 4"])
    replies = {name: row["agent_result"]["final_response"] for name, row in suite.rows().items()}
    assert replies == {f"test_it[{n}]": f"reply {n}" for n in range(9)}


def test_a_test_whose_worker_died_still_gets_a_row(suite):
    suite.write(
        """
        def test_lives(aitest_run):
            assert aitest_run(Agent(Script(["done"])), "Go")

        def test_dies(aitest_run):
            os._exit(1)

        def test_plain_test_dies():
            os._exit(1)
        """
    )

    suite.run("-n2", "--aitest-json=report.json").assert_outcomes(passed=1, failed=2)

    assert outcomes(suite) == {"test_lives": "passed", "test_dies": "error"}


def test_half_an_emoji_in_a_failure_does_not_kill_the_worker(suite):
    suite.write(
        r"""
        def test_it(aitest_run, record_property):
            aitest_run(Agent(Script(["cut \ud83d"])), "Go \ud83d")
            record_property("reply", "cut \ud83d")
            raise AssertionError("it said cut \ud83d")
        """
    )

    ran = suite.run("-n2", "--aitest-json=report.json")

    assert ran.ret == pytest.ExitCode.TESTS_FAILED
    ran.stdout.fnmatch_lines([r"E * AssertionError: it said cut \ud83d"])
    assert outcomes(suite) == {"test_it": "failed"}


@pytest.mark.parametrize("mode", ["", "loadscope", "loadgroup", "worksteal"])
def test_a_session_stays_on_one_worker_and_in_order(suite, mode):
    steps = "".join(
        f"""
        class TestStep{step}:
            @pytest.mark.session("chat")
            @pytest.mark.parametrize("who", ["ann", "bob", "cy"])
            def test_it(self, aitest_run, who):
                result = aitest_run(Agent(Script(["noted"])), f"{{who}} {step}")
                said = [message.content for message in result.messages if message.role == "user"]
                assert said == [f"{{who}} {{n}}" for n in range({step} + 1)]

            def test_between(self, worker_id):
                assert worker_id.startswith("gw")
        """
        for step in range(5)
    )
    suite.write(steps)

    ran = suite.run("-n2", "-v", *([f"--dist={mode}"] if mode else []))

    ran.assert_outcomes(passed=20)
    ran.stdout.re_match_lines_random([r"\[gw0\].* PASSED", r"\[gw1\].* PASSED"])


def test_a_suite_without_sessions_keeps_xdists_own_scheduler(suite):
    suite.write('def test_it(aitest_run): assert aitest_run(Agent(Script(["done"])), "Go")')

    ran = suite.run("-n2", "-v")

    ran.assert_outcomes(passed=1)
    ran.stdout.fnmatch_lines(["scheduling tests via LoadScheduling"])
