//! The records of all the tests of a suite.

use std::collections::HashMap;

use super::comparison::Comparison;
use super::ending::{Blame, Outcome};
use super::insights::Insights;
use super::spend::Spend;
use super::test::TestRecord;
use crate::record::{Compactor, Run, StopReason};
use crate::stats::Tally;

pub(crate) struct Suite {
    pub(crate) name: String,
    pub(crate) timestamp: jiff::Timestamp,
    pub(crate) duration_ms: f64,
    pub(crate) tests: Vec<TestRecord>,
    pub(crate) comparison: Option<Comparison>,
    pub(crate) insights: Option<Insights>,
    /// For the page of a sweep: its table of tools by faults.
    pub(crate) sweep: Option<serde_json::Value>,
    /// Whether some of its tests never ran, as after `-x` or an error in collection.
    pub(crate) cut_short: bool,
    /// The thresholds that were missed.
    pub(crate) problems: Vec<String>,
    /// The tests that failed in one shard, and passed when a later one ran them again.
    pub(crate) passed_on_rerun: Vec<String>,
    places: HashMap<String, usize>,
    compactor: Compactor,
}

impl Suite {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            timestamp: jiff::Timestamp::now(),
            duration_ms: 0.0,
            tests: Vec::new(),
            comparison: None,
            insights: None,
            sweep: None,
            cut_short: false,
            problems: Vec::new(),
            passed_on_rerun: Vec::new(),
            places: HashMap::new(),
            compactor: Compactor::default(),
        }
    }

    /// A test that comes again, as a rerun does, replaces its earlier record, unless it came to no verdict.
    pub(crate) fn add(&mut self, mut test: TestRecord) {
        for runs in [&mut test.runs, &mut test.judge_runs] {
            runs.shrink_to_fit();
            runs.iter_mut().for_each(|run| self.compactor.compact(run));
        }
        match self.places.get(&test.name) {
            Some(place) => {
                let has_verdict = |test: &TestRecord| {
                    !matches!(test.ending.outcome, Outcome::Skipped | Outcome::Interrupted)
                };
                let earlier = &mut self.tests[*place];
                if has_verdict(&test) || earlier.ending.outcome == Outcome::Skipped {
                    *earlier = test;
                } else if test.ending.outcome == Outcome::Interrupted {
                    self.cut_short = true;
                }
            }
            None => {
                self.places.insert(test.name.clone(), self.tests.len());
                self.tests.push(test);
            }
        }
    }

    pub(crate) fn count(&self, outcome: Outcome) -> usize {
        self.tests.iter().filter(|test| test.ending.outcome == outcome).count()
    }

    /// The tests that a pass rate is taken over.
    pub(crate) fn tally(&self) -> Tally {
        self.tests.iter().map(TestRecord::in_pass_rate).sum()
    }

    /// Merges another shard. The comparison and the AI summary covered only some tests, so they are dropped.
    pub(crate) fn merge(&mut self, shard: Self) {
        self.timestamp = self.timestamp.min(shard.timestamp);
        self.duration_ms += shard.duration_ms;
        self.cut_short |= shard.cut_short;
        self.comparison = None;
        self.insights = None;
        for mut test in shard.tests {
            // A CI matrix runs the same tests with another model in each shard, and all of them count.
            if let Some(earlier) = self.places.get(&test.name).map(|place| &mut self.tests[*place])
                && let Some((old, new)) = differing_agents(earlier, &test)
            {
                test.name += &format!("[{new}]");
                earlier.ending.params.insert("shard".into(), old);
                test.ending.params.insert("shard".into(), new);
            }
            let earlier =
                self.places.get(&test.name).map(|place| self.tests[*place].ending.outcome);
            if (earlier, test.ending.outcome) == (Some(Outcome::Failed), Outcome::Passed) {
                self.passed_on_rerun.push(test.name.clone());
            }
            self.add(test);
        }
    }

    pub(crate) fn agent_spend(&self) -> Spend {
        Spend::of(self.tests.iter().flat_map(|test| &test.runs))
    }

    pub(crate) fn judge_spend(&self) -> Spend {
        Spend::of(self.tests.iter().flat_map(|test| &test.judge_runs))
    }
}

/// What tells the two tests' agents apart: their models, or else their names.
fn differing_agents(old: &TestRecord, new: &TestRecord) -> Option<(String, String)> {
    let (old, new) = (&old.subject()?.0.agent, &new.subject()?.0.agent);
    let marks = [(&old.model, &new.model), (&old.name, &new.name)];
    marks.into_iter().find(|(old, new)| old != new).map(|(old, new)| (old.clone(), new.clone()))
}

impl TestRecord {
    /// Only an agent's own failure counts as failed. A test that passed with no agent does not count.
    pub(crate) fn in_pass_rate(&self) -> Tally {
        let (ran, nothing) = (!self.runs.is_empty(), Tally::default());
        // As under a dry run, or when a failure was expected and an outage came instead.
        let was_thwarted = |run: &Run| run.met_outage() || run.ended_as() == StopReason::Cancelled;
        let is_the_agents = ran && self.ending.blame == Blame::Agent && !self.is_outage();
        match self.ending.outcome {
            Outcome::Passed => Tally { passed: ran.into(), ..nothing },
            Outcome::Failed if is_the_agents => Tally { failed: 1, ..nothing },
            Outcome::Skipped
                if self.rate_limit_skips().is_empty() && !self.runs.iter().any(was_thwarted) =>
            {
                nothing
            }
            _ => Tally { errors: 1, ..nothing },
        }
    }
}
