//! What became of a test's cassettes and servers, for the summary.

use serde::{Deserialize, Serialize};

/// `command` mends the whole suite.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum CassetteEvent {
    Missing {
        command: String,
    },
    Stale {
        cause: String,
        diff: String,
        command: String,
    },
    Drifted {
        cause: String,
        diff: String,
        command: String,
    },
    /// A refresh found nothing to change.
    Held,
    /// A refresh recorded a missing one.
    Recorded,
    /// A refresh recorded a stale one again, whole or in part.
    Renewed,
    /// A refresh gave the test that of another name.
    Copied,
    /// In a refresh, the model asked for other calls than before.
    OtherCalls {
        diff: String,
    },
    /// Written by a later version.
    #[serde(other)]
    Unknown,
}

/// Counts a server once for each run that had it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ServerUse {
    pub(crate) live: usize,
    /// Those that a cassette stood in for.
    pub(crate) recorded: usize,
    /// Spent on starting MCP servers that live no longer than the test.
    pub(crate) start_ms: f64,
}

impl std::ops::AddAssign for ServerUse {
    fn add_assign(&mut self, other: Self) {
        self.live += other.live;
        self.recorded += other.recorded;
        self.start_ms += other.start_ms;
    }
}
