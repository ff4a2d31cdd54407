//! A tool call that the test makes itself, with no model.

use std::sync::Arc;

use serde_json::Value;

use super::api::Lab;
use super::state::TestState;
use crate::agent::{AnyServer, ServerKind};
use crate::record::{Call, ToolCall, call};
use crate::run::call_directly;
use crate::tools::Scope;
use crate::{BoxFuture, Error, Result};

impl Lab {
    /// Calls a tool of the test's own `server`, to seed it or to read its end state.
    ///
    /// The call is in no rate, coverage figure or leaderboard. A tool that fails gives a call with an `error`.
    pub async fn call(
        &self,
        server: impl Into<AnyServer>,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolCall> {
        self.state.call(server.into(), call(tool, arguments)).await
    }
}

impl TestState {
    pub(crate) fn call(
        self: &Arc<Self>,
        server: AnyServer,
        call: Call,
    ) -> BoxFuture<'static, Result<ToolCall>> {
        if let ServerKind::Mcp(mcp) = &server.0 {
            match (mcp.scope, &mcp.owner) {
                (Some(Scope::Run), _) => {
                    let problem = "a server with the scope \"run\" starts anew for each run, so a call can \
                        neither seed it nor read what a run left. Leave its scope out.";
                    return Box::pin(std::future::ready(Err(Error::config(problem))));
                }
                (Some(Scope::Function), _) | (None, None) => self.called_own_server.set(),
                _ => {}
            }
        }
        let state = self.clone();
        self.spawn(|stop| async move { call_directly(&state.test, server, call, &stop).await })
    }
}
