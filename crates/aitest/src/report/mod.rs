//! The results of a suite: one record for each test, the journal that keeps them, and the reports.

pub(crate) mod journal;
pub(crate) mod layout;
mod stats;
mod test;
mod trials;

// A test only writes its record. All that reads records back is built for the program alone.
#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
mod changes;
#[cfg(feature = "cli")]
pub(crate) mod compare;
#[cfg(feature = "cli")]
mod html;
#[cfg(feature = "cli")]
mod input;
#[cfg(feature = "cli")]
pub(crate) mod insights;
#[cfg(feature = "cli")]
mod json;
#[cfg(feature = "cli")]
mod legacy;
#[cfg(feature = "cli")]
mod markdown;
#[cfg(feature = "cli")]
pub(crate) mod publish;
#[cfg(feature = "cli")]
mod significance;
#[cfg(feature = "cli")]
mod spend;
#[cfg(feature = "cli")]
mod suite;
#[cfg(feature = "cli")]
mod terminal;
#[cfg(feature = "cli")]
mod thresholds;
#[cfg(feature = "cli")]
pub(crate) mod tools;
#[cfg(feature = "cli")]
mod unused;

#[cfg(feature = "cli")]
pub(crate) use spend::Spend;
#[cfg(feature = "cli")]
pub(crate) use suite::Suite;
#[cfg(feature = "bridge")]
pub(crate) use test::FORMAT;
pub(crate) use test::{Ending, Outcome, TestRecord};
pub(crate) use trials::check_trials;
#[cfg(feature = "cli")]
pub(crate) use unused::unused_cassettes;

#[cfg(all(test, feature = "cli"))]
mod round_trips;
