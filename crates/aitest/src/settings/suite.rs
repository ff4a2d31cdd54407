//! The settings of a whole suite.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::front_end::FrontEnd;
use super::mode::{Drift, Mode};
use super::plan::{ExperimentLimits, Plan};
use crate::support::duration;
use crate::{Error, Result};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// The same in every process of one `pytest` or `cargo test` command.
    pub(crate) suite_id: String,
    /// When that command began.
    #[serde(rename = "started_ms", with = "jiff::fmt::serde::timestamp::millisecond::required")]
    #[cfg_attr(test, schemars(with = "i64"))]
    pub(crate) started: jiff::Timestamp,
    pub(crate) root: PathBuf,
    pub(crate) front_end: FrontEnd,
    pub(crate) model: Option<String>,
    pub(crate) judge_model: Option<String>,
    pub(crate) vision_model: Option<String>,
    pub(crate) summary_model: Option<String>,
    #[serde(rename = "variant")]
    pub(crate) variant_file: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) variant: Option<std::sync::Arc<super::variant::Variant>>,
    #[serde(skip)]
    pub(crate) plan: Option<std::sync::Arc<Plan>>,
    pub(crate) mode: Mode,
    pub(crate) drift: Drift,
    pub(crate) prune: bool,
    pub(crate) cassettes: Option<PathBuf>,
    #[serde(rename = "timeout_ms", deserialize_with = "duration::optional_ms")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_turns: Option<u32>,
    pub(crate) max_cost: Option<f64>,
    /// Set by a command of the program, whose flags the limits then are.
    #[serde(skip)]
    pub(crate) experiment: Option<ExperimentLimits>,
    /// For the tests that name no number of their own.
    pub(crate) trials: Option<usize>,
    pub(crate) verbose: bool,
    pub(crate) dry_run: bool,
    /// Whether a weak check fails its test.
    pub(crate) strict: bool,
    pub(crate) update_snapshots: bool,
    pub(crate) save_conversations: Option<Saving>,
    /// Whether the `AITEST_*` variables override these, for a runner that takes no flags of ours.
    pub(crate) reads_environment: bool,
    pub(crate) program_dirs: Vec<PathBuf>,
    /// The command that runs the `aitest` program, if its name is not enough.
    #[cfg(feature = "gateway")]
    pub(crate) own_command: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Saving {
    Failed,
    Always,
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        if self.max_turns == Some(0) {
            return Err(Error::config(
                "--aitest-max-iterations (AITEST_MAX_ITERATIONS) must be at least 1",
            ));
        }
        if self.max_cost.is_some_and(|cost| cost.is_nan() || cost < 0.0) {
            return Err(Error::config(
                "--aitest-max-cost (AITEST_MAX_COST) must be 0 or more dollars",
            ));
        }
        Ok(())
    }
}
