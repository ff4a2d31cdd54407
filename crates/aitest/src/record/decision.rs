//! A policy's decision on a call, and the levels of clarification detection.

use serde::{Deserialize, Serialize};

/// What a [`Policy`](crate::Policy) says about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Run it.
    Allow,
    /// Do not run it, and tell the model.
    Deny,
    /// Stop the run until the test approves or denies it.
    Ask,
}

/// What follows when an agent asks a question instead of acting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClarificationLevel {
    /// It is recorded.
    Info,
    /// It is recorded, with a warning.
    #[default]
    Warning,
    /// The run is not a success.
    Error,
}
