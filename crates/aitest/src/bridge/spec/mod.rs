//! Agents, runs, checks and questions as a front end describes them, and how each becomes the engine's own.

mod agent;
mod answer;
mod check;
mod fault;
mod model;
mod question;
mod run;
mod server;

#[cfg(test)]
pub(super) use answer::Answer;
pub(super) use check::CheckSpec;
pub use check::Matchers;
pub(super) use model::ModelSpec;
pub(super) use question::QuestionSpec;
pub(super) use run::RunSpec;
pub(super) use server::ServerSpec;
