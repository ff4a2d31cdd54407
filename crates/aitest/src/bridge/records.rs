//! Tests' and runs' records as text, which is how they travel between a runner's processes.

use crate::record::{Run, RunData, Summary, store};
use crate::results::{Ending, FORMAT, Outcome, TestRecord, TestReport};
use crate::support::json;
use crate::{Error, Result};

pub(super) fn read(record: &str) -> Result<TestRecord> {
    TestRecord::from_stored(record)
        .map_err(|problem| Error::config(format!("a test's record cannot be read: {problem}")))
}

pub(super) fn without_lab(name: String, report: TestReport) -> String {
    TestRecord { name, ending: report.into_ending(), ..TestRecord::default() }.stored()
}

pub(super) fn with_teardown(record: String, report: TestReport) -> String {
    if !report.failed_only_in_teardown() {
        return record;
    }
    let Ending { outcome, error, .. } = report.into_ending();
    overruled(record, outcome, error)
}

pub(super) fn overruled(record: String, outcome: Outcome, error: Option<String>) -> String {
    // The suite reports an unreadable record at its end.
    let Ok(mut test) = read(&record) else { return record };
    (test.ending.outcome, test.ending.known_failure) = (outcome, None);
    test.ending.error = error.or(test.ending.error);
    test.stored()
}

pub(super) fn store_run(run: &Run) -> String {
    // It leaves the runs of its conversation behind, and so needs all of their messages.
    let mut whole = json::value(&run.0);
    whole["history"] = json::value(&run.0.history.iter().collect::<Vec<_>>());
    whole["history_omitted"] = (run.earlier_messages() - run.0.history.len()).into();
    store::write_line(&whole, FORMAT)
}

pub(super) fn restore_run(stored: &str) -> Result<Run> {
    store::read_text(stored, FORMAT)
        .map(Run)
        .map_err(|problem| Error::config(format!("the stored result cannot be read: {problem}")))
}

pub(super) fn run_from_fields(fields: Summary) -> Run {
    let mut data = RunData::default();
    data.agent.name = "agent".into();
    data.agent.model = "built by hand".into();
    fields.into_run(data)
}
