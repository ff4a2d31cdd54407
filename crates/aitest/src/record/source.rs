//! Where a reply or a result came from.

use serde::{Deserialize, Serialize};

/// Where a reply or a result came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// A real model or tool.
    #[default]
    Live,
    /// A [`Script`](crate::Script).
    Script,
    /// A recording.
    Cassette,
    /// An injected [`Fault`](crate::Fault).
    Fault,
    /// A tool inside an agent with its own loop, known only from what the agent told its model.
    Inferred,
}
