//! The open gateway, as a Rust test holds it.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio_util::sync::DropGuard;

use super::address::GatewayAddress;
use crate::record::Run;
use crate::{BoxFuture, Result};

/// A model endpoint and an MCP proxy on loopback. Point your agent at them, then [`finish`](Self::finish).
#[must_use = "finish it to get the run"]
pub struct Gateway {
    address: GatewayAddress,
    /// The lock is never contended. It lets a task borrow the gateway.
    running: parking_lot::Mutex<BoxFuture<'static, Result<Run>>>,
    done: DropGuard,
}

impl Gateway {
    /// `done` lets the agent's block end when it is dropped.
    pub(crate) fn new(
        address: GatewayAddress,
        running: BoxFuture<'static, Result<Run>>,
        done: DropGuard,
    ) -> Self {
        Self { address, running: running.into(), done }
    }

    /// The base URL for a client of OpenAI's Chat or Responses interface.
    pub fn openai_base_url(&self) -> &str {
        &self.address.openai_base_url
    }

    /// The base URL for a client of Anthropic's Messages interface.
    pub fn anthropic_base_url(&self) -> &str {
        &self.address.anthropic_base_url
    }

    /// The base URL for a client of Gemini's generateContent interface.
    pub fn gemini_base_url(&self) -> &str {
        &self.address.gemini_base_url
    }

    /// The token of this run, which stands in for the provider's key.
    pub fn api_key(&self) -> &str {
        &self.address.api_key
    }

    /// The MCP proxy over streamable HTTP. The URL holds the token.
    pub fn mcp_url(&self) -> &str {
        &self.address.mcp_url
    }

    /// The same for each server by itself, under its own name.
    pub fn mcp_urls(&self) -> &BTreeMap<String, String> {
        &self.address.mcp_urls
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
