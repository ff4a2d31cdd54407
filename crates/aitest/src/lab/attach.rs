//! Plans the run of an agent that has its own loop.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::api::Lab;
use super::plan::RunPlan;
use crate::agent::{Agent, Budget};
use crate::fault::Fault;
use crate::gateway::{ExternalAgent, Gateway, GatewayAddress, Program};
use crate::run::Start;
use crate::{BoxFuture, Error, ErrorKind, Result};

impl Lab {
    /// Plans a run of `program` in the workspace, with the variables of a [`Gateway`](crate::Gateway).
    /// `agent` names the provider or the script, and the servers.
    pub fn command(&self, agent: &Agent, program: impl Into<Program>) -> RunPlan {
        self.plan(agent, Start::External(Arc::new(ExternalAgent::Program(program.into()))))
    }

    /// Plans a [`Gateway`] for an agent with its own loop. `agent` names the provider or the script,
    /// and the servers. Add options if you like, and `.await` it.
    pub fn attach(&self, agent: &Agent) -> AttachPlan {
        let ((announce, address), done) = (mpsc::unbounded_channel(), CancellationToken::new());
        let guard = done.clone().drop_guard();
        let external = ExternalAgent::Attached(Arc::new(move |address| {
            let _ = announce.send(address);
            let done = done.clone();
            Box::pin(async move {
                done.cancelled().await;
                Ok(None)
            })
        }));
        AttachPlan {
            plan: self.plan(agent, Start::External(Arc::new(external))),
            address,
            done: guard,
        }
    }
}

/// A gateway that opens when it is awaited. Its options are those of a [`RunPlan`].
#[must_use = "a gateway opens only when it is awaited"]
pub struct AttachPlan {
    plan: RunPlan,
    address: mpsc::UnboundedReceiver<GatewayAddress>,
    done: DropGuard,
}

impl AttachPlan {
    /// Writes these files into the workspace first.
    pub fn files(
        self,
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Self {
        Self { plan: self.plan.files(files), ..self }
    }

    /// Injects these faults.
    pub fn faults(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { plan: self.plan.faults(faults), ..self }
    }

    /// What the run may use.
    pub fn budget(self, budget: Budget) -> Self {
        Self { plan: self.plan.budget(budget), ..self }
    }

    /// How long the gateway serves. The default is 60 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { plan: self.plan.timeout(timeout), ..self }
    }

    /// The most replies in each conversation.
    pub fn max_turns(self, max_turns: u32) -> Self {
        Self { plan: self.plan.max_turns(max_turns), ..self }
    }
}

impl IntoFuture for AttachPlan {
    type Output = Result<Gateway>;
    type IntoFuture = BoxFuture<'static, Result<Gateway>>;

    fn into_future(mut self) -> Self::IntoFuture {
        let mut running = self.plan.into_future();
        Box::pin(async move {
            let address = tokio::select! {
                Some(address) = self.address.recv() => address,
                ended = &mut running => {
                    ended?;
                    return Err(Error::new(ErrorKind::Other, "the test ended before the gateway opened"));
                }
            };
            Ok(Gateway::new(address, running, self.done))
        })
    }
}
