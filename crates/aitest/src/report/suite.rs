use std::collections::HashMap;

use serde::Serialize;

use std::path::Path;

use super::compare::Comparison;
use super::insights::Insights;
use super::stats::Tally;
use super::{Outcome, TestRecord, json, legacy};
use crate::record::{Run, Source, Usage, store};
use crate::support::{files, limits};
use crate::{Error, Result};

pub(crate) struct Suite {
    pub(crate) name: String,
    pub(crate) timestamp: jiff::Timestamp,
    pub(crate) duration_ms: f64,
    pub(crate) tests: Vec<TestRecord>,
    pub(crate) comparison: Option<Comparison>,
    pub(crate) insights: Option<Insights>,
    /// The thresholds that were missed.
    pub(crate) problems: Vec<String>,
    places: HashMap<String, usize>,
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
            problems: Vec::new(),
            places: HashMap::new(),
        }
    }

    /// A test that comes again, as a rerun does, replaces its earlier record.
    pub(crate) fn add(&mut self, test: TestRecord) {
        match self.places.get(&test.name) {
            Some(place) => self.tests[*place] = test,
            None => {
                self.places.insert(test.name.clone(), self.tests.len());
                self.tests.push(test);
            }
        }
    }

    pub(crate) fn count(&self, outcome: Outcome) -> usize {
        self.tests.iter().filter(|test| test.ending.outcome == outcome).count()
    }

    /// The tests by their verdicts, with outages among the errors.
    pub(crate) fn tally(&self) -> Tally {
        let outages = self.tests.iter().filter(|test| test.is_outage()).count();
        let errors = outages + self.count(Outcome::Error) + self.count(Outcome::Interrupted);
        Tally {
            passed: self.count(Outcome::Passed),
            failed: self.count(Outcome::Failed) - outages,
            errors,
        }
    }

    /// Takes in another shard. What was said about only a part of the tests no longer holds.
    pub(crate) fn merge(&mut self, shard: Self) {
        self.timestamp = self.timestamp.min(shard.timestamp);
        self.duration_ms += shard.duration_ms;
        (self.comparison, self.insights) = (None, None);
        for mut test in shard.tests {
            // A CI matrix runs the same tests with another model in each shard, and all of them count.
            let agent_of = |test: &TestRecord| {
                test.runs.last().map(|run| (run.0.agent.name.clone(), run.0.agent.model.clone()))
            };
            let earlier = self.places.get(&test.name).map(|place| &mut self.tests[*place]);
            if let Some(earlier) = earlier
                && let Some((old, new)) =
                    agent_of(earlier).zip(agent_of(&test)).filter(|(old, new)| old != new)
            {
                let (old, new) = if old.1 == new.1 { (old.0, new.0) } else { (old.1, new.1) };
                test.name += &format!("[{new}]");
                earlier.ending.params.insert("shard".into(), old);
                test.ending.params.insert("shard".into(), new);
            }
            self.add(test);
        }
    }

    /// Reads a JSON report, ours or one of pytest-aitest 0.5.7, or a journal.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let content = files::read_text(path, limits::STORED_FILE_BYTES)?;
        let damaged = |place: String, problem: String| {
            Error::config(format!("{}{place} cannot be read: {problem}", path.display()))
        };
        if files::extension(path) != "jsonl" {
            let read = |report: serde_json::Value| {
                if report["schema_version"].is_null() {
                    json::read(report)
                } else {
                    legacy::read(report)
                }
            };
            return store::parse(&content)
                .and_then(read)
                .map_err(|problem| damaged(String::new(), problem));
        }
        let mut suite = Self::new("aitest");
        suite.timestamp = path
            .metadata()?
            .modified()
            .ok()
            .and_then(|at| at.try_into().ok())
            .unwrap_or(suite.timestamp);
        for (line, number) in
            content.split_inclusive('\n').zip(1..).filter(|(line, _)| !line.trim().is_empty())
        {
            match TestRecord::from_stored(line) {
                Ok(test) => {
                    suite.duration_ms += test.ending.duration_ms;
                    suite.add(test);
                }
                Err(_) if !line.ends_with('\n') => {
                    eprintln!("aitest: {} was cut short; its last line is left out", path.display())
                }
                Err(problem) => return Err(damaged(format!(":{number}"), problem)),
            }
        }
        Ok(suite)
    }

    pub(crate) fn agent_spend(&self) -> Spend {
        Spend::of(self.tests.iter().flat_map(|test| &test.runs))
    }

    pub(crate) fn judge_spend(&self) -> Spend {
        Spend::of(self.tests.iter().flat_map(|test| &test.judge_runs))
    }
}

/// Tokens and money, with what was replayed kept apart from what was spent now.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Spend {
    pub(crate) usage: Usage,
    /// Spent now, on the requests whose price is known.
    pub(crate) known_cost_usd: f64,
    /// Live requests whose price is not known.
    pub(crate) unpriced_requests: usize,
    pub(crate) live_requests: usize,
    pub(crate) replayed_requests: usize,
    /// What the replayed requests cost when they were recorded; `None` if that is unknown.
    pub(crate) replayed_cost_usd: Option<f64>,
}

impl Spend {
    pub(crate) fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut spend = Self { replayed_cost_usd: Some(0.0), ..Self::default() };
        for attempt in runs.into_iter().flat_map(Run::attempts_with_subagents) {
            spend.usage = spend.usage + attempt.usage().unwrap_or_default();
            match attempt.source {
                Source::Live => {
                    spend.live_requests += 1;
                    spend.known_cost_usd += attempt.cost_usd.unwrap_or(0.0);
                    spend.unpriced_requests += usize::from(attempt.cost_usd.is_none());
                }
                Source::Cassette => {
                    spend.replayed_requests += 1;
                    spend.replayed_cost_usd =
                        spend.replayed_cost_usd.zip(attempt.cost_usd).map(|(sum, cost)| sum + cost);
                }
                Source::Script | Source::Fault | Source::Inferred => {}
            }
        }
        spend
    }

    pub(crate) fn cost_usd(&self) -> Option<f64> {
        (self.unpriced_requests == 0).then_some(self.known_cost_usd)
    }
}
