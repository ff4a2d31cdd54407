//! The commands that write or run tests themselves.

mod context;
pub(crate) mod draft;
mod facts;
mod inventory;
mod runner;
pub(crate) mod tryout;

pub(crate) use context::Experiment;
pub(crate) use inventory::Inventory;
