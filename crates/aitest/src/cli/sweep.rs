//! `aitest sweep`.

use std::path::PathBuf;

use super::limits::ModelArguments;
use super::output::{say, say_json};
use super::test_command::TestArguments;
use crate::Result;
use crate::experiment::sweep::Sweeping;
use crate::settings::FaultKind;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The kinds of fault, with commas between them
    #[arg(
        long,
        value_name = "KINDS",
        value_delimiter = ',',
        default_value = "error,timeout,lost_reply,empty,inject"
    )]
    faults: Vec<FaultKind>,
    /// The folder for the results; the default is .aitest/sweep
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    tests: TestArguments,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { mut faults, out, json, model, tests } = arguments;
    faults.sort();
    faults.dedup();
    let outcome = Sweeping { command: tests.read(), faults, out }.run(&model.begin()?)?;
    if json {
        say_json(&outcome)
    } else {
        say(&outcome)
    }
    Ok(outcome.has_weakness().into())
}
