//! `aitest tools`.

use super::say;
use crate::record::{Recorder, RunData, ToolInfo};
use crate::report::tools::ToolStats;
use crate::support::runtime::runtime;
use crate::support::{json, secrets, text};
use crate::tools::mcp::{Attached, Pool};
use crate::tools::process::Surroundings;
use crate::tools::{McpServer, Toolbox};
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
    #[arg(last = true)]
    command: Vec<String>,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    secrets::register_environment();
    let mut server = match arguments.url {
        Some(url) if text::regex!(r"^[^?#]*/sse/?([?#]|$)").is_match(&url) => McpServer::sse(url),
        Some(url) => McpServer::http(url),
        None => McpServer::stdio(arguments.command),
    };
    for header in &arguments.headers {
        let (name, value) = header
            .split_once(':')
            .ok_or_else(|| Error::config("write each --header as \"Name: value\""))?;
        server = server.header(name.trim(), value.trim());
    }
    server.check()?;
    let (pool, recorder) = (Pool::default(), Recorder::new(RunData::default(), None));
    let list = async {
        let surroundings = Surroundings {
            withheld: crate::support::strings(crate::model::key_variables()),
            ..Surroundings::default()
        };
        let connection = pool.connection(&server, &surroundings, &recorder).await?;
        let listed =
            Attached { connection: connection.clone(), on_elicitation: None }.list().await?;
        connection.hand_over_notes(&recorder);
        Ok::<_, Error>((listed, connection.revision()))
    };
    let listing = runtime()?.block_on(list);
    runtime()?.block_on(pool.close());
    let (listed, revision) = listing?;

    let listed: Vec<ToolInfo> =
        listed.into_iter().map(|tool| ToolInfo { server_name: server.label(), ..tool }).collect();
    let tools: Vec<ToolStats> =
        listed.iter().map(|tool| ToolStats::of(tool, &listed.iter().collect::<Vec<_>>())).collect();
    if arguments.json {
        say(json::ascii(secrets::scrub(&format!("{:#}", json::value(&tools))).into_owned()));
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
        tool.findings
            .iter()
            .for_each(|finding| say(format!("           - {}", text::brief(finding, 400))));
    }
    recorder
        .finish(crate::StopReason::Done, None)
        .notes()
        .into_iter()
        .for_each(|note| say(format!("note: {}", text::brief(note, 400))));
    Ok(0)
}
