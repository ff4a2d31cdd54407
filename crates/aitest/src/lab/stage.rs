//! An agent with its model ready and its servers running, and those of its sub-agents.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{join_all, try_join};
use serde_json::json;

use super::bench::Bench;
use super::cassette::RecordedServer;
use crate::agent::{Agent, Kind, Offer, Server, ServerKind};
use crate::model::{
    Live, LiveSettings, ModelKind, Playback, Provider, Responder, SuiteLedger, key_variables,
};
use crate::record::{Recorder, ToolInfo};
use crate::support::strings;
use crate::tools::cli::Commands;
use crate::tools::mcp::{Attached, Connection, McpServer, Pool, Scope};
use crate::tools::process::Surroundings;
use crate::tools::{Functions, References, Replay, Tool};
use crate::{BoxFuture, Error, Result};

pub(super) struct Stage<'a> {
    pub(super) agent: &'a Agent,
    pub(super) model: Box<dyn Responder>,
    pub(super) servers: Vec<Server>,
    pub(super) connections: HashMap<String, Arc<Connection>>,
    /// The servers whose results come from the cassette.
    pub(super) recorded: HashMap<String, Arc<RecordedServer>>,
    pub(super) offer: Offer,
    pub(super) subagents: Vec<Stage<'a>>,
}

/// What is needed to set a stage.
#[derive(Clone, Copy)]
pub(super) struct Crew<'a> {
    pub(super) bench: &'a Bench,
    /// Holds the servers whose scope is the run.
    pub(super) run_pool: &'a Arc<Pool>,
    pub(super) recorder: &'a Recorder,
    pub(super) label: &'a [u32],
}

enum Started {
    Plain(Server),
    Connected(Server, Arc<Connection>),
    Recorded(Server, Arc<RecordedServer>),
}

impl<'a> Stage<'a> {
    pub(super) fn set(agent: &'a Agent, crew: Crew<'a>) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let model = crew.model(agent).await?;
            let names = server_names(agent)?;
            let own = agent
                .servers
                .iter()
                .zip(names)
                .map(|(server, name)| crew.start(agent, server, name));
            let below = async {
                join_all(agent.subagents.iter().map(|agent| Self::set(agent, crew)))
                    .await
                    .into_iter()
                    .collect()
            };
            let (started, subagents) = try_join(futures::future::try_join_all(own), below).await?;

            let (mut connections, mut recorded) = (HashMap::new(), HashMap::new());
            let mut servers = Vec::new();
            for started in started {
                servers.push(match started {
                    Started::Plain(server) => server,
                    Started::Connected(server, connection) => {
                        connections.insert(server.name.clone(), connection);
                        server
                    }
                    Started::Recorded(server, tools) => {
                        recorded.insert(server.name.clone(), tools);
                        server
                    }
                });
            }
            servers.extend(built_in_servers(agent));
            let offer = Offer::gather(agent, &servers).await?;
            connections
                .values()
                .for_each(|connection: &Arc<Connection>| connection.hand_over_notes(crew.recorder));
            Ok(Self { agent, model, servers, connections, recorded, offer, subagents })
        })
    }

    pub(super) fn with_subagents(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.subagents.iter().flat_map(Self::with_subagents)).collect()
    }
}

impl Crew<'_> {
    async fn model(&self, agent: &Agent) -> Result<Box<dyn Responder>> {
        Ok(match &agent.model.0 {
            ModelKind::Script(script) => {
                Box::new(Playback { script: script.clone(), log: self.bench.script_log(script) })
            }
            ModelKind::Custom(model) => Box::new(model.clone()),
            ModelKind::Provider(provider) => {
                let live = self.live(provider);
                // A missing key is found before any server is started for nothing.
                if !self.bench.tape.is_replaying() {
                    live.prepare().await?;
                }
                Box::new(live)
            }
        })
    }

    pub(super) fn live(&self, provider: &Provider) -> Live {
        let settings = &self.bench.settings;
        let suite = SuiteLedger::of(&settings.suite_id);
        let folder = self.bench.test_folder();
        Live::new(provider.clone(), LiveSettings { suite, max_cost: settings.max_cost, folder })
    }

    async fn start(self, agent: &Agent, server: &ServerKind, name: String) -> Result<Started> {
        let (kind, recorded, allowed_tools) = match server {
            ServerKind::Mcp(server) => {
                (Kind::Mcp, server.replays_recorded(), server.allowed_tools.clone())
            }
            ServerKind::Cli(server) => {
                (Kind::Cli, server.replay == Some(Replay::Recorded), server.allowed_tools.clone())
            }
            ServerKind::Custom(_) => (Kind::InProcess, false, None),
        };
        let ready =
            |toolbox| Server { name: name.clone(), kind, toolbox, allowed_tools, timeout: None };
        if recorded && self.bench.tape.is_replaying() && !agent.model.is_script() {
            let tools =
                Arc::new(self.bench.tape.recorded_server(&name, &agent.label(), self.label)?);
            return Ok(Started::Recorded(ready(tools.clone()), tools));
        }
        Ok(match server {
            ServerKind::Custom(toolbox) => Started::Plain(ready(toolbox.clone())),
            ServerKind::Cli(server) => {
                let commands =
                    Commands::start(server, &self.surroundings(true)?, &self.bench.pool.owner)
                        .await?;
                Started::Plain(Server { timeout: server.timeout, ..ready(Arc::new(commands)) })
            }
            ServerKind::Mcp(server) => {
                let connection = self.connect(server).await?;
                let attached = Attached {
                    connection: connection.clone(),
                    on_elicitation: server.on_elicitation.clone(),
                };
                Started::Connected(ready(Arc::new(attached)), connection)
            }
        })
    }

    async fn connect(&self, server: &McpServer) -> Result<Arc<Connection>> {
        let bench = self.bench;
        let mut server = server.clone();
        let wider = match (server.scope, server.owner.clone()) {
            (Some(Scope::Run | Scope::Function), _) => None,
            (_, Some(owner)) => Some(owner),
            (Some(Scope::Module), _) => Some(bench.test.file.to_string_lossy().into_owned()),
            (Some(Scope::Session), _) => Some(String::new()),
            // The tests of a session each make their own server objects, so there the settings are the identity.
            (None, None) => bench.session_scope().inspect(|_| server.identity = 0),
        };
        let pool = match &wider {
            Some(scope) => Pool::shared(scope),
            None if server.scope == Some(Scope::Run) => self.run_pool.clone(),
            None => bench.pool.clone(),
        };
        pool.connection(&server, &self.surroundings(wider.is_none())?, self.recorder).await
    }

    pub(super) fn surroundings(&self, has_workspace: bool) -> Result<Surroundings> {
        Ok(Surroundings {
            workspace: has_workspace.then(|| self.bench.workspace().map(Into::into)).transpose()?,
            program_dirs: self.bench.settings.program_dirs.clone(),
            withheld: strings(key_variables()),
        })
    }
}

/// A name for each server. Those that were not given one are numbered where they would clash.
fn server_names(agent: &Agent) -> Result<Vec<String>> {
    let given =
        |server: &ServerKind| !matches!(server, ServerKind::Mcp(server) if server.name.is_none());
    let mut taken: Vec<String> =
        built_in_servers(agent).into_iter().map(|server| server.name).collect();
    for name in agent.servers.iter().filter(|server| given(server)).map(ServerKind::label) {
        if taken.contains(&name) {
            return Err(Error::config(format!(
                "the agent has two servers named {name:?}; give one another name"
            )));
        }
        taken.push(name);
    }
    let name_of = |server: &ServerKind| {
        let label = server.label();
        let mut candidates =
            std::iter::once(label.clone()).chain((2..).map(|number| format!("{label}{number}")));
        let name =
            candidates.find(|name| given(server) || !taken.contains(name)).unwrap_or_default();
        taken.push(name.clone());
        name
    };
    Ok(agent.servers.iter().map(name_of).collect())
}

fn built_in_servers(agent: &Agent) -> Vec<Server> {
    let functions = (!agent.tools.is_empty())
        .then(|| Server::new(Kind::InProcess, Functions(agent.tools.clone())));
    let skill = agent.skill.as_ref().filter(|skill| !skill.references.is_empty());
    let references =
        skill.map(|skill| Server::new(Kind::Skill, References(skill.references.clone())));
    let subagents = (!agent.subagents.is_empty()).then(|| Server {
        name: "subagents".into(),
        ..Server::new(Kind::Subagents, Functions(agent.subagents.iter().map(delegation).collect()))
    });
    [functions, references, subagents].into_iter().flatten().collect()
}

/// The tool that stands for a sub-agent. It is only listed: the scene carries out the calls.
fn delegation(agent: &Agent) -> Tool {
    let name = agent.label();
    let role = agent.system_prompt.as_deref().map(|prompt| {
        format!(" Its instructions begin: {}", crate::support::text::brief(prompt, 200))
    });
    let task =
        json!({"type": "string", "description": "The whole task; the agent sees nothing else"});
    let schema = json!({"type": "object", "properties": {"task": task}, "required": ["task"]});
    let description = format!(
        "Hand a task to the agent {name:?} and get its answer.{}",
        role.unwrap_or_default()
    );
    Tool {
        info: ToolInfo::new(name, description, schema),
        function: crate::support::callback(|_| Default::default()),
    }
}
