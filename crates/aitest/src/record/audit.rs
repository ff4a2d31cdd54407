//! What a test has done that casts doubt on its passing. It is read when the test's body has ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::support::secrets;
use crate::{Error, ErrorKind};

/// Whether the test has looked at something. Clones share the answer.
#[derive(Clone, Default)]
pub(crate) struct Seen(Arc<AtomicBool>);

impl Seen {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// One for each test, which the trials of its runs share.
#[derive(Default)]
pub(crate) struct Audit {
    weak_checks: Mutex<Vec<(String, Option<Seen>)>>,
    mistakes: Mutex<Vec<String>>,
    blames_test: Seen,
    last_error: Mutex<Option<Error>>,
}

impl Audit {
    /// Notes a check that is doubtful, unless the test looks at `unless` before it ends.
    pub(crate) fn weak_check(&self, message: &str, unless: Option<&Seen>) {
        let (message, mut noted) = (secrets::scrub(message), self.weak_checks.lock());
        if noted
            .iter()
            .all(|(known, excuse)| *known != message || excuse.as_ref().is_some_and(Seen::get))
        {
            noted.push((message.into_owned(), unless.cloned()));
        }
    }

    /// Those that nothing can excuse any more. With `has_ended`, that is all that are left.
    pub(crate) fn take_weak_checks(&self, has_ended: bool) -> Vec<String> {
        let mut noted = self.weak_checks.lock();
        let due = noted.extract_if(.., |(_, unless)| has_ended || unless.is_none());
        let unexcused = due.filter(|(_, unless)| !unless.as_ref().is_some_and(Seen::get));
        unexcused.map(|(message, _)| message).collect()
    }

    /// Notes what fails the test, whatever its checks say.
    pub(crate) fn mistake(&self, message: String) {
        self.mistakes.lock().push(message);
        self.blame_test();
    }

    pub(crate) fn take_mistakes(&self) -> Vec<String> {
        std::mem::take(&mut self.mistakes.lock())
    }

    /// Says that a failure of this test is not its agent's.
    pub(crate) fn blame_test(&self) {
        self.blames_test.set();
    }

    pub(crate) fn blames_test(&self) -> bool {
        self.blames_test.get()
    }

    /// Keeps an error that is on its way to the test.
    pub(crate) fn watch<T>(&self, result: crate::Result<T>) -> crate::Result<T> {
        result.inspect_err(|error| {
            // Without its run, which would hold this audit in turn.
            *self.last_error.lock() = Some(Error::new(error.kind(), error.to_string()));
        })
    }

    /// `anyhow` and `unwrap` hide an error's type, but quote it.
    pub(crate) fn kind_of_error_in(&self, failure: &str) -> Option<ErrorKind> {
        let error = self.last_error.lock().clone()?;
        failure.contains(error.to_string().lines().next()?).then(|| error.kind())
    }
}

/// Fails the test if it is dropped before [`awaited`](Self::awaited).
pub(crate) struct Unawaited(Option<(Arc<Audit>, &'static str)>);

impl Unawaited {
    pub(crate) const NOTHING: Self = Self(None);

    pub(crate) fn new(audit: &Arc<Audit>, what: &'static str) -> Self {
        Self(Some((audit.clone(), what)))
    }

    pub(crate) fn awaited(mut self) {
        self.0 = None;
    }
}

impl Drop for Unawaited {
    fn drop(&mut self) {
        if let Some((audit, what)) = self.0.take() {
            audit.mistake(format!("{what} was never awaited. Add `.await?` to it."));
        }
    }
}
