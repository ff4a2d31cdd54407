//! `aitest draft`.

use std::path::PathBuf;

use super::limits::ModelArguments;
use super::output::{say, say_json};
use super::server::ServerArguments;
use crate::Result;
use crate::experiment::draft::Drafting;
use crate::writer::Language;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The folder for the tests and their cassettes; no file is overwritten
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many tests to write; the default is two for each tool, and four more
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1_000))]
    count: Option<u16>,
    /// The test runner to write for
    #[arg(long, default_value = "pytest")]
    lang: Language,
    /// Copy this folder into each workspace, which the server knows as ${AITEST_WORKSPACE}
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// Also call the tools that are not marked read-only. They really run
    #[arg(long)]
    allow_writes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    server: ServerArguments,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { out, count, lang, files, allow_writes, json, model, server } = arguments;
    let drafting = Drafting {
        source: server.read()?,
        out,
        count: count.map(Into::into),
        language: lang,
        files,
        allow_writes,
    };
    let summary = drafting.run(&model.begin()?.with_model()?)?;
    if json {
        say_json(&summary)
    } else {
        say(&summary)
    }
    Ok((summary.files.is_empty() || summary.stopped.is_some()).into())
}
