//! Periodic progress lines for long-running trials.

use std::io::Write;
use std::time::{Duration, Instant};

pub(crate) const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct TrialProgress {
    test: String,
    total: usize,
    interval: Duration,
    last_printed: Instant,
}

impl TrialProgress {
    pub(crate) fn new(test: &str, total: usize, interval: Duration) -> Self {
        Self { test: test.to_owned(), total, interval, last_printed: Instant::now() }
    }

    pub(crate) fn line_if_due(&mut self, done: usize) -> Option<String> {
        (self.total > 1 && self.last_printed.elapsed() >= self.interval).then(|| {
            self.last_printed = Instant::now();
            format!("{}: {done} of {} trials done", self.test, self.total)
        })
    }
}

/// Writes straight to stderr, since libtest hides the captured output of running and passing tests.
pub(crate) fn print_uncaptured(line: &str) {
    let _ = writeln!(std::io::stderr(), "aitest: {line}");
}
