//! An agent, with its functions and its policy.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::answer;
use super::model::ModelSpec;
use super::server::{CommandSpec, ServerSpec};
use crate::Result;
use crate::agent::{Agent, ClarificationDetection, Host, Policy};
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::{Argument, FunctionId};
use crate::prompt::Skill;
use crate::record::{ClarificationLevel, ToolInfo};
use crate::settings::Variant;
use crate::support::duration;
use crate::tools::Tool;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct AgentSpec {
    /// Without one, the engine names it after its model, its system prompt and its skill.
    name: Option<String>,
    model: ModelSpec,
    servers: Vec<ServerSpec>,
    functions: Vec<FunctionSpec>,
    subagents: Vec<AgentSpec>,
    system_prompt: Option<String>,
    system_prompt_name: Option<String>,
    max_turns: Option<u32>,
    retries: Option<u32>,
    #[serde(default, deserialize_with = "duration::optional")]
    #[cfg_attr(test, schemars(with = "Option<duration::Written>"))]
    tool_timeout: Option<Duration>,
    allowed_tools: Option<Vec<String>>,
    skill: Option<Skill>,
    #[serde(default)]
    skills: Vec<Skill>,
    #[serde(default)]
    skill_scripts: bool,
    #[serde(default)]
    tool_search: bool,
    host: Option<HostSpec>,
    variant: Option<VariantSpec>,
    policy: Option<PolicySpec>,
    clarification: Option<ClarificationSpec>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct FunctionSpec {
    name: String,
    description: String,
    input_schema: Value,
    read_only: Option<bool>,
    function: FunctionId,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct PolicySpec {
    confirm: Option<Confirm>,
    deny: Option<Vec<String>>,
    decide: Option<FunctionId>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "give a list of tool names, or \"writes\"")]
enum Confirm {
    Tools(Vec<String>),
    Group(ToolGroup),
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum ToolGroup {
    /// Every tool that is not marked read-only.
    Writes,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ClarificationSpec {
    level: Option<ClarificationLevel>,
    judge_model: Option<ModelSpec>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct HostSpec {
    name: String,
    command: Option<CommandSpec<String>>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    own_tools: bool,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum VariantSpec {
    File(crate::bridge::files::Location),
    Content(Value),
}

impl VariantSpec {
    fn build(self) -> Result<Variant> {
        match self {
            Self::File(file) => Variant::from_path(file.path()),
            Self::Content(content) => Variant::from_json(content),
        }
    }
}

impl HostSpec {
    fn build(self) -> Result<Host> {
        let Self { name, command, args, env, own_tools } = self;
        let command =
            command.map(|command| command.into_words("Host")).transpose()?.unwrap_or_default();
        Ok(Host { name, command, args, env, own_tools })
    }
}

impl AgentSpec {
    pub(super) fn build(self, mailbox: &Mailbox) -> Result<Agent> {
        let defaults = Agent::new(self.model.build(mailbox));
        let subagents = self.subagents.into_iter().map(|subagent| subagent.build(mailbox));
        let mut agent = Agent {
            name: self.name,
            tools: self.functions.into_iter().map(|function| function.build(mailbox)).collect(),
            subagents: subagents.collect::<Result<_>>()?,
            system_prompt: self.system_prompt,
            system_prompt_name: self.system_prompt_name,
            max_turns: self.max_turns.unwrap_or(defaults.max_turns),
            retries: self.retries.unwrap_or(defaults.retries),
            tool_timeout: self.tool_timeout,
            allowed_tools: self.allowed_tools,
            skill: self.skill,
            skills: self.skills,
            skill_scripts: self.skill_scripts,
            tool_search: self.tool_search,
            host: self.host.map(HostSpec::build).transpose()?,
            variant: self.variant.map(VariantSpec::build).transpose()?,
            policy: self.policy.map(|policy| policy.build(mailbox)).unwrap_or_default(),
            clarification_detection: self.clarification.map(|detection| ClarificationDetection {
                level: detection.level.unwrap_or_default(),
                judge_model: detection.judge_model.map(|model| model.build(mailbox)),
            }),
            ..defaults
        };
        for server in self.servers {
            agent = agent.server(server.build(mailbox)?);
        }
        Ok(agent)
    }
}

impl FunctionSpec {
    fn build(self, mailbox: &Mailbox) -> Tool {
        let Self { name, description, input_schema, read_only, function } = self;
        let read_only = read_only.unwrap_or(false);
        Tool {
            info: ToolInfo { name, description, input_schema, read_only, ..ToolInfo::default() },
            function: mailbox.callback(function, Argument::Arguments, answer::tool_output),
        }
    }
}

impl PolicySpec {
    fn build(self, mailbox: &Mailbox) -> Policy {
        let decide = |function| {
            mailbox.callback(function, |call| Argument::Call(Box::new(call)), answer::decision)
        };
        Policy {
            confirm_writes: matches!(self.confirm, Some(Confirm::Group(ToolGroup::Writes))),
            confirm: match self.confirm {
                Some(Confirm::Tools(names)) => names,
                _ => Vec::new(),
            },
            deny: self.deny.unwrap_or_default(),
            decide: self.decide.map(decide),
        }
    }
}
