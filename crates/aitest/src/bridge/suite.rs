//! The controller's view of a pytest run.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::fields::Fields;
use crate::lab::{Mode, Settings};
use crate::model::SuiteLedger;
use crate::report::{self, Suite, TestRecord, journal, terminal};
use crate::support::{duration, files};
use crate::{Error, Result};

/// Collects the tests' records, and writes the reports.
pub struct SuiteHandle {
    settings: Settings,
    json: Option<PathBuf>,
    show_tokens: bool,
    suite: Suite,
    started: Instant,
    journal_failure: Option<Error>,
}

impl SuiteHandle {
    /// A suite with no tests yet.
    pub fn new(settings: &str) -> Result<Self> {
        Self::from_fields(Fields::parse("options", settings)?)
    }

    pub(super) fn from_fields(mut given: Fields) -> Result<Self> {
        Ok(Self {
            json: given.optional("json")?,
            show_tokens: given.or_default("show_tokens")?,
            settings: given.rest()?,
            suite: Suite::new("pytest-aitest"),
            started: Instant::now(),
            journal_failure: None,
        })
    }

    /// Refuses now what would otherwise fail after the money is spent.
    pub(super) fn check(&self) -> Result<()> {
        self.settings.check()?;
        if let Some(folder) = self.settings.cassettes.as_ref().filter(|folder| folder.is_file()) {
            return Err(Error::config(format!(
                "--aitest-cassettes names the file {}; name a folder",
                folder.display()
            )));
        }
        self.json.iter().try_for_each(|path| check_writable(path))
    }

    /// Takes in one test's record.
    pub fn add(&mut self, record: &str) -> Result<()> {
        let test = TestRecord::from_stored(record).map_err(|problem| {
            Error::config(format!("a test's record cannot be read: {problem}"))
        })?;
        // The suite began when its first test did.
        if self.suite.tests.is_empty() {
            let took = duration::from_ms(test.ending.duration_ms);
            self.started = self.started.checked_sub(took).unwrap_or(self.started);
        }
        self.suite.add(test);
        if let Err(error) = journal::append(&self.settings.root, &self.settings.suite_id, record) {
            self.journal_failure = Some(error);
        }
        Ok(())
    }

    /// Writes the reports. Gives the lines of the summary, and the errors that must fail the run.
    pub fn finish(&mut self, whole_files: &[PathBuf]) -> (Vec<String>, Vec<String>) {
        let settings = &self.settings;
        SuiteLedger::of(&settings.suite_id).remove();
        self.suite.duration_ms = duration::to_ms(self.started.elapsed());
        let (mut lines, mut errors) =
            (terminal::summary(&self.suite, self.show_tokens), Vec::new());
        if settings.mode != Mode::Live && !settings.dry_run {
            lines.extend(report::unused_cassettes(
                &self.suite,
                whole_files,
                &settings.root,
                settings.cassettes.as_deref(),
            ));
        }
        lines.extend(
            self.journal_failure
                .iter()
                .map(|error| format!("the journal is not complete: {error}")),
        );
        if let Some(path) = &self.json {
            match files::write_atomic(path, &report::json::render(&self.suite)) {
                Ok(()) => lines.push(format!("JSON report: {}", path.display())),
                Err(error) => errors.push(error.to_string()),
            }
        }
        (lines, errors)
    }
}

fn check_writable(path: &Path) -> Result<()> {
    let nearest = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let problem = match () {
        () if path.is_dir() => Some("it is a folder".to_owned()),
        () if path.exists() => {
            std::fs::File::options().append(true).open(path).err().map(|error| error.to_string())
        }
        () => tempfile::NamedTempFile::new_in(nearest).err().map(|error| error.kind().to_string()),
    };
    problem.map_or(Ok(()), |problem| {
        Err(Error::config(format!(
            "cannot write the report {}: {problem}. Name another file.",
            path.display()
        )))
    })
}
