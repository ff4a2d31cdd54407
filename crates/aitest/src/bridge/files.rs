//! The files that a front end names: prompts, skills, servers, and its runner's report.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::prompt::SkillMetadata;
use crate::support::{duration, files, secret_names, secrets};
use crate::tools::McpServer;
use crate::tools::mcp::Transport;
use crate::tools::mcp::config_file::ConfigFile;
use crate::{Error, ErrorKind, Result};

/// A relative path is tried from the working directory, and then from `near`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Location {
    pub(super) path: PathBuf,
    /// The folder of the file that asks.
    pub(super) near: Option<PathBuf>,
}

impl Location {
    pub(super) fn path(self) -> PathBuf {
        let beside_caller = self.near.map(|near| near.join(&self.path));
        beside_caller.filter(|other| !self.path.exists() && other.exists()).unwrap_or(self.path)
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ConfigView {
    servers: Vec<ServerView>,
    /// For each text that has a host's placeholder, what it comes to unless a variable of that name is set.
    filled: BTreeMap<String, String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ServerView {
    name: Option<String>,
    command: Vec<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    transport: Option<Transport>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    allowed_tools: Option<Vec<String>>,
    start_timeout_ms: Option<f64>,
}

pub(super) fn servers(path: &Path, inputs: &BTreeMap<String, String>) -> Result<ConfigView> {
    let view = |server: McpServer| {
        let transport = Some(server.transport_at(server.url.as_deref()));
        let McpServer { name, mut command, env, cwd, url, headers, allowed_tools, wait, .. } =
            server;
        let args = command.split_off(command.len().min(1));
        let start_timeout_ms = wait.and_then(|wait| wait.timeout).map(duration::to_ms);
        ServerView {
            name,
            command,
            args,
            env,
            cwd,
            transport,
            url,
            headers,
            allowed_tools,
            start_timeout_ms,
        }
    };
    let ConfigFile { servers, filled, warnings } = ConfigFile::read(path, inputs)?;
    Ok(ConfigView { servers: servers.into_values().map(view).collect(), filled, warnings })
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
