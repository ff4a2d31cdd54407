//! Whether models are asked or replayed.

use serde::Deserialize;

/// Whether models are asked or replayed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Ask the model, and leave cassettes alone.
    #[default]
    Live,
    /// Ask the model, and write the test's cassette.
    Record,
    /// Take the model's replies from the cassette. No model is ever asked.
    Replay,
    /// Record if the test has no cassette, and replay if it has. With `CI` set, always replay.
    Auto,
    /// Replay the test's cassette as far as it holds, and record the rest.
    Refresh,
}

/// What a replay does when only what the model is offered has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Drift {
    /// The cassette is stale.
    #[default]
    Fail,
    /// The run replays, and is marked as drifted.
    Warn,
}
