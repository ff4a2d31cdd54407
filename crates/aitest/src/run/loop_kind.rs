//! Whether a run uses our agent loop or an external agent's own.

use std::sync::Arc;

use super::context::{RunContext, TestContext};
use super::execution::AgentExecution;
use crate::agent::{Agent, Opening, Stop};
use crate::tools::ServerPrompt;
use crate::{BoxFuture, Error, Result};

pub(super) enum LoopKind {
    Own(Opening),
    /// Our loop, from a prompt that a server has yet to give.
    FromServerPrompt(Box<ServerPrompt>),
    /// With a prompt, unless the agent brings that too.
    External(Arc<dyn ExternalLoop>, Option<PromptSource>),
}

pub(super) enum PromptSource {
    Text(String),
    Server(Box<ServerPrompt>),
}

/// An agent that brings its own loop. It reaches its model and its tools through [`Layers`](super::Layers) too.
pub(crate) trait ExternalLoop: Send + Sync {
    /// Refuses what cannot work with such a loop, before anything starts.
    fn check(&self, agent: &Agent, test: &TestContext) -> Result<()>;

    /// Adds advice that is specific to external agents to a set-up error.
    fn explain(&self, error: Error) -> Error;

    fn run<'a>(
        &'a self,
        execution: &'a AgentExecution<'a>,
        context: RunContext<'a>,
        prompt: Option<String>,
    ) -> BoxFuture<'a, Result<Stop>>;
}

impl LoopKind {
    pub(super) fn prompt(&self) -> Option<String> {
        match self {
            Self::Own(Opening::Prompt(message)) => Some(message.content().into()),
            Self::External(_, Some(PromptSource::Text(text))) => Some(text.clone()),
            Self::FromServerPrompt(prompt)
            | Self::External(_, Some(PromptSource::Server(prompt))) => Some(prompt.signature()),
            _ => None,
        }
    }

    pub(super) fn explain(&self, error: Error) -> Error {
        match self {
            Self::Own(_) | Self::FromServerPrompt(_) => error,
            Self::External(external, _) => external.explain(error),
        }
    }
}
