//! Snapshots of a test's tool calls, kept in a file beside the test.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::setup::ReplaySetup;
use super::snapshot_calls;
use crate::record::{Audit, Call, Message, store};
use crate::results::layout;
use crate::support::{big_integers, files, json, limits, text};
use crate::{Error, Result};

const NEWEST_FORMAT: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    #[serde(default, skip_serializing)]
    format_version: u32,
    test: String,
    /// One list of calls for each `matches_snapshot` in the test, in order.
    snapshots: Vec<Vec<String>>,
}

pub(crate) struct Snapshots {
    setup: Arc<ReplaySetup>,
    taken: Mutex<usize>,
}

impl Snapshots {
    pub(crate) fn new(setup: Arc<ReplaySetup>) -> Self {
        Self { setup, taken: Mutex::new(0) }
    }

    /// How `calls`, which were made in `conversation`, differ from the test's next snapshot, if they do.
    pub(crate) fn compare(
        &self,
        calls: &[Call],
        conversation: &[Message],
        audit: &Audit,
    ) -> Result<Option<String>> {
        let ReplaySetup { settings, test, .. } = &*self.setup;
        let in_format_1: Vec<String> =
            calls.iter().map(|call| snapshot_calls::masked(call, &self.setup)).collect();
        let needs_format_2 = calls.iter().any(|call| call.malformed.is_some());
        let calls = snapshot_calls::written(calls, conversation, &self.setup);
        let mut taken = self.taken.lock();
        let index = *taken;
        *taken += 1;
        let file = layout::file_in(&layout::beside(&test.file, "snapshots"), &test.name, "json");
        let (path, command) = (file.display(), settings.update_snapshots_command(test));
        let update = settings.update_snapshots && self.is_first_to_reach(&file, index);
        let mut stored = match read(&file) {
            Ok(stored) => stored,
            Err(_) if update => Stored::default(),
            Err(problem) => {
                return Err(Error::config(format!(
                    "the snapshot {path} cannot be read: {problem}\nWrite it again with: {command}"
                )));
            }
        };
        let is_as_first_written = |expected: &Vec<String>| {
            let rounded = in_format_1.iter().map(|call| big_integers::as_first_recorded(call));
            *expected == in_format_1 || rounded.eq(expected.iter().map(String::as_str))
        };
        match stored.snapshots.get(index) {
            Some(expected) if *expected == calls || (!update && is_as_first_written(expected)) => {
                Ok(None)
            }
            _ if update => {
                let format = stored.format_version.max(if needs_format_2 || calls != in_format_1 {
                    2
                } else {
                    1
                });
                stored.test = test.name.clone();
                stored.snapshots.resize(stored.snapshots.len().max(index + 1), Vec::new());
                stored.snapshots[index] = calls;
                let text = json::write_pretty(&store::write(&stored, format)) + "\n";
                files::write_atomic(&file, &text).map(|()| None)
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
    fn is_first_to_reach(&self, file: &Path, index: usize) -> bool {
        static REACHED: Mutex<BTreeSet<(String, PathBuf, usize)>> = Mutex::new(BTreeSet::new());
        let ReplaySetup { settings, test, .. } = &*self.setup;
        let is_trial = test.trial.is_some() || test.batch.is_some();
        !is_trial || REACHED.lock().insert((settings.suite_id.clone(), file.into(), index))
    }
}

fn read(file: &Path) -> Result<Stored, String> {
    if !file.exists() {
        return Ok(Stored::default());
    }
    let text =
        files::read_text(file, limits::STORED_FILE_BYTES).map_err(|error| error.to_string())?;
    store::read_text(&text, NEWEST_FORMAT)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use serde_json::json;

    use super::*;
    use crate::record::call;
    use crate::settings::{Settings, TestInfo};
    use crate::support::arbitrary::{any_text, for_all};

    #[test]
    fn a_snapshot_matches_the_calls_that_it_was_written_from_and_no_others() {
        for_all(64, (any_text(), vec(vec(any_text(), 0..3), 1..4)), |(name, lists)| {
            let folder = tempfile::tempdir().unwrap();
            let test =
                TestInfo { name, file: folder.path().join("test_a.py"), ..TestInfo::default() };
            let open = |update_snapshots: bool| {
                let settings = Settings { update_snapshots, ..Settings::default() };
                Snapshots::new(ReplaySetup::new(&settings, &test).unwrap())
            };
            let compare = |snapshots: &Snapshots, texts: &[String]| {
                let calls: Vec<Call> =
                    texts.iter().map(|text| call("say", json!({"text": text}))).collect();
                snapshots.compare(&calls, &[], &Audit::default()).unwrap()
            };
            let (writing, same, longer) = (open(true), open(false), open(false));
            for texts in &lists {
                assert_eq!(compare(&writing, texts), None);
            }
            for mut texts in lists {
                assert_eq!(compare(&same, &texts), None);
                texts.push(String::new());
                assert!(compare(&longer, &texts).is_some());
            }
        });
    }
}
