"""The flags that decide the exit status."""

import pytest

from support.vendors import LightChat, Raw

OK, FAILED = pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED
THREE_OF_FOUR = """
    @pytest.mark.parametrize("word", ["yes", "yes", "no", "yes"])
    def test_agent(aitest_run, word):
        assert aitest_run(Agent(Script([word])), "Agree").final_response == "yes"
"""


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--aitest-min-pass-rate=75"], OK),
        (["--aitest-min-pass-rate=75", "-n2"], OK),
        (["--aitest-min-pass-rate=0.5%"], OK),
        (["--aitest-min-pass-rate=76"], FAILED),
        (["--aitest-min-pass-rate=50", "-x"], FAILED),
        ([], FAILED),
    ],
    ids=str,
)
def test_the_pass_rate_decides_the_exit_status(suite, flags, status):
    suite.write(THREE_OF_FOUR)

    ran = suite.run(*flags)

    assert (ran.ret, ran.parseoutcomes()["failed"]) == (status, 1)


@pytest.mark.parametrize(
    "other",
    [
        "def test_plain(): assert False",
        "def test_setup(aitest_run, absent): ...",
        "def test_teardown(aitest_run, request): request.addfinalizer(lambda: 1 / 0)",
        "def test_harness(aitest_run): aitest_run(Agent(Script([])), 'Go')",
        "@pytest.mark.aitest_skip_report\ndef test_unreported(aitest_run): assert False",
        "import no_such_module",
    ],
    ids=["plain", "setup", "teardown", "harness", "unreported", "collection"],
)
def test_any_other_failure_still_fails_the_run(suite, other):
    suite.write(THREE_OF_FOUR)
    suite.write(other, "test_other.py")

    ran = suite.run("--aitest-min-pass-rate=10", "--continue-on-collection-errors")

    assert (ran.ret, ran.parseoutcomes()["passed"] >= 3) == (FAILED, True)


def test_an_outage_is_not_forgiven(suite, serve):
    mock = serve(LightChat(Raw(503, "down")))
    suite.write(THREE_OF_FOUR)
    suite.write(
        f"""
        def test_live(aitest_run):
            model = Provider("openai/m", api_base="{mock.base_url}", api_key="k", max_retries=0)
            assert aitest_run(Agent(model), "Go")
        """,
        "test_live.py",
    )

    ran = suite.run("--aitest-min-pass-rate=10")

    ran.assert_outcomes(passed=3, failed=2)
    assert ran.ret == FAILED


@pytest.mark.parametrize("flag", ["--aitest-min-pass-rate=50", "--aitest-min-tool-coverage=50"])
def test_a_threshold_is_not_met_by_running_no_agent(suite, flag):
    suite.write("def test_plain(): assert 1 + 1 == 2")

    ran = suite.run(flag)

    ran.assert_outcomes(passed=1)
    assert ran.ret == FAILED


@pytest.mark.parametrize(("percent", "status"), [("50", OK), ("51", FAILED)])
def test_tool_coverage_can_fail_a_green_run(suite, percent, status):
    suite.write(
        """
        def used(): "Is called."
        def idle(): "Is not."

        def test_it(aitest_run):
            assert aitest_run(Agent(Script([call("used"), "done"]), tools=[used, idle]), "Go")
        """
    )

    ran = suite.run(f"--aitest-min-tool-coverage={percent}")

    ran.assert_outcomes(passed=1)
    assert ran.ret == status


def test_a_regression_outranks_a_pass_rate_that_is_met(suite):
    suite.write(THREE_OF_FOUR)
    suite.run("--aitest-json=old.json")
    flags = ["--aitest-baseline=old.json", "--aitest-min-pass-rate=10"]

    unchanged = suite.run(*flags)
    suite.write(THREE_OF_FOUR.replace('== "yes"', '== "no"'))
    regressed = suite.run(*flags)

    assert (unchanged.ret, regressed.ret) == (OK, FAILED)
    regressed.stdout.fnmatch_lines(["*regress*"])


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--aitest-min-pass-rate=0.8", "%"),
        ("--aitest-min-pass-rate=101", "101"),
        ("--aitest-min-tool-coverage=most", "most"),
        ("--aitest-trials=0", "above 0"),
        ("--aitest-trials=10001", "10,000"),
        ("--aitest-html=test_it.py/report.html", "report.html"),
        ("--aitest-md=.", "folder"),
        ("--aitest-baseline=absent.json", "absent.json"),
        ("--aitest-analysis-prompt=absent.md", "absent.md"),
    ],
)
def test_a_bad_flag_is_refused_before_any_test_runs(suite, flag, complaint):
    suite.write("def test_it(): open('ran', 'w').close()")

    ran = suite.run(flag)

    assert ran.ret == pytest.ExitCode.USAGE_ERROR
    assert complaint in ran.stderr.str().lower().rpartition("error:")[2]
    assert not (suite.path / "ran").exists()
