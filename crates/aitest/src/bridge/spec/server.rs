//! An MCP server or a command line.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::answer;
use super::model::ModelSpec;
use crate::agent::AnyServer;
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::{Argument, FunctionId};
use crate::support::{duration, json, words};
use crate::tools::mcp::{RequestHandlers, Transport};
use crate::tools::{CliServer, Instructions, McpServer, OAuth, Replay, Scope, Wait};
use crate::{Error, Result};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum ServerSpec {
    Mcp(Box<McpSpec>),
    Cli(Box<CliServer>),
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(in crate::bridge) struct McpSpec {
    /// Runs share a server by giving the same number.
    identity: u64,
    name: Option<String>,
    command: Option<CommandSpec<Value>>,
    args: Vec<Value>,
    env: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    transport: Option<Transport>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    wait: Option<Wait>,
    #[serde(default, deserialize_with = "duration::optional")]
    #[cfg_attr(test, schemars(with = "Option<duration::Written>"))]
    server_delay: Option<Duration>,
    allowed_tools: Option<Vec<String>>,
    replay: Option<Replay>,
    volatile: Vec<String>,
    unordered: Vec<String>,
    scope: Option<Scope>,
    /// The name of a scope that is wider than the test, which `close_scope` ends.
    owner: Option<String>,
    on_elicitation: Option<FunctionId>,
    on_url_elicitation: Option<FunctionId>,
    on_sampling: Option<ModelSpec>,
    roots: Option<Vec<String>>,
    instructions: Option<InstructionsSpec>,
    resources: bool,
    auth: Option<OAuthSpec>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "give False to leave them out, or a text to take their place")]
enum InstructionsSpec {
    Shown(bool),
    Replaced(String),
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct OAuthSpec {
    client_id: Option<String>,
    client_secret: Option<String>,
    scopes: Vec<String>,
    client_metadata_url: Option<String>,
    redirect_port: Option<u16>,
    on_authorize: Option<FunctionId>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum CommandSpec<Word> {
    /// Split as a shell would, but run without one.
    Line(String),
    Words(Vec<Word>),
}

impl<Word: From<String>> CommandSpec<Word> {
    pub(super) fn into_words(self, owner: &str) -> Result<Vec<Word>> {
        match self {
            Self::Words(words) => Ok(words),
            Self::Line(line) => match words::split(&line) {
                Ok(words) => Ok(words.into_iter().map(Word::from).collect()),
                Err(problem) => Err(Error::config(format!("{owner}: command: {problem}"))),
            },
        }
    }
}

impl ServerSpec {
    pub(in crate::bridge) fn build(self, mailbox: &Mailbox) -> Result<AnyServer> {
        match self {
            Self::Cli(server) => Ok((*server).into()),
            Self::Mcp(spec) => spec.build(mailbox).map(Into::into),
        }
    }
}

impl McpSpec {
    pub(super) fn build(self, mailbox: &Mailbox) -> Result<McpServer> {
        let command = self.command.map(|command| command.into_words("MCPServer")).transpose()?;
        let words = || command.iter().flatten().chain(&self.args);
        if words().any(Value::is_null) {
            return Err(Error::config("MCPServer: command: a word is missing; give text for each"));
        }
        Ok(McpServer {
            identity: self.identity,
            name: self.name,
            command: words().map(json::plain).collect(),
            env: self.env,
            cwd: self.cwd,
            transport: self.transport,
            url: self.url,
            headers: self.headers,
            wait: self.wait,
            server_delay: self.server_delay,
            allowed_tools: self.allowed_tools,
            replay: self.replay,
            volatile: self.volatile,
            unordered: self.unordered,
            scope: self.scope,
            owner: self.owner,
            handlers: RequestHandlers {
                form: self.on_elicitation.map(|function| {
                    mailbox.callback(function, Argument::Elicitation, answer::elicited)
                }),
                url: self.on_url_elicitation.map(|function| {
                    mailbox.callback(function, Argument::Elicitation, answer::page_opened)
                }),
                sampling: self.on_sampling.map(|model| model.build(mailbox)),
            },
            roots: self.roots,
            instructions: match self.instructions {
                None => Instructions::Own,
                Some(InstructionsSpec::Shown(are_shown)) => are_shown.into(),
                Some(InstructionsSpec::Replaced(text)) => text.into(),
            },
            resources: self.resources,
            auth: self.auth.map(|auth| auth.build(mailbox)),
            offers_app_tools: false,
        })
    }
}

impl OAuthSpec {
    fn build(self, mailbox: &Mailbox) -> OAuth {
        let Self {
            client_id,
            client_secret,
            scopes,
            client_metadata_url,
            redirect_port,
            on_authorize,
        } = self;
        let on_authorize = on_authorize
            .map(|function| mailbox.callback(function, Argument::AuthorizationUrl, |_| Ok(())));
        OAuth { client_id, client_secret, scopes, client_metadata_url, redirect_port, on_authorize }
    }
}
