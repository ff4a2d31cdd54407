//! A run with all of its settings worked out.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::context::TestContext;
use crate::agent::{Agent, Budget};
use crate::fault::FaultInjector;
use crate::record::{History, Listener, Origin, Recorder};
use crate::replay::RunLabel;
use crate::support::Callback;
use crate::support::json::Object;
use crate::{BoxFuture, Result};

pub(crate) struct RunSpec {
    pub(crate) label: RunLabel,
    pub(super) role: Role,
    pub(super) agent: Agent,
    /// The variants that the test itself has given the agent.
    pub(super) own_variants: Vec<crate::settings::Variant>,
    pub(super) history: History,
    pub(super) timeout: Duration,
    pub(super) budget: Budget,
    pub(crate) faults: Arc<FaultInjector>,
    pub(crate) observer: Observer,
    pub(super) listener: Option<Listener>,
    pub(super) origin: Option<Arc<dyn Origin>>,
    pub(super) review: Option<Review>,
}

/// A check that follows the final answer, such as clarification detection. Gives the run's error, if any.
pub(super) type Review = for<'a> fn(
    &'a TestContext,
    &'a RunSpec,
    &'a Recorder,
    &'a CancellationToken,
) -> BoxFuture<'a, Result<Option<String>>>;

pub(super) enum Role {
    Agent,
    /// Holds the JSON Schema of the judge's answer.
    Judge(Value),
    /// A call that the test makes itself. It is on no record.
    DirectCall,
}

/// Receives lines of verbose or progress output, for the front end to print.
pub(crate) type LineSink = Arc<dyn Fn(String) + Send + Sync>;

/// A front end's hooks into a run.
#[derive(Clone, Default)]
pub(crate) struct Observer {
    pub(crate) line: Option<LineSink>,
    /// Called with the prompt when the run starts.
    pub(crate) started: Option<Callback<String, ()>>,
    pub(crate) tool_call: Option<Callback<FinishedCall, ()>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct FinishedCall {
    pub(super) agent: String,
    pub(super) name: String,
    pub(super) arguments: Object,
    pub(super) result: String,
}
