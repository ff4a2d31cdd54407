"""`aitest compare` and `--aitest-baseline` tell regressions from noise."""

import json

import pytest

from support.reports.project import obey
from support.vendors import LightChat


@pytest.fixture
def compare(project, graded):
    def run(old, new, *words, status=0):
        names = project.save("old.json", graded(**old)), project.save("new.json", graded(**new))
        return project.aitest("compare", *names, *words, status=status)

    return run


def verdicts(ran):
    comparison = json.loads(ran.stdout)
    return comparison["verdict"], [test["verdict"] for test in comparison["tests"]]


def alike(count, row):
    return {f"n{index}": row for index in range(count)}


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("live-10-10", "live-2-10", "regressed"),
        ("live-2-10", "live-10-10", "improved"),
        ("live-10-10", "live-8-10", "inconclusive"),
        ("live-10-10", "live-10-10", "inconclusive"),
        ("live-1-1", "live-0-1", "inconclusive"),
        ("live-3-3", "live-0-3", "inconclusive"),
        ("live-4-4", "live-0-4", "regressed"),
        ("live-20-20", "outage", "inconclusive"),
        ("script-pass", "script-fail", "regressed"),
        ("script-fail", "script-pass", "improved"),
        ("script-fail", "script-fail", "unchanged"),
    ],
)
def test_one_test_gets_its_verdict_and_a_regression_exits_with_1(compare, old, new, verdict):
    ran = compare(
        {"a": old}, {"a": new}, "--json", status=int(verdict == "regressed" or new == "outage")
    )

    assert verdicts(ran) == (verdict, [verdict])


def test_a_drop_that_counts_alone_is_noise_among_many_tests(compare):
    steady = alike(20, "live-7-10")
    compare({"a": "live-10-10"}, {"a": "live-5-10"}, status=1)

    ran = compare(steady | {"a": "live-10-10"}, steady | {"a": "live-5-10"}, "--json")

    assert verdicts(ran) == ("inconclusive", ["inconclusive"] * 21)


def test_small_drops_in_many_tests_are_a_regression_of_the_suite(compare):
    ran = compare(alike(8, "live-9-10"), alike(8, "live-7-10"), "--json", status=1)

    assert verdicts(ran) == ("regressed", ["inconclusive"] * 8)
    said = compare(alike(8, "live-9-10"), alike(8, "live-7-10"), status=1).stdout
    assert "No single test has enough trials to show it, but together they pass less" in said


def test_improvements_do_not_hide_a_regression(compare):
    old = alike(5, "live-0-10") | {"broken": "script-pass"}
    new = alike(5, "live-10-10") | {"broken": "script-fail"}

    lines = compare(old, new, status=1).stdout.splitlines()

    assert lines[0].startswith("regressed")
    assert lines[1].startswith("  regressed: test_it.py::test_broken")


def test_changes_in_cost_and_calls_are_listed(compare):
    old, new = {"a": "looks", "b": "live-1-1"}, {"a": "takes", "b": "looks"}

    _, first, second = compare(old, new).stdout.splitlines()

    assert first.endswith("calls to look 1 → 0; calls to take 0 → 2 (p = 1.000)")
    assert "→ $0.0009" in second


def test_more_trials_are_no_change_in_cost(compare):
    comparison = json.loads(compare({"a": "live-1-1"}, {"a": "live-20-20"}, "--json").stdout)

    assert comparison["new"]["cost_usd"] == pytest.approx(comparison["old"]["cost_usd"])
    assert "cost" not in compare({"a": "live-1-1"}, {"a": "live-20-20"}).stdout


def test_tests_on_one_side_only_are_named_and_an_added_red_script_regresses(compare):
    old = {"kept": "script-pass", "gone": "script-pass", "paused": "script-pass"}
    new = {"kept": "script-pass", "fresh": "script-fail", "paused": "skipped"}

    comparison = json.loads(compare(old, new, "--json", status=1).stdout)

    assert comparison["added"] == comparison["added_failing"] == ["test_it.py::test_fresh"]
    assert comparison["removed"] == ["test_it.py::test_gone", "test_it.py::test_paused"]


def test_reports_that_share_no_test_are_refused(compare):
    assert "share no test" in compare({"a": "looks"}, {"b": "looks"}, status=2).stderr


def test_a_replay_that_turns_red_regresses_from_the_run_that_recorded_it(project, serve):
    project.use(serve(LightChat(respond=obey)))
    project.pytest("recorded", "--aitest-mode=record", "--aitest-json=old.json")
    project.pytest("recorded", "--aitest-mode=replay", "--aitest-json=new.json", WANTED="goodbye")

    ran = project.aitest("compare", "old.json", "new.json", "--json", status=1)

    assert verdicts(ran) == ("regressed", ["regressed"])


@pytest.mark.parametrize(("says", "status"), [("yes", 0), ("no", 1)])
def test_a_regression_from_the_baseline_fails_a_run_that_would_pass(
    finished, project, says, status
):
    baseline = f"--aitest-baseline={finished('rates').path / 'report.json'}"
    flags = ["--aitest-min-pass-rate=0", "--aitest-json=report.json", "--aitest-md=report.md"]

    ran = project.pytest("rates", "-k", "script-pass", baseline, *flags, SAYS=says)

    verdict = "regressed" if status else "unchanged"
    assert ran.returncode == status, ran.stdout
    assert f"against the baseline: {verdict}" in ran.stdout
    assert project.load()["comparison"]["verdict"] == verdict
    assert f"Against the baseline: {verdict}" in project.text("report.md")


def test_a_baseline_that_shares_no_test_cannot_pass(graded, project):
    project.save("old.json", graded(a="script-pass"))
    project.save("new.json", graded(b="script-pass"))

    ran = project.aitest("report", "new.json", "--baseline", "old.json", status=1)

    assert "no test" in ran.stderr


def test_a_damaged_baseline_is_refused_before_any_test_runs(project):
    (project.path / "old.json").write_text('{"tests": [')

    ran = project.pytest("killed", "--aitest-baseline=old.json")

    assert ran.returncode == pytest.ExitCode.USAGE_ERROR
    assert "old.json" in ran.stderr
