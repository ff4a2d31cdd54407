//! An MCP server or a command line.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::answer;
use crate::agent::AnyServer;
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::{Argument, FunctionId};
use crate::support::{duration, json, words};
use crate::tools::mcp::Transport;
use crate::tools::{CliServer, McpServer, Replay, Scope, Wait};
use crate::{Error, Result};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum ServerSpec {
    Mcp(McpSpec),
    Cli(CliServer),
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
    transport: Transport,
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
        let spec = match self {
            Self::Cli(server) => return Ok(server.into()),
            Self::Mcp(spec) => spec,
        };
        let command = spec.command.map(|command| command.into_words("MCPServer")).transpose()?;
        let words = || command.iter().flatten().chain(&spec.args);
        if words().any(Value::is_null) {
            return Err(Error::config("MCPServer: command: a word is missing; give text for each"));
        }
        let handler =
            |function| mailbox.callback(function, Argument::Elicitation, answer::elicited);
        Ok(AnyServer::from(McpServer {
            identity: spec.identity,
            name: spec.name,
            command: words().map(json::plain).collect(),
            env: spec.env,
            cwd: spec.cwd,
            transport: spec.transport,
            url: spec.url,
            headers: spec.headers,
            wait: spec.wait,
            server_delay: spec.server_delay,
            allowed_tools: spec.allowed_tools,
            replay: spec.replay,
            volatile: spec.volatile,
            unordered: spec.unordered,
            scope: spec.scope,
            owner: spec.owner,
            on_elicitation: spec.on_elicitation.map(handler),
        }))
    }
}
