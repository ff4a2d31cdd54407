//! Intervals, pass^k and exact tests.

#[cfg(feature = "cli")]
pub(crate) mod paired;
#[cfg(feature = "cli")]
pub(crate) mod significance;
mod tally;

pub(crate) use tally::{Tally, percent};
