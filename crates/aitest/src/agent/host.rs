//! The settings of a host: a coding agent that runs the loop in place of ours.

use std::collections::BTreeMap;

use crate::support::{setters, strings};

/// A coding agent that runs the loop: `claude-code`, `codex`, `gemini-cli` or `opencode`.
///
/// It gets a fresh home folder and the workspace, and of its own tools only those that read.
#[derive(Clone, Debug)]
pub struct Host {
    pub(crate) name: String,
    #[cfg_attr(
        not(feature = "gateway"),
        expect(dead_code, reason = "only the gateway starts one")
    )]
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) own_tools: bool,
}

impl Host {
    /// The host of this name, as it is found on `PATH`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: Vec::new(),
            args: Vec::new(),
            env: BTreeMap::new(),
            own_tools: false,
        }
    }

    setters! {
        /// Whether it keeps the tools with which it edits files and runs commands.
        own_tools: bool;
    }

    /// The program to start in place of the usual one.
    #[must_use]
    pub fn command(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: strings(command), ..self }
    }

    /// Arguments to put after ours.
    #[must_use]
    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { args: strings(args), ..self }
    }

    /// Sets a variable. It inherits hardly any of this process's own.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }
}

impl From<&str> for Host {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
