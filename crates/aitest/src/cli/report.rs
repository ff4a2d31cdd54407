//! `aitest report`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::say;
use crate::record::store;
use crate::report::{self, Suite, TestRecord, journal, layout, terminal};
use crate::support::{env, files, limits};
use crate::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSON reports or journals; with none, the last journal in .aitest/
    inputs: Vec<PathBuf>,
    /// Write the merged JSON report here
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Show the tokens of each test
    #[arg(long)]
    show_tokens: bool,
    /// List the cassettes that no test used; meaningful after a run of all tests
    #[arg(long)]
    unused_cassettes: bool,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8> {
    let here = std::env::current_dir()?;
    let root =
        here.ancestors().find(|folder| folder.join(layout::STATE_FOLDER).is_dir()).unwrap_or(&here);
    let mut inputs = arguments.inputs.clone();
    if inputs.is_empty() {
        inputs.extend(journal::newest_first(&root.join(layout::STATE_FOLDER)).into_iter().take(1));
    }
    let mut parts = inputs.iter().map(|path| read(path));
    let mut suite = parts.next().ok_or_else(|| {
        Error::config("there is no journal here; run some agent tests first, or name a JSON report")
    })??;
    for part in parts {
        let part = part?;
        suite.timestamp = suite.timestamp.min(part.timestamp);
        suite.duration_ms += part.duration_ms;
        part.tests.into_iter().for_each(|test| suite.add(test));
    }
    terminal::summary(&suite, arguments.show_tokens).into_iter().for_each(say);
    if arguments.unused_cassettes {
        let sources: BTreeSet<PathBuf> = suite
            .tests
            .iter()
            .filter_map(|test| Some(root.join(test.name.split_once("::")?.0)))
            .collect();
        let cassettes = env::var("AITEST_CASSETTES").map(|folder| here.join(folder));
        report::unused_cassettes(&suite, &Vec::from_iter(sources), root, cassettes.as_deref())
            .into_iter()
            .for_each(say);
    }
    if let Some(path) = &arguments.json {
        files::write_atomic(path, &report::json::render(&suite))?;
        say(format_args!("JSON report: {}", path.display()));
    }
    Ok(0)
}

fn read(path: &Path) -> Result<Suite> {
    let content = files::read_text(path, limits::STORED_FILE_BYTES)?;
    let damaged = |place: String, problem: String| {
        Error::config(format!("{}{place} cannot be read: {problem}", path.display()))
    };
    if files::extension(path) != "jsonl" {
        return store::parse(&content)
            .and_then(report::json::read)
            .map_err(|problem| damaged(String::new(), problem));
    }
    let mut suite = Suite::new("aitest");
    suite.timestamp = path
        .metadata()?
        .modified()
        .ok()
        .and_then(|at| at.try_into().ok())
        .unwrap_or(suite.timestamp);
    for (line, number) in
        content.split_inclusive('\n').zip(1..).filter(|(line, _)| !line.trim().is_empty())
    {
        match TestRecord::from_stored(line) {
            Ok(test) => {
                suite.duration_ms += test.ending.duration_ms;
                suite.add(test);
            }
            Err(_) if !line.ends_with('\n') => {
                eprintln!("aitest: {} was cut short; its last line is left out", path.display())
            }
            Err(problem) => return Err(damaged(format!(":{number}"), problem)),
        }
    }
    Ok(suite)
}
