//! Recovers the kind of an aitest error from a test failure that holds only its message.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, ErrorKind};

/// The latest error that a lab returned to its test. `anyhow` and `unwrap` hide its type, but keep its text.
#[derive(Clone, Default)]
pub(crate) struct LastError(Arc<Mutex<Option<Error>>>);

impl LastError {
    pub(super) fn watch<T>(&self, result: crate::Result<T>) -> crate::Result<T> {
        result.inspect_err(|error| *self.0.lock() = Some(error.clone()))
    }

    pub(crate) fn kind_if_quoted_in(&self, failure: &str) -> Option<ErrorKind> {
        let error = self.0.lock().clone()?;
        failure.contains(error.to_string().lines().next()?).then(|| error.kind())
    }
}
