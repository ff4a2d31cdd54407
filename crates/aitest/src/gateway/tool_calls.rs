//! Matches a proxied call to the reply that asked for it, and runs it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;

use super::session::{CANNOT_PAUSE, GatewaySession, StopOrContinue};
use super::tracked::ServerResult;
use crate::Error;
use crate::agent::CallHandler;
use crate::record::{Call, Recorder, ToolOutput};

/// How long a call waits for an earlier one of its reply, which the agent may never make.
const EARLIER_CALL_WAIT: Duration = Duration::from_millis(250);

impl GatewaySession<'_> {
    pub(super) async fn call(
        &self,
        server: Option<String>,
        mut call: Call,
        reply: oneshot::Sender<ToolOutput>,
    ) -> StopOrContinue {
        let tools = self.catalog.lock().tools.clone();
        let tool = tools.iter().find(|tool| match &server {
            Some(server) => tool.server_name == *server && tool.shown_by_server() == call.name,
            None => tool.shown() == call.name,
        });
        match (tool, server) {
            (Some(tool), _) => call.name.clone_from(&tool.name),
            (None, Some(server)) => call.name = format!("{server}/{}", call.name),
            (None, None) => {}
        }
        let claim = self.claim(&call).await;
        call.id = match &claim {
            Some((thread, _, id)) => {
                self.await_earlier_calls(*thread, id).await;
                id.clone()
            }
            None => format!("own_call_{}", self.own_calls.fetch_add(1, Ordering::Relaxed) + 1),
        };
        if let Some(stop) = self.execution.tracker.before_call()? {
            return Ok(Some(stop));
        }
        let (prepared, catalog) = (self.execution.prepared, self.catalog.lock().clone());
        let recorder = claim.as_ref().map_or(self.root, |(_, recorder, _)| recorder);
        let handler = CallHandler {
            agent: prepared.agent,
            servers: &prepared.servers,
            catalog: &catalog,
            dispatcher: &self.layers,
            recorder,
        };
        let output = handler.answer(&call, None).await?.ok_or_else(|| {
            Error::config(format!(
                "the policy asks about the call to {}, but {CANNOT_PAUSE}",
                call.name
            ))
        })?;
        let result = handler.conclude(&call, output.clone()).await?;
        if let Some((thread, ..)) = claim {
            self.conversations.lock().finish_call(
                thread,
                ServerResult {
                    is_on_track: !result.injected && self.layers.has_recorded(&call.id),
                    result,
                    output: output.clone(),
                },
            );
        }
        let _ = reply.send(output);
        self.progress.notify_waiters();
        Ok(None)
    }

    /// An agent may start a call while the rest of its reply is still streaming.
    async fn claim(&self, call: &Call) -> Option<(usize, Arc<Recorder>, String)> {
        loop {
            let progress = self.progress.notified();
            let claim = self.conversations.lock().claim(call);
            if claim.is_some() || !self.conversations.lock().is_streaming() {
                return claim;
            }
            progress.await;
        }
    }

    /// The calls of one reply run in order, so that a replay finds the servers as its recording did.
    async fn await_earlier_calls(&self, thread: usize, id: &str) {
        loop {
            let progress = self.progress.notified();
            let ahead = self.conversations.lock().ahead_of(thread, id);
            match ahead {
                (false, false) => return,
                (true, _) => progress.await,
                (false, true) => {
                    let gave_up = tokio::time::timeout(EARLIER_CALL_WAIT, progress).await.is_err();
                    if gave_up && !self.conversations.lock().ahead_of(thread, id).0 {
                        return;
                    }
                }
            }
        }
    }
}
