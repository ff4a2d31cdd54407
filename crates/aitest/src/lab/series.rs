//! Combines the trials of a test that its runner repeats into one record with one verdict.

use std::sync::Arc;
use std::time::Duration;

use super::state::TestState;
use crate::results::journal::OpenEntry;
use crate::results::{Outcome, TestRecord};
use crate::settings::Repetition;
use crate::support::progress::TrialProgress;

pub(crate) struct TrialSeries {
    repetition: Repetition,
    records: Vec<TestRecord>,
    /// Kept because the trials' cassettes are saved only once the overall verdict is known.
    states: Vec<Arc<TestState>>,
    progress: TrialProgress,
    journal_entry: OpenEntry,
}

impl TrialSeries {
    pub(crate) fn new(
        test: &str,
        journal_entry: OpenEntry,
        repetition: Repetition,
        progress_interval: Duration,
    ) -> Self {
        let progress = TrialProgress::new(test, repetition.trials, progress_interval);
        Self { repetition, records: Vec::new(), states: Vec::new(), progress, journal_entry }
    }

    /// Adds a finished trial, and its state if it had one. Gives a progress line, if one is due.
    pub(crate) fn add(
        &mut self,
        record: TestRecord,
        state: Option<Arc<TestState>>,
    ) -> Option<String> {
        self.journal_entry.add_trial(&record);
        self.records.push(record);
        self.states.extend(state);
        let done = self.records.len();
        let line = self.progress.line_if_due(done).filter(|_| done < self.repetition.trials)?;
        let passed = self.records.iter().filter(|trial| trial.ending.outcome == Outcome::Passed);
        Some(format!("{line}, {} passed", passed.count()))
    }

    /// Requires every trial to pass, for when the runner has already reported a failure within one.
    #[cfg(feature = "bridge")]
    pub(crate) fn require_every_trial(&mut self) {
        self.repetition.min_pass_rate = 1.0;
    }

    /// Saves the cassettes. Gives the test's record, and a warning for each cassette that was not saved.
    pub(crate) fn finish(&mut self) -> (TestRecord, Vec<String>) {
        self.journal_entry.close();
        let trials = std::mem::take(&mut self.records);
        let mut record = TestRecord::of_trials(trials, self.repetition.min_pass_rate);
        let warnings = self.states.drain(..).flat_map(|state| state.save_cassettes(&mut record));
        let warnings = warnings.collect();
        (record, warnings)
    }
}
