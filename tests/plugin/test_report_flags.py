"""What pytest adds to the reports: JUnit properties, and the summary's model and prompt."""

from xml.etree import ElementTree

import pytest

AGENT_TEST = """
    def ping(): "Answers."

    def test_agent(aitest_run, record_property):
        record_property("own", "kept")
        steps = [call("ping"), Reply(text="pong", usage={"prompt": 30, "completion": 12})]
        assert aitest_run(Agent(Script(steps), name="<pinger> \\x1b\\ud83d", tools=[ping]), "Go")

    def test_plain():
        assert 1 + 1 == 2
"""
HOOK = "def pytest_aitest_analysis_prompt(config): return 'Rhyme, says the hook.'"


def properties(suite):
    return {
        case.get("name"): [(item.get("name"), item.get("value")) for item in case.iter("property")]
        for case in ElementTree.parse(suite.path / "junit.xml").iter("testcase")
    }


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_junit_has_the_agents_figures(suite, workers):
    suite.write(AGENT_TEST)

    suite.run(workers, "--junitxml=junit.xml").assert_outcomes(passed=2)

    found = properties(suite)
    figures = dict(found["test_agent"])
    assert figures["aitest.agent.name"].startswith("<pinger> ")
    assert {"aitest.model", "aitest.turns", "aitest.cost_usd"} <= figures.keys()
    tokens = [figures[f"aitest.tokens.{kind}"] for kind in ("input", "output", "total")]
    assert tokens == ["30", "12", "42"]
    assert (figures["aitest.tools.called"], figures["aitest.success"]) == ("ping", "true")
    assert (figures["own"], found["test_plain"]) == ("kept", [])


def test_junit_has_one_case_for_all_trials(suite):
    suite.write(AGENT_TEST)

    suite.run("--aitest-trials=3", "--junitxml=junit.xml").assert_outcomes(passed=2)

    found = properties(suite)["test_agent"]
    assert len(found) == len(dict(found))
    assert {("own", "kept"), ("aitest.tokens.total", "126")} <= set(found)


def test_each_report_is_written_and_named(suite):
    suite.write(AGENT_TEST)

    ran = suite.run("--aitest-html=out/r.html", "--aitest-md=out/r.md", "-n2")

    assert ran.ret == 0
    for name, content in {"r.html": "test_it.py::test_agent", "r.md": "1 passed"}.items():
        path = suite.path / "out" / name
        assert content in path.read_text(encoding="utf-8")
        assert str(path) in ran.stdout.str()


@pytest.mark.parametrize(
    ("flags", "instructions"),
    [([], "Rhyme, says the hook."), (["--aitest-analysis-prompt=own.md"], "Sing, says the file.")],
)
def test_the_summary_takes_the_flags_prompt_then_the_hooks(suite, model, flags, instructions):
    model.queue("All is well.")
    suite.write(AGENT_TEST)
    suite.write(HOOK, "conftest.py")
    suite.write("Sing, says the file.", "own.md")

    ran = suite.run(
        "--aitest-summary-model=openai/writer",
        "--aitest-md=r.md",
        "--aitest-print-analysis-prompt",
        *flags,
    )

    (request,) = model.requests
    assert (ran.ret, request.body["model"]) == (0, "writer")
    assert instructions in request.body["messages"][0]["content"]
    assert instructions in ran.outlines
    assert "All is well." in (suite.path / "r.md").read_text(encoding="utf-8")


def test_the_summary_is_the_judges_to_write_when_no_model_is_named(suite, model):
    model.queue("All is well.")
    suite.write(AGENT_TEST)

    suite.run("--aitest-summary", "--aitest-md=r.md")

    assert [request.body["model"] for request in model.requests] == ["gpt-6.1-terra"]


def test_the_printed_prompt_is_the_built_in_one_that_the_model_gets(suite, model):
    model.queue("All is well.")
    suite.write(AGENT_TEST)

    printed = suite.run("--aitest-print-analysis-prompt", "--collect-only")
    suite.run("--aitest-summary", "--aitest-model=openai/writer", "--aitest-md=r.md")

    (request,) = model.requests
    assert request.body["messages"][0]["content"].strip() in printed.stdout.str()


@pytest.mark.parametrize("body", ["1 / 0", "return 7"])
def test_a_broken_hook_fails_the_run_and_costs_no_report(suite, model, body):
    model.queue("All is well.")
    suite.write(AGENT_TEST)
    suite.write(f"def pytest_aitest_analysis_prompt(): {body}", "conftest.py")

    ran = suite.run("--aitest-summary-model=openai/writer", "--aitest-md=r.md")

    assert ran.ret == pytest.ExitCode.TESTS_FAILED
    ran.stdout.fnmatch_lines(["pytest_aitest_analysis_prompt failed: *"])
    assert "All is well." in (suite.path / "r.md").read_text(encoding="utf-8")
