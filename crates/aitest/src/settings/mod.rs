//! Options and their precedence, resolved once for every front end.

mod commands;
mod environment;
mod front_end;
mod lab_options;
mod mode;
mod precedence;
mod suite;
mod test;

pub(crate) use commands::RulesLine;
pub use lab_options::LabOptions;
pub use mode::{Drift, Mode};
pub(crate) use precedence::Repetition;
pub(crate) use suite::{ExperimentLimits, Saving, Settings};
pub(crate) use test::TestInfo;
