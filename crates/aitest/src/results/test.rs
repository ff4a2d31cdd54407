//! The record of one test.

use serde::{Deserialize, Serialize};

use super::ending::{Blame, Ending, Outcome};
use super::upkeep::{CassetteEvent, ServerUse};
use crate::record::{Assertion, Run, store};
use crate::support::{is_default, json};

/// The version of a journal's line and of the JSON report.
pub(crate) const FORMAT: u32 = 1;

/// All that is known of one test.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TestRecord {
    #[serde(alias = "id")]
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) ending: Ending,
    #[serde(default)]
    pub(crate) session: Option<String>,
    /// The cassette that it recorded or replayed, relative to the project.
    #[serde(default)]
    pub(crate) cassette: Option<String>,
    #[serde(default, with = "store::runs")]
    pub(crate) runs: Vec<Run>,
    #[serde(default, with = "store::runs")]
    pub(crate) judge_runs: Vec<Run>,
    /// Judges' verdicts. The other checks are stored on the runs that they examined.
    #[serde(default)]
    pub(crate) verdicts: Vec<Assertion>,
    #[serde(default)]
    pub(crate) trials: Vec<Trial>,
    /// Why recordings could not be written. That fails the suite, whose cassettes are now stale.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unsaved: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) cassette_events: Vec<CassetteEvent>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) servers: ServerUse,
}

impl TestRecord {
    /// One line of ASCII, as it travels between processes and stands in the journal.
    pub(crate) fn stored(&self) -> String {
        json::ascii(store::write_line(self, FORMAT))
    }

    /// Whether the test failed because a provider was down.
    #[cfg(feature = "cli")]
    pub(crate) fn is_outage(&self) -> bool {
        let is_own_mistake =
            self.ending.blame == Blame::Test && !self.runs.iter().any(Run::met_outage);
        self.ending.outcome == Outcome::Failed && !is_own_mistake && self.tally().errors > 0
    }

    /// The run that stands for the agent under test.
    #[cfg(feature = "cli")]
    pub(crate) fn subject(&self) -> Option<&Run> {
        Run::subjects(self.runs.iter().collect()).pop()
    }

    /// The error, and the last transcript unless the error shows it.
    #[cfg(feature = "cli")]
    pub(crate) fn failure_in_full(&self) -> String {
        let error = self.ending.error.as_deref().unwrap_or_default();
        let last = self.runs.last().filter(|_| self.trials.is_empty());
        match last.and_then(|run| run.unless_shown(error)) {
            Some(transcript) => format!("{error}\n\n{transcript}"),
            None => error.to_owned(),
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn from_stored(line: &str) -> Result<Self, String> {
        store::read_text(line, FORMAT)
    }
}

/// One trial. Its runs and verdicts are indices into the lists of its `TestRecord`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Trial {
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) blame: Blame,
    pub(crate) error: Option<String>,
    pub(crate) duration_ms: f64,
    pub(crate) cassette: Option<String>,
    pub(crate) runs: Vec<usize>,
    pub(crate) judge_runs: Vec<usize>,
    pub(crate) verdicts: Vec<usize>,
}
