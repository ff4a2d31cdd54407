//! Options and their precedence, resolved once for every front end.

mod commands;
mod environment;
mod front_end;
mod lab_options;
mod mode;
mod plan;
mod precedence;
mod suite;
mod test;
mod under_plan;
mod variant;

pub(crate) use commands::RulesLine;
pub use lab_options::LabOptions;
pub use mode::{Drift, Mode};
pub(crate) use plan::ExperimentLimits;
pub(crate) use plan::{Collecting, FaultKind};
pub(crate) use precedence::Repetition;
pub(crate) use suite::{Saving, Settings};
pub(crate) use test::TestInfo;
pub use variant::Variant;
#[cfg(feature = "cli")]
pub(crate) use {
    plan::{PLAN_VARIABLE, Plan, Treatment},
    variant::Described,
};
