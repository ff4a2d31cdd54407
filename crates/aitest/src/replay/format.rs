//! The cassette file format. It leaves out headers, timings, providers' ids and injected faults.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::placeholders::PathPlaceholders;
use crate::agent::Agent;
use crate::record::{AgentInfo, Message, Reply, Request, ToolInfo, ToolOutput, Wording, store};
use crate::support::json::{self, Object};
use crate::support::{files, is_default, limits};
use crate::tools::mcp::STDERR_HEADING;

const NEWEST_FORMAT: u32 = 2;

/// A run's position in its test: `[2]` is the second run, and `[2, 1]` the first run nested in it.
pub(crate) type RunLabel = Vec<u32>;

#[derive(Serialize, Deserialize)]
pub(super) struct Cassette {
    #[serde(default = "Wording::first")]
    pub(super) wording_version: Wording,
    pub(super) test: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) values: BTreeMap<String, Vec<String>>,
    pub(super) runs: Vec<Track>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tools: Vec<ToolInfo>,
    /// In the file, stands in for `tools` when an earlier run had the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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
        /// The tools on offer, if they had changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tools: Option<Vec<ToolInfo>>,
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
    Tool {
        name: String,
        arguments: Object,
        result: ToolOutput,
    },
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
            tools: request.tools().to_vec(),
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
}

impl Cassette {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let text =
            files::read_text(path, limits::STORED_FILE_BYTES).map_err(|error| error.to_string())?;
        let mut cassette: Self = store::read_text(&text, NEWEST_FORMAT)?;
        for index in 0..cassette.runs.len() {
            if let Some(run) = cassette.runs[index].same_tools_as.take() {
                let earlier = cassette.runs[..index].iter().find(|track| track.run == run);
                cassette.runs[index].tools = earlier
                    .ok_or(format!("runs[{index}] refers to the run {run}, which is missing"))?
                    .tools
                    .clone();
            }
        }
        Ok(cassette)
    }

    pub(super) fn into_text(mut self) -> String {
        for index in (0..self.runs.len()).rev() {
            let (earlier, [track, ..]) = self.runs.split_at_mut(index) else { continue };
            if let Some(first) =
                earlier.iter().find(|first| !first.tools.is_empty() && first.tools == track.tools)
            {
                track.same_tools_as = Some(first.run.clone());
                track.tools.clear();
            }
        }
        let format = if self.runs.iter().any(Track::needs_format_2) { 2 } else { 1 };
        json::write_pretty(&store::write(&self, format)) + "\n"
    }
}
