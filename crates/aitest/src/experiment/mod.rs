//! The commands that write or run tests themselves.

mod command;
mod context;
pub(crate) mod draft;
mod facts;
mod inventory;
pub(crate) mod mend;
mod runner;
pub(crate) mod sweep;
pub(crate) mod tryout;

pub(crate) use command::TestCommand;
pub(crate) use context::Experiment;
pub(crate) use inventory::Inventory;
