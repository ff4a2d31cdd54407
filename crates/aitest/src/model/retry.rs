//! Asks until there is a reply or no hope of one, and records every attempt.

use std::time::{Duration, Instant};

use super::responder::{ModelCall, Responder};
use crate::record::{Attempt, EventKind, Failure, Source};
use crate::support::duration;
use crate::{Error, Result};

/// A provider that asks for a longer pause is treated as down.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// The last attempt. `count` is told of each one, since failed attempts can cost money too.
pub(crate) async fn ask(
    responder: &dyn Responder,
    model_call: ModelCall<'_>,
    max_retries: u32,
    count: impl Fn(&Attempt),
) -> Result<Attempt> {
    let mut retries = 0;
    loop {
        let started = Instant::now();
        let mut attempt = responder.attempt(model_call).await?;
        attempt.duration_ms = (duration::to_ms(started.elapsed()) - attempt.throttled_ms).max(0.0);
        if let Some(reply) = &mut attempt.reply {
            model_call.request.assign_ids(reply);
        }
        let injected = attempt.source == Source::Fault;
        let retryable =
            attempt.failure.as_mut().filter(|failure| failure.transient && retries < max_retries);
        let pause = retryable.and_then(|failure| {
            let pause = pause_after(failure, retries);
            let affordable =
                pause <= LONGEST_PAUSE && (injected || pause < model_call.clock.remaining());
            if !affordable {
                failure.message += &format!(
                    "; not retried, since a pause of {} is too long",
                    duration::show(pause)
                );
            }
            affordable.then_some(pause)
        });
        attempt.backoff_ms = pause.map(duration::to_ms);
        count(&attempt);
        model_call.recorder.push(EventKind::Model(attempt.clone()));
        match (pause, &attempt.failure) {
            (_, Some(Failure { fatal: Some(kind), message, .. })) => {
                return Err(Error::new(*kind, message));
            }
            (None, _) => return Ok(attempt),
            (Some(_), _) if injected => {}
            (Some(pause), _) => tokio::time::sleep(pause).await,
        }
        retries += 1;
    }
}

fn pause_after(failure: &Failure, retries: u32) -> Duration {
    failure.retry_after_ms.map_or_else(
        || Duration::from_millis(500 << retries.min(4)).mul_f64(rand::random_range(0.75..=1.0)),
        duration::from_ms,
    )
}
