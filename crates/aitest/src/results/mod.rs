//! The records of tests and of a suite, the journal that keeps them, and where their files go.

#[cfg(feature = "cli")]
mod comparison;
mod ending;
#[cfg(feature = "cli")]
mod insights;
pub(crate) mod journal;
pub(crate) mod layout;
#[cfg(feature = "cli")]
mod spend;
#[cfg(feature = "cli")]
mod suite;
mod test;
mod trials;
mod upkeep;

#[cfg(feature = "cli")]
pub(crate) use comparison::{Change, ChangeVerdict, Comparison, Side};
pub(crate) use ending::{
    Blame, Ending, LEFT_OUT, Outcome, Phase, PhaseName, PhaseStatus, RATE_LIMITED, TestReport,
};
#[cfg(feature = "cli")]
pub(crate) use insights::Insights;
#[cfg(feature = "cli")]
pub(crate) use spend::Spend;
#[cfg(feature = "cli")]
pub(crate) use suite::Suite;
#[cfg(feature = "cli")]
pub(crate) use test::FORMAT;
pub(crate) use test::TestRecord;
pub(crate) use trials::check_trials;
pub(crate) use upkeep::{CassetteEvent, ServerUse};
