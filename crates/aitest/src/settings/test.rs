//! Which test is running, and its own options.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::support::duration;

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TestInfo {
    /// Unique in the suite.
    pub(crate) id: String,
    /// Unique in its file.
    pub(crate) name: String,
    pub(crate) file: PathBuf,
    #[serde(rename = "timeout_ms", deserialize_with = "duration::optional_ms")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_turns: Option<u32>,
    pub(crate) skip_on_rate_limit: bool,
    /// Why a check of it is known to fail.
    pub(crate) known_failure: Option<String>,
    pub(crate) volatile: Vec<String>,
    pub(crate) unordered: Vec<String>,
    /// Whether its runner runs it again when a refresh asks for that.
    pub(crate) can_rerun: bool,
    pub(crate) session: Option<String>,
    /// Which trial of a repeated test this is.
    pub(crate) trial: Option<usize>,
    /// For a trial of `Lab::trials`: the number of that call in the test, and of the trial within it.
    #[serde(skip)]
    pub(crate) batch: Option<(usize, usize)>,
    /// For a test that the program is writing: where its cassette waits.
    #[serde(skip)]
    pub(crate) cassettes: Option<PathBuf>,
    /// Folders that differ from run to run, by the name of their placeholder.
    pub(crate) paths: BTreeMap<String, PathBuf>,
}
