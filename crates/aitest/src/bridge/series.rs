//! A whole test's trials, whose records a front end's runner hands in.

use std::sync::Arc;

use parking_lot::Mutex;

use super::records;
use super::response::Response;
use crate::Error;
use crate::lab::{TestState, TrialSeries};
use crate::results::Outcome;
use crate::results::journal::OpenEntry;
use crate::settings::Repetition;
use crate::support::{duration, secrets};

pub(super) struct OpenSeries {
    series: Mutex<TrialSeries>,
    /// The first record that could not be read, and why.
    unreadable: Mutex<Option<(String, Error)>>,
}

impl OpenSeries {
    pub(super) fn new(
        test: &str,
        entry: OpenEntry,
        repetition: Repetition,
        progress_seconds: f64,
    ) -> Self {
        let interval = duration::from_ms(progress_seconds * 1000.0);
        let series = TrialSeries::new(test, entry, repetition, interval);
        Self { series: Mutex::new(series), unreadable: Mutex::default() }
    }

    pub(super) fn add(&self, record: String, state: Option<Arc<TestState>>) -> Option<String> {
        match records::read(&record) {
            Ok(trial) => self.series.lock().add(trial, state),
            Err(error) => {
                self.unreadable.lock().get_or_insert((record, error));
                None
            }
        }
    }

    pub(super) fn finish(&self, every_trial: bool) -> Response<'static> {
        if let Some((record, error)) = self.unreadable.lock().take() {
            let (outcome, message) = (Outcome::Error, error.to_string());
            return Response::SeriesVerdict {
                record,
                outcome,
                known_failure: None,
                message,
                warnings: Vec::new(),
            };
        }
        let mut series = self.series.lock();
        if every_trial {
            series.require_every_trial();
        }
        let (test, warnings) = series.finish();
        Response::SeriesVerdict {
            record: test.stored(),
            outcome: test.ending.outcome,
            known_failure: test.ending.known_failure.clone(),
            message: secrets::scrub(test.ending.error.as_deref().unwrap_or_default()).into_owned(),
            warnings,
        }
    }
}
