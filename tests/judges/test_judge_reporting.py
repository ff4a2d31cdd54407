"""Judges in pytest's output, in the report and in cassettes."""

import pytest

from support.judges.answers import NO, YES, scores, verdict
from support.vendors import Reply, Usage


def test_a_failed_verdict_shows_the_judges_whole_reasoning(suite, openai):
    suite.write("def test_it(llm_assert): assert llm_assert('Go away', 'Is polite')")
    openai.queue(verdict(False, "It is curt. " * 30 + "Nobody would call it polite."))
    outcome = suite.run("--aitest-json=report.json")
    outcome.assert_outcomes(failed=1)
    outcome.stdout.fnmatch_lines(
        ['judge: "Is polite" does not hold', "*Nobody would call it polite.", "*judged: Go away"]
    )
    [check] = suite.report()["tests"][0]["assertions"]
    assert (check["type"], check["passed"]) == ("llm_assert", False)


def test_a_judges_spending_is_reported_apart_with_its_second_try(suite, openai):
    suite.write("""
        def test_it(aitest_run, judge):
            assert judge(aitest_run(Agent(Provider("openai/gpt-5-mini")), "Hi"), "Greets")
    """)
    openai.queue("Hello", Reply("Yes", usage=Usage(1000, 1)), Reply(YES, usage=Usage(2000, 1)))
    outcome = suite.run("--aitest-json=report.json")
    outcome.stdout.fnmatch_lines(["1 run (1 live) · 15 tokens*", "2 judge calls · 3,002 tokens*"])
    report = suite.report()
    assert report["summary"]["total_tokens"] == 15
    assert report["summary"]["total_cost_usd"] < report["summary"]["judges"]["known_cost_usd"]


def test_a_broken_judge_is_an_error_in_the_report_not_a_failure(suite, openai):
    suite.write("def test_it(llm_assert): assert not llm_assert('Go away', 'Is rude')")
    openai.queue("No.", "No!")
    outcome = suite.run("--aitest-json=report.json")
    assert outcome.ret == pytest.ExitCode.TESTS_FAILED
    outcome.stdout.no_fnmatch_line("*pytest_aitest/*")
    [test] = suite.report()["tests"]
    assert (test["outcome"], test["assertions"]) == ("error", [])


def test_a_missed_threshold_is_on_the_record(suite, openai):
    suite.write("""
        def test_it(llm_score):
            assert_score(llm_score("Go away", [ScoringDimension("tone", "Warm")]), min_total=4)
    """)
    openai.queue(scores(tone=1))
    suite.run("--aitest-json=report.json").assert_outcomes(failed=1)
    [missed] = [c for c in suite.report()["tests"][0]["assertions"] if not c["passed"]]
    assert "at least 4, got 1" in missed["message"]


def test_only_the_warning_level_warns(suite):
    suite.write(f"""
        @pytest.mark.parametrize("level", ["info", "warning"])
        def test_it(aitest_run, level):
            detection = ClarificationDetection(True, ClarificationLevel(level))
            script = Script([f"Which {{level}}?", {YES!r}])
            assert aitest_run(Agent(script, clarification_detection=detection), "Go")
    """)
    outcome = suite.run()
    outcome.assert_outcomes(passed=2, warnings=1)
    outcome.stdout.fnmatch_lines(["*warnings summary*", "*Which warning?*"])


def test_verdicts_are_replayed_and_a_new_criterion_is_a_miss(suite, openai, monkeypatch):
    source = """
        def test_it(llm_assert):
            assert llm_assert("Hello", "Greets")
            assert not llm_assert("Hello", "Is Dutch")
    """
    suite.write(source)
    openai.queue("Yes.", YES, NO)
    suite.run("--aitest-mode=record").assert_outcomes(passed=1)
    monkeypatch.delenv("OPENAI_API_KEY")
    suite.run("--aitest-mode=replay").assert_outcomes(passed=1)
    suite.write(source.replace("Greets", "Is warm"))
    suite.run("--aitest-mode=replay").stdout.fnmatch_lines(["E*ReplayError*", "E*Is warm*"])
    assert len(openai.requests) == 3
