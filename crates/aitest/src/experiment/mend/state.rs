//! What a mend keeps in `.aitest/`: the steps of a search under way, and the sealed attempts so far.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::{files, json, limits};
use crate::{Error, Result};

const ATTEMPTS_FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Attempts {
    attempts: Vec<Attempt>,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    /// The search that made it, which may be resumed.
    search: String,
    wording: String,
    tasks: BTreeSet<String>,
}

pub(super) struct SearchState {
    pub(super) folder: PathBuf,
    attempts_file: PathBuf,
    own: Attempt,
}

impl SearchState {
    /// `key` is equal for a command that may go on where an earlier one ended.
    pub(super) fn open(
        state_folder: &Path,
        key: &str,
        wording: String,
        tasks: BTreeSet<String>,
    ) -> Result<Self> {
        let folder = state_folder.join(format!("mend-{key}"));
        let file = folder.join("id");
        if !file.exists() {
            files::write_atomic(&file, &uuid::Uuid::new_v4().to_string())?;
        }
        let own =
            Attempt { search: files::read_text(&file, limits::TEXT_FILE_BYTES)?, wording, tasks };
        Ok(Self { folder, attempts_file: state_folder.join("mend-attempts.json"), own })
    }

    fn others(&self) -> Result<Vec<Attempt>> {
        if !self.attempts_file.exists() {
            return Ok(Vec::new());
        }
        let read = crate::record::store::read_text(
            &files::read_text(&self.attempts_file, limits::STORED_FILE_BYTES)?,
            ATTEMPTS_FORMAT,
        );
        let Attempts { mut attempts } = read.map_err(|problem| {
            Error::config(format!(
                "{} cannot be read: {problem}. Delete it to count afresh",
                self.attempts_file.display()
            ))
        })?;
        attempts.retain(|attempt| attempt.search != self.own.search);
        Ok(attempts)
    }

    /// With this one. A suite with a test more or less is still the same suite.
    pub(super) fn attempts(&self) -> Result<usize> {
        let is_alike = |other: &&Attempt| {
            other.wording == self.own.wording && !other.tasks.is_disjoint(&self.own.tasks)
        };
        Ok(1 + self.others()?.iter().filter(is_alike).count())
    }

    pub(super) fn count_attempt(&self) -> Result<()> {
        let others = self.others()?;
        let attempts = Vec::from_iter(others.iter().chain([&self.own]));
        files::write_atomic(
            &self.attempts_file,
            &json::write(
                &serde_json::json!({"format_version": ATTEMPTS_FORMAT, "attempts": attempts}),
            ),
        )
    }

    /// A search that has come to its verdict is not resumed.
    pub(super) fn close(&self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
