//! Why a run ended.

use serde::{Deserialize, Serialize};

use crate::support::json;

/// Why a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The model gave its answer.
    Done,
    /// The model used all the replies it was allowed.
    MaxTurns,
    /// The run's time was up.
    Timeout,
    /// A [`Budget`](crate::Budget) was used up.
    Budget,
    /// A call is waiting for [`Lab::resume`](crate::Lab::resume).
    ConfirmationRequired,
    /// A reply hit the output limit.
    Truncated,
    /// The model or the provider's filter refused.
    Refused,
    /// The provider failed, and retries did not help.
    ModelError,
    /// The model kept writing calls that cannot be read, or wrote a reply that arrived empty.
    MalformedCalls,
    /// The run was interrupted, or a harness error ended it.
    #[default]
    Cancelled,
}

impl std::fmt::Display for StopReason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(json::text(&json::value(self)))
    }
}
