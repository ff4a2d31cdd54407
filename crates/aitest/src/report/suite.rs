use std::collections::HashMap;

use serde::Serialize;

use super::{Outcome, TestRecord};
use crate::record::{Run, Source, Usage};

pub(crate) struct Suite {
    pub(crate) name: String,
    pub(crate) timestamp: jiff::Timestamp,
    pub(crate) duration_ms: f64,
    pub(crate) tests: Vec<TestRecord>,
    places: HashMap<String, usize>,
}

impl Suite {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            timestamp: jiff::Timestamp::now(),
            duration_ms: 0.0,
            tests: Vec::new(),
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
                Source::Script | Source::Fault => {}
            }
        }
        spend
    }

    pub(crate) fn cost_usd(&self) -> Option<f64> {
        (self.unpriced_requests == 0).then_some(self.known_cost_usd)
    }
}
