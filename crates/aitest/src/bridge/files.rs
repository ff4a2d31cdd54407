//! The files that a front end names: prompts, skills, servers, and its runner's report.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::prompt::SkillMetadata;
use crate::support::{files, secret_names, secrets};
use crate::tools::McpServer;
use crate::tools::mcp::Transport;
use crate::{Error, ErrorKind, Result};

/// A relative path is tried from the working directory, and then from `near`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Location {
    path: PathBuf,
    /// The folder of the file that asks.
    near: Option<PathBuf>,
}

impl Location {
    pub(super) fn path(self) -> PathBuf {
        let beside_caller = self.near.map(|near| near.join(&self.path));
        beside_caller.filter(|other| !self.path.exists() && other.exists()).unwrap_or(self.path)
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ServerView {
    name: Option<String>,
    command: Vec<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    transport: Transport,
    url: Option<String>,
    headers: BTreeMap<String, String>,
}

pub(super) fn servers(file: Location) -> Result<Vec<(String, ServerView)>> {
    let view = |server| {
        let McpServer { name, mut command, env, cwd, transport, url, headers, .. } = server;
        let args = command.split_off(command.len().min(1));
        ServerView { name, command, args, env, cwd, transport, url, headers }
    };
    let servers = McpServer::from_config(file.path())?.into_iter();
    Ok(servers.map(|(name, server)| (name, view(server))).collect())
}

pub(super) fn validate_skill(metadata: &SkillMetadata) -> Result<()> {
    match metadata.problems().join("; ") {
        problems if problems.is_empty() => Ok(()),
        problems => Err(Error::new(ErrorKind::Skill, format!("invalid skill: {problems}"))),
    }
}

pub(super) fn scrub(path: &Path) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    secret_names::register_environment();
    let text = std::fs::read_to_string(path)
        .map_err(|error| Error::io(format_args!("read {}", path.display()), &error))?;
    match secrets::scrub(&text) {
        Cow::Owned(scrubbed) => files::write_atomic(path, &scrubbed),
        Cow::Borrowed(_) => Ok(()),
    }
}
