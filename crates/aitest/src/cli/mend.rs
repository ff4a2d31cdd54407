//! `aitest mend`.

use std::path::PathBuf;

use super::limits::ModelArguments;
use super::output::{say, say_json};
use super::test_command::TestArguments;
use crate::Result;
use crate::experiment::mend::Mending;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// How often each sealed test runs under each wording
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=100))]
    trials: u16,
    /// Decides which tests are sealed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The folder for the results; the default is .aitest/mend
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write proved wording into the source files that git tracks
    #[arg(long)]
    apply: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    tests: TestArguments,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { trials, seed, out, apply, json, model, tests } = arguments;
    let outcome = Mending { command: tests.read(), trials: trials.into(), seed, out, apply }
        .run(&model.begin()?.with_model()?)?;
    if json {
        say_json(&outcome)
    } else {
        say(&outcome)
    }
    Ok((!outcome.is_success()).into())
}
