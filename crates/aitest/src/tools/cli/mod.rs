//! Command-line programs as tools.

mod holes;
mod line;
mod quoting;
mod shell;
mod toolbox;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::support::{setters, strings};
use crate::tools::Replay;

pub use shell::Shell;
pub(crate) use toolbox::Commands;

/// A command-line program, offered as one tool that takes any arguments, or as a tool for each template.
///
/// What the model writes is passed as data: no shell reads it. The result is JSON with `exit_code`,
/// `stdout` and `stderr`.
#[derive(Clone, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct CliServer {
    pub(crate) name: String,
    command: Option<String>,
    tools: serde_json::Map<String, serde_json::Value>,
    tool_prefix: Option<String>,
    shell: Option<Shell>,
    cwd: Option<PathBuf>,
    env: BTreeMap<String, String>,
    discover_help: bool,
    help_flag: Option<String>,
    description: Option<String>,
    #[cfg_attr(feature = "bridge", serde(deserialize_with = "crate::support::duration::optional"))]
    #[cfg_attr(test, schemars(with = "Option<crate::support::duration::Written>"))]
    pub(crate) timeout: Option<Duration>,
    allow_shell_syntax: bool,
    pub(crate) allowed_tools: Option<Vec<String>>,
    pub(crate) replay: Option<Replay>,
}

impl CliServer {
    pub(crate) fn register_secrets(&self) {
        let templates =
            self.tools.values().filter_map(|template| template.as_str().map(str::to_owned));
        for line in self.command.clone().into_iter().chain(templates) {
            crate::support::secret_names::register_command(&[line]);
        }
    }

    /// A server with no tools yet. Give it a [`command`](Self::command), or a [`tool`](Self::tool) or more.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    setters! {
        /// Offers the program as the tool `<prefix>_execute`, which takes `args`.
        command: into String;
        /// The prefix of that tool. The default is the server's name.
        tool_prefix: into String;
        /// The shell that starts the command. Without one, a plain command is started directly.
        shell: Shell;
        /// The folder that commands run in.
        cwd: into PathBuf;
        /// Whether the program's help text is added to the tool's description.
        discover_help: bool;
        /// What makes the program print its help. The default is `--help`.
        help_flag: into String;
        /// The tool's description.
        description: into String;
        /// The time limit of one command. The default is 30 s.
        timeout: Duration;
        /// Lets the model use pipes, `&&` and all else that the shell understands.
        allow_shell_syntax: bool;
        /// Where its results come from during replay.
        replay: Replay;
    }

    /// Offers a template such as `git log -n {count:int}` as a tool. Each value stays one argument.
    #[must_use]
    pub fn tool(mut self, name: impl Into<String>, template: impl Into<String>) -> Self {
        self.tools.insert(name.into(), template.into().into());
        self
    }

    /// Sets a variable, on top of this process's environment.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Offers only these of its tools.
    #[must_use]
    pub fn allowed_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allowed_tools: Some(strings(names)), ..self }
    }
}
