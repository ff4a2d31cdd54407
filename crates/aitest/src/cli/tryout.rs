//! `aitest try`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::limits::ModelArguments;
use super::output::{say, say_json};
use super::server::ServerArguments;
use crate::experiment::tryout::{Tried, Tryout};
use crate::record::summary;
use crate::support::json;
use crate::{ErrorKind, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// What the user says
    prompt: String,
    /// A coding agent to run the loop: claude-code, codex, gemini-cli or opencode
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Write the run as a test, with its cassette, in the language of this file's extension
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Copy this folder into the workspace, which the server knows as ${AITEST_WORKSPACE}
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    server: ServerArguments,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { prompt, host, save, files, json, model, server } = arguments;
    let tryout = Tryout { prompt, source: server.read()?, host, files, save };
    let show = move |lines: String| {
        // There is one agent, so its name is left out.
        for line in lines.lines().map(|line| line.split_once("] ").map_or(line, |(_, rest)| rest)) {
            if json { drop(writeln!(std::io::stderr(), "{line}")) } else { say(line) }
        }
    };
    let Tried { run, spent, written, advice } =
        match tryout.run(&model.begin()?.with_model()?, Arc::new(show)) {
            Err(error) if error.kind() == ErrorKind::CostLimit => {
                let _ = writeln!(std::io::stderr(), "aitest: {error}");
                return Ok(1);
            }
            tried => tried?,
        };
    if json {
        say_json(&json::with(
            &summary::of_run(&run),
            json!({"requests": spent.requests, "files": written, "advice": advice}),
        ));
    } else {
        say(run.headline());
        run.failure()
            .map(|why| crate::support::text::brief(why, 600))
            .into_iter()
            .chain(advice)
            .for_each(say);
    }
    Ok((!run.is_success()).into())
}
