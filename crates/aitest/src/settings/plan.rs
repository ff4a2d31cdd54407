//! What an experiment asks of the test command that it has started.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::variant::Variant;

pub(crate) const PLAN_VARIABLE: &str = "AITEST_PLAN";

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) limits: ExperimentLimits,
    /// Takes the tests' records, in place of the suite's own journal and reports.
    pub(crate) journal: PathBuf,
    /// Of the servers that a replay would not contact, those that may be.
    pub(crate) allowed_servers: Vec<String>,
    /// With this, each test ends where it would first ask such a model.
    pub(crate) collects: Option<Collecting>,
    /// The tests to run, once each; `None` for all.
    pub(crate) tests: Option<BTreeMap<String, Treatment>>,
    pub(crate) variant: Variant,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Treatment {
    /// Whether it runs under the plan's variant.
    pub(crate) is_varied: bool,
    /// A tool, and the fault that its first call meets.
    pub(crate) fault: Option<(String, FaultKind)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Collecting {
    LiveModels,
    AnyModel,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
pub(crate) enum FaultKind {
    Error,
    Timeout,
    LostReply,
    Empty,
    Inject,
}

/// What all the processes of one command may spend together.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExperimentLimits {
    /// Names the ledger that they share.
    pub(crate) id: String,
    pub(crate) max_cost: Option<f64>,
    pub(crate) max_requests: Option<u64>,
}
