//! `aitest draft`: a model drafts tasks, and running them decides which become tests.

mod checks;
mod drafter;
mod drafting;
mod kinds;
mod reference;
mod summary;
mod task;
mod verification;

pub(crate) use drafting::Drafting;
