//! Starts a host against the gateway, apart from the user's own settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::facts::{HostFacts, HostStart, RunFacts};
use super::home::Home;
use super::{claude_code, codex, gemini_cli, opencode};
use crate::agent::{Agent, Host, ServerKind, Stop};
use crate::gateway::{
    CANNOT_PAUSE, GatewayAddress, GatewayUser, KnownHost, name_in_host, run_program, serve,
};
use crate::model::ModelKind;
use crate::run::{
    AgentExecution, ExternalLoop, HOST_CANNOT_CONVERSE, RunContext, Start, TestContext,
};
use crate::support::{files, json, limits, secret_names, text};
use crate::tools::process::{Launch, ProcessEnvironment};
use crate::wire::ServedFormat;
use crate::{BoxFuture, Error, Result};

pub(crate) const HOSTS: [&HostFacts; 4] =
    [&claude_code::FACTS, &codex::FACTS, &gemini_cli::FACTS, &opencode::FACTS];
/// Any other variable could point a host at the user's own settings or account.
const INHERITED: [&str; 9] =
    ["PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "PATHEXT", "COMSPEC"];
/// Hosts make up the names of the files in which they put results.
const FILE_IN_HOME: &str = r#"<aitest:home-\d+>[^\s"'`\\)\]]*\w"#;

/// How a run of `agent` starts, now that it may have a host.
pub(crate) fn start(agent: &Agent, start: Start, is_turn: bool) -> Result<Start> {
    let Some(host) = &agent.host else { return Ok(start) };
    let names = || HOSTS.map(|facts| facts.name);
    let facts = HOSTS.into_iter().find(|facts| facts.name == host.name).ok_or_else(|| {
        let hint = text::did_you_mean(&host.name, names());
        Error::config(format!(
            "there is no host {:?}.{hint} The hosts are: {}",
            host.name,
            text::list(names())
        ))
    })?;
    match start {
        Start::Prompt(_) if is_turn => Err(Error::config(HOST_CANNOT_CONVERSE)),
        Start::Prompt(prompt) => {
            Ok(Start::Hosted(Arc::new(HostedLoop { host: host.clone(), facts }), prompt))
        }
        Start::Resume { .. } => Err(Error::config(CANNOT_PAUSE)),
        _ => Err(Error::config(
            "an agent with a host has its loop already; give it a prompt, or leave the host out",
        )),
    }
}

struct HostedLoop {
    host: Host,
    facts: &'static HostFacts,
}

struct HostRun<'a> {
    hosted: &'a HostedLoop,
    home: &'a Home,
    prompt: &'a str,
}

impl HostedLoop {
    /// The model to ask for, and the format to ask in.
    fn model(&self, agent: &Agent) -> Result<(Option<String>, ServedFormat)> {
        let HostFacts { name, formats, providers, .. } = self.facts;
        let ModelKind::Provider(provider) = &agent.model.0 else {
            let is_possible = |format: &&ServedFormat| formats.contains(format);
            return Ok((
                None,
                *[ServedFormat::Anthropic].iter().find(is_possible).unwrap_or(&formats[0]),
            ));
        };
        let (model, vendor, spoken) = provider.served_as()?;
        let usual = [ServedFormat::Responses].into_iter().filter(|_| vendor == "openai");
        let format = usual
            .chain(formats.iter().copied())
            .find(|format| spoken.contains(format) && formats.contains(format));
        let format = format.ok_or_else(|| {
            Error::config(format!(
                "{name} cannot speak to {}, and the gateway never translates. It can speak to these providers: {providers}.",
                agent.model.name()
            ))
        })?;
        Ok((Some(model), format))
    }

    fn command(&self, environment: &ProcessEnvironment) -> Result<Vec<String>> {
        let HostFacts { name, program, package, .. } = self.facts;
        let mut words: Vec<String> = self
            .host
            .command
            .iter()
            .map(|word| environment.expand(word, name))
            .collect::<Result<_>>()?;
        let program = if words.is_empty() { (*program).to_owned() } else { words.remove(0) };
        let mut launch = Launch::bare(None, environment.clone());
        launch.env = self
            .host
            .env
            .iter()
            .map(|(key, value)| Ok((key.clone(), environment.expand(value, name)?)))
            .collect::<Result<_>>()?;
        let found = launch.locate(&program).ok_or_else(|| {
            Error::config(format!(
                "the host {name} is not installed: the program {program:?} was not found. Install it with `npm install -g {package}`, or give the Host its command."
            ))
        })?;
        words.insert(0, found.to_string_lossy().into_owned());
        Ok(words)
    }
}

impl ExternalLoop for HostedLoop {
    fn check(&self, agent: &Agent, test: &TestContext) -> Result<()> {
        if agent.policy.confirms() {
            return Err(Error::config(CANNOT_PAUSE));
        }
        secret_names::register_command(&self.host.args);
        self.model(agent)?;
        let environment = ProcessEnvironment {
            workspace: Some(test.workspace()?.into()),
            program_dirs: test.settings.program_dirs.clone(),
            withheld: Vec::new(),
        };
        self.command(&environment).map(drop)
    }

    fn explain(&self, error: Error) -> Error {
        if !error.names_unknown_tool {
            return error;
        }
        Error::config(format!(
            "{error}\nFaults and policies reach only the Agent's own tools, not those of its host."
        ))
    }

    fn run<'a>(
        &'a self,
        execution: &'a AgentExecution<'a>,
        context: RunContext<'a>,
        prompt: Option<String>,
    ) -> BoxFuture<'a, Result<Stop>> {
        Box::pin(async move {
            let (prepared, test, prompt) =
                (execution.prepared, context.test, prompt.unwrap_or_default());
            let (agent, home) = (prepared.agent, Home::new()?);
            test.placeholders
                .add(&format!("home-{}", execution.spec.label.first().unwrap_or(&0)), home.path());
            test.replay.rules.add_server("(hosts)", &[FILE_IN_HOME.into()], &[])?;
            let system_prompt = context.recorder.edit(|data| data.agent.system_prompt.clone());
            if !system_prompt.is_empty() {
                home.write(self.facts.memory_file, &system_prompt)?;
            }
            if agent.tool_search {
                context.recorder.note(
                    "tool_search is not applied, since the host decides which tools it holds back",
                );
            }
            if agent.skill_scripts && !self.host.own_tools {
                context.recorder.note("skill_scripts is not applied; a host runs scripts with its own tools, if it has own_tools");
            }
            let skills = agent
                .skills
                .iter()
                .map(|skill| Ok((skill, home.add_skill(self.facts.skills_folder, skill)?)));
            let mcp_servers =
                agent.servers.iter().zip(&prepared.servers).filter_map(|(server, source)| {
                    match server {
                        ServerKind::Mcp(server) => {
                            Some((!server.resources, name_in_host(&source.name)))
                        }
                        _ => None,
                    }
                });
            let known = KnownHost {
                settings: &self.host,
                prompt: &prompt,
                system_prompt: &system_prompt,
                home: home.path().to_owned(),
                skills: skills.collect::<Result<_>>()?,
                resource_server: mcp_servers
                    .min_by_key(|(lacks_resources, _)| *lacks_resources)
                    .unwrap_or_default()
                    .1,
                tools: &self.facts.tools,
                files_in_prompt: files_in_prompt(test, &prompt)?,
            };
            serve(
                execution,
                context,
                &HostRun { hosted: self, home: &home, prompt: &prompt },
                Some(&known),
            )
            .await
        })
    }
}

impl GatewayUser for HostRun<'_> {
    async fn work(
        &self,
        gateway: GatewayAddress,
        agent: &Agent,
        context: RunContext<'_>,
        stopped: &CancellationToken,
    ) -> Result<Option<String>> {
        let (HostedLoop { host, facts }, home, workspace) =
            (self.hosted, self.home, context.test.workspace()?);
        let (model, format) = self.hosted.model(agent)?;
        let run = RunFacts {
            gateway: &gateway,
            servers: servers(&gateway)?,
            model: model.as_deref(),
            format,
            own_tools: host.own_tools,
            home: home.path(),
            workspace,
        };
        let HostStart { args, env, files } = (facts.start)(&run);
        for (path, content) in &files {
            home.write(path, content)?;
        }
        let mut environment = context.environment(true)?;
        let variables = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        environment.withheld =
            variables.filter(|name| !INHERITED.contains(&&*name.to_uppercase())).collect();
        let mut launch = Launch::new(facts.name, &host.env, None, &environment)?.within(workspace);
        let temporary = home.write("tmp/.keep", "")?.with_file_name("");
        let folders = [
            ("HOME", home.path()),
            ("USERPROFILE", home.path()),
            ("TMPDIR", &temporary),
            ("TEMP", &temporary),
            ("TMP", &temporary),
            ("PWD", workspace),
        ];
        let folders =
            folders.map(|(name, folder)| (name.to_owned(), folder.to_string_lossy().into_owned()));
        for (name, value) in folders.into_iter().chain(env) {
            launch.env.entry(name).or_insert(value);
        }
        let own_args = host
            .args
            .iter()
            .map(|word| environment.expand(word, facts.name))
            .collect::<Result<Vec<_>>>()?;
        launch.words = [self.hosted.command(&environment)?, args, own_args].concat();
        launch.input = Some(home.write("prompt.txt", self.prompt)?);
        run_program(&launch, context, stopped).await
    }
}

fn servers(gateway: &GatewayAddress) -> Result<Vec<(String, &str)>> {
    let mut servers: Vec<(String, &str)> = Vec::new();
    for (name, url) in &gateway.mcp_urls {
        let plain = name_in_host(name);
        if servers.iter().any(|(other, _)| other.replace('-', "_") == plain.replace('-', "_")) {
            return Err(Error::config(format!(
                "a host cannot tell the server {name:?} from another, as both come to {plain:?}; rename one"
            )));
        }
        servers.push((plain, url));
    }
    Ok(servers)
}

/// The digests of the workspace's files that a host may put in its own words, which a cassette leaves out.
fn files_in_prompt(test: &TestContext, prompt: &str) -> Result<BTreeMap<String, String>> {
    let workspace = test.workspace()?;
    let mentioned = prompt
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@'))
        .map(|path| path.trim_end_matches(['.', ',', '?', '!', ':', ';']));
    let digests = ["AGENTS.md", "GEMINI.md"].into_iter().chain(mentioned).filter_map(|path| {
        let content =
            files::read_text(&workspace.join(files::confined(path)?), limits::WORKSPACE_FILE_BYTES)
                .ok()?;
        Some((path.to_owned(), json::digest(&*test.placeholders.hide(&content))))
    });
    Ok(digests.collect())
}
