//! The settings of an MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::record::Elicitation;
use crate::support::secret_names;
use crate::support::text::regex;
use crate::support::words;
use crate::support::{Callback, callback, json, next_identity, setters, strings};
use crate::tools::Replay;
use crate::{Error, Result};

/// An MCP server. It starts at its first run and lives for the test; clones share the one process.
///
/// `${VAR}` expands in its command, `env`, `cwd`, URL and headers. `${AITEST_WORKSPACE}` is the test's
/// workspace.
#[derive(Clone, Default)]
pub struct McpServer {
    pub(crate) identity: u64,
    pub(crate) name: Option<String>,
    pub(crate) command: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) transport: Transport,
    pub(crate) url: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) wait: Option<Wait>,
    pub(crate) server_delay: Option<Duration>,
    pub(crate) allowed_tools: Option<Vec<String>>,
    pub(crate) replay: Option<Replay>,
    pub(crate) volatile: Vec<String>,
    pub(crate) unordered: Vec<String>,
    pub(crate) scope: Option<Scope>,
    /// A scope that the front end names and closes itself.
    pub(crate) owner: Option<String>,
    pub(crate) on_elicitation: Option<Callback<Elicitation, Option<Value>>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Transport {
    #[default]
    Stdio,
    Sse,
    #[serde(alias = "http")]
    StreamableHttp,
}

/// How long a server lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// One run.
    Run,
    /// One test. This is the default.
    Function,
    /// All tests of one source file in this process.
    Module,
    /// All tests in this process.
    Session,
}

impl McpServer {
    /// A program that speaks MCP on its standard input and output.
    pub fn stdio(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { identity: next_identity(), command: strings(command), ..Self::default() }
    }

    /// A server at a streamable HTTP address.
    pub fn http(url: impl Into<String>) -> Self {
        Self {
            identity: next_identity(),
            transport: Transport::StreamableHttp,
            url: Some(url.into()),
            ..Self::default()
        }
    }

    /// A server at an address of the older SSE transport.
    pub fn sse(url: impl Into<String>) -> Self {
        Self { transport: Transport::Sse, ..Self::http(url) }
    }

    /// Whether an address that comes without a transport is taken for one of the SSE transport.
    pub(crate) fn looks_like_sse(url: &str) -> bool {
        regex!(r"^[^?#]*/sse/?([?#]|$)").is_match(url)
    }

    setters! {
        /// The name in records, faults and prefixed tool names. The default comes from the command.
        name: into String;
        /// The folder that it starts in.
        cwd: into PathBuf;
        /// What to wait for before the first run.
        wait: Wait;
        /// A pause between starting the server and talking to it.
        server_delay: Duration;
        /// Where its results come from during replay. Only a remote server defaults to recorded ones.
        replay: Replay;
        /// How long it lives.
        scope: Scope;
    }

    /// A program to start before connecting to the URL, and to end with the server's scope.
    #[must_use]
    pub fn command(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: strings(command), ..self }
    }

    /// Sets a variable, on top of this process's environment.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Adds a header to each HTTP request.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Offers only these of its tools.
    #[must_use]
    pub fn allowed_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allowed_tools: Some(strings(names)), ..self }
    }

    /// Regular expressions and JSON paths for what differs in its results from run to run.
    #[must_use]
    pub fn volatile(mut self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.volatile.extend(strings(values));
        self
    }

    /// JSON paths of the lists in its results whose order means nothing.
    #[must_use]
    pub fn unordered(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.unordered.extend(strings(paths));
        self
    }

    /// Answers the server's questions to the user. `None` declines, as does having no handler.
    #[must_use]
    pub fn on_elicitation(
        self,
        handler: impl Fn(&Elicitation) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self { on_elicitation: Some(callback(move |asked| handler(&asked))), ..self }
    }

    /// The given name, or one made from the command, without folders, versions or ports.
    pub(crate) fn label(&self) -> String {
        let launcher = regex!(
            r"^(-.*|npx|npm|pnpm|yarn|bunx?|deno|node|tsx|uvx?|pipx|python[\d.]*|py|cargo|docker|dotnet|go|java|(ba)?sh|env|run|exec|aitest|serve)$"
        );
        let stem = |word: &String| {
            let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
            let file =
                regex!(r"(\.(py|[cm]?js|ts|exe|cmd|sh|jar|dll)|@.*|==.*)$").replace(file, "");
            Some(file.rsplit('.').next()?.to_owned()).filter(|_| !launcher.is_match(&file))
        };
        // The length is not in the pattern, where each repeat of `\w` would take 100 KiB.
        let plain = |name: &String| {
            name.chars().count() <= 40 && regex!(r"^[A-Za-z][\w-]*$").is_match(name)
        };
        let host = || Some(reqwest::Url::parse(self.url.as_ref()?).ok()?.domain()?.to_owned());
        self.name
            .clone()
            .or_else(|| self.command.iter().find_map(stem).filter(plain))
            .or_else(host)
            .unwrap_or_else(|| "server".into())
    }

    /// The command or the URL, for messages.
    pub(crate) fn place(&self) -> String {
        // A secret that is too short to be scrubbed everywhere is still left out here.
        let secrets = secret_names::in_command(&self.command);
        let hidden = |word: &String| {
            let held = secrets.iter().find(|(_, value)| {
                !value.contains("${") && (word == value || word.ends_with(&format!("={value}")))
            });
            held.map_or(word.clone(), |(name, value)| {
                format!("{}[secret:{name}]", &word[..word.len() - value.len()])
            })
        };
        let command: Vec<String> = self.command.iter().map(hidden).collect();
        self.url.clone().unwrap_or_else(|| crate::support::text::brief(&words::join(&command), 300))
    }

    /// Two servers share a process only if they are one object and would start alike.
    pub(crate) fn key(&self) -> String {
        let setup = json!([
            self.name,
            self.command,
            self.env,
            self.cwd,
            self.transport,
            self.url,
            self.headers
        ]);
        format!("{} {}", self.identity, json::digest(setup.to_string()))
    }

    pub(crate) fn replays_recorded(&self) -> bool {
        self.replay.map_or(self.command.is_empty(), |replay| replay == Replay::Recorded)
    }

    pub(crate) fn check(&self) -> Result<()> {
        secret_names::register_command(&self.command);
        let strategy = self.wait.as_ref().map(|wait| wait.strategy);
        let wait = self.wait.clone().unwrap_or_default();
        let stdio = self.transport == Transport::Stdio;
        let problem = match () {
            () if stdio && self.url.is_some() => {
                "has a url, so its transport must be \"streamable-http\" or \"sse\""
            }
            () if stdio && self.command.is_empty() => {
                "needs a command, or else a url and a transport"
            }
            () if stdio && !self.headers.is_empty() => {
                "has headers, which stdio cannot carry; use env instead"
            }
            () if !stdio && self.url.is_none() => "needs a url for its transport",
            () if strategy == Some(Strategy::Log) && self.command.is_empty() => {
                "is remote and has no log to wait for; wait for its tools instead"
            }
            () if strategy == Some(Strategy::Log) && wait.pattern.is_none() => {
                "waits for a log line, but has no pattern"
            }
            () if strategy == Some(Strategy::Tools) && wait.tools.is_empty() => {
                "waits for tools, but names none"
            }
            () if strategy == Some(Strategy::Seconds) && wait.seconds.is_none() => {
                "waits for seconds, but gives none"
            }
            () => return Ok(()),
        };
        Err(Error::config(format!("the MCP server {:?} {problem}", self.label())))
    }
}

/// When a server counts as started. Each wait has a time limit, of 30 s unless you set one.
#[derive(Clone, Debug, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Wait {
    pub(super) strategy: Strategy,
    pub(super) pattern: Option<String>,
    pub(super) tools: Vec<String>,
    #[cfg_attr(feature = "bridge", serde(deserialize_with = "crate::support::duration::optional"))]
    #[cfg_attr(test, schemars(with = "Option<crate::support::duration::Written>"))]
    pub(super) seconds: Option<Duration>,
    #[cfg_attr(
        feature = "bridge",
        serde(rename = "timeout_ms", deserialize_with = "crate::support::duration::optional_ms")
    )]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub(super) timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strategy {
    #[default]
    Ready,
    Log,
    Tools,
    Seconds,
}

impl Wait {
    /// Until it answers the protocol's greeting.
    pub fn ready() -> Self {
        Self::default()
    }

    /// Until its stderr also holds `pattern`, as plain text or as a regular expression.
    pub fn for_log(pattern: impl Into<String>) -> Self {
        Self { strategy: Strategy::Log, pattern: Some(pattern.into()), ..Self::default() }
    }

    /// Until it also lists these tools.
    pub fn for_tools(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { strategy: Strategy::Tools, tools: strings(tools), ..Self::default() }
    }

    /// For a fixed time, and then until it answers.
    pub fn for_seconds(pause: Duration) -> Self {
        Self { strategy: Strategy::Seconds, seconds: Some(pause), ..Self::default() }
    }

    setters! {
        /// The time limit.
        timeout: Duration;
    }
}
