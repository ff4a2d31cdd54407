//! Snapshots of a test's tool calls, kept in a file beside the test.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::placeholders::PathPlaceholders;
use super::volatile::Volatile;
use crate::record::Audit;
use crate::record::store;
use crate::results::layout;
use crate::settings::{Settings, TestInfo};
use crate::support::{big_integers, json};
use crate::support::{files, limits, text};
use crate::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    test: String,
    /// One list of calls for each `matches_snapshot` in the test, in order.
    snapshots: Vec<Vec<String>>,
}

pub(crate) struct Snapshots {
    path: PathBuf,
    test: String,
    update: bool,
    /// The suite's id, if other trials share the file.
    among_trials: Option<String>,
    update_command: String,
    placeholders: Arc<PathPlaceholders>,
    volatile: Arc<Volatile>,
    taken: Mutex<usize>,
}

impl Snapshots {
    pub(crate) fn new(
        settings: &Settings,
        test: &TestInfo,
        placeholders: Arc<PathPlaceholders>,
        volatile: Arc<Volatile>,
    ) -> Self {
        Self {
            path: layout::file_in(&layout::beside(&test.file, "snapshots"), &test.name, "json"),
            test: test.name.clone(),
            update: settings.update_snapshots,
            among_trials: (test.trial.is_some() || test.batch.is_some())
                .then(|| settings.suite_id.clone()),
            update_command: settings.update_snapshots_command(test),
            placeholders,
            volatile,
            taken: Mutex::new(0),
        }
    }

    pub(crate) fn compare(&self, calls: Vec<String>, audit: &Audit) -> Result<Option<String>> {
        let calls: Vec<String> =
            calls.iter().map(|call| self.volatile.mask(&self.placeholders.hide(call)).0).collect();
        let mut taken = self.taken.lock();
        let index = *taken;
        *taken += 1;
        let (path, command) = (self.path.display(), &self.update_command);
        let update = self.update && self.is_first_to_reach(index);
        let mut stored = match self.read() {
            Ok(stored) => stored,
            Err(_) if update => Stored::default(),
            Err(problem) => {
                return Err(Error::config(format!(
                    "the snapshot {path} cannot be read: {problem}\nWrite it again with: {command}"
                )));
            }
        };
        match stored.snapshots.get(index) {
            Some(expected) if *expected == calls => Ok(None),
            Some(expected)
                if !update
                    && expected.iter().eq(calls
                        .iter()
                        .map(|call| big_integers::as_first_recorded(call))
                        .collect::<Vec<_>>()
                        .iter()) =>
            {
                Ok(None)
            }
            _ if update => {
                stored.test = self.test.clone();
                stored.snapshots.resize(stored.snapshots.len().max(index + 1), Vec::new());
                stored.snapshots[index] = calls;
                files::write_atomic(
                    &self.path,
                    &(json::write_pretty(&store::write(&stored, FORMAT)) + "\n"),
                )
                .map(|()| None)
            }
            Some(expected) => {
                let diff = text::diff(&expected.join("\n"), &calls.join("\n"));
                Ok(Some(format!(
                    "they differ from {path} (- snapshot, + now):\n{diff}\nIf the change is right: {command}"
                )))
            }
            None => {
                audit.blame_test();
                Ok(Some(format!("there is no snapshot yet in {path}\nWrite it with: {command}")))
            }
        }
    }

    /// The first trial writes a snapshot, and the others have to agree with it.
    fn is_first_to_reach(&self, index: usize) -> bool {
        static REACHED: Mutex<BTreeSet<(String, PathBuf, usize)>> = Mutex::new(BTreeSet::new());
        let suite = self.among_trials.clone();
        suite.is_none_or(|suite| REACHED.lock().insert((suite, self.path.clone(), index)))
    }

    fn read(&self) -> Result<Stored, String> {
        if !self.path.exists() {
            return Ok(Stored::default());
        }
        let text = files::read_text(&self.path, limits::STORED_FILE_BYTES)
            .map_err(|error| error.to_string())?;
        store::read_text(&text, FORMAT)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::support::arbitrary::{any_text, for_all};

    #[test]
    fn a_snapshot_matches_the_calls_that_it_was_written_from_and_no_others() {
        for_all(64, (any_text(), vec(vec(any_text(), 0..3), 1..4)), |(name, lists)| {
            let folder = tempfile::tempdir().unwrap();
            let test =
                TestInfo { name, file: folder.path().join("test_a.py"), ..TestInfo::default() };
            let open = |update_snapshots: bool| {
                let settings = Settings { update_snapshots, ..Settings::default() };
                let volatile = Arc::new(Volatile::new(&[]).unwrap());
                Snapshots::new(&settings, &test, Arc::default(), volatile)
            };
            let (writing, same, longer) = (open(true), open(false), open(false));
            for calls in &lists {
                assert_eq!(writing.compare(calls.clone(), &Audit::default()).unwrap(), None);
            }
            for mut calls in lists {
                assert_eq!(same.compare(calls.clone(), &Audit::default()).unwrap(), None);
                calls.push(String::new());
                assert!(longer.compare(calls, &Audit::default()).unwrap().is_some());
            }
        });
    }
}
