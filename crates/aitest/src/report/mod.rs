//! The results of a suite: one record for each test, the journal that keeps them, and the reports.

pub(crate) mod journal;
pub(crate) mod layout;
mod test;

#[cfg(feature = "report")]
pub(crate) mod json;
#[cfg(feature = "report")]
mod suite;
#[cfg(feature = "report")]
pub(crate) mod terminal;
#[cfg(feature = "report")]
mod unused;

#[cfg(feature = "report")]
pub(crate) use suite::{Spend, Suite};
#[cfg(feature = "bridge")]
pub(crate) use test::FORMAT;
pub(crate) use test::{Ending, Outcome, TestRecord};
#[cfg(feature = "report")]
pub(crate) use unused::unused_cassettes;
