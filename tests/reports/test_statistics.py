"""Every figure that rests on statistics, against SciPy."""

import itertools
import json
import math
import random

import pytest
from scipy import stats

from pytest_aitest import Agent, Script

COUNTS = [(0, 1), (1, 1), (0, 7), (3, 7), (7, 7), (1, 40), (39, 40), (120, 200)]


def wilson(passes, n):
    return tuple(stats.binomtest(passes, n).proportion_ci(0.95, method="wilson"))


def fisher(old, new):
    """The chance of a drop at least this large."""
    table = [[passes, n - passes] for passes, n in (new, old)]
    return stats.fisher_exact(table, alternative="less").pvalue


def row(counts):
    return "live-{}-{}".format(*counts)


@pytest.fixture
def compared(project, graded):
    """The JSON of `aitest compare` for tests with these old and new counts."""

    def compare(pairs):
        for side, name in enumerate(["old.json", "new.json"]):
            tests = {f"n{index}": row(pair[side]) for index, pair in enumerate(pairs)}
            project.save(name, graded(**tests))
        return json.loads(
            project.aitest("compare", "--json", "old.json", "new.json", status=None).stdout
        )

    return compare


@pytest.mark.parametrize(("passes", "n"), COUNTS)
def test_the_interval_and_the_estimates_of_trials(aitest_run, passes, n):
    seen = itertools.count()

    trials = aitest_run.trials(Agent(Script(["ok"])), "Go", n, check=lambda _: next(seen) < passes)

    assert trials.interval == pytest.approx(wilson(passes, n), abs=1e-12)
    for k in range(1, n + 1):
        drawn = stats.hypergeom(n, passes, k)
        assert trials.pass_at(k) == pytest.approx(1 - drawn.pmf(0), abs=1e-12)
        assert trials.pass_hat(k) == pytest.approx(drawn.pmf(k), rel=1e-9)


def test_the_intervals_of_a_report(finished):
    report = finished("rates").load()
    live = [test for test in report["tests"] if "[live-" in test["name"]]

    assert len(live) == 17
    for test in live:
        passes, n = map(int, test["name"][:-1].split("-")[1:])
        assert test["samples"]["passed"] == passes
        assert test["samples"]["interval"] == pytest.approx(wilson(passes, n), abs=1e-12)
    for agent in report["analysis"]["agents"]:
        expected = wilson(agent["passed"], agent["passed"] + agent["failed"])
        assert agent["interval"] == pytest.approx(expected, abs=1e-12)


def test_a_tests_p_value_is_fishers_in_the_direction_of_the_change(compared):
    counts = [(0, 1), (1, 1), (3, 7), (0, 10), (8, 10), (12, 20), (20, 20)]
    pairs = list(itertools.product(counts, repeat=2))

    found = [test["p_value"] for test in compared(pairs)["tests"]]

    assert found == pytest.approx([min(fisher(a, b), fisher(b, a)) for a, b in pairs], rel=1e-9)


def test_the_p_values_are_adjusted_by_holms_method(compared):
    pairs = [((10, 10), (passes, 10)) for passes in (5, 0, 9, 2, 2, 6)]
    raw = [fisher(*pair) for pair in pairs]
    ranked = sorted(raw)
    steps = [(len(raw) - rank) * p for rank, p in enumerate(ranked)]

    found = [test["adjusted_p_value"] for test in compared(pairs)["tests"]]

    assert found == pytest.approx([min(1, max(steps[: ranked.index(p) + 1])) for p in raw])


@pytest.mark.parametrize("seed", range(3))
def test_the_suites_p_value_is_the_exact_one_stratified_by_test(compared, seed):
    chance = random.Random(seed)
    counts = [(1, 1), (0, 3), (3, 7), (5, 10), (8, 10), (10, 10), (12, 20)]
    pairs = [chance.sample(counts, 2) for _ in range(4)]
    # With each test's totals fixed, its new passes are hypergeometric.
    strata = [stats.hypergeom(n + m, a + b, m).pmf(range(m + 1)) for (a, n), (b, m) in pairs]
    seen = sum(new[0] for _, new in pairs)
    ways = [
        (sum(passes for passes, _ in way), math.prod(p for _, p in way))
        for way in itertools.product(*map(enumerate, strata))
    ]
    lower = sum(p for passes, p in ways if passes <= seen)
    upper = sum(p for passes, p in ways if passes >= seen)

    assert compared(pairs)["p_value"] == pytest.approx(min(lower, upper), rel=1e-9)


def test_single_samples_give_mcnemars_exact_test(compared):
    passed, failed = (1, 1), (0, 1)
    pairs = [(passed, failed)] * 9 + [(failed, passed)] * 2 + [(passed, passed)] * 5

    expected = stats.binomtest(2, 11, alternative="less").pvalue
    assert compared(pairs)["p_value"] == pytest.approx(expected)
