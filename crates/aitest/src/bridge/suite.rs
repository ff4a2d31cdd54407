//! Gathers the records of a runner's tests, and publishes them at its end.

use std::path::PathBuf;
use std::time::Instant;

use parking_lot::Mutex;

use super::records;
use crate::model::SuiteLedger;
use crate::replay::Collection;
use crate::report::{self, Published, ReportOptions};
use crate::results::journal::SuiteJournal;
use crate::results::{CassetteEvent, Suite, check_trials};
use crate::settings::{Mode, Settings};
use crate::support::duration;
use crate::{Error, Result};

/// Reading records in one go is quicker than between tests, but as text they take more memory.
const RECORDS_PER_BATCH: usize = 128;

pub(super) struct OpenSuite {
    settings: Settings,
    report_options: ReportOptions,
    gathered: Mutex<Gathered>,
    /// An experiment has its own.
    journal: Option<SuiteJournal>,
}

struct Gathered {
    suite: Suite,
    /// Not yet in `suite`.
    records: Vec<String>,
    unreadable: Vec<String>,
    journal_failure: Option<Error>,
    first_test_ended: Option<Instant>,
}

impl Gathered {
    fn read_records(&mut self) {
        for record in self.records.drain(..) {
            match records::read(&record) {
                Ok(test) => self.suite.add(test),
                Err(error) => self.unreadable.push(error.to_string()),
            }
        }
    }
}

impl OpenSuite {
    pub(super) fn check(settings: &Settings, report_options: &ReportOptions) -> Result<()> {
        settings.clone().completed()?.check()?;
        if let Some(folder) = settings.cassettes.as_ref().filter(|folder| folder.is_file()) {
            return Err(Error::config(format!(
                "--aitest-cassettes names the file {}; name a folder",
                folder.display()
            )));
        }
        report_options.check()?;
        check_trials(settings.trials, None)
    }

    pub(super) fn new(settings: Settings, mut report_options: ReportOptions) -> Self {
        report_options.ends_run = true;
        let journal = settings
            .plan
            .is_none()
            .then(|| SuiteJournal::begin(&settings.root, &settings.suite_id));
        let suite = Suite::new(&settings.front_end.name);
        let gathered = Mutex::new(Gathered {
            suite,
            records: Vec::new(),
            unreadable: Vec::new(),
            journal_failure: None,
            first_test_ended: None,
        });
        Self { settings, report_options, gathered, journal }
    }

    pub(super) fn add(&self, record: String) {
        let mut gathered = self.gathered.lock();
        let appended = match (&self.journal, &self.settings.plan) {
            (_, Some(plan)) => {
                return drop(crate::results::journal::append_to(&plan.journal, &record));
            }
            (journal, None) => journal.as_ref().map_or(Ok(()), |journal| journal.append(&record)),
        };
        if let Err(error) = appended {
            gathered.journal_failure = Some(error);
        }
        gathered.first_test_ended.get_or_insert_with(Instant::now);
        gathered.records.push(record);
        if gathered.records.len() == RECORDS_PER_BATCH {
            gathered.read_records();
        }
    }

    pub(super) fn finish(
        &self,
        whole_files: &[PathBuf],
        collection: Option<Collection>,
        cut_short: bool,
    ) -> Published {
        let Some(journal) = &self.journal else { return Published::default() };
        let (settings, mut gathered) = (&self.settings, self.gathered.lock());
        gathered.read_records();
        let Gathered { suite, unreadable, journal_failure, first_test_ended, .. } = &mut *gathered;
        let since_first_test = first_test_ended.map_or(0.0, |at| duration::to_ms(at.elapsed()));
        let ended = journal.end(!cut_short).err().filter(|_| first_test_ended.is_some());
        *journal_failure = journal_failure.take().or(ended);
        let first_test = suite.tests.first().map_or(0.0, |test| test.ending.duration_ms);
        suite.duration_ms = first_test + since_first_test;
        suite.cut_short |= cut_short;

        let mut published = self.report_options.publish(suite, settings);
        published.errors.append(unreadable);
        published.errors.extend(suite.tests.iter().flat_map(|test| test.unsaved.clone()));
        SuiteLedger::of(&settings.suite_id).remove();
        if settings.prune && !settings.dry_run {
            let mut events = suite.tests.iter().flat_map(|test| &test.cassette_events);
            published.lines.extend(match collection.filter(|_| !suite.cut_short) {
                Some(_) if events.any(|event| matches!(event, CassetteEvent::Missing { .. })) => {
                    vec!["nothing was pruned, since a test with no cassette may be a renamed one; refresh first".into()]
                }
                Some(collection) => collection.prune(settings),
                None => vec![
                    "nothing was pruned, since the tests were not all collected and run".into(),
                ],
            });
        }
        if settings.mode != Mode::Live && !settings.dry_run {
            let cassettes = settings.cassettes.as_deref();
            let unused = report::unused_cassettes(suite, whole_files, &settings.root, cassettes);
            published.lines.extend(unused);
        }
        let incomplete = |error| format!("the journal is not complete: {error}");
        published.lines.extend(journal_failure.iter().map(incomplete));
        published
    }
}
