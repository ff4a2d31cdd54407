//! A run and its events. They share a file because an event may hold the run of a sub-agent.

use crate::support::is_default;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::audit::{Audit, Seen};
use super::call::ToolCall;
use super::decision::{ClarificationLevel, Decision};
use super::details::{
    AgentInfo, Assertion, Elicitation, Files, HostChange, ProgramOutput, SamplingRequest,
};
use super::history::History;
use super::message::{Call, Message};
use super::stop_reason::StopReason;
use super::tool::{ToolInfo, ToolOutput};
use crate::support::duration;
use crate::{Error, Result};

/// All that an agent did for one prompt. Clones are cheap and share one record.
///
/// `Display` gives the transcript.
#[derive(Clone)]
pub struct Run(pub(crate) Arc<RunData>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunData {
    pub(crate) agent: AgentInfo,
    pub(crate) tools: Arc<[ToolInfo]>,
    pub(crate) history: History,
    /// How many messages before the stored `history` are left to the earlier runs of its conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) history_omitted: usize,
    pub(crate) events: Vec<Event>,
    pub(crate) stop_reason: StopReason,
    pub(crate) error: Option<String>,
    /// The time from which its events count. The first release did not store it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) started_at: Option<jiff::Timestamp>,
    pub(crate) duration_ms: f64,
    pub(crate) files_changed: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) injections: Vec<super::details::PlantedText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) for_experiment: Option<super::details::ForExperiment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<ProgramOutput>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) host_changes: Vec<HostChange>,
    /// By the call's id: the text that a host gave its model, where that is not the result's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) shown_results: BTreeMap<String, String>,
    /// Whether the gateway inferred from the traffic that this is a sub-agent's run.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) inferred: bool,
    /// Whether this is no sub-agent's run, but the answer to a server's request for sampling.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) sampled: bool,
    /// That request, for a cassette.
    #[serde(skip)]
    pub(crate) sampling_request: Option<SamplingRequest>,
    /// Checks are made after the run, so this part of the record keeps growing.
    pub(crate) assertions: Mutex<Vec<Assertion>>,
    /// The tool that the latest check expected and that was never called, if any.
    pub(crate) missed_tool: Mutex<Option<String>>,
    /// Why each predicate that the test asked came out as it did.
    #[serde(skip)]
    pub(crate) explanations: Mutex<Vec<String>>,
    #[serde(skip)]
    pub(crate) files: Option<Files>,
    #[serde(skip)]
    pub(crate) resumed: AtomicBool,
    #[serde(skip)]
    pub(crate) origin: Option<Arc<dyn Origin>>,
    /// The names that its sub-agents are offered, whether or not they were started.
    #[serde(skip)]
    pub(crate) tools_of_subagents: Vec<String>,
    /// That of the test which made the run. A stored run has none.
    #[serde(skip)]
    pub(crate) audit: Option<Arc<Audit>>,
    /// Whether the test has asked how the run ended.
    #[serde(skip)]
    pub(crate) ending_seen: Seen,
    /// Whether it has asked if the cost is known, where an unknown one reads as 0.
    #[cfg(feature = "bridge")]
    #[serde(skip)]
    pub(crate) cost_known_seen: Seen,
    #[serde(skip)]
    pub(crate) calls: OnceLock<Calls>,
}

/// The test that a run was made in. A stored run has none.
pub(crate) trait Origin: std::any::Any + Send + Sync {
    /// How `calls`, which were made in `conversation`, differ from the test's next snapshot, if they do.
    fn compare_snapshot(&self, calls: &[Call], conversation: &[Message]) -> Result<Option<String>>;
}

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
        #[serde(with = "as_data")]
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

/// The calls of a run: those that came to an end, and those that wait for confirmation.
#[derive(Debug, Default)]
pub(crate) struct Calls {
    pub(super) finished: Vec<ToolCall>,
    pub(super) pending: Vec<ToolCall>,
}

impl Calls {
    pub(super) fn of(RunData { events, shown_results, .. }: &RunData) -> Self {
        let mut finished = Vec::new();
        let mut open: Vec<(ToolCall, Option<f64>)> = Vec::new();
        for event in events {
            match &event.kind {
                EventKind::ToolRequested { call, server, schema_errors } => {
                    open.push((
                        ToolCall::requested(call, server.clone(), schema_errors.clone()),
                        None,
                    ));
                }
                EventKind::ToolStarted { id } => {
                    if let Some((_, started)) = open.iter_mut().find(|(call, _)| call.id == *id) {
                        *started = Some(event.at_ms);
                    }
                }
                EventKind::ToolFinished { id, output } => {
                    if let Some(index) = open.iter().position(|(call, _)| call.id == *id) {
                        let (call, started) = open.remove(index);
                        let took = started.map(|started| duration::from_ms(event.at_ms - started));
                        finished.push(ToolCall {
                            shown: shown_results.get(id).cloned(),
                            ..call.finished(output, took)
                        });
                    }
                }
                _ => {}
            }
        }
        Self { finished, pending: open.into_iter().map(|(call, _)| call).collect() }
    }
}

/// For `#[serde(with)]`. A `Run` has no `Serialize` of its own, which would let users store secrets.
mod as_data {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Run;

    pub(crate) fn serialize<S: Serializer>(run: &Run, to: S) -> Result<S::Ok, S::Error> {
        run.0.serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Run, D::Error> {
        Deserialize::deserialize(from).map(Run)
    }
}

impl Error {
    /// All that the run did before the error, if it had begun.
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()?.downcast_ref()
    }

    pub(crate) fn with_run(mut self, run: Run) -> Self {
        // The error tells the test how the run ended.
        run.0.ending_seen.set();
        self.run = Some(Arc::new(run));
        self
    }
}
