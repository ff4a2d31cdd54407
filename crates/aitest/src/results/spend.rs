//! The tokens and the money that runs have used.

use serde::Serialize;

use crate::record::{Run, Source, Usage};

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
