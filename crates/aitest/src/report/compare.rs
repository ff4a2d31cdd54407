//! Two suites, with changes told apart from noise.
//!
//! A regression can be raised by a single test or by the suite as a whole. Each way gets half of the
//! 5% that false alarms may have, and the single tests share their half by Holm's correction.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::significance;
use super::stats::Tally;
use super::{Outcome, Suite, TestRecord};
use crate::record::{Run, Source};
use crate::support::{json, text};

const LEVEL: f64 = 0.025;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Regressed,
    Improved,
    Inconclusive,
    /// Only what is scripted or replayed can be known to be the same.
    Unchanged,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(json::text(&json::value(self)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(crate) verdict: Verdict,
    /// One-sided, in the direction of the change, over all tests that were live.
    pub(crate) p_value: f64,
    pub(crate) old: Side,
    pub(crate) new: Side,
    pub(crate) tests: Vec<Change>,
    pub(crate) added: Vec<String>,
    pub(crate) removed: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) name: String,
    pub(crate) verdict: Verdict,
    deterministic: bool,
    /// One-sided, in the direction of the change; `None` for a deterministic test.
    p_value: Option<f64>,
    adjusted_p_value: Option<f64>,
    pub(crate) old: Side,
    pub(crate) new: Side,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Side {
    #[serde(flatten)]
    pub(crate) tally: Tally,
    /// For one pass through the tests: the mean of each test's samples.
    cost_usd: Option<f64>,
    /// The mean number of calls to each tool, likewise.
    calls: BTreeMap<String, f64>,
}

impl Side {
    fn of<'a>(tests: impl IntoIterator<Item = &'a TestRecord>) -> Self {
        let mut side =
            Self { tally: Tally::default(), cost_usd: Some(0.0), calls: BTreeMap::new() };
        for test in tests {
            let samples = test.trials.len().max(1) as f64;
            side.tally += test.tally();
            side.cost_usd = side
                .cost_usd
                .zip(test.runs.iter().map(Run::cost_usd).sum::<Option<f64>>())
                .map(|(sum, cost)| sum + cost / samples);
            for call in test.runs.iter().flat_map(Run::all_tool_calls) {
                *side.calls.entry(call.name.clone()).or_default() += 1.0 / samples;
            }
        }
        side
    }

    /// How the cost and the calls differ from `old`, in words.
    pub(crate) fn changes_from(&self, old: &Self) -> Vec<String> {
        let (before, now) = (text::dollars(old.cost_usd), text::dollars(self.cost_usd));
        let rounding = old
            .cost_usd
            .zip(self.cost_usd)
            .is_some_and(|(old, new)| (old - new).abs() <= 0.01 * old);
        let tools: BTreeSet<&String> = old.calls.keys().chain(self.calls.keys()).collect();
        let calls = tools.into_iter().filter_map(|tool| {
            let [before, now] = [old, self]
                .map(|side| (side.calls.get(tool).unwrap_or(&0.0) * 10.0).round() / 10.0);
            (before != now).then(|| format!("calls to {} {before} → {now}", text::brief(tool, 80)))
        });
        (before != now && !rounding)
            .then(|| format!("cost {before} → {now}"))
            .into_iter()
            .chain(calls.take(8))
            .collect()
    }
}

fn is_live(test: &TestRecord) -> bool {
    test.runs
        .iter()
        .chain(&test.judge_runs)
        .flat_map(Run::attempts_with_subagents)
        .any(|attempt| attempt.source == Source::Live)
}

/// A verdict, its p-value, and that value after correction.
type Weighed = (Verdict, f64, f64);

/// The verdict and the p-value of the whole, and the weighing of each pair.
fn weigh(pairs: &[(Tally, Tally)]) -> ((Verdict, f64), Vec<Weighed>) {
    let both_ways = |pairs: &[(Tally, Tally)]| {
        (
            significance::chance_of_drop(pairs.iter().copied()),
            significance::chance_of_drop(pairs.iter().map(|(old, new)| (*new, *old))),
        )
    };
    let verdict = |drop: f64, rise: f64| match () {
        () if drop <= LEVEL => Verdict::Regressed,
        () if rise <= LEVEL => Verdict::Improved,
        () => Verdict::Inconclusive,
    };
    let (drops, rises): (Vec<f64>, Vec<f64>) = pairs.chunks(1).map(both_ways).unzip();
    let adjusted =
        significance::holm(&drops).into_iter().zip(significance::holm(&rises)).enumerate();
    let each = adjusted.map(|(i, (drop, rise))| {
        (
            verdict(drop, rise),
            drops[i].min(rises[i]),
            if drops[i] <= rises[i] { drop } else { rise },
        )
    });
    let (drop, rise) = both_ways(pairs);
    ((verdict(drop, rise), drop.min(rise)), each.collect())
}

impl Comparison {
    pub(crate) fn of(old: &Suite, new: &Suite) -> Self {
        fn ran(suite: &Suite) -> impl Iterator<Item = &TestRecord> {
            suite.tests.iter().filter(|test| {
                !matches!(test.ending.outcome, Outcome::Skipped | Outcome::Interrupted)
            })
        }
        let mut earlier: HashMap<&str, &TestRecord> =
            ran(old).map(|test| (&*test.name, test)).collect();
        let (mut shared, mut added) = (Vec::new(), Vec::new());
        for test in ran(new) {
            match earlier.remove(&*test.name) {
                Some(before) => shared.push((before, test)),
                None => added.push(test.name.clone()),
            }
        }
        // A replay is deterministic against the live run that recorded it too.
        let deterministic = |(old, new): &(&TestRecord, &TestRecord)| {
            let fixed =
                new.cassette.is_some() || new.runs.iter().any(|run| run.replies().next().is_some());
            !is_live(new) && (fixed || (!is_live(old) && !old.runs.is_empty()))
        };
        let live: Vec<_> = shared
            .iter()
            .filter(|pair| !deterministic(pair))
            .map(|(old, new)| (old.tally(), new.tally()))
            .collect();
        let ((overall, p_value), each) = weigh(&live);
        let mut each = each.into_iter();
        let change = |pair: &(&TestRecord, &TestRecord)| {
            let weighed = if deterministic(pair) { None } else { each.next() };
            let outright = match [pair.0, pair.1].map(|test| test.ending.outcome == Outcome::Passed)
            {
                [true, false] => Verdict::Regressed,
                [false, true] => Verdict::Improved,
                _ => Verdict::Unchanged,
            };
            Change {
                name: pair.1.name.clone(),
                verdict: weighed.map_or(outright, |weighed| weighed.0),
                deterministic: weighed.is_none(),
                p_value: weighed.map(|weighed| weighed.1),
                adjusted_p_value: weighed.map(|weighed| weighed.2),
                old: Side::of([pair.0]),
                new: Side::of([pair.1]),
            }
        };
        let tests: Vec<Change> = shared.iter().map(change).collect();
        let found = |verdict: &Verdict| {
            overall == *verdict || tests.iter().any(|test| test.verdict == *verdict)
        };
        let otherwise = if live.is_empty() && !tests.is_empty() {
            Verdict::Unchanged
        } else {
            Verdict::Inconclusive
        };
        let mut removed: Vec<String> = earlier.into_keys().map(str::to_owned).collect();
        removed.sort();
        Self {
            verdict: [Verdict::Regressed, Verdict::Improved]
                .into_iter()
                .find(found)
                .unwrap_or(otherwise),
            p_value,
            old: Side::of(shared.iter().map(|pair| pair.0)),
            new: Side::of(shared.iter().map(|pair| pair.1)),
            tests,
            added,
            removed,
        }
    }

    /// The verdict, then each test in which anything changed, regressions first.
    pub(crate) fn lines(&self) -> Vec<String> {
        let moved = |old: &Side, new: &Side| {
            let passes = |side: &Side| {
                let errors = if side.tally.errors > 0 {
                    format!(" and {}", text::count(side.tally.errors, "error"))
                } else {
                    String::new()
                };
                format!("{}/{}{errors}", side.tally.passed, side.tally.decided())
            };
            std::iter::once(format!("passed {} → {}", passes(old), passes(new)))
                .chain(new.changes_from(old))
                .collect::<Vec<_>>()
                .join("; ")
        };
        let chance = |p: Option<f64>| {
            p.map(|p| if p < 0.001 { " (p < 0.001)".to_owned() } else { format!(" (p = {p:.3})") })
                .unwrap_or_default()
        };
        let any_live = self.tests.iter().any(|test| !test.deterministic);
        let shared = text::count(self.tests.len(), "shared test");
        let mut lines = vec![format!(
            "{} over {shared}: {}{}",
            self.verdict,
            moved(&self.old, &self.new),
            chance(any_live.then_some(self.p_value))
        )];
        let mut changed: Vec<&Change> = self
            .tests
            .iter()
            .filter(|t| {
                t.old.tally != t.new.tally
                    || t.verdict == Verdict::Regressed
                    || !t.new.changes_from(&t.old).is_empty()
            })
            .collect();
        changed.sort_by_key(|test| test.verdict as u8);
        for test in changed {
            lines.push(format!(
                "  {}: {}: {}{}",
                test.verdict,
                text::brief(&test.name, 200),
                moved(&test.old, &test.new),
                chance(test.adjusted_p_value)
            ));
        }
        for (heading, names) in [("added", &self.added), ("removed", &self.removed)]
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
        {
            lines.push(format!("  {heading}: {}", text::list(names)));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The share of 1,000 simulated suites in which a regression is raised when every pass rate falls by `drop`.
    fn alarms(tests: usize, trials: usize, drop: f64) -> f64 {
        let mut random = StdRng::seed_from_u64(7);
        let raised = (0..1000).filter(|_| {
            let pair = |_| {
                let rate = random.random_range(0.4..1.0);
                let [old, new] = [rate, rate - drop].map(|rate| {
                    let passed = (0..trials).filter(|_| random.random_bool(rate)).count();
                    Tally { passed, failed: trials - passed, errors: 0 }
                });
                (old, new)
            };
            let ((overall, _), each) = weigh(&(0..tests).map(pair).collect::<Vec<_>>());
            overall == Verdict::Regressed
                || each.iter().any(|(verdict, ..)| *verdict == Verdict::Regressed)
        });
        raised.count() as f64 / 1000.0
    }

    #[test]
    fn at_most_one_in_twenty_unchanged_suites_raises_an_alarm() {
        for (tests, trials) in [(1, 100), (5, 40), (20, 10), (50, 1)] {
            let share = alarms(tests, trials, 0.0);
            println!("{tests} tests of {trials} trials: {share}");
            assert!(share <= 0.05, "{tests} tests of {trials} trials: {share}");
        }
    }

    #[test]
    fn a_real_drop_is_found() {
        assert!(alarms(20, 10, 0.2) > 0.95);
    }
}
