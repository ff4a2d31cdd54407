//! Limits on what a run may use, and the count of what it has used.

use std::time::Duration;

use parking_lot::Mutex;

use super::stop::Stop;
use crate::model::Clock;
use crate::record::{Attempt, StopReason};
use crate::support::{duration, setters, text};
use crate::{Error, Result};

/// What one run may use, sub-agents included. It is checked before each request and each call.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Budget {
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    tool_calls: Option<u64>,
}

impl Budget {
    /// A budget with no limits yet.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Input and output tokens.
        tokens: u64;
        /// Dollars.
        cost_usd: f64;
        /// Tool calls.
        tool_calls: u64;
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.cost_usd {
            Some(cost) if cost.is_nan() || cost < 0.0 => {
                Err(Error::config("a budget's cost_usd must be 0 or more"))
            }
            _ => Ok(()),
        }
    }
}

/// The time and the budget that an agent shares with its sub-agents.
pub(crate) struct BudgetTracker {
    pub(crate) clock: Clock,
    timeout: Duration,
    budget: Budget,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    tokens: u64,
    cost_usd: f64,
    tool_calls: u64,
    tokens_unknown: bool,
    cost_unknown: bool,
}

impl BudgetTracker {
    pub(crate) fn new(timeout: Duration, budget: Budget) -> Self {
        Self { clock: Clock::new(timeout), timeout, budget, used: Mutex::default() }
    }

    pub(crate) async fn out_of_time(&self) -> Stop {
        self.clock.expired().await;
        Stop::new(
            StopReason::Timeout,
            format!("the run timed out after {}", duration::show(self.timeout)),
        )
    }

    pub(crate) fn count(&self, attempt: &Attempt) {
        let mut used = self.used.lock();
        used.tokens = used.tokens.saturating_add(attempt.usage().unwrap_or_default().total());
        used.cost_usd += attempt.cost_usd.unwrap_or(0.0);
        used.tokens_unknown |= attempt.usage().is_none();
        used.cost_unknown |= attempt.cost_usd.is_none();
    }

    pub(crate) fn before_request(&self) -> Result<Option<Stop>> {
        let (budget, used) = (self.budget, self.used.lock());
        if budget.tokens.is_some() && used.tokens_unknown {
            return Err(Error::config(
                "the model reports no usage, so a budget of tokens cannot be kept; drop it",
            ));
        }
        if budget.cost_usd.is_some() && used.cost_unknown {
            return Err(Error::config(
                "the model's cost is unknown, so a budget of cost_usd cannot be kept; give its price in pricing.toml",
            ));
        }
        let tokens = budget.tokens.filter(|limit| used.tokens >= *limit);
        let tokens = tokens.map(|limit| {
            format!("{} tokens (used: {})", text::thousands(limit), text::thousands(used.tokens))
        });
        let cost = budget.cost_usd.filter(|limit| used.cost_usd >= *limit);
        let cost =
            cost.map(|limit| format!("${limit} (used: {})", text::dollars(Some(used.cost_usd))));
        Ok(tokens.or(cost).map(used_up))
    }

    /// Counts the call, unless the budget stops it.
    pub(crate) fn before_call(&self) -> Result<Option<Stop>> {
        if let Some(stop) = self.before_request()? {
            return Ok(Some(stop));
        }
        let mut used = self.used.lock();
        let reached = self.budget.tool_calls.filter(|limit| used.tool_calls >= *limit);
        used.tool_calls += u64::from(reached.is_none());
        Ok(reached.map(|limit| used_up(text::count(limit as usize, "tool call"))))
    }
}

fn used_up(limit: String) -> Stop {
    Stop::new(StopReason::Budget, format!("the run reached its budget of {limit}"))
}
