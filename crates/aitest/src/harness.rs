//! What `#[aitest::test]` expands to.

use std::any::Any;
use std::collections::BTreeSet;
use std::error::Error as StdError;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use crate::lab::{Lab, TestState, TrialSeries};
use crate::record::Run;
use crate::replay::prune_by_source;
use crate::results::journal::OpenEntry;
use crate::results::{Outcome, Phase, PhaseName, PhaseStatus, TestReport};
use crate::settings::{LabOptions, Mode, Repetition, Settings, TestInfo};
use crate::support::duration;
use crate::support::panic::panic_message;
use crate::support::progress::{PROGRESS_INTERVAL, print_uncaptured};
use crate::support::text::regex;
use crate::{Error, ErrorKind, Result};

type Panic = Box<dyn Any + Send>;

/// What a test may return: nothing, or a `Result`.
pub trait TestResult {
    /// The error's text, and its kind if it is one of ours.
    fn problem(self) -> Option<(String, Option<ErrorKind>)>;
}

impl TestResult for () {
    fn problem(self) -> Option<(String, Option<ErrorKind>)> {
        None
    }
}

impl<E: std::fmt::Debug + 'static> TestResult for Result<(), E> {
    fn problem(self) -> Option<(String, Option<ErrorKind>)> {
        let error = self.err()?;
        let any: &dyn Any = &error;
        let boxed = || any.downcast_ref::<Box<dyn StdError>>()?.downcast_ref::<Error>();
        let sent =
            || any.downcast_ref::<Box<dyn StdError + Send + Sync>>()?.downcast_ref::<Error>();
        Some(match any.downcast_ref::<Error>().or_else(boxed).or_else(sent) {
            Some(ours) => (ours.to_string(), Some(ours.kind())),
            None => (format!("{error:?}"), None),
        })
    }
}

/// Runs `body` with a lab, once or for each trial; journals the outcome, and fails as the body did.
///
/// `accepts_any_panic` is for `#[should_panic]` without `expected`.
#[track_caller]
pub fn run_test<R: TestResult>(
    options: LabOptions,
    docstring: &str,
    accepts_any_panic: bool,
    body: impl AsyncFn(&Lab) -> R,
) {
    let (mut labs, repetition, runtime) = match prepare(options) {
        Ok(ready) => ready,
        Err(error) if accepts_any_panic => return refuse_to_panic(&error.to_string()),
        Err(error) => panic!("{error}"),
    };
    let first = labs[0].state.clone();
    let (settings, id) = (&first.test.settings, &first.test.info.id);
    if !settings.is_planned(id) {
        return;
    }
    // A refresh may yet copy a cassette that no test owns.
    if settings.prune && settings.mode != Mode::Refresh && !settings.dry_run {
        prune_once(&first.test.info.file, settings);
    }
    let new_entry = || OpenEntry::new(&settings.root, &settings.suite_id, id);
    // No runner says when a suite of Rust tests has ended, so a kill has to show in its test.
    let entry = new_entry();
    if settings.plan.is_none() {
        entry.begin();
    }
    let mut last_panic = None;
    let mut run_once = |lab: &mut Lab| loop {
        let (call, panic) = attempt(lab, &runtime, &body);
        let docstring = Some(docstring.trim().to_owned()).filter(|text| !text.is_empty());
        let report = TestReport { phases: vec![call], docstring, ..TestReport::default() };
        let (record, warnings) = lab.state.close(report.into_ending());
        let test = &lab.state.test;
        if lab.state.wants_rerun()
            && let Ok(state) = TestState::new(test.settings.clone(), test.info.clone())
        {
            *lab = Lab { state };
            continue;
        }
        warn(record.runs.iter().filter_map(Run::clarification_warning).chain(warnings));
        last_panic = panic;
        break record;
    };
    let record = if let [only] = &mut labs[..] {
        run_once(only)
    } else {
        let mut series =
            TrialSeries::new(&first.test.info.name, new_entry(), repetition, PROGRESS_INTERVAL);
        for lab in &mut labs {
            series
                .add(run_once(lab), Some(lab.state.clone()))
                .inspect(|line| print_uncaptured(line));
        }
        let (record, warnings) = series.finish();
        warn(warnings);
        record
    };
    let state = &labs[0].state;
    let journaled = settings.journal(&record.stored());
    warn(journaled.err().map(|error| error.to_string()));
    entry.close();

    let is_mistake = record.ending.outcome == Outcome::Error || record.tally().errors > 0;
    let unsaved = Some(record.unsaved.join("\n")).filter(|reasons| !reasons.is_empty());
    if let (Some(reason), None) = (&record.ending.known_failure, &unsaved) {
        return print_uncaptured(&format!("{}: known failure: {reason}", first.test.info.name));
    }
    let Some(error) = record.ending.error.or(unsaved) else { return };
    match last_panic {
        _ if record.ending.outcome == Outcome::Skipped => eprintln!("aitest: skipped: {error}"),
        _ if accepts_any_panic && is_mistake => refuse_to_panic(&error),
        _ if labs.len() > 1 => panic!("{error}"),
        Some(panic) => {
            eprintln!("{}", state.explain(&error));
            resume_unwind(panic)
        }
        None => panic!("{}", format!("{error}\n\n{}", state.explain(&error)).trim_end()),
    }
}

fn prune_once(file: &Path, settings: &Settings) {
    static PRUNED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if PRUNED.lock().insert(file.into()) {
        prune_by_source(file, settings).iter().for_each(|line| print_uncaptured(line));
    }
}

/// Under a bare `#[should_panic]`, only a test that returns is red.
fn refuse_to_panic(error: &str) {
    eprintln!(
        "aitest: this is no failure of the agent, so it does not satisfy #[should_panic]: {error}"
    );
}

/// A lab for each trial, of which there is at least one, and a runtime for the test's body.
fn prepare(options: LabOptions) -> crate::Result<(Vec<Lab>, Repetition, Runtime)> {
    let settings = options.settings?;
    let repetition = settings.repetition(options.trials, options.min_pass_rate, false)?;
    let trials = repetition.trials;
    let lab = |number| {
        let test = TestInfo {
            trial: (trials > 1).then_some(number),
            can_rerun: true,
            ..options.test.clone()
        };
        TestState::new(settings.clone(), test).map(|state| Lab { state })
    };
    let labs = (1..=trials).map(lab).collect::<crate::Result<_>>()?;
    Ok((labs, repetition, Builder::new_current_thread().enable_all().build()?))
}

/// Runs the body once. Gives how it ended, and its panic if it had one.
fn attempt<R: TestResult>(
    lab: &Lab,
    runtime: &Runtime,
    body: &impl AsyncFn(&Lab) -> R,
) -> (Phase, Option<Panic>) {
    let started = Instant::now();
    let returned = catch_unwind(AssertUnwindSafe(|| runtime.block_on(body(lab)).problem()));
    let problem = match &returned {
        Ok(None) => lab
            .state
            .verify()
            .map(|weak| weak.iter().for_each(|line| print_uncaptured(line)))
            .problem(),
        Ok(problem) => problem.clone(),
        Err(panic) => Some((panic_message(&**panic), None)),
    };
    let status = problem.as_ref().map_or(PhaseStatus::Passed, |(failure, kind)| {
        match kind.or_else(|| lab.state.test.audit.kind_of_error_in(failure)) {
            Some(ErrorKind::Skipped) => PhaseStatus::Skipped,
            None if is_bad_value(failure) => PhaseStatus::BadValue,
            None | Some(ErrorKind::Unmet) => PhaseStatus::Failed,
            Some(_) => PhaseStatus::HarnessError,
        }
    });
    let message = problem.map(|(failure, _)| failure);
    let duration_ms = duration::to_ms(started.elapsed());
    (Phase { name: PhaseName::Call, status, message, duration_ms }, returned.err())
}

/// Whether a panic is the standard library's own, and no assertion.
fn is_bad_value(panic: &str) -> bool {
    regex!(r"^(called `(Option|Result)::|index out of bounds|attempt to |no entry found|not (yet )?implemented)").is_match(panic)
}

fn warn(warnings: impl IntoIterator<Item = String>) {
    for warning in warnings {
        eprintln!("aitest: {warning}");
    }
}
