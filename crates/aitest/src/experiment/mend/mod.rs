//! `aitest mend`: searches for better wording on half of the tests, and proves it on the other half.

mod apply;
mod filters;
mod mending;
mod outcome;
mod page;
mod procedure;
mod rewriter;
#[cfg(test)]
mod simulation;
mod split;
mod state;
mod suite;
mod wording;

pub(crate) use mending::Mending;
