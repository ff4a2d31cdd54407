//! Compares two suites, and tells significant changes from noise.
//!
//! A regression can be raised by a single test or by the suite as a whole. Each way gets half of the
//! 5% false-alarm rate, and the single tests share their half by Holm's correction.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::record::{Run, Source, Usage};
use crate::results::{Change, ChangeVerdict, Comparison, Outcome, Side, Suite, TestRecord};
use crate::stats::{Tally, significance};
use crate::support::text;

const LEVEL: f64 = 0.025;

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
}

fn is_live(test: &TestRecord) -> bool {
    test.runs
        .iter()
        .chain(&test.judge_runs)
        .flat_map(Run::attempts_with_subagents)
        .any(|attempt| attempt.source == Source::Live)
}

/// Whether its outcome owes nothing to chance.
fn is_fixed(test: &TestRecord) -> bool {
    let answered = test.runs.iter().any(|run| run.replies().next().is_some());
    !is_live(test) && (test.cassette.is_some() || answered)
}

/// A replay is deterministic against the live run that recorded it too, but is a sample beside another recording.
fn is_deterministic(old: &TestRecord, new: &TestRecord) -> bool {
    if old.ending.outcome == new.ending.outcome && replays_another_recording(old, new) {
        return false;
    }
    is_fixed(new) || (!is_live(new) && !is_live(old) && !old.runs.is_empty())
}

/// Told by what volatile values leave alone: the passes, and the usage and the tools of each reply.
fn replays_another_recording(old: &TestRecord, new: &TestRecord) -> bool {
    fn replies(test: &TestRecord) -> impl Iterator<Item = (Option<Usage>, Vec<&String>)> {
        let replies = test.runs.iter().flat_map(Run::replies);
        replies.map(|reply| (reply.usage, reply.calls.iter().map(|call| &call.name).collect()))
    }
    let is_replayed = new.runs.iter().any(|run| run.source() == Source::Cassette);
    let is_comparable = !new.trials.is_empty() || new.ending.outcome == Outcome::Passed;
    is_replayed && is_comparable && (old.tally() != new.tally() || !replies(old).eq(replies(new)))
}

fn gaps(old: &Suite, new: &Suite, shared: &[(&TestRecord, &TestRecord)]) -> Vec<String> {
    let mut gaps = Vec::new();
    for (side, suite) in [("the baseline", old), ("the new run", new)] {
        if suite.cut_short || suite.count(Outcome::Interrupted) > 0 {
            gaps.push(format!("{side} stopped before all of its tests had run"));
        }
    }
    // Its samples do not say why it failed.
    let is_unexplained = |test: &TestRecord| {
        let Tally { failed, errors, .. } = test.tally();
        test.ending.outcome != Outcome::Passed && failed + errors == 0
    };
    for (_, test) in
        shared.iter().filter(|(old, new)| is_unexplained(new) && !is_deterministic(old, new))
    {
        gaps.push(format!(
            "{} fails although each of its trials passed; check them with check=",
            test.name
        ));
    }
    let is_mostly_errors = |tally: Tally| tally.errors > tally.decided();
    let is_limited = |test: &&TestRecord| {
        test.ending.outcome == Outcome::Skipped && !test.rate_limit_skips().is_empty()
    };
    let limited = |suite: &Suite| -> Vec<String> {
        suite.tests.iter().filter(is_limited).map(|test| test.name.clone()).collect()
    };
    // A scripted or replayed test that turns into an error has regressed, which needs no more evidence.
    let unknown = shared
        .iter()
        .filter(|(old, new)| is_mostly_errors(new.tally()) && !is_deterministic(old, new));
    let now: Vec<String> = unknown.map(|(_, new)| new.name.clone()).chain(limited(new)).collect();
    // A few gaps in a baseline matter only for the tests that now fail.
    let mut before = limited(old);
    let whole: Tally = shared.iter().map(|(old, _)| old.tally()).sum();
    let is_hollow = is_mostly_errors(Tally { errors: whole.errors + before.len(), ..whole });
    let failing: HashSet<&String> = ran(new)
        .filter(|test| test.ending.outcome != Outcome::Passed)
        .map(|test| &test.name)
        .collect();
    before.extend(
        shared
            .iter()
            .filter(|(old, _)| is_mostly_errors(old.tally()))
            .map(|(old, _)| old.name.clone()),
    );
    before.retain(|name| is_hollow || failing.contains(name));
    for (side, names) in [("the baseline", before), ("the new run", now)] {
        if !names.is_empty() {
            gaps.push(format!(
                "in {side}, outages or errors left no fair sample of {}",
                text::list(names)
            ));
        }
    }
    gaps
}

/// The one-sided p-values of a change in each direction.
#[derive(Clone, Copy)]
struct PValues {
    drop: f64,
    rise: f64,
}

impl PValues {
    fn of(pairs: &[(Tally, Tally)]) -> Self {
        Self {
            drop: significance::chance_of_drop(pairs.iter().copied()),
            rise: significance::chance_of_drop(pairs.iter().map(|(old, new)| (*new, *old))),
        }
    }

    fn verdict(self) -> ChangeVerdict {
        if self.drop <= LEVEL {
            ChangeVerdict::Regressed
        } else if self.rise <= LEVEL {
            ChangeVerdict::Improved
        } else {
            ChangeVerdict::Inconclusive
        }
    }

    fn p_value(self) -> f64 {
        self.drop.min(self.rise)
    }
}

/// The result of the significance test for one live test.
#[derive(Clone, Copy)]
struct Significance {
    verdict: ChangeVerdict,
    p_value: f64,
    adjusted_p_value: f64,
}

fn weigh_each(pairs: &[(Tally, Tally)]) -> Vec<Significance> {
    let each: Vec<PValues> = pairs.chunks(1).map(PValues::of).collect();
    let drops = significance::holm(&each.iter().map(|own| own.drop).collect::<Vec<_>>());
    let rises = significance::holm(&each.iter().map(|own| own.rise).collect::<Vec<_>>());
    let adjusted = drops.into_iter().zip(rises).map(|(drop, rise)| PValues { drop, rise });
    let weighed = each.iter().zip(adjusted).map(|(own, adjusted)| Significance {
        verdict: adjusted.verdict(),
        p_value: own.p_value(),
        adjusted_p_value: if own.drop <= own.rise { adjusted.drop } else { adjusted.rise },
    });
    weighed.collect()
}

impl Change {
    /// `weighed` is `None` for a deterministic test, whose outcomes are compared directly.
    fn of(old: &TestRecord, new: &TestRecord, weighed: Option<Significance>) -> Self {
        let outright = match [old, new].map(|test| test.ending.outcome == Outcome::Passed) {
            [true, false] => ChangeVerdict::Regressed,
            [false, true] => ChangeVerdict::Improved,
            _ => ChangeVerdict::Unchanged,
        };
        Self {
            name: new.name.clone(),
            verdict: weighed.map_or(outright, |weighed| weighed.verdict),
            deterministic: weighed.is_none(),
            p_value: weighed.map(|weighed| weighed.p_value),
            adjusted_p_value: weighed.map(|weighed| weighed.adjusted_p_value),
            old: Side::of([old]),
            new: Side::of([new]),
        }
    }
}

fn ran(suite: &Suite) -> impl Iterator<Item = &TestRecord> {
    suite
        .tests
        .iter()
        .filter(|test| !matches!(test.ending.outcome, Outcome::Skipped | Outcome::Interrupted))
}

impl Comparison {
    pub(crate) fn of(old: &Suite, new: &Suite) -> Self {
        let mut earlier: HashMap<&str, &TestRecord> =
            ran(old).map(|test| (&*test.name, test)).collect();
        let (mut shared, mut added, mut added_failing) = (Vec::new(), Vec::new(), Vec::new());
        for test in ran(new) {
            match earlier.remove(&*test.name) {
                Some(before) => shared.push((before, test)),
                None => {
                    added.push(test.name.clone());
                    let is_red = test.ending.outcome != Outcome::Passed;
                    if is_red && !is_live(test) && (is_fixed(test) || !test.runs.is_empty()) {
                        added_failing.push(test.name.clone());
                    }
                }
            }
        }
        let mut removed: Vec<String> = earlier.into_keys().map(str::to_owned).collect();
        removed.sort();

        let live: Vec<(Tally, Tally)> = shared
            .iter()
            .filter(|(old, new)| !is_deterministic(old, new))
            .map(|(old, new)| (old.tally(), new.tally()))
            .collect();
        let (overall, mut each) = (PValues::of(&live), weigh_each(&live).into_iter());
        let mut tests: Vec<Change> = Vec::new();
        for &(old, new) in &shared {
            let weighed = if is_deterministic(old, new) { None } else { each.next() };
            tests.push(Change::of(old, new, weighed));
        }
        let gaps = gaps(old, new, &shared);
        let found = |verdict: &ChangeVerdict| match verdict {
            ChangeVerdict::Regressed if !added_failing.is_empty() => true,
            ChangeVerdict::Improved if !gaps.is_empty() => false,
            _ => overall.verdict() == *verdict || tests.iter().any(|test| test.verdict == *verdict),
        };
        let otherwise = if live.is_empty() && !tests.is_empty() && gaps.is_empty() {
            ChangeVerdict::Unchanged
        } else {
            ChangeVerdict::Inconclusive
        };
        Self {
            verdict: [ChangeVerdict::Regressed, ChangeVerdict::Improved]
                .into_iter()
                .find(found)
                .unwrap_or(otherwise),
            p_value: overall.p_value(),
            old: Side::of(shared.iter().map(|pair| pair.0)),
            new: Side::of(shared.iter().map(|pair| pair.1)),
            tests,
            added,
            removed,
            added_failing,
            gaps,
        }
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
            let pairs: Vec<(Tally, Tally)> = (0..tests).map(pair).collect();
            PValues::of(&pairs).verdict() == ChangeVerdict::Regressed
                || weigh_each(&pairs).iter().any(|test| test.verdict == ChangeVerdict::Regressed)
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
