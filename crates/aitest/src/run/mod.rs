//! One run, from its options to its record.
//!
//! `request` checks it, `execute` carries it out, and `layers` orders what its requests and calls pass through.

mod built_in_servers;
mod context;
mod direct_call;
mod execute;
mod execution;
mod judging;
mod layers;
mod loop_kind;
mod offer;
mod planned;
mod prepare;
mod renaming;
mod request;
mod resume;
mod server_prompt;
mod session;
mod spec;
mod user_prompt;
pub(crate) mod workspace;

#[cfg(feature = "gateway")]
pub(crate) use context::RunContext;
pub(crate) use context::TestContext;
pub(crate) use direct_call::call_directly;
#[cfg(feature = "gateway")]
pub(crate) use execution::AgentExecution;
pub(crate) use judging::{ask_as, ask_judge, wording_for};
#[cfg(feature = "gateway")]
pub(crate) use layers::Layers;
#[cfg(feature = "gateway")]
pub(crate) use loop_kind::ExternalLoop;
pub(crate) use request::HOST_CANNOT_CONVERSE;
pub(crate) use request::{ReadyRun, RunOptions, Start};
#[cfg(feature = "bridge")]
pub(crate) use session::close_scope;
pub(crate) use spec::LineSink;
#[cfg(feature = "bridge")]
pub(crate) use spec::{FinishedCall, Observer};
pub use user_prompt::UserPrompt;
