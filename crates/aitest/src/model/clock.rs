//! A run's deadline.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::support::duration;

/// A run's deadline, which moves on while the run waits for our own rate limit.
pub(crate) struct Clock(Mutex<Instant>);

impl Clock {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self(Mutex::new(Instant::now() + duration::bounded(timeout)))
    }

    pub(crate) fn remaining(&self) -> Duration {
        self.0.lock().saturating_duration_since(Instant::now())
    }

    pub(crate) fn extend(&self, by: Duration) {
        *self.0.lock() += by;
    }

    pub(crate) async fn expired(&self) {
        while !self.remaining().is_zero() {
            tokio::time::sleep(self.remaining()).await;
        }
    }
}
