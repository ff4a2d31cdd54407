//! Readies an agent's model and starts its servers, and those of its sub-agents.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::{join_all, try_join};

use super::context::RunContext;
use crate::agent::{Agent, ServerKind, ToolCatalog, ToolSource, ToolSourceKind};
use crate::model::{
    ModelKind, Provider, ProviderClient, Responder, ScriptPlayer, SuiteLedger, SuiteLimits,
    key_variables,
};
use crate::record::Wording;
use crate::replay::{AgentServers, RecordedServer};
use crate::results::ServerUse;
use crate::support::{duration, strings};
use crate::tools::cli::Commands;
use crate::tools::mcp::{Connection, McpToolbox, Pool};
use crate::tools::process::{ProcessEnvironment, WORKSPACE};
use crate::tools::{McpServer, Replay, Scope};
use crate::{BoxFuture, Error, Result};

pub(crate) struct PreparedAgent<'a> {
    pub(crate) agent: &'a Agent,
    pub(super) context: RunContext<'a>,
    pub(crate) model: Box<dyn Responder>,
    pub(crate) servers: Vec<ToolSource>,
    pub(crate) connections: HashMap<String, Arc<Connection>>,
    pub(crate) for_cassette: AgentServers,
    pub(crate) catalog: ToolCatalog,
    pub(super) subagents: Vec<PreparedAgent<'a>>,
}

enum Started {
    Plain(ToolSource),
    Connected(ToolSource, Arc<Connection>),
    Recorded(ToolSource, Arc<RecordedServer>),
}

impl<'a> PreparedAgent<'a> {
    pub(super) fn start(agent: &'a Agent, context: RunContext<'a>) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let model = context.model(agent).await?;
            let built_in = context.built_in_servers(agent)?;
            let names = server_names(agent, &built_in)?;
            let served = agent.servers.iter().zip(&names).filter(|(server, _)| is_served(server));
            let mut for_cassette = AgentServers {
                served: served.map(|(_, name)| name.clone()).collect(),
                ..AgentServers::default()
            };
            if let Some(plan) = &context.test.settings.plan
                && let Some(name) =
                    for_cassette.served.iter().find(|name| !plan.allowed_servers.contains(name))
            {
                return Err(Error::new(
                    crate::ErrorKind::Skipped,
                    format!("{}{name}", crate::results::LEFT_OUT),
                ));
            }
            let own = agent
                .servers
                .iter()
                .zip(names)
                .map(|(server, name)| context.start(agent, server, name));
            let below = async {
                join_all(agent.subagents.iter().map(|agent| Self::start(agent, context)))
                    .await
                    .into_iter()
                    .collect()
            };
            let (started, subagents) = try_join(futures::future::try_join_all(own), below).await?;

            let mut connections = HashMap::new();
            let (mut servers, mut instructions) = (Vec::new(), Vec::new());
            for started in started {
                let (server, own_instructions) = match started {
                    Started::Plain(server) => (server, None),
                    Started::Connected(server, connection) => {
                        let own_instructions = connection.instructions();
                        connections.insert(server.name.clone(), connection);
                        (server, own_instructions)
                    }
                    Started::Recorded(server, tools) => {
                        let own_instructions = tools.instructions.clone();
                        for_cassette.recorded.insert(server.name.clone(), tools);
                        (server, own_instructions)
                    }
                };
                servers.push(server);
                instructions.push(own_instructions.unwrap_or_default());
            }
            let recorded = for_cassette.recorded.len();
            if context.test.cassette.is_replaying() {
                context.test.log.lock().servers +=
                    ServerUse { live: servers.len() - recorded, recorded, start_ms: 0.0 };
            }
            servers.extend(built_in);
            let catalog = ToolCatalog::gather(agent, &servers).await?;
            connections.values().for_each(|connection: &Arc<Connection>| {
                connection.hand_over_notes(context.recorder)
            });
            let mut prepared = Self {
                agent,
                context,
                model,
                servers,
                connections,
                for_cassette,
                catalog,
                subagents,
            };
            prepared.settle_offer(instructions);
            Ok(prepared)
        })
    }

    pub(super) fn with_subagents(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.subagents.iter().flat_map(Self::with_subagents)).collect()
    }
}

impl RunContext<'_> {
    async fn model(&self, agent: &Agent) -> Result<Box<dyn Responder>> {
        Ok(match &agent.model.0 {
            ModelKind::Script(script) => {
                Box::new(ScriptPlayer { script: script.clone(), log: self.test.script_log(script) })
            }
            ModelKind::Custom(model) => Box::new(model.clone()),
            ModelKind::Provider(provider) => {
                let live = self.client(provider);
                // A missing key is found before any server is started for nothing.
                if !self.test.cassette.is_replaying() {
                    live.prepare().await?;
                }
                Box::new(live)
            }
        })
    }

    pub(crate) fn client(&self, provider: &Provider) -> ProviderClient {
        let settings = &self.test.settings;
        let suite = SuiteLedger::of(&settings.suite_id);
        let folder = self.test.test_folder();
        ProviderClient::new(
            provider.clone(),
            SuiteLimits {
                suite,
                max_cost: settings.max_cost,
                experiment: settings.experiment.clone(),
                folder,
            },
        )
    }

    async fn start(self, agent: &Agent, server: &ServerKind, name: String) -> Result<Started> {
        let (kind, allowed_tools, mcp) = match server {
            ServerKind::Mcp(server) => {
                self.test.replay.rules.add_server(&name, &server.volatile, &server.unordered)?;
                (ToolSourceKind::Mcp, server.allowed_tools.clone(), Some(server))
            }
            ServerKind::Cli(server) => (ToolSourceKind::Cli, server.allowed_tools.clone(), None),
            ServerKind::Custom(_) => (ToolSourceKind::InProcess, None, None),
        };
        let handlers = || mcp.map(|server| server.handlers.clone()).unwrap_or_default();
        let ready = |toolbox| ToolSource {
            allowed_tools,
            // A host has such tools of its own.
            has_resources: mcp.is_some_and(|server| server.resources) && agent.host.is_none(),
            hides_app_tools: mcp.is_some_and(|server| {
                !server.offers_app_tools && self.test.cassette.wording_so_far() > Wording::V1
            }),
            ..ToolSource::named(name.clone(), kind, toolbox)
        };
        if is_served(server)
            && !agent.model.is_script()
            && let Some(tools) =
                self.test.cassette.recorded_server(&name, &agent.label(), self.label, handlers())?
        {
            // Its results may name the workspace.
            if mcp.is_some_and(|server| {
                server
                    .texts()
                    .chain(server.roots.iter().flatten())
                    .any(|text| text.contains(WORKSPACE))
            }) {
                self.test.workspace()?;
            }
            return Ok(Started::Recorded(ready(tools.clone()), tools));
        }
        Ok(match server {
            ServerKind::Custom(toolbox) => Started::Plain(ready(toolbox.clone())),
            ServerKind::Cli(server) => {
                let commands =
                    Commands::start(server, &self.environment(true)?, &self.test.pool.owner)
                        .await?;
                Started::Plain(ToolSource { timeout: server.timeout, ..ready(Arc::new(commands)) })
            }
            ServerKind::Mcp(server) => {
                let connection = self.connect(server).await?;
                let attached = McpToolbox { connection: connection.clone(), handlers: handlers() };
                let call_lock = connection.call_lock(&server.handlers);
                Started::Connected(
                    ToolSource { call_lock, ..ready(Arc::new(attached)) },
                    connection,
                )
            }
        })
    }

    pub(super) async fn connect(&self, server: &McpServer) -> Result<Arc<Connection>> {
        let test = self.test;
        let mut server = server.clone();
        let wider = match (server.scope, server.owner.clone()) {
            (Some(Scope::Run | Scope::Function), _) => None,
            (_, Some(owner)) => Some(owner),
            (Some(Scope::Module), _) => Some(test.info.file.to_string_lossy().into_owned()),
            (Some(Scope::Session), _) => Some(String::new()),
            // Each test of a session builds its own server objects, so they are matched by settings alone.
            (None, None) => test.session_scope().inspect(|_| server.identity = 0),
        };
        let pool = match &wider {
            Some(scope) => Pool::shared(scope),
            None if server.scope == Some(Scope::Run) => self.run_pool.clone(),
            None => test.pool.clone(),
        };
        let began = Instant::now();
        let connection =
            pool.connection(&server, &self.environment(wider.is_none())?, self.recorder).await;
        if wider.is_none() {
            test.log.lock().servers.start_ms += duration::to_ms(began.elapsed()).floor();
        }
        connection
    }

    pub(crate) fn environment(&self, has_workspace: bool) -> Result<ProcessEnvironment> {
        Ok(ProcessEnvironment {
            workspace: has_workspace.then(|| self.test.workspace().map(Into::into)).transpose()?,
            program_dirs: self.test.settings.program_dirs.clone(),
            withheld: strings(key_variables()),
        })
    }
}

/// Whether a replay takes its results from the cassette.
fn is_served(server: &ServerKind) -> bool {
    match server {
        ServerKind::Mcp(server) => server.replays_recorded(),
        ServerKind::Cli(server) => server.replay == Some(Replay::Recorded),
        ServerKind::Custom(_) => false,
    }
}

/// A name for each server. Those that were not given one are numbered where they would clash.
fn server_names(agent: &Agent, built_in: &[ToolSource]) -> Result<Vec<String>> {
    let given =
        |server: &ServerKind| !matches!(server, ServerKind::Mcp(server) if server.name.is_none());
    let mut taken: Vec<String> = built_in.iter().map(|server| server.name.clone()).collect();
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
