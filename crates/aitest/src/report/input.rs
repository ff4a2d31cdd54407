//! Reads a suite back from any of the files that can hold one.

use std::path::Path;

use super::{json, legacy};
use crate::record::store;
use crate::results::{Suite, TestRecord};
use crate::support::{files, limits};
use crate::{Error, Result};

impl Suite {
    /// Reads a JSON report, ours or one of pytest-aitest 0.5.7, or a journal.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let content = files::read_text(path, limits::STORED_FILE_BYTES)?;
        if files::extension(path) == "jsonl" {
            return read_journal(path, &content);
        }
        read_report(&content).map_err(|problem| {
            Error::config(format!("{} cannot be read: {problem}", path.display()))
        })
    }
}

fn read_report(content: &str) -> Result<Suite, String> {
    let report = store::parse(content)?;
    if report["schema_version"].is_null() { json::read(report) } else { legacy::read(report) }
}

fn read_journal(path: &Path, content: &str) -> Result<Suite> {
    let mut suite = Suite::new("aitest");
    let written =
        path.metadata()?.modified().ok().and_then(|at| jiff::Timestamp::try_from(at).ok());
    suite.timestamp = written.unwrap_or(suite.timestamp);
    let lines = content.split_inclusive('\n').zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        match TestRecord::from_stored(line) {
            Ok(test) => {
                suite.duration_ms += test.ending.duration_ms;
                suite.add(test);
            }
            Err(_) if !line.ends_with('\n') => {
                eprintln!("aitest: {} was cut short; its last line is left out", path.display());
            }
            Err(problem) => {
                let place = format!("{}:{number}", path.display());
                return Err(Error::config(format!("{place} cannot be read: {problem}")));
            }
        }
    }
    Ok(suite)
}
