//! When a server counts as started.

use std::time::Duration;

use serde::Deserialize;

use crate::support::{setters, strings};

/// When a server counts as started. Each wait has a time limit, of 30 s unless you set one.
#[derive(Clone, Debug, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Wait {
    pub(super) strategy: Strategy,
    pub(super) pattern: Option<String>,
    pub(super) tools: Vec<String>,
    #[cfg_attr(feature = "bridge", serde(deserialize_with = "crate::support::duration::optional"))]
    #[cfg_attr(test, schemars(with = "Option<crate::support::duration::Written>"))]
    pub(super) seconds: Option<Duration>,
    #[cfg_attr(
        feature = "bridge",
        serde(rename = "timeout_ms", deserialize_with = "crate::support::duration::optional_ms")
    )]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub(crate) timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strategy {
    #[default]
    Ready,
    Log,
    Tools,
    Seconds,
}

impl Wait {
    /// Until it answers the protocol's greeting.
    pub fn ready() -> Self {
        Self::default()
    }

    /// Until its stderr also holds `pattern`, as plain text or as a regular expression.
    pub fn for_log(pattern: impl Into<String>) -> Self {
        Self { strategy: Strategy::Log, pattern: Some(pattern.into()), ..Self::default() }
    }

    /// Until it also lists these tools.
    pub fn for_tools(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { strategy: Strategy::Tools, tools: strings(tools), ..Self::default() }
    }

    /// For a fixed time, and then until it answers.
    pub fn for_seconds(pause: Duration) -> Self {
        Self { strategy: Strategy::Seconds, seconds: Some(pause), ..Self::default() }
    }

    setters! {
        /// The time limit.
        timeout: Duration;
    }
}
