//! `aitest tools`.

use super::output::say;
use crate::record::{Recorder, RunData, StopReason, ToolInfo};
use crate::report::ToolStats;
use crate::support::runtime::runtime;
use crate::support::secret_names;
use crate::support::{json, secrets, text};
use crate::tools::McpServer;
use crate::tools::mcp::Pool;
use crate::tools::process::ProcessEnvironment;
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true).args(["url", "command"]))]
pub(super) struct Arguments {
    /// The server's address; one that ends in /sse is taken for the SSE transport
    #[arg(long)]
    url: Option<String>,
    /// A header for that address, as "Name: value"; ${VAR} expands
    #[arg(long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The server's command
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    secret_names::register_environment();
    let as_json = arguments.json;
    let server = server(arguments)?;
    let (pool, recorder) = (Pool::default(), Recorder::new(RunData::default(), None));
    let listing = runtime()?.block_on(list(&server, &pool, &recorder));
    runtime()?.block_on(pool.close());
    let (listed, revision) = listing?;

    let all: Vec<&ToolInfo> = listed.iter().collect();
    let tools: Vec<ToolStats> = listed.iter().map(|tool| ToolStats::of(tool, &all)).collect();
    if as_json {
        say(json::ascii(secrets::scrub(&json::write_pretty(&tools)).into_owned()));
        return Ok(0);
    }
    let tokens = text::thousands(tools.iter().map(|tool| tool.tokens as u64).sum());
    say(format!(
        "{} (MCP {revision}): {}, about {tokens} tokens in every request",
        server.label(),
        text::count(tools.len(), "tool")
    ));
    for tool in &tools {
        say(format!(
            "{:>7}  {}",
            text::thousands(tool.tokens as u64),
            text::brief(&tool.name, 130)
        ));
        for finding in &tool.findings {
            say(format!("           - {}", text::brief(finding, 400)));
        }
    }
    let record = recorder.finish(StopReason::Done, None);
    for note in record.notes() {
        say(format!("note: {}", text::brief(note, 400)));
    }
    Ok(0)
}

fn server(arguments: Arguments) -> Result<McpServer> {
    let mut server = match arguments.url {
        Some(url) => McpServer::url(url),
        None => McpServer::stdio(arguments.command),
    };
    for header in &arguments.headers {
        let (name, value) = header
            .split_once(':')
            .ok_or_else(|| Error::config("write each --header as \"Name: value\""))?;
        server = server.header(name.trim(), value.trim());
    }
    server.check()?;
    Ok(server)
}

/// The server's tools, and the protocol revision that it spoke.
async fn list(
    server: &McpServer,
    pool: &Pool,
    recorder: &Recorder,
) -> Result<(Vec<ToolInfo>, String)> {
    let environment = ProcessEnvironment {
        withheld: crate::support::strings(crate::model::key_variables()),
        ..ProcessEnvironment::default()
    };
    let connection = pool.connection(server, &environment, recorder).await?;
    let listed = connection.tools().await?;
    connection.hand_over_notes(recorder);
    let label = server.label();
    let named = listed
        .into_iter()
        .filter(|tool| !tool.app_only)
        .map(|tool| ToolInfo { server_name: label.clone(), ..tool });
    Ok((named.collect(), connection.revision()))
}
