//! Finds faults in a server's definitions, with no model. A rule that cries wolf on published servers has no place here.

mod annotations;
mod finding;
mod hidden_text;
mod hosts;
mod linter;
mod lookalikes;
mod references;
mod schema;
mod wording;

pub(crate) use annotations::{
    is_destructive, is_writing, may_repeat_a_write, may_write, only_reads,
};
pub(crate) use finding::{Code, Finding, Severity};
pub(crate) use linter::Linter;
pub(crate) use lookalikes::likeness;
pub(crate) use schema::parameter_paths;
