//! `rpm` and `tpm` over a sliding minute. Tokens are reserved by estimate, then settled.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::ledger::Ledger;
use crate::Result;
use crate::support::duration;

const WINDOW_MS: i64 = 60_000;
/// Another request may settle below its estimate, so a waiter looks again this often.
const RECHECK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(super) struct RateLimits {
    pub(super) rpm: Option<u32>,
    pub(super) tpm: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Window(Vec<Entry>);

#[derive(Serialize, Deserialize)]
struct Entry {
    id: u64,
    at_ms: i64,
    tokens: u64,
}

impl Window {
    fn admit(&mut self, entry: Entry, limits: RateLimits) -> bool {
        self.0.retain(|old| (entry.at_ms - old.at_ms).abs() < WINDOW_MS);
        let used = self.0.iter().fold(entry.tokens, |sum, old| sum.saturating_add(old.tokens));
        // A request that is larger than the whole limit goes alone, or it would never go.
        let fits = self.0.is_empty()
            || (limits.rpm.is_none_or(|rpm| self.0.len() < rpm as usize)
                && limits.tpm.is_none_or(|tpm| used <= tpm));
        if fits {
            self.0.push(entry);
        }
        fits
    }

    fn settle(&mut self, id: u64, tokens: u64) {
        if let Some(entry) = self.0.iter_mut().find(|entry| entry.id == id) {
            entry.tokens = tokens;
        }
    }
}

pub(super) struct Reservation {
    ledger: Ledger,
    id: u64,
    waited: Duration,
}

/// Waits for room, with the run's clock stopped. `None` if there is no limit.
pub(super) async fn reserve(
    key: &str,
    limits: RateLimits,
    tokens: u64,
    clock: &Clock,
) -> Result<Option<Reservation>> {
    if limits.rpm.is_none() && limits.tpm.is_none() {
        return Ok(None);
    }
    let ledger = Ledger::named("rate", key);
    let id = rand::random();
    let entry = || Entry { id, at_ms: jiff::Timestamp::now().as_millisecond(), tokens };
    let mut waited = Duration::ZERO;
    while !ledger.update(|window: &mut Window| window.admit(entry(), limits))? {
        let started = std::time::Instant::now();
        clock.extend(RECHECK);
        tokio::time::sleep(RECHECK).await;
        clock.extend(started.elapsed().saturating_sub(RECHECK));
        waited += started.elapsed();
    }
    Ok(Some(Reservation { ledger, id, waited }))
}

impl Reservation {
    pub(super) fn waited_ms(reservation: Option<&Self>) -> f64 {
        reservation.map_or(0.0, |reservation| duration::to_ms(reservation.waited))
    }

    pub(super) fn settle(&self, tokens: u64) -> Result<()> {
        self.ledger.update(|window: &mut Window| window.settle(self.id, tokens))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(id: u64, at_ms: i64, tokens: u64) -> Entry {
        Entry { id, at_ms, tokens }
    }

    #[test]
    fn a_request_waits_until_an_earlier_one_is_a_minute_old() {
        let (mut window, limits) = (Window::default(), RateLimits { rpm: Some(2), tpm: None });
        assert!(window.admit(entry(1, 0, 0), limits));
        assert!(window.admit(entry(2, 30_000, 0), limits));
        assert!(!window.admit(entry(3, 59_999, 0), limits));
        assert!(window.admit(entry(3, 60_000, 0), limits));
        assert!(!window.admit(entry(4, 60_001, 0), limits));
    }

    #[test]
    fn settling_below_the_estimate_makes_room() {
        let (mut window, limits) = (Window::default(), RateLimits { rpm: None, tpm: Some(1_000) });
        assert!(window.admit(entry(1, 0, 900), limits));
        assert!(!window.admit(entry(2, 1, 200), limits));
        window.settle(1, 800);
        assert!(window.admit(entry(2, 2, 200), limits));
    }

    #[test]
    fn a_request_above_the_whole_limit_goes_alone() {
        let (mut window, limits) = (Window::default(), RateLimits { rpm: None, tpm: Some(10) });
        assert!(window.admit(entry(1, 0, 500), limits));
        assert!(!window.admit(entry(2, 1, 1), limits));
    }
}
