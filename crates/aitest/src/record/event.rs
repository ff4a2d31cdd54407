use serde::{Deserialize, Serialize};

use super::{Call, Elicitation, Message, Reply, Run, ToolInfo, ToolOutput, Usage};
use crate::support::{is_default, json};

/// Something that happened, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) at_ms: f64,
    #[serde(flatten)]
    pub(crate) kind: EventKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum EventKind {
    User {
        message: Message,
    },
    Model(Attempt),
    ToolRequested {
        call: Call,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        server: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        schema_errors: Vec<String>,
    },
    Policy {
        id: String,
        decision: Decision,
    },
    ToolStarted {
        id: String,
    },
    ToolFinished {
        id: String,
        output: ToolOutput,
    },
    /// The tools on offer from here on.
    ToolsChanged {
        tools: Vec<ToolInfo>,
    },
    Elicitation(Elicitation),
    Subagent {
        #[serde(with = "super::store::run")]
        run: Run,
    },
    Clarification {
        asked: bool,
        level: ClarificationLevel,
        reasoning: String,
    },
    /// Something that was repaired, adapted or replaced on the way.
    Note {
        text: String,
    },
}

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

    /// The agent left before any answer, so there is neither a status nor a message.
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

/// Where a reply or a result came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// What a [`Policy`](crate::Policy) says about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// Why a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
