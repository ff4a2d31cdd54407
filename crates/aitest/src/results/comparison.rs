//! A suite's comparison with its baseline, as reports store it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stats::Tally;
use crate::support::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeVerdict {
    Regressed,
    Improved,
    Inconclusive,
    /// Only what is scripted or replayed can be known to be the same.
    Unchanged,
}

impl std::fmt::Display for ChangeVerdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(json::text(&json::value(self)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(crate) verdict: ChangeVerdict,
    /// One-sided, in the direction of the change, over all tests that were live.
    pub(crate) p_value: f64,
    pub(crate) old: Side,
    pub(crate) new: Side,
    pub(crate) tests: Vec<Change>,
    pub(crate) added: Vec<String>,
    pub(crate) removed: Vec<String>,
    /// Those of `added` that are scripted or replayed, and red.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) added_failing: Vec<String>,
    /// Why the two suites hold too little evidence to be compared, if they do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gaps: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) name: String,
    pub(crate) verdict: ChangeVerdict,
    pub(crate) deterministic: bool,
    /// One-sided, in the direction of the change; `None` for a deterministic test.
    pub(crate) p_value: Option<f64>,
    pub(crate) adjusted_p_value: Option<f64>,
    pub(crate) old: Side,
    pub(crate) new: Side,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Side {
    #[serde(flatten)]
    pub(crate) tally: Tally,
    /// For one pass through the tests: the mean of each test's samples.
    pub(crate) cost_usd: Option<f64>,
    /// The mean number of calls to each tool, likewise.
    pub(crate) calls: BTreeMap<String, f64>,
}
