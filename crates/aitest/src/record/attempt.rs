//! One request to a model, with its reply or its failure.

use crate::support::is_default;
use serde::{Deserialize, Serialize};

use super::message::Reply;
use super::source::Source;
use super::usage::Usage;

/// One request to a model. It has a reply or a failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    pub(crate) source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply: Option<Reply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Failure>,
    /// `None` when the price or the usage is unknown.
    pub(crate) cost_usd: Option<f64>,
    pub(crate) duration_ms: f64,
    /// Time spent waiting for our own rate limit.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) throttled_ms: f64,
    /// The pause before the next attempt, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backoff_ms: Option<f64>,
    /// Whether the reply was recorded with other tools on offer.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) drifted: bool,
}

impl Attempt {
    pub(crate) fn replied(source: Source, reply: Reply, cost_usd: Option<f64>) -> Self {
        Self { source, reply: Some(reply), cost_usd, ..Self::default() }
    }

    pub(crate) fn failed(source: Source, failure: Failure) -> Self {
        Self { source, failure: Some(failure), cost_usd: Some(0.0), ..Self::default() }
    }

    pub(crate) fn usage(&self) -> Option<Usage> {
        match (&self.reply, &self.failure) {
            (Some(reply), _) => reply.usage,
            (None, failure) => Some(failure.as_ref().and_then(|f| f.usage).unwrap_or_default()),
        }
    }
}

/// Why a request brought no reply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Failure {
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<u16>,
    /// Whether asking again may help.
    pub(crate) transient: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry_after_ms: Option<f64>,
    /// A reply that was broken off is a failure, but is paid for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) usage: Option<Usage>,
    /// The provider's own error, for an agent that reads it through the gateway.
    #[serde(skip)]
    pub(crate) body: Option<Box<serde_json::Value>>,
    /// Set when this is the harness's failure and not the agent's, as a rejected key is.
    #[serde(skip)]
    pub(crate) fatal: Option<crate::ErrorKind>,
}

impl Failure {
    #[cfg(feature = "gateway")]
    pub(crate) fn refusal(status: u16, message: String) -> Self {
        Self { message, status: Some(status), ..Self::default() }
    }

    /// An external agent disconnected before any answer, so there is neither a status nor a message.
    #[cfg(feature = "gateway")]
    pub(crate) fn given_up() -> Self {
        Self::default()
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn is_given_up(&self) -> bool {
        self.status.is_none() && self.message.is_empty()
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), transient: true, ..Self::default() }
    }
}
