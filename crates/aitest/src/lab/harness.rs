//! What `#[aitest::test]` expands to.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use super::{Lab, LabOptions};
use crate::report::{Ending, Outcome, journal};
use crate::support::duration;
use crate::{Error, ErrorKind};

/// What a test may return: nothing, or a `Result`.
pub trait TestResult {
    /// The error's text, and whether it only skips the test.
    fn problem(self) -> Option<(String, bool)>;
}

impl TestResult for () {
    fn problem(self) -> Option<(String, bool)> {
        None
    }
}

impl<E: std::fmt::Debug + 'static> TestResult for Result<(), E> {
    fn problem(self) -> Option<(String, bool)> {
        let error = self.err()?;
        Some(match (&error as &dyn std::any::Any).downcast_ref::<Error>() {
            Some(ours) => (ours.to_string(), ours.kind() == ErrorKind::Skipped),
            // Another error type that wraps ours still prints its kind.
            None => (format!("{error:?}"), format!("{error:?}").starts_with("Skipped: ")),
        })
    }
}

/// Runs `body` with a lab, journals the outcome, and fails as the body did.
#[track_caller]
pub fn run_test<R: TestResult>(
    options: LabOptions,
    docstring: &str,
    body: impl AsyncFnOnce(&Lab) -> R,
) {
    let started = Instant::now();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::from);
    let (lab, runtime) = match options.open().and_then(|lab| Ok((lab, runtime?))) {
        Ok(ready) => ready,
        Err(error) => panic!("{error}"),
    };
    let result = catch_unwind(AssertUnwindSafe(|| runtime.block_on(body(&lab)).problem()));
    let (outcome, error) = match &result {
        Ok(None) => lab.bench.verify().map_or_else(
            |unmet| (Outcome::Failed, Some(unmet.to_string())),
            |()| (Outcome::Passed, None),
        ),
        Ok(Some((reason, true))) => (Outcome::Skipped, Some(reason.clone())),
        Ok(Some((error, false))) => (Outcome::Failed, Some(error.clone())),
        Err(panic) => {
            let words = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            (Outcome::Failed, Some(words.unwrap_or("the test panicked").to_owned()))
        }
    };
    let ending = Ending {
        duration_ms: duration::to_ms(started.elapsed()),
        docstring: Some(docstring.trim().to_owned()).filter(|text| !text.is_empty()),
        ..Ending::new(outcome, error.clone())
    };
    let (record, mut warnings) = lab.bench.close(ending);
    let settings = &lab.bench.settings;
    warnings.extend(
        journal::append(&settings.root, &settings.suite_id, &record.stored())
            .err()
            .map(|error| error.to_string()),
    );
    warnings.iter().for_each(|warning| eprintln!("aitest: {warning}"));

    let Some(error) = error else { return };
    if outcome == Outcome::Skipped {
        return eprintln!("aitest: skipped: {error}");
    }
    let explanation = lab.bench.explain(&error);
    match result {
        Err(panic) => {
            eprintln!("{explanation}");
            resume_unwind(panic)
        }
        Ok(_) => panic!("{}", format!("{error}\n\n{explanation}").trim_end()),
    }
}
