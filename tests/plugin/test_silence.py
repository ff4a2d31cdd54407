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
