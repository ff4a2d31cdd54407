//! Reads a suite back from any of the files that can hold one.

use std::collections::BTreeMap;
use std::path::Path;

use super::{json, legacy};
use crate::record::store;
use crate::results::{Suite, TestRecord, journal};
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
    let last_line = content.lines().rfind(|line| !line.trim().is_empty());
    suite.cut_short = last_line.is_none_or(|line| line.trim_end().ends_with(journal::NOT_ENDED));
    for test in read_lines(path, content, &mut suite.cut_short)? {
        suite.duration_ms += test.ending.duration_ms;
        suite.add(test);
    }
    let mut unfinished: BTreeMap<String, TestRecord> = BTreeMap::new();
    for entry in journal::open_entries(path) {
        // Its test may have finished since, and on Windows its lock forbids reading.
        let Ok(content) = files::read_text(&entry, limits::STORED_FILE_BYTES) else { continue };
        let mut lines = read_lines(&entry, &content, &mut false)?.into_iter();
        if let Some(test) = lines.next() {
            let test = unfinished.entry(test.name.clone()).or_insert(test);
            lines.for_each(|trial| test.add_trial(trial));
        }
    }
    unfinished.into_values().for_each(|test| suite.add(test));
    Ok(suite)
}

fn read_lines(path: &Path, content: &str, is_cut_short: &mut bool) -> Result<Vec<TestRecord>> {
    let mut tests = Vec::new();
    let lines = content.split_inclusive('\n').zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        match TestRecord::from_stored(line) {
            Ok(test) => tests.push(test),
            Err(_) if !line.ends_with('\n') => {
                eprintln!("aitest: {} was cut short; its last line is left out", path.display());
                *is_cut_short = true;
            }
            Err(problem) => {
                let place = format!("{}:{number}", path.display());
                return Err(Error::config(format!("{place} cannot be read: {problem}")));
            }
        }
    }
    Ok(tests)
}
