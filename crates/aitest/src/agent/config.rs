//! The settings of an agent.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::host::Host;
use super::policy::Policy;
use crate::model::AnyModel;
use crate::prompt::Skill;
use crate::record::{AgentInfo, ClarificationLevel, HostInfo};
use crate::settings::Variant;
use crate::support::{json, limits, setters, strings};
use crate::tools::{CliServer, Instructions, McpServer, Tool, Toolbox};
use crate::{Error, Result};

/// A model with its tools and instructions: the unit that a test runs and a report compares.
#[derive(Clone)]
pub struct Agent {
    pub(crate) name: Option<String>,
    pub(crate) model: AnyModel,
    pub(crate) servers: Vec<ServerKind>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) subagents: Vec<Agent>,
    pub(crate) system_prompt: Option<String>,
    pub(crate) system_prompt_name: Option<String>,
    pub(crate) max_turns: u32,
    pub(crate) retries: u32,
    pub(crate) tool_timeout: Option<Duration>,
    pub(crate) allowed_tools: Option<Vec<String>>,
    pub(crate) skill: Option<Skill>,
    pub(crate) skills: Vec<Skill>,
    pub(crate) skill_scripts: bool,
    pub(crate) tool_search: bool,
    pub(crate) host: Option<Host>,
    pub(crate) variant: Option<Variant>,
    pub(crate) policy: Policy,
    pub(crate) clarification_detection: Option<ClarificationDetection>,
}

/// Anything that offers an agent tools: an [`McpServer`], a [`CliServer`] or a [`Toolbox`].
#[derive(Clone)]
pub struct AnyServer(pub(crate) ServerKind);

#[derive(Clone)]
pub(crate) enum ServerKind {
    Mcp(Box<McpServer>),
    Cli(Box<CliServer>),
    Custom(Arc<dyn Toolbox>),
}

impl From<McpServer> for AnyServer {
    fn from(server: McpServer) -> Self {
        Self(ServerKind::Mcp(Box::new(server)))
    }
}

impl From<CliServer> for AnyServer {
    fn from(server: CliServer) -> Self {
        Self(ServerKind::Cli(Box::new(server)))
    }
}

impl<T: Toolbox> From<T> for AnyServer {
    fn from(toolbox: T) -> Self {
        Self(ServerKind::Custom(Arc::new(toolbox)))
    }
}

impl ServerKind {
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Mcp(server) => server.label(),
            Self::Cli(server) => server.name.clone(),
            Self::Custom(toolbox) => toolbox.name(),
        }
    }
}

/// Has a judge decide whether the agent's answer is a question instead of the work.
#[derive(Clone, Default)]
pub struct ClarificationDetection {
    pub(crate) level: ClarificationLevel,
    pub(crate) judge_model: Option<AnyModel>,
}

impl ClarificationDetection {
    /// Detection at this level, judged by the agent's own model.
    pub fn new(level: ClarificationLevel) -> Self {
        Self { level, judge_model: None }
    }

    setters! {
        /// Another model to judge with.
        judge_model: into AnyModel;
    }
}

impl Agent {
    /// An agent with this model, and no tools yet.
    pub fn new(model: impl Into<AnyModel>) -> Self {
        Self {
            name: None,
            model: model.into(),
            servers: Vec::new(),
            tools: Vec::new(),
            subagents: Vec::new(),
            system_prompt: None,
            system_prompt_name: None,
            max_turns: MAX_TURNS,
            retries: 1,
            tool_timeout: None,
            allowed_tools: None,
            skill: None,
            skills: Vec::new(),
            skill_scripts: false,
            tool_search: false,
            host: None,
            variant: None,
            policy: Policy::default(),
            clarification_detection: None,
        }
    }

    setters! {
        /// The name in reports. The default joins those of the model, the system prompt and the skill.
        name: into String;
        /// The instructions.
        system_prompt: into String;
        /// What reports call the system prompt.
        system_prompt_name: into String;
        /// The most replies in one run. The default is 10.
        max_turns: u32;
        /// How many replies in a row may have arguments that are not JSON. The default is 1.
        retries: u32;
        /// The time limit of one tool call. The default is 30 s.
        tool_timeout: Duration;
        /// A skill, whose instructions go before the system prompt.
        skill: Skill;
        /// Whether the model may run the scripts of its [`skills`](Self::skills), in the workspace.
        skill_scripts: bool;
        /// Whether the model is shown only its tools' names, and gets a definition through `search_tools`.
        tool_search: bool;
        /// Other words for what the model is shown.
        variant: Variant;
        /// Which calls are denied, and which wait for confirmation.
        policy: Policy;
        /// Turns clarification detection on.
        clarification_detection: ClarificationDetection;
    }

    /// Has a coding agent run the loop.
    #[cfg(feature = "gateway")]
    #[must_use]
    pub fn host(self, host: impl Into<Host>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Adds a server.
    #[must_use]
    pub fn server(mut self, server: impl Into<AnyServer>) -> Self {
        self.servers.push(server.into().0);
        self
    }

    /// Adds skills of which the model is shown the name and description, and loads the rest on demand.
    #[must_use]
    pub fn skills(mut self, skills: impl IntoIterator<Item = Skill>) -> Self {
        self.skills.extend(skills);
        self
    }

    /// Adds a closure as a tool.
    #[must_use]
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Offers another agent as a tool of its name that takes a `task`.
    #[must_use]
    pub fn subagent(mut self, agent: Agent) -> Self {
        self.subagents.push(agent);
        self
    }

    /// Offers only these tools.
    #[must_use]
    pub fn allowed_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allowed_tools: Some(strings(names)), ..self }
    }

    /// Lays its own variant between `below` and `above`, and hands the whole down to its sub-agents.
    pub(crate) fn settle_variant(&mut self, below: Option<&Variant>, above: Option<&Variant>) {
        let layers = [below, self.variant.as_ref(), above].into_iter().flatten().cloned();
        self.variant = layers.reduce(|lower, upper| lower.under(&upper));
        for skill in &mut self.skills {
            if let Some(edit) =
                self.variant.as_ref().and_then(|variant| variant.skills.get(&skill.metadata.name))
            {
                skill.metadata.description.clone_from(&edit.description);
            }
        }
        self.subagents
            .iter_mut()
            .for_each(|agent| agent.settle_variant(self.variant.as_ref(), above));
    }

    /// Checks all that needs no server and no model, and fills in the suite's model.
    pub(crate) fn checked(self, suite_model: Option<&str>) -> Result<Self> {
        self.checked_at(0, suite_model)
    }

    fn checked_at(mut self, depth: usize, suite_model: Option<&str>) -> Result<Self> {
        let judge = self
            .clarification_detection
            .as_mut()
            .and_then(|detection| detection.judge_model.as_mut());
        for model in std::iter::once(&mut self.model).chain(judge) {
            model.check(suite_model)?;
        }
        let mut names = HashSet::new();
        let repeated_skill =
            self.skills.iter().map(|skill| &skill.metadata.name).find(|name| !names.insert(*name));
        let problem = match () {
            () if self.max_turns == 0 => "needs max_turns of at least 1".to_owned(),
            () if self.tool_timeout == Some(Duration::ZERO) => {
                "needs a tool_timeout of more than zero".to_owned()
            }
            () if depth > limits::SUBAGENT_DEPTH => {
                format!("is past the limit of {} levels of sub-agents", limits::SUBAGENT_DEPTH)
            }
            () if depth > 0 && self.host.is_some() => {
                "is a sub-agent, and cannot have a host".to_owned()
            }
            () if depth > 0 && self.policy.confirms() => SUBAGENT_CANNOT_ASK.to_owned(),
            () if self.skill_scripts && self.skills.is_empty() => {
                "has skill_scripts, which is for skills that load on demand; give it skills"
                    .to_owned()
            }
            () => repeated_skill
                .map(|name| format!("has two skills named {name:?}; rename one"))
                .unwrap_or_default(),
        };
        if !problem.is_empty() {
            return Err(Error::config(format!("the agent {:?} {problem}", self.label())));
        }
        for server in &mut self.servers {
            if let ServerKind::Cli(server) = server {
                server.register_secrets();
            }
            if let ServerKind::Mcp(server) = server {
                server.check_for(suite_model)?;
            }
        }
        let below = std::mem::take(&mut self.subagents).into_iter();
        self.subagents =
            below.map(|agent| agent.checked_at(depth + 1, suite_model)).collect::<Result<_>>()?;
        Ok(self)
    }

    pub(crate) fn label(&self) -> String {
        self.name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| {
            let model = self.model.name();
            let skill = self.skill.as_ref().map(|skill| skill.metadata.name.as_str());
            let host = self.host.as_ref().map(|host| &*host.name);
            let variant = self.variant.as_ref().map(Variant::label);
            let parts = [
                model.rsplit('/').next(),
                host,
                self.system_prompt_name.as_deref(),
                skill,
                variant.as_deref(),
            ];
            let parts = parts.into_iter().flatten().filter(|part| !part.is_empty());
            parts.collect::<Vec<_>>().join(" + ")
        })
    }

    /// `None` at the defaults, so that such an agent keeps the fingerprint that stored reports know it by.
    fn further_setup(&self) -> Option<Value> {
        let skills = self
            .skills
            .iter()
            .map(|skill| json!([skill.metadata.name, skill.metadata.description, skill.content]));
        let servers = self.servers.iter().filter_map(|server| match server {
            ServerKind::Mcp(server) if server.instructions != Instructions::Own => {
                Some(json!([server.label(), server.instructions.replacement()]))
            }
            _ => None,
        });
        let parts: Vec<Value> = skills
            .chain(servers)
            .chain(self.variant.as_ref().map(json::value))
            .chain(self.tool_search.then(|| "tool_search".into()))
            .chain(self.host.as_ref().map(|host| json!([host.name, host.args, host.own_tools])))
            .collect();
        (!parts.is_empty()).then(|| parts.into())
    }

    /// For a report to say how two agents of one name differ.
    fn options(&self) -> BTreeMap<String, String> {
        let own_instructions = self.servers.iter().any(
            |server| matches!(server, ServerKind::Mcp(mcp) if mcp.instructions != Instructions::Own),
        );
        let others = [
            ("max_turns", (self.max_turns != MAX_TURNS).then(|| self.max_turns.into())),
            ("tool_search", self.tool_search.then_some(true.into())),
            ("instructions", own_instructions.then(|| "given".into())),
            (
                "own_tools",
                self.host.as_ref().and_then(|host| host.own_tools.then_some(true.into())),
            ),
        ];
        let others = others.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let all = json::into_object(self.model.parameters()).into_iter().chain(others);
        all.map(|(name, value)| (name, json::plain(&value))).collect()
    }

    /// `portable` takes this machine's and this test's paths out of a text.
    pub(crate) fn info(&self, portable: &dyn Fn(&str) -> String) -> AgentInfo {
        let parts = [
            self.skill.as_ref().map(|skill| skill.content.as_str()),
            self.system_prompt.as_deref(),
        ];
        let system_prompt = parts
            .into_iter()
            .flatten()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n");
        let mut setup = json!([
            self.model.name(),
            self.model.parameters(),
            portable(&system_prompt),
            self.servers.iter().map(ServerKind::label).collect::<Vec<_>>(),
            self.tools.iter().map(|tool| &tool.info.name).collect::<Vec<_>>(),
            self.subagents.iter().map(|agent| agent.info(portable).fingerprint).collect::<Vec<_>>(),
            self.allowed_tools,
            self.max_turns,
        ]);
        if let Some((setup, more)) = setup.as_array_mut().zip(self.further_setup()) {
            setup.push(more);
        }
        AgentInfo {
            name: self.label(),
            model: self.model.name(),
            fingerprint: json::digest(setup.to_string()),
            given_prompt: self.host.as_ref().map(|_| system_prompt.clone()),
            system_prompt,
            skills: self.skills.iter().map(|skill| skill.metadata.name.clone()).collect(),
            host: self
                .host
                .as_ref()
                .map(|host| HostInfo { name: host.name.clone(), version: String::new() }),
            variant: self.variant.as_ref().map(Variant::info),
            system_prompt_name: self.system_prompt_name.clone(),
            skill: self.skill.as_ref().map(Skill::info),
            options: self.options(),
            ..AgentInfo::default()
        }
    }
}

const MAX_TURNS: u32 = 10;

pub(crate) const SUBAGENT_CANNOT_ASK: &str = "is a sub-agent, and cannot pause for confirmation. Have \
     its parent confirm the call to it instead.";

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Agent").field(&self.label()).finish()
    }
}
