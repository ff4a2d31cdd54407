//! Minimum scores, and the assertion that checks them.

use std::collections::BTreeMap;

use serde_json::json;

use super::score::ScoreResult;
use crate::record::Assertion;
use crate::support::{setters, text};
use crate::{Error, Result};

/// The least that [`assert_score`] accepts.
#[derive(Clone, Debug, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default))]
pub struct Thresholds {
    min_total: Option<u32>,
    min_pct: Option<f64>,
    min_dimensions: BTreeMap<String, u32>,
}

impl Thresholds {
    /// No thresholds yet.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The least sum of scores.
        min_total: u32;
        /// The least weighted score, from 0 to 1.
        min_pct: f64;
    }

    /// The least score of one dimension.
    #[must_use]
    pub fn min_dimension(mut self, name: impl Into<String>, score: u32) -> Self {
        self.min_dimensions.insert(name.into(), score);
        self
    }

    /// The failure message, if `result` falls short.
    pub(crate) fn shortfall(&self, result: &ScoreResult) -> Result<Option<String>> {
        if self.min_total.is_none() && self.min_pct.is_none() && self.min_dimensions.is_empty() {
            return Err(Error::config(
                "assert_score has no threshold, so it could not fail; give min_total, min_pct or min_dimensions",
            ));
        }
        if let Some(share) = self.min_pct.filter(|share| !(0.0..=1.0).contains(share)) {
            return Err(Error::config(format!(
                "min_pct is {share}, but it is a share from 0 to 1; write 80% as 0.8"
            )));
        }
        let mut missed = Vec::new();
        missed.extend(
            self.min_total
                .filter(|least| result.total < *least)
                .map(|least| format!("a total of at least {least}, got {}", result.total)),
        );
        // The tolerance keeps a mean that is exactly at the threshold from failing on rounding.
        let share = self.min_pct.filter(|least| result.weighted_score < least - 1e-9);
        missed.extend(share.map(|least| {
            format!("a weighted score of at least {least}, got {:.3}", result.weighted_score)
        }));
        for (name, least) in &self.min_dimensions {
            let Some(score) = result.scores.get(name) else {
                let hint = text::did_you_mean(name, result.scores.keys());
                let known = text::list(result.scores.keys());
                return Err(Error::config(format!(
                    "min_dimensions names {name:?}, which was not scored.{hint} The dimensions are: {known}"
                )));
            };
            missed.extend(
                (score < least)
                    .then(|| format!("a score of at least {least} for {name:?}, got {score}")),
            );
        }
        let failure = (!missed.is_empty())
            .then(|| format!("expected {}\n{result}", missed.join("\nexpected ")));
        let message =
            failure.clone().unwrap_or_else(|| format!("the thresholds are met: {result}"));
        result.checks.lock().push(Assertion {
            kind: "assert_score".into(),
            passed: failure.is_none(),
            message,
            details: json!({}),
        });
        Ok(failure)
    }
}

/// Panics, with the judge's reasoning, unless `result` meets every threshold.
#[track_caller]
pub fn assert_score(result: &ScoreResult, thresholds: &Thresholds) {
    if let Some(message) =
        thresholds.shortfall(result).unwrap_or_else(|error| Some(error.to_string()))
    {
        panic!("{message}");
    }
}
