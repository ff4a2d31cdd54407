//! The check on tokens, cost, time and calls.

use std::time::Duration;

use super::evidence::Evidence;
use super::result::CheckResult;
use crate::record::{Attempt, Run, Usage};
use crate::support::text::{count, dollars, thousands};
use crate::support::{duration, setters};
use crate::{Error, ErrorKind, Result};

/// The most that [`Expect::within`](super::Expect::within) accepts. Sub-agents count too.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default))]
pub struct Limits {
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    #[cfg_attr(feature = "bridge", serde(deserialize_with = "duration::optional"))]
    #[cfg_attr(test, schemars(with = "Option<crate::support::duration::Written>"))]
    duration: Option<Duration>,
    model_calls: Option<usize>,
    tool_calls: Option<usize>,
}

impl Limits {
    /// No limits yet.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Input and output tokens.
        tokens: u64;
        /// Dollars.
        cost_usd: f64;
        /// Time.
        duration: Duration;
        /// Replies of the model.
        model_calls: usize;
        /// Tool calls.
        tool_calls: usize;
    }

    pub(super) fn evaluate(&self, evidence: &Evidence) -> Result<CheckResult> {
        let unknown = |what: &str| Error::new(ErrorKind::NoEvidence, what);
        let runs = || evidence.runs.iter();
        let all = || runs().flat_map(Run::with_nested);
        // For each limit: its text, whether it was kept, and the amount used.
        let mut measured: Vec<(String, bool, String)> = Vec::new();
        if let Some(limit) = self.tokens {
            let attempts = all().flat_map(Run::attempts);
            let used = attempts.map(Attempt::usage).sum::<Option<Usage>>().map(|sum| sum.total());
            let used = used.ok_or_else(|| {
                unknown(
                    "the model reported no usage, so its tokens are unknown and cannot be checked",
                )
            })?;
            measured.push((
                format!("{} tokens", thousands(limit)),
                used <= limit,
                format!("{} tokens", thousands(used)),
            ));
        }
        if let Some(limit) = self.cost_usd {
            if limit.is_nan() || limit < 0.0 {
                return Err(Error::config("cost_usd must be 0 or more"));
            }
            let used = runs().map(Run::cost_usd).sum::<Option<f64>>();
            let used = used.ok_or_else(|| {
                unknown(
                    "the run's cost is unknown and cannot be checked; give the model's price in pricing.toml",
                )
            })?;
            measured.push((format!("${limit}"), used <= limit, dollars(Some(used))));
        }
        if let Some(limit) = self.duration {
            let used: Duration = runs().map(Run::duration).sum();
            measured.push((duration::show(limit), used <= limit, duration::show(used)));
        }
        let counts = [
            (self.model_calls, all().flat_map(Run::replies).count(), "model call"),
            (
                self.tool_calls,
                all().map(|run| run.all_tool_calls().len()).sum::<usize>()
                    + evidence.last.pending().len(),
                "tool call",
            ),
        ];
        for (limit, used, noun) in counts {
            measured
                .extend(limit.map(|limit| (count(limit, noun), used <= limit, count(used, noun))));
        }
        if measured.is_empty() {
            return Err(Error::config(
                "within names no limit, so it could not fail; give at least one",
            ));
        }
        let limits = measured.iter().map(|(limit, ..)| &**limit).collect::<Vec<_>>().join(", ");
        let over: Vec<String> = measured
            .iter()
            .filter(|(_, kept, _)| !kept)
            .map(|(.., used)| format!("it took {used}"))
            .collect();
        Ok(CheckResult::new(format!("the run to stay within {limits}"), over.is_empty(), || {
            over.join("\n")
        }))
    }
}
