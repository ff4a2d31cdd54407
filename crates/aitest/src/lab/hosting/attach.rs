//! A gateway for an agent that the test starts itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Address, Guest};
use crate::agent::{Agent, Budget};
use crate::lab::{Fault, Lab, RunPlan};
use crate::record::Run;
use crate::{BoxFuture, Error, ErrorKind, Result};

impl Lab {
    /// Plans a [`Gateway`] for an agent with its own loop. `agent` names the provider or the script,
    /// and the servers. Add options if you like, and `.await` it.
    pub fn attach(&self, agent: &Agent) -> AttachPlan {
        let ((announce, address), done) = (mpsc::unbounded_channel(), CancellationToken::new());
        let guard = done.clone().drop_guard();
        let guest = Guest::Attached(Arc::new(move |address| {
            let _ = announce.send(address);
            let done = done.clone();
            Box::pin(async move {
                done.cancelled().await;
                Ok(None)
            })
        }));
        AttachPlan {
            plan: RunPlan::hosted(&self.bench, agent.clone(), guest),
            address,
            done: guard,
        }
    }
}

/// A gateway that opens when it is awaited. Its options are those of a [`RunPlan`].
#[must_use = "a gateway opens only when it is awaited"]
pub struct AttachPlan {
    plan: RunPlan,
    address: mpsc::UnboundedReceiver<Address>,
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
            Ok(Gateway { address, running: running.into(), done: self.done })
        })
    }
}

/// A model endpoint and an MCP proxy on loopback. Point your agent at them, then [`finish`](Self::finish).
#[must_use = "finish it to get the run"]
pub struct Gateway {
    address: Address,
    /// The lock is never contended. It lets a task borrow the gateway.
    running: parking_lot::Mutex<BoxFuture<'static, Result<Run>>>,
    done: DropGuard,
}

impl Gateway {
    /// The base URL for a client of OpenAI's Chat or Responses interface.
    pub fn openai_base_url(&self) -> &str {
        &self.address.openai_base_url
    }

    /// The base URL for a client of Anthropic's Messages interface.
    pub fn anthropic_base_url(&self) -> &str {
        &self.address.anthropic_base_url
    }

    /// The token of this run, which stands in for the provider's key.
    pub fn api_key(&self) -> &str {
        &self.address.api_key
    }

    /// The MCP proxy over streamable HTTP. The URL holds the token.
    pub fn mcp_url(&self) -> &str {
        &self.address.mcp_url
    }

    /// The variables that point a program at the gateway.
    pub fn env(&self) -> &BTreeMap<String, String> {
        &self.address.env
    }

    /// An `mcpServers` configuration with the proxy as a stdio server. It needs the `aitest` program.
    pub fn mcp_config(&self) -> &Value {
        &self.address.mcp_config
    }

    /// Closes the gateway and gives the run, or the harness error that the agent was refused with.
    pub async fn finish(self) -> Result<Run> {
        drop(self.done);
        self.running.into_inner().await
    }
}
