//! The arguments that name an MCP server.

use std::path::PathBuf;

use crate::support::text;
use crate::tools::McpServer;
use crate::writer::ServerSource;
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").required(true).args(["url", "config", "command"]))]
pub(super) struct ServerArguments {
    /// The server's address; one that ends in /sse is taken for the SSE transport
    #[arg(long)]
    url: Option<String>,
    /// A header for that address, as "Name: value"; ${VAR} expands
    #[arg(long = "header", value_name = "HEADER", conflicts_with = "config")]
    headers: Vec<String>,
    /// A host's configuration file that has the server
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The server's name in that file, if it has several
    #[arg(long, value_name = "NAME", requires = "config")]
    server: Option<String>,
    /// A variable for the command; ${VAR} and ${AITEST_WORKSPACE} expand
    #[arg(long = "env", value_name = "NAME=VALUE", conflicts_with_all = ["config", "url"])]
    variables: Vec<String>,
    /// The server's command
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

impl ServerArguments {
    pub(super) fn read(self) -> Result<ServerSource> {
        crate::support::secret_names::register_environment();
        if let Some(file) = self.config {
            let mut servers = McpServer::from_config(&file)?;
            let names = Vec::from_iter(servers.keys().cloned());
            let name = self.server.or_else(|| names.first().filter(|_| names.len() == 1).cloned());
            let server = name.as_ref().and_then(|name| servers.remove(name)).ok_or_else(|| {
                let hint = text::did_you_mean(name.as_deref().unwrap_or_default(), &names);
                Error::config(format!(
                    "name one of the servers of {} with --server.{hint} It has: {}",
                    file.display(),
                    text::list(&names)
                ))
            })?;
            server.check()?;
            return Ok(ServerSource { server, config: Some(file) });
        }
        let mut server = self.url.map_or_else(|| McpServer::stdio(self.command), McpServer::url);
        for header in &self.headers {
            let (name, value) = header
                .split_once(':')
                .ok_or_else(|| Error::config("write each --header as \"Name: value\""))?;
            server = server.header(name.trim(), value.trim());
        }
        for variable in &self.variables {
            let (name, value) = variable
                .split_once('=')
                .ok_or_else(|| Error::config("write each --env as NAME=VALUE"))?;
            server = server.env(name, value);
        }
        server.check()?;
        Ok(ServerSource { server, config: None })
    }
}
