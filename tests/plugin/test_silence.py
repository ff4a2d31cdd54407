"""A suite with no agent test does not notice that the plugin is installed."""

import re

import pytest

PLAIN_SUITE = """
    import sys
    import pytest

    @pytest.fixture(scope="session")
    def numbers():
        return [1, 2]

    def test_fails(numbers):
        assert numbers == []

    @pytest.mark.skip
    def test_skipped():
        raise AssertionError

    def test_no_fixture_is_added(request):
        assert request.fixturenames == ["request"]

    def test_nothing_heavy_is_loaded():
        heavy = {"pytest_aitest._native", "pytest_aitest.core", "asyncio"}
        assert not heavy & set(sys.modules)
"""
LAST_WORD = """
    import sys

    def pytest_unconfigure():
        assert "pytest_aitest._native" not in sys.modules
"""


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_plain_suite_loads_no_engine_and_writes_nothing(suite, monkeypatch, workers):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    suite.write(PLAIN_SUITE, prelude=False)
    suite.write(LAST_WORD, "conftest.py", prelude=False)
    before = {path.name for path in suite.path.iterdir()}

    ran = suite.run(workers)

    ran.assert_outcomes(passed=2, failed=1, skipped=1)
    assert not ran.errlines
    assert {path.name for path in suite.path.iterdir()} - before == {"stdout", "stderr"}


def test_a_plain_suite_prints_what_it_prints_without_the_plugin(suite):
    suite.write(PLAIN_SUITE, prelude=False)
    bare = suite.command("-q")
    bare[bare.index("aitest")] = "no:aitest"

    outputs = [suite.run("-q").stdout.str(), suite.pytester.run(*bare).stdout.str()]

    with_plugin, without = (re.sub(r" in [\d.]+s.*", "", output) for output in outputs)
    assert with_plugin == without


def test_deselected_agent_tests_load_no_engine(suite):
    suite.write(
        """
        AGENT = Agent(
            Script([call("get", key="a")]),
            servers=[MCPServer(KV), CLIServer("git", "git")],
            subagents=[Agent(Provider("openai/gpt-5-mini"))],
        )

        @pytest.mark.parametrize("agent", [AGENT], ids=repr)
        def test_agent(aitest_run, agent):
            raise AssertionError

        def test_plain():
            assert "pytest_aitest._native" not in sys.modules
        """
    )

    ran = suite.run("-m", "not aitest", "-q")

    ran.assert_outcomes(passed=1, deselected=1)
    ran.stdout.no_fnmatch_line("*aitest*")
    assert not (suite.path / ".aitest").exists()


def test_an_async_test_that_does_not_use_aitest_is_left_to_pytest(suite):
    suite.write("async def test_other(): raise SystemExit('it was run')", prelude=False)

    suite.run().stdout.fnmatch_lines(["*async def functions are not natively supported*"])


def test_the_built_in_servers_do_not_import_pytest(suite):
    ran = suite.pytester.runpython_c(
        "import sys, pytest_aitest.testing.mcp_server, pytest_aitest.testing.banking_mcp, "
        "pytest_aitest.testing.cli_server; print('pytest' in sys.modules)"
    )

    assert ran.outlines == ["False"]


LATE_SUITE = """
    import pytest

    def agent(reply="Hello"):
        from pytest_aitest import Agent, Script

        return Agent(Script([reply]))

    @pytest.fixture
    def early(request):
        return request.getfixturevalue("aitest_run")(agent(), "Hi")

    @pytest.fixture
    def afterwards():
        yield
        from pytest_aitest import Judge, Script

        assert Judge(Script(['{"reasoning": "It is.", "passed": true}']))("Hello", "Is polite")

    def test_plain():
        pass

    def test_in_setup(early):
        assert early.final_response == "Hello"

    def test_in_call(request):
        assert request.getfixturevalue("aitest_run")(agent(), "Hi").final_response == "Hello"

    def test_in_teardown(afterwards):
        pass

    def test_never_awaits(request):
        request.getfixturevalue("aitest_run").async_(agent(), "Hi")

    def test_last(request):
        assert request.getfixturevalue("aitest_run")(agent("Bye"), "Hi").final_response == "Bye"
"""


@pytest.mark.parametrize("first", ["in_setup", "in_call", "in_teardown", "never_awaits"])
def test_a_suite_that_shows_no_sign_of_aitest_can_still_use_it(suite, first):
    suite.write(LATE_SUITE, prelude=False)

    ran = suite.run("-k", f"test_plain or test_{first} or test_last")

    if first == "never_awaits":
        ran.assert_outcomes(passed=2, failed=1)
        ran.stdout.fnmatch_lines(["*never awaited*"])
    else:
        ran.assert_outcomes(passed=3)
        ran.stdout.fnmatch_lines(["2 agent tests: 2 passed"])


def test_such_a_suite_shares_the_server_of_a_wide_fixture(suite, started):
    suite.write(
        """
        import pytest

        @pytest.fixture(scope="session")
        def server():
            import servers

            return servers.tracked()

        @pytest.mark.parametrize(("key", "stored"), [("a", "a"), ("b", "ab")])
        def test_it(request, server, key, stored):
            import servers

            assert servers.store(request.getfixturevalue("aitest_run"), server, key) == stored
        """,
        prelude=False,
    )

    suite.run().assert_outcomes(passed=2)
    assert len(started()) == 1
