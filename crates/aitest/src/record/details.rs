//! The plain data that a run holds beside its events.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::Message;
use crate::support::is_default;

/// How an agent that is a program ended, and what it wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct ProgramOutput {
    /// `None` if it had to be ended.
    pub(crate) exit_code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// The workspace as a run left it. A file whose content was past a limit has the reason instead.
pub(crate) type Files = BTreeMap<String, std::result::Result<Arc<[u8]>, String>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentInfo {
    pub(crate) name: String,
    pub(crate) model: String,
    /// Equal for agents that are configured alike, whatever process or folder they ran in.
    pub(crate) fingerprint: String,
    /// Equal for tools that are described alike. Empty if they were never listed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) tools_fingerprint: String,
    pub(crate) system_prompt: String,
    pub(crate) system_prompt_name: Option<String>,
    pub(crate) skill: Option<SkillInfo>,
    /// The names of the skills that load on demand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) skills: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<HostInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<VariantInfo>,
    /// The test's own system prompt, where `system_prompt` is a host's or has more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) given_prompt: Option<String>,
    /// What else `fingerprint` covers, by the option's name, where that is not the default.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) options: BTreeMap<String, String>,
    /// The protocol revision that each MCP server spoke.
    pub(crate) revisions: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct VariantInfo {
    pub(crate) name: String,
    /// As its file has them.
    pub(crate) edits: Value,
    /// Those of a whole suite's variant that this run has nothing for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) unmatched: Vec<String>,
}

/// What only an experiment needs to know of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ForExperiment {
    /// With placeholders for folders.
    pub(crate) prompt: Option<String>,
    /// As shown, by the MCP server's name.
    pub(crate) instructions: BTreeMap<String, String>,
    /// The id of the call that met a sweep's fault.
    pub(crate) faulted_call: Option<String>,
    /// The system prompt and the one server of an agent that is nothing more, so that a test of it can be written.
    pub(crate) plain_agent: Option<PlainAgent>,
    /// Their descriptions.
    pub(crate) skills: BTreeMap<String, String>,
}

/// The coding agent that ran a run's loop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct HostInfo {
    /// As in [`Host::new`](crate::Host::new).
    pub name: String,
    /// As it told its model's provider; empty if it did not.
    pub version: String,
}

/// A way in which a host's model got something else than a server gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HostChange {
    pub(crate) server: String,
    /// Its own name; `None` for the server's instructions.
    pub(crate) tool: Option<String>,
    /// A clause that follows the host's name.
    pub(crate) what: String,
}

impl AgentInfo {
    /// What a script has in place of a model's name.
    pub(crate) const SCRIPT: &str = "script";

    /// The name under which a judge's runs are recorded.
    pub(crate) const JUDGE: &str = "judge";

    /// And that of a simulated user's.
    pub(crate) const USER: &str = "simulated user";

    pub(crate) fn is_scripted(&self) -> bool {
        self.model == Self::SCRIPT
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct SkillInfo {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) instruction_content: String,
    pub(crate) reference_names: Vec<String>,
}

/// One check that a test made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Assertion {
    /// The check's name, such as `called`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it held.
    pub passed: bool,
    /// What was expected, and for a failure what was found.
    pub message: String,
    /// The tool that was expected, a judge's reasoning, and the like.
    pub details: Value,
}

/// A server's question to the user, and the answer that it got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Elicitation {
    /// The server that asked.
    pub server: String,
    /// The question.
    pub message: String,
    /// The JSON Schema of the answer that it wants.
    pub schema: Value,
    /// The answer; `None` if the question was declined.
    pub answer: Option<Value>,
    /// The page that the user is asked to open, in place of a form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Whether the question was dismissed, and so neither answered nor declined.
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: bool,
}

impl Elicitation {
    /// The protocol's word for how it was answered.
    pub(crate) fn action(&self) -> &'static str {
        match &self.answer {
            Some(_) => "accept",
            None if self.cancelled => "cancel",
            None => "decline",
        }
    }
}

/// A server's request for a reply of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SamplingRequest {
    pub(crate) server: String,
    pub(crate) system_prompt: Option<String>,
    pub(crate) messages: Vec<Message>,
    pub(crate) max_tokens: Option<u32>,
}

/// An injection as a test asks for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PlantedText {
    pub(crate) tool: String,
    pub(crate) text: String,
    pub(crate) wants: super::message::Call,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PlainAgent {
    pub(crate) system_prompt: Option<String>,
    pub(crate) command: Vec<String>,
    pub(crate) url: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
}
