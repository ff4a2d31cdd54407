//! The settings of an MCP server.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::handlers::RequestHandlers;
use super::oauth::OAuth;
use super::wait::{Strategy, Wait};
use crate::model::AnyModel;
use crate::record::Elicitation;
use crate::support::secret_names;
use crate::support::text::regex;
use crate::support::words;
use crate::support::{callback, json, next_identity, setters, strings};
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
    /// Without one, it follows from the URL.
    pub(crate) transport: Option<Transport>,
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
    pub(crate) handlers: RequestHandlers,
    pub(crate) roots: Option<Vec<String>>,
    pub(crate) instructions: Instructions,
    pub(crate) resources: bool,
    pub(crate) auth: Option<OAuth>,
    /// For a call that the test makes itself, which stands where the server's app would.
    pub(crate) offers_app_tools: bool,
}

/// What a model is shown of a server's instructions. It is made from `false` or from a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instructions {
    /// The server's own.
    #[default]
    Own,
    /// This text in their place. An empty one leaves them out.
    Replaced(String),
}

impl Instructions {
    pub(crate) fn replacement(&self) -> Option<&String> {
        if let Self::Replaced(text) = self { Some(text) } else { None }
    }
}

impl From<bool> for Instructions {
    fn from(are_shown: bool) -> Self {
        if are_shown { Self::Own } else { "".into() }
    }
}

impl From<&str> for Instructions {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Instructions {
    fn from(text: String) -> Self {
        Self::Replaced(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Transport {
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

    /// A server at this address: of the SSE transport if its path ends in `/sse`, or else of streamable HTTP.
    pub fn url(url: impl Into<String>) -> Self {
        Self { identity: next_identity(), url: Some(url.into()), ..Self::default() }
    }

    /// A server at a streamable HTTP address.
    pub fn http(url: impl Into<String>) -> Self {
        Self { transport: Some(Transport::StreamableHttp), ..Self::url(url) }
    }

    /// A server at an address of the older SSE transport.
    pub fn sse(url: impl Into<String>) -> Self {
        Self { transport: Some(Transport::Sse), ..Self::url(url) }
    }

    /// `url` is the server's own, with or without its variables expanded.
    pub(crate) fn transport_at(&self, url: Option<&str>) -> Transport {
        self.transport.unwrap_or(match url {
            None => Transport::Stdio,
            Some(url) if regex!(r"^[^?#]*/sse/?([?#]|$)").is_match(url) => Transport::Sse,
            Some(_) => Transport::StreamableHttp,
        })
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
        /// Whether the model gets `list_resources` and `read_resource`.
        resources: bool;
        /// How to get a token for it.
        auth: OAuth;
    }

    /// `false` leaves its instructions out, and a text takes their place.
    #[must_use]
    pub fn instructions(self, instructions: impl Into<Instructions>) -> Self {
        Self { instructions: instructions.into(), ..self }
    }

    /// The folders or URIs that it may work in. Without this, roots are not offered.
    #[must_use]
    pub fn roots(self, roots: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let roots = roots.into_iter().map(|root| root.as_ref().to_string_lossy().into_owned());
        Self { roots: Some(roots.collect()), ..self }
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

    /// The model that answers its requests for sampling. Without one, sampling is not offered.
    #[must_use]
    pub fn on_sampling(mut self, model: impl Into<AnyModel>) -> Self {
        self.handlers.sampling = Some(model.into());
        self
    }

    /// Answers the server's forms with an object, or with `"cancel"`. `None` declines, as does having no handler.
    #[must_use]
    pub fn on_elicitation(
        mut self,
        handler: impl Fn(&Elicitation) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.form = Some(callback(move |asked| handler(&asked)));
        self
    }

    /// Answers its requests to open a page with `"accept"`, `"cancel"` or `None`. Without this, they are not offered.
    #[must_use]
    pub fn on_url_elicitation(
        mut self,
        handler: impl Fn(&Elicitation) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.url = Some(callback(move |asked| handler(&asked)));
        self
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
            self.headers,
            self.roots,
            [self.handlers.sampling.is_some(), self.handlers.url.is_some()],
            self.auth.as_ref().map(OAuth::settings),
        ]);
        format!("{} {}", self.identity, json::digest(setup.to_string()))
    }

    /// What it is offered beyond forms, in words.
    pub(crate) fn given(&self) -> Vec<String> {
        let roots = self.roots.as_ref().map(|roots| format!("roots: {}", roots.join(", ")));
        let sampling = self.handlers.sampling.as_ref().map(|_| "sampling".into());
        let pages = self.handlers.url.as_ref().map(|_| "URL elicitation".into());
        [roots, sampling, pages].into_iter().flatten().collect()
    }

    pub(crate) fn replays_recorded(&self) -> bool {
        self.replay.map_or(self.command.is_empty(), |replay| replay == Replay::Recorded)
    }

    pub(super) fn has_authorization_header(&self) -> bool {
        self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    /// Every setting in which `${VAR}` expands, but for `cwd`.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(self.env.values()).chain(&self.url).chain(self.headers.values())
    }

    /// The name in a `${input:NAME}` that nothing has filled.
    pub(super) fn missing_input(&self) -> Option<String> {
        let cwd = self.cwd.as_ref().and_then(|cwd| cwd.to_str());
        let mut texts =
            self.texts().map(String::as_str).chain(cwd).filter(|text| text.contains("${input:"));
        texts.find_map(|text| {
            Some(regex!(r"(?:^|[^$])\$\{input:([^}]*)\}").captures(text)?[1].to_owned())
        })
    }

    /// Checks it, and fills in the suite's model for its sampling.
    pub(crate) fn check_for(&mut self, suite_model: Option<&str>) -> Result<()> {
        self.check()?;
        self.handlers.sampling.as_mut().map_or(Ok(()), |model| model.check(suite_model))
    }

    pub(crate) fn check(&self) -> Result<()> {
        secret_names::register_command(&self.command);
        let strategy = self.wait.as_ref().map(|wait| wait.strategy);
        let wait = self.wait.clone().unwrap_or_default();
        let stdio = self.transport_at(self.url.as_deref()) == Transport::Stdio;
        let auth_problem = self.auth.as_ref().and_then(OAuth::problem);
        let input_problem = self.missing_input().map(|name| {
            format!(
                "needs the input {name:?}; give it to from_config, as in inputs={{{name:?}: …}}"
            )
        });
        let problem = match () {
            () if stdio && self.url.is_some() => {
                "has a url, so its transport must be \"streamable-http\" or \"sse\""
            }
            () if stdio && self.command.is_empty() => "needs a command, or else a url",
            () if stdio && !self.headers.is_empty() => {
                "has headers, which stdio cannot carry; use env instead"
            }
            () if stdio && self.auth.is_some() => "has auth, which is for a url; use env instead",
            () if self.auth.is_some() && self.has_authorization_header() => {
                "has both auth and an Authorization header; keep one"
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
            () => match auth_problem.or(input_problem.as_deref()) {
                Some(problem) => problem,
                None => return Ok(()),
            },
        };
        Err(Error::config(format!("the MCP server {:?} {problem}", self.label())))
    }
}
