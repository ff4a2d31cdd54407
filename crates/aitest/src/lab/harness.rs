//! What `#[aitest::test]` expands to.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use super::options::Test;
use super::{Bench, Lab, LabOptions};
use crate::report::{Ending, Outcome, TestRecord, check_trials, journal};
use crate::support::duration;
use crate::{Error, ErrorKind};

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
        let boxed = || any.downcast_ref::<Box<dyn std::error::Error>>()?.downcast_ref::<Error>();
        Some(match any.downcast_ref::<Error>().or_else(boxed) {
            Some(ours) => (ours.to_string(), Some(ours.kind())),
            None => (format!("{error:?}"), None),
        })
    }
}

pub(super) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let words = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    words.unwrap_or("the test panicked").to_owned()
}

/// Runs `body` with a lab, once or for each trial; journals the outcome, and fails as the body did.
#[track_caller]
pub fn run_test<R: TestResult>(
    options: LabOptions,
    docstring: &str,
    body: impl AsyncFn(&Lab) -> R,
) {
    let prepare = || {
        check_trials(options.trials, options.min_pass_rate)?;
        let (settings, trials) = (options.settings?, options.trials.filter(|trials| *trials > 1));
        let test = |number| Test { trial: trials.map(|_| number), ..options.test.clone() };
        let labs = (1..=trials.unwrap_or(1))
            .map(|number| Bench::new(settings.clone(), test(number)).map(|bench| Lab { bench }));
        Ok::<_, Error>((
            labs.collect::<Result<Vec<_>, _>>()?,
            tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        ))
    };
    let (labs, runtime) = match prepare() {
        Ok(ready) => ready,
        Err(error) => panic!("{error}"),
    };
    let (mut records, mut warnings, mut panic, mut told) =
        (Vec::new(), Vec::new(), None, Instant::now());
    for lab in &labs {
        let started = Instant::now();
        let (outcome, error) =
            match catch_unwind(AssertUnwindSafe(|| runtime.block_on(body(lab)).problem())) {
                Ok(None) => lab.bench.verify().map_or_else(
                    |unmet| (Outcome::Failed, Some(unmet.to_string())),
                    |()| (Outcome::Passed, None),
                ),
                Ok(Some((reason, Some(ErrorKind::Skipped)))) => (Outcome::Skipped, Some(reason)),
                Ok(Some((error, None | Some(ErrorKind::Unmet)))) => (Outcome::Failed, Some(error)),
                Ok(Some((error, Some(_)))) => (Outcome::Error, Some(error)),
                Err(raised) => (Outcome::Failed, Some(panic_message(&**panic.insert(raised)))),
            };
        let (record, unsaved) = lab.bench.close(Ending {
            duration_ms: duration::to_ms(started.elapsed()),
            docstring: Some(docstring.trim().to_owned()).filter(|text| !text.is_empty()),
            ..Ending::new(outcome, error)
        });
        records.push(record);
        warnings.extend(unsaved);
        if labs.len() > 1 && told.elapsed() > Duration::from_secs(5) {
            told = Instant::now();
            super::trials::show_progress(format!(
                "{}: {} of {} trials done",
                lab.bench.test.name,
                records.len(),
                labs.len()
            ));
        }
    }

    let (bench, repeated) = (&labs[0].bench, labs.len() > 1);
    let mut record = if repeated {
        TestRecord::of_trials(records, options.min_pass_rate.unwrap_or(1.0))
    } else {
        records.remove(0)
    };
    if repeated {
        warnings.extend(labs.iter().flat_map(|lab| lab.bench.save_cassettes(&mut record)));
    }
    warnings.extend(
        journal::append(&bench.settings.root, &bench.settings.suite_id, &record.stored())
            .err()
            .map(|error| error.to_string()),
    );
    warnings.iter().for_each(|warning| eprintln!("aitest: {warning}"));
    let unsaved = Some(record.unsaved.join("\n")).filter(|reasons| !reasons.is_empty());
    match (record.ending.error.or(unsaved), panic) {
        (None, _) => {}
        (Some(reason), _) if record.ending.outcome == Outcome::Skipped => {
            eprintln!("aitest: skipped: {reason}")
        }
        (Some(message), _) if repeated => panic!("{message}"),
        (Some(error), Some(panic)) => {
            eprintln!("{}", bench.explain(&error));
            resume_unwind(panic)
        }
        (Some(error), None) => {
            panic!("{}", format!("{error}\n\n{}", bench.explain(&error)).trim_end())
        }
    }
}
