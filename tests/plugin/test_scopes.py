"""How long a server lives."""

import pytest

from support import is_running


def test_a_module_level_server_is_new_for_each_test(suite, started):
    suite.write(
        """
        from servers import *
        SERVER = tracked()

        def test_first(aitest_run):
            assert store(aitest_run, SERVER, "a") == "a"
            assert store(aitest_run, SERVER, "b") == "ab"

        def test_second(aitest_run):
            with pytest.raises(ProcessLookupError):
                os.kill(pids()[0], 0)
            assert store(aitest_run, SERVER, "c") == "c"
        """
    )

    suite.run().assert_outcomes(passed=2)
    assert [is_running(pid) for pid in started()] == [False, False]


@pytest.mark.parametrize(
    "returned",
    [
        "SERVER",
        "Agent(Script([]), servers=[SERVER])",
        "Agent(Script([]), subagents=[Agent(Script([]), servers=[SERVER])])",
        "{'servers': [SERVER]}",
    ],
)
def test_a_server_lives_as_long_as_the_wider_fixture_that_returned_it(suite, started, returned):
    suite.write(
        f"""
        from servers import *
        SERVER = tracked()

        @pytest.fixture(scope="class")
        def holder():
            yield {returned}
            with pytest.raises(ProcessLookupError):
                os.kill(pids()[0], 0)

        @pytest.mark.usefixtures("holder")
        class TestShared:
            def test_first(self, aitest_run):
                assert store(aitest_run, SERVER, "a") == "a"

            def test_second(self, aitest_run):
                assert store(aitest_run, SERVER, "b") == "ab"

        def test_outside(aitest_run):
            assert store(aitest_run, SERVER, "c") == "c"
        """
    )

    suite.run().assert_outcomes(passed=3)
    assert [is_running(pid) for pid in started()] == [False, False]


def test_the_widest_fixture_decides(suite, started):
    suite.write(
        """
        from servers import *

        @pytest.fixture(scope="session")
        def server():
            return tracked()

        @pytest.fixture(scope="class")
        def agent(server):
            agent = Agent(Script([]), servers=[server])
            yield agent
            agent.cleanup()

        class TestFirst:
            def test_it(self, aitest_run, agent):
                assert store(aitest_run, agent.mcp_servers[0], "a") == "a"

        class TestSecond:
            def test_it(self, aitest_run, agent):
                assert store(aitest_run, agent.mcp_servers[0], "b") == "ab"
        """
    )

    suite.run().assert_outcomes(passed=2)
    assert [is_running(pid) for pid in started()] == [False]


@pytest.mark.parametrize(
    ("scope", "starts"),
    [("run", 8), ("function", 4), ("class", 3), ("module", 2), ("session", 1)],
)
def test_an_explicit_scope_wins_over_the_fixtures(suite, started, scope, starts):
    suite.write(
        f"""
        from servers import *

        @pytest.fixture(scope="session")
        def server():
            return tracked(scope="{scope}")

        @pytest.fixture
        def run_twice(aitest_run, server):
            return lambda: [store(aitest_run, server, "a") for _ in range(2)] == ["a", "a"]
        """,
        "conftest.py",
    )
    suite.write(
        """
        class TestFirst:
            def test_one(self, run_twice): assert run_twice()
            def test_two(self, run_twice): assert run_twice()

        class TestSecond:
            def test_three(self, run_twice): assert run_twice()
        """
    )
    suite.write("def test_four(run_twice): assert run_twice()", "test_other.py")

    suite.run().assert_outcomes(passed=4)
    assert [is_running(pid) for pid in started()] == [False] * starts


def test_a_server_ends_before_the_fixtures_that_it_stands_on(suite, started):
    suite.write(
        """
        from servers import *

        @pytest.fixture
        def database():
            yield
            with pytest.raises(ProcessLookupError):
                os.kill(pids()[0], 0)

        def test_it(aitest_run, database):
            assert store(aitest_run, tracked(), "a") == "a"
        """
    )

    suite.run().assert_outcomes(passed=1)
    assert len(started()) == 1


def test_a_fixture_can_still_run_an_agent_in_its_teardown(suite, started):
    suite.write(
        """
        from servers import *

        @pytest.fixture
        def seeded(aitest_run):
            server = tracked()
            store(aitest_run, server, "a")
            yield server
            assert store(aitest_run, server, "c") == "abc"

        def test_it(aitest_run, seeded):
            assert store(aitest_run, seeded, "b") == "ab"
        """
    )

    suite.run().assert_outcomes(passed=1)
    assert [is_running(pid) for pid in started()] == [False]


def test_a_session_carries_history_and_servers_apart_for_each_parameter(suite, started):
    suite.write(
        """
        from servers import *
        SERVER = tracked()

        @pytest.mark.session("shopping")
        @pytest.mark.parametrize("key", ["a", "b"])
        class TestSession:
            def test_first(self, aitest_run, key):
                assert store(aitest_run, SERVER, key) == key

            def test_second(self, aitest_run, key):
                assert store(aitest_run, SERVER, "c") == key + "c"

            def test_third(self, aitest_run, key):
                result = aitest_run(Agent(Script(["done"])), "Recall")
                said = [message.content for message in result.messages if message.role == "user"]
                assert said == [f"Store {key}", "Store c", "Recall"]

        def test_afterwards():
            for pid in pids():
                with pytest.raises(ProcessLookupError):
                    os.kill(pid, 0)
        """
    )

    suite.run("--strict-markers").assert_outcomes(passed=7)
    assert len(started()) == 2
