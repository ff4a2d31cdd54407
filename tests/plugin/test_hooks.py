"""The `pytest_aitest_*` hooks."""

import json

import pytest


@pytest.fixture
def heard(suite):
    """Implements every hook, and returns a reader of what they were told."""
    suite.write(
        """
        import json

        def note(*event):
            with open("events", "a") as file:
                print(json.dumps(event), file=file)

        def pytest_aitest_before_run(agent, prompt):
            note("before", agent.name, prompt)

        def pytest_aitest_on_tool_call(agent, tool_name, arguments, result):
            note("tool", agent.name, tool_name, arguments, result)

        def pytest_aitest_after_run(agent, prompt, result):
            note("after", agent.name, prompt, result.final_response)

        def pytest_aitest_on_failure(agent, prompt, result, error):
            reply = None if result is None else result.final_response
            note("failure", agent.name, prompt, reply, type(error).__name__)
        """,
        "conftest.py",
    )
    return lambda: [json.loads(line) for line in (suite.path / "events").read_text().splitlines()]


def test_hooks_follow_a_run_with_its_expanded_prompt(suite, heard):
    suite.write(
        """
        def add(a: int, b: int) -> int:
            return a + b

        def test_it(aitest_run):
            clerk = Agent(Script([call("add", a=1, b=2), "3"]), name="clerk", tools=[add])
            boss = Agent(Script([call("clerk", task="Add"), "It is 3"]), "boss", subagents=[clerk])
            assert aitest_run(boss, "Add {{what}}", variables={"what": "1 and 2"})
        """
    )

    suite.run().assert_outcomes(passed=1)

    assert heard() == [
        ["before", "boss", "Add 1 and 2"],
        ["tool", "clerk", "add", {"a": 1, "b": 2}, "3"],
        ["tool", "boss", "clerk", {"task": "Add"}, "3"],
        ["after", "boss", "Add 1 and 2", "It is 3"],
    ]


def test_the_failure_hook_gets_the_last_run_of_a_failing_test_only(suite, heard):
    suite.write(
        """
        AGENT = Agent(Script(["one", "two"]), name="ada")

        def test_fails(aitest_run):
            aitest_run(AGENT, "First")
            assert not aitest_run(AGENT, "Second")

        def test_cannot_start(aitest_run):
            aitest_run(Agent(Provider("nobody/model"), name="bob"), "Third")

        def test_skips(aitest_run):
            aitest_run(AGENT, "Fourth")
            pytest.skip()
        """
    )

    suite.run().assert_outcomes(failed=2, skipped=1)

    first, second = [event[1:] for event in heard() if event[0] == "failure"]
    assert first == ["ada", "Second", "two", "AssertionError"]
    assert (second[:2], second[3]) == (["bob", "Third"], "ConfigError")


def test_a_hook_that_raises_fails_only_its_test(suite):
    suite.write(
        """
        def pytest_aitest_before_run(prompt):
            assert prompt != "Forbidden", "not that prompt"
        """,
        "conftest.py",
    )
    suite.write(
        """
        @pytest.mark.parametrize("prompt", ["Forbidden", "Allowed"])
        def test_it(aitest_run, prompt):
            assert aitest_run(Agent(Script(["done"])), prompt)
        """
    )

    ran = suite.run()

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["E * AssertionError: not that prompt"])
