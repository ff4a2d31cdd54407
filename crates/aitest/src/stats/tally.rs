//! Counts of outcomes, with the pass rate, its confidence interval, pass@k and pass^k.

use serde::{Deserialize, Serialize};

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// Samples by outcome. Outages and harness errors are counted, but are in no rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) passed: usize,
    pub(crate) failed: usize,
    pub(crate) errors: usize,
}

impl Tally {
    pub(crate) fn decided(&self) -> usize {
        self.passed + self.failed
    }

    pub(crate) fn rate(&self) -> Option<f64> {
        (self.decided() > 0).then(|| self.passed as f64 / self.decided() as f64)
    }

    /// Wilson's 95% interval.
    pub(crate) fn interval(&self) -> Option<(f64, f64)> {
        let (rate, n) = (self.rate()?, self.decided() as f64);
        let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
        let bound = |spread: f64| (rate + Z * Z / (2.0 * n) + spread) / (1.0 + Z * Z / n);
        Some((
            if self.passed == 0 { 0.0 } else { bound(-spread) },
            if self.failed == 0 { 1.0 } else { bound(spread) },
        ))
    }

    /// The chance that at least one of `k` samples passes, estimated without bias.
    pub(crate) fn pass_at(&self, k: usize) -> Option<f64> {
        Some(1.0 - self.all_drawn_from(self.failed, k)?)
    }

    /// The chance that all of `k` samples pass, estimated without bias.
    pub(crate) fn pass_hat(&self, k: usize) -> Option<f64> {
        self.all_drawn_from(self.passed, k)
    }

    fn all_drawn_from(&self, group: usize, k: usize) -> Option<f64> {
        let n = self.decided();
        (1..=n).contains(&k).then(|| {
            (0..k).map(|drawn| group.saturating_sub(drawn) as f64 / (n - drawn) as f64).product()
        })
    }

    pub(crate) fn reaches(&self, rate: f64) -> bool {
        self.rate().is_some_and(|own| own >= rate - 1e-9)
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.passed += more.passed;
        self.failed += more.failed;
        self.errors += more.errors;
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        for tally in all {
            sum += tally;
        }
        sum
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.passed, self.decided())?;
        if let Some((rate, (low, high))) = self.rate().zip(self.interval()) {
            write!(f, " ({}, 95% interval {} to {})", percent(rate), percent(low), percent(high))?;
        }
        Ok(())
    }
}

/// A share as a percentage that is never rounded to a perfect 0% or 100%.
pub(crate) fn percent(share: f64) -> String {
    match share * 100.0 {
        near if near > 0.0 && near < 1.0 => format!("{:.1}%", near.max(0.1)),
        near if near > 99.0 && near < 100.0 => format!("{:.1}%", near.min(99.9)),
        other => format!("{other:.0}%"),
    }
}
