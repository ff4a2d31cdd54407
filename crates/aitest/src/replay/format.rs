//! The cassette file format. It leaves out headers, timings, providers' ids and injected faults.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::placeholders::PathPlaceholders;
use super::tool_list::ToolList;
use super::values::Period;
use crate::agent::Agent;
use crate::record::{
    AgentInfo, Call, Elicitation, Message, Reply, Request, SamplingRequest, Source, ToolInfo,
    ToolOutput, Wording, store,
};
use crate::support::json::{self, Object};
use crate::support::{files, is_default, limits};
use crate::tools::mcp::STDERR_HEADING;

const NEWEST_FORMAT: u32 = 2;

/// A run's position in its test: `[2]` is the second run, and `[2, 1]` the first run nested in it.
pub(crate) type RunLabel = Vec<u32>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cassette {
    #[serde(default = "Wording::first")]
    pub(super) wording_version: Wording,
    pub(super) test: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) values: BTreeMap<String, Vec<String>>,
    /// The times in it that lie in one of these were read from the clock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) recorded_during: Vec<Period>,
    /// The results of the test's own calls from which a prompt took a value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) own_calls: Vec<OwnCall>,
    /// The prompts and resources of servers that replay does not contact, by what was asked for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) server_replies: BTreeMap<String, Value>,
    pub(super) runs: Vec<Track>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OwnCall {
    /// Which of the test's calls to that tool it is, from 1.
    pub(super) number: usize,
    #[serde(flatten)]
    pub(super) stored: StoredResult,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredResult {
    pub(super) name: String,
    pub(super) arguments: Object,
    pub(super) result: ToolOutput,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unshown: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) uncut: Option<Arc<Value>>,
    /// What a server that replay does not contact asked the user during the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) elicitations: Vec<Elicitation>,
    /// Its result as it sent it, for the proxy to pass on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) original: Option<Arc<Value>>,
    /// What such a server asked its model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) samplings: Vec<StoredSampling>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredSampling {
    pub(super) request: SamplingRequest,
    pub(super) reply: String,
}

/// The tools on offer. A file names a shared list, or in format 1 holds the tools itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Offer {
    #[serde(skip)]
    pub(super) list: ToolList,
    /// For a step: whether the tools have changed. If not, `list` is empty.
    #[serde(skip)]
    pub(super) is_change: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_list: Option<String>,
    #[serde(default, skip_serializing)]
    tools: Option<Vec<ToolInfo>>,
}

/// One run of an agent, a sub-agent or a judge.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Track {
    pub(super) run: String,
    pub(super) agent: String,
    pub(super) model: String,
    pub(super) parameters: Value,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) system_prompt: String,
    #[serde(flatten)]
    pub(super) offer: Offer,
    /// In format 1, stands in for the tools when an earlier run had the same.
    #[serde(default, skip_serializing)]
    same_tools_as: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) history: Vec<String>,
    /// How many messages before `history` are left to the tracks of earlier turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) history_omitted: usize,
    pub(super) prompt: String,
    pub(super) steps: Vec<TrackStep>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum TrackStep {
    Model {
        /// What the model was told since its last reply, apart from the results in `Tool` steps.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        told: Vec<String>,
        #[serde(flatten)]
        offer: Offer,
        reply: Reply,
        cost_usd: Option<f64>,
    },
    /// An external agent's request that failed permanently. It is recorded since the agent may react to it.
    Refusal {
        /// `None` if the agent gave the request up before any answer.
        status: Option<u16>,
        message: String,
        /// The provider's error body, whose code an agent may branch on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        body: Option<Box<Value>>,
    },
    Tool(StoredResult),
}

pub(super) fn label_text(label: &[u32]) -> String {
    label.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}

/// A message as one comparable text. An injected result is not kept, only a hash that notices a change.
pub(super) fn line(message: &Message, placeholders: &PathPlaceholders) -> String {
    match message {
        Message::Tool(result) if result.injected => {
            // A crashed server's stderr differs from run to run.
            let steady = result.text.split(STDERR_HEADING).next().unwrap_or_default();
            format!(
                "tool {}: (an injected fault, {})",
                result.name,
                &json::digest(&*placeholders.hide(steady))[..8]
            )
        }
        Message::Tool(result) => format!("tool {}: {}", result.name, message.in_full()),
        _ => format!("{}: {}", message.role(), message.in_full()),
    }
}

impl TrackStep {
    #[cfg(feature = "gateway")]
    pub(super) fn is_reply(&self) -> bool {
        matches!(self, Self::Model { .. })
    }

    pub(super) fn calls(&self) -> &[Call] {
        if let Self::Model { reply, .. } = self { &reply.calls } else { &[] }
    }
}

impl StoredResult {
    pub(super) fn new(call: &Call, output: &ToolOutput) -> Self {
        Self {
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            result: ToolOutput { source: Source::Live, ..output.clone() },
            unshown: output.unshown.clone(),
            uncut: output.uncut.clone(),
            elicitations: Vec::new(),
            original: None,
            samplings: Vec::new(),
        }
    }
}

impl Offer {
    pub(super) fn new(list: ToolList) -> Self {
        Self { list, ..Self::default() }
    }

    pub(super) fn changed(list: ToolList) -> Self {
        Self { is_change: true, ..Self::new(list) }
    }
}

impl Track {
    pub(super) fn opened(
        label: &[u32],
        agent: &Agent,
        request: &Request,
        prompt: String,
        placeholders: &PathPlaceholders,
    ) -> Self {
        Self {
            run: label_text(label),
            agent: agent.label(),
            model: agent.model.name(),
            parameters: agent.model.parameters(),
            system_prompt: request.system_prompt().to_owned(),
            offer: Offer::default(),
            same_tools_as: None,
            history: request.messages().map(|message| line(message, placeholders)).collect(),
            history_omitted: 0,
            prompt,
            steps: Vec::new(),
        }
    }

    pub(super) fn is_judges(&self) -> bool {
        self.agent == AgentInfo::JUDGE
    }

    /// Whether a reader of format 1, which ignores the keys that it does not know, would misread it.
    fn needs_format_2(&self) -> bool {
        let is_new =
            |reply: &Reply| reply.empty || reply.raw_text.is_some() || !reply.commentary.is_empty();
        self.is_judges()
            || self.history_omitted > 0
            || self
                .steps
                .iter()
                .any(|step| matches!(step, TrackStep::Model { reply, .. } if is_new(reply)))
    }

    /// Its first offer, and each later one.
    pub(super) fn offers(&mut self) -> impl Iterator<Item = &mut Offer> {
        let later = self.steps.iter_mut().filter_map(|step| match step {
            TrackStep::Model { offer, .. } => Some(offer),
            _ => None,
        });
        std::iter::once(&mut self.offer).chain(later)
    }
}

impl Cassette {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let text =
            files::read_text(path, limits::STORED_FILE_BYTES).map_err(|error| error.to_string())?;
        let mut cassette: Self = store::read_text(&text, NEWEST_FORMAT)?;
        let (folder, mut lists) = (path.parent().unwrap_or(path), HashMap::new());
        for offer in cassette.runs.iter_mut().flat_map(Track::offers) {
            offer.list.tools =
                offer.tools.take().inspect(|_| offer.is_change = true).unwrap_or_default();
            if let Some(name) = offer.tool_list.take() {
                let list =
                    lists.entry(name).or_insert_with_key(|name| ToolList::read(folder, name));
                (offer.list, offer.is_change) = (list.clone()?, true);
            }
        }
        for index in 0..cassette.runs.len() {
            if let Some(run) = cassette.runs[index].same_tools_as.take() {
                let earlier = cassette.runs[..index].iter().find(|track| track.run == run);
                cassette.runs[index].offer = earlier
                    .ok_or(format!("runs[{index}] refers to the run {run}, which is missing"))?
                    .offer
                    .clone();
            }
        }
        Ok(cassette)
    }

    /// Its own text, and that of each of its tool lists by name.
    pub(super) fn into_files(mut self) -> (String, BTreeMap<String, String>) {
        let mut lists = BTreeMap::new();
        for track in &mut self.runs {
            track.offer.is_change = !track.offer.list.is_empty();
            for offer in track.offers().filter(|offer| offer.is_change) {
                let (name, text) = offer.list.to_file();
                offer.tool_list = Some(name.clone());
                lists.insert(name, text);
            }
        }
        let is_new = !lists.is_empty()
            || !self.own_calls.is_empty()
            || !self.server_replies.is_empty()
            || self.runs.iter().any(Track::needs_format_2);
        (json::write_pretty(&store::write(&self, if is_new { 2 } else { 1 })) + "\n", lists)
    }
}
