"""What the terminal and the JSON report say of each test."""

import pytest


def test_a_failing_test_shows_its_transcript_and_a_passing_one_does_not(suite):
    suite.write(
        """
        def run(aitest_run, prompt):
            script = Script([call("set", key="colour", value="red"), "All stored."])
            return aitest_run(Agent(script, mcp_servers=[MCPServer(KV)]), prompt)

        def test_passes(aitest_run):
            assert run(aitest_run, "A quiet prompt")

        def test_fails(aitest_run):
            assert run(aitest_run, "Store blue").tool_param_equals("set", value="blue")
        """
    )

    ran = suite.run("--tb=short")

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*- aitest -*", "*user*Store blue", "*set(*", "*agent*All stored."])
    ran.stdout.fnmatch_lines(['*expected "blue", got "red"*', "*= aitest =*"])
    ran.stdout.no_fnmatch_line("*A quiet prompt*")


def test_every_kind_of_ending_gets_its_row(suite):
    suite.write(
        '''
        AGENT = Agent(Script(["done"]))

        @pytest.fixture
        def broken_setup():
            raise OSError("no setup")

        @pytest.fixture
        def broken_teardown():
            yield
            raise OSError("no teardown")

        def test_passes(aitest_run):
            """Says done."""
            assert aitest_run(AGENT, "Go")

        def test_fails(aitest_run):
            assert not aitest_run(AGENT, "Go"), "too eager"

        def test_harness_error(aitest_run):
            aitest_run(Agent(Script([])), "Go")

        @pytest.mark.skip(reason="not today")
        def test_skipped(aitest_run):
            raise AssertionError

        @pytest.mark.xfail
        def test_expected_failure(aitest_run):
            assert not aitest_run(AGENT, "Go")

        def test_setup(aitest_run, broken_setup):
            raise AssertionError

        def test_teardown(aitest_run, broken_teardown):
            assert aitest_run(AGENT, "Go")

        @pytest.mark.aitest_skip_report
        def test_left_out(aitest_run):
            assert aitest_run(AGENT, "Go")

        def test_plain():
            assert AGENT.name == "script"
        '''
    )

    suite.run("--aitest-json=report.json", "--strict-markers")

    tests = suite.rows()
    assert {name: test["outcome"] for name, test in tests.items()} == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_harness_error": "error",
        "test_skipped": "skipped",
        "test_expected_failure": "skipped",
        "test_setup": "error",
        "test_teardown": "error",
    }
    assert tests["test_passes"]["docstring"] == "Says done."
    assert "too eager" in tests["test_fails"]["error"]
    assert "no teardown" in tests["test_teardown"]["error"]
    assert tests["test_teardown"]["agent_result"]["final_response"] == "done"


def test_a_parameter_is_reported_by_its_name_and_never_its_repr(suite):
    suite.write(
        """
        @pytest.mark.parametrize(
            ("agent", "size", "client"), [(Agent(Script(["done"]), name="ada"), 3, object())]
        )
        def test_it(aitest_run, agent, size, client):
            assert aitest_run(agent, "Go")
        """
    )

    suite.run("--aitest-json=report.json").assert_outcomes(passed=1)

    assert suite.report()["tests"][0]["params"] == {
        "agent": "ada",
        "size": "3",
        "client": "client0",
    }


def test_a_report_that_was_asked_for_is_written_even_with_no_agent_test(suite):
    suite.write("def test_plain(): assert sys.argv")

    suite.run("--aitest-json=out/report.json").assert_outcomes(passed=1)

    assert suite.report("out/report.json")["tests"] == []


def test_a_report_that_cannot_be_written_at_the_end_fails_the_session(suite):
    suite.write(
        """
        def test_it(aitest_run):
            assert aitest_run(Agent(Script(["done"])), "Go")
            os.makedirs("report.json/in-the-way")
        """
    )

    ran = suite.run("--aitest-json=report.json")

    assert ran.ret == pytest.ExitCode.TESTS_FAILED
    ran.stdout.fnmatch_lines(["*= aitest =*", "*report.json*"])


def test_parameters_with_no_name_are_told_apart_by_their_place(suite):
    suite.write(
        """
        @pytest.fixture(params=[{"key": "secret"}, {"key": "other"}])
        def account(request):
            return request.param

        @pytest.mark.parametrize("model", ["small", "large"])
        @pytest.mark.parametrize("case", [(1, 2), pytest.param((3, 4), id="late")])
        def test_it(aitest_run, account, model, case):
            assert aitest_run(Agent(Script(["yes"])), "Go")
        """
    )

    suite.run("--aitest-json=report.json").assert_outcomes(passed=8)

    rows = suite.rows()
    assert rows["test_it[account1-late-small]"]["params"] == {
        "account": "account1",
        "case": "case1",
        "model": "small",
    }
    assert {row["params"]["case"] for row in rows.values()} == {"case0", "case1"}
