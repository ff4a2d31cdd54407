//! Where tools come from: MCP servers, command lines, functions, or the user's own [`Toolbox`].

pub(crate) mod cli;
mod command_result;
mod function;
pub(crate) mod mcp;
pub(crate) mod process;
pub(crate) mod search;
mod skill_references;
pub(crate) mod skills;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use crate::model::AnyModel;
use crate::record::{Call, Recorder, Run, SamplingRequest, ToolInfo, ToolOutput, Wording};
use crate::{BoxFuture, Result};

pub use cli::{CliServer, Shell};
pub(crate) use function::Functions;
pub use function::Tool;
pub use mcp::{Instructions, McpServer, OAuth, Scope, ServerPrompt, Wait};
#[cfg(feature = "gateway")]
pub(crate) use process::describe_exit;
pub(crate) use skill_references::References;

/// A source of tools of your own. Policies, faults and cassettes apply to it as to any server.
pub trait Toolbox: Send + Sync + 'static {
    /// The name that records and faults know it by.
    fn name(&self) -> String;

    /// The tools on offer. It is asked at the start of each run.
    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>>;

    /// Carries out a call. A tool's failure is an `Ok` with [`ToolOutput::error`], which goes back to
    /// the model; an `Err` ends the run as a harness error.
    fn call<'a>(
        &'a self,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>>;

    /// Whether to ask for the list again before the model's next reply.
    fn may_have_changed(&self) -> bool {
        false
    }
}

macro_rules! toolbox_behind {
    ($($pointer:ident),*) => {$(
        impl<T: Toolbox + ?Sized> Toolbox for $pointer<T> {
            fn name(&self) -> String {
                (**self).name()
            }

            fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
                (**self).list()
            }

            fn call<'a>(
                &'a self,
                call: &'a Call,
                context: CallContext<'a>,
            ) -> BoxFuture<'a, Result<ToolOutput>> {
                (**self).call(call, context)
            }

            fn may_have_changed(&self) -> bool {
                (**self).may_have_changed()
            }
        }
    )*};
}
toolbox_behind!(Arc, Box);

/// The circumstances of one call.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub(crate) recorder: &'a Recorder,
    pub(crate) limit: Duration,
    pub(crate) deadline: Instant,
    /// The tool that is called.
    pub(crate) tool: &'a ToolInfo,
    /// All of the agent's tools.
    pub(crate) catalog: &'a [ToolInfo],
    pub(crate) services: &'a dyn RunServices,
}

/// What a call may need from its run.
pub(crate) trait RunServices: Send + Sync {
    /// Ask only where the versions differ, since a refresh then has to keep the old one.
    fn wording(&self) -> Wording;

    /// Answers a server's request for sampling, in a run that is nested in that of `recorder`.
    fn sample<'a>(
        &'a self,
        model: &'a AnyModel,
        request: SamplingRequest,
        recorder: &'a Recorder,
    ) -> BoxFuture<'a, Result<Run>>;
}

impl CallContext<'_> {
    /// The time left before the call is abandoned.
    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

/// Where a server's results come from during replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Replay {
    /// The server runs, and a result that differs from the recorded one fails the test.
    Live,
    /// The server is left alone, and the model's calls get the recorded results.
    Recorded,
}
