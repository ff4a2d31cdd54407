//! The connection to a running MCP server, and the toolbox that calls it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, ErrorCode as RpcCode, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::timeout;

use super::client::Client;
use super::content;
use super::frames::FrameReader;
use super::http::ConnectionProblem;
use super::stderr::Stderr;
use crate::record::{Call, Elicitation, ErrorCode, EventKind, Recorder, ToolInfo, ToolOutput};
use crate::support::{Callback, duration, limits, text};
use crate::tools::process::{self, Child};
use crate::tools::{CallContext, Toolbox};
use crate::{BoxFuture, Error, ErrorKind, Result};

pub(super) type Service = RunningService<RoleClient, Client>;

/// The server's process, if we started one, and the diagnostics from its stderr and its transport.
#[derive(Default)]
pub(super) struct ServerProcess {
    pub(super) child: Option<Child>,
    pub(super) on_stdio: bool,
    pub(super) stderr: Stderr,
    pub(super) frame_reader: Arc<FrameReader>,
    pub(super) problem: Arc<Mutex<Option<ConnectionProblem>>>,
}

impl ServerProcess {
    /// What became of a server that no longer answers, as the end of a sentence.
    pub(super) async fn exit_description(&self) -> String {
        let problem = self.problem.lock().take();
        if let Some(child) = &self.child
            && let Ok(Some(status)) = timeout(Duration::from_millis(500), child.exited()).await
        {
            self.stderr.settle().await;
            return process::describe_exit(process::exit_code(status));
        }
        problem.map_or_else(
            || "closed the connection".into(),
            |problem| format!("failed: {}", problem.words),
        )
    }

    pub(super) async fn list(&self, service: &Service) -> Result<Vec<ToolInfo>, String> {
        self.frame_reader.tools_changed.store(false, Ordering::Relaxed);
        let offers_tools = service.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        match timeout(
            limits::TOOL_LIST_TIME,
            service.list_all_tools_with_max_pages(limits::TOOL_PAGES),
        )
        .await
        {
            Ok(Ok(tools)) => {
                let listed = std::mem::take(&mut *self.frame_reader.listed.lock());
                for name in listed.iter().filter(|name| {
                    !self.on_stdio && tools.items.iter().all(|tool| tool.name != **name)
                }) {
                    self.frame_reader.note(format!(
                        "listed the tool {name:?} with an invalid x-mcp-header, so it was left out"
                    ));
                }
                Ok(tools.items.into_iter().map(content::tool_info).collect())
            }
            Ok(Err(ServiceError::McpError(error)))
                if error.code == RpcCode::METHOD_NOT_FOUND && !offers_tools =>
            {
                Ok(Vec::new())
            }
            Ok(Err(ServiceError::McpError(error))) => {
                Err(format!("it refused to list its tools: {}", text::brief(&error.message, 600)))
            }
            Ok(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                Err(format!("asked for its tools, it {}", self.exit_description().await))
            }
            Ok(Err(error)) => Err(format!("its tool list cannot be read: {error}")),
            Err(_) => Err(format!(
                "it did not list its tools within {}",
                duration::show(limits::TOOL_LIST_TIME)
            )),
        }
    }
}

pub(crate) struct Connection {
    name: String,
    service: Service,
    server_process: ServerProcess,
}

impl Connection {
    pub(super) fn new(name: String, service: Service, server_process: ServerProcess) -> Self {
        Self { name, service, server_process }
    }

    pub(crate) fn revision(&self) -> String {
        self.service.peer_info().map(|info| info.protocol_version.to_string()).unwrap_or_default()
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.service.peer_info()?.instructions.clone()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
            && !self.service.is_closed()
            && self.server_process.child.as_ref().is_none_or(|child| child.status().is_none())
    }

    pub(super) async fn exit_description(&self) -> String {
        self.server_process.exit_description().await
    }

    /// Ends the server at once, as a crash would. A remote one only loses its connection.
    pub(crate) async fn crash(&self) -> ToolOutput {
        if let Some(child) = &self.server_process.child {
            child.crash().await;
        }
        self.service.cancellation_token().cancel();
        self.gone().await
    }

    /// Closes the server's input or session, and gives it a moment to end by itself.
    pub(super) async fn close(self: Arc<Self>) {
        self.service.cancellation_token().cancel();
        if let Some(child) =
            self.server_process.child.as_ref().filter(|_| self.server_process.on_stdio)
        {
            child.let_exit().await;
        } else if let Some(mut this) = Arc::into_inner(self) {
            let _ = this.service.close_with_timeout(Duration::from_secs(1)).await;
        }
    }

    /// Moves what the connection has noticed into the run's record.
    pub(crate) fn hand_over_notes(&self, recorder: &Recorder) {
        for note in self.server_process.frame_reader.take_notes() {
            recorder.note(format!("the server {:?} {note}", self.name));
        }
    }

    async fn gone(&self) -> ToolOutput {
        let exit_description = self.server_process.exit_description().await;
        ToolOutput::failed(
            ErrorCode::ServerExited,
            format!(
                "the server {:?} {exit_description}{}",
                self.name,
                self.server_process.stderr.quote()
            ),
        )
    }
}

/// A connection as one agent uses it.
pub(crate) struct McpToolbox {
    pub(crate) connection: Arc<Connection>,
    pub(crate) on_elicitation: Option<Callback<Elicitation, Option<Value>>>,
}

impl McpToolbox {
    async fn call_tool(&self, call: &Call, recorder: &Recorder) -> Result<ToolOutput> {
        let connection = &self.connection;
        if !connection.is_alive() {
            return Ok(ToolOutput { not_run: true, ..connection.gone().await });
        }
        let mut questions = connection.service.service().questions();
        let request =
            CallToolRequestParams::new(call.name.clone()).with_arguments(call.arguments.clone());
        // Dropping this future is what tells the server that the call is cancelled.
        let mut answer = std::pin::pin!(connection.service.call_tool(request));
        let answer = loop {
            tokio::select! {
                answer = &mut answer => break answer,
                Some((question, reply)) = questions.recv() => {
                    let mut question = Elicitation { server: connection.name.clone(), ..question };
                    if let Some(handler) = &self.on_elicitation {
                        question.answer = handler(question.clone()).await?;
                    }
                    let _ = reply.send(question.answer.clone());
                    recorder.push(EventKind::Elicitation(question));
                }
            }
        };
        connection.hand_over_notes(recorder);
        Ok(match answer {
            Ok(result) => content::tool_output(result),
            Err(ServiceError::McpError(error)) => {
                ToolOutput { value: error.data, ..ToolOutput::error(error.message) }
            }
            Err(
                ServiceError::TransportClosed
                | ServiceError::TransportSend(_)
                | ServiceError::Cancelled { .. },
            ) => connection.gone().await,
            Err(error) => {
                ToolOutput::error(format!("the server's reply is not a tool result: {error}"))
            }
        })
    }
}

impl Toolbox for McpToolbox {
    fn name(&self) -> String {
        self.connection.name.clone()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        let Connection { name, service, server_process } = &*self.connection;
        Box::pin(async move {
            server_process.list(service).await.map_err(|problem| {
                Error::new(
                    ErrorKind::ServerStart,
                    format!(
                        "the server {name:?} cannot be used: {problem}{}",
                        server_process.stderr.quote()
                    ),
                )
            })
        })
    }

    fn call<'a>(
        &'a self,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(self.call_tool(call, context.recorder))
    }

    /// A `list_changed` notification can arrive late, or need a subscription. So a server
    /// that says its list can change is asked every time, which keeps runs repeatable.
    fn may_have_changed(&self) -> bool {
        let Connection { service, server_process, .. } = &*self.connection;
        let can_change = service.peer_info().is_some_and(|info| {
            info.protocol_version == ProtocolVersion::V_2026_07_28
                || info
                    .capabilities
                    .tools
                    .as_ref()
                    .is_some_and(|tools| tools.list_changed == Some(true))
        });
        // A server that is stuck in a call would not answer.
        self.connection.is_alive()
            && !server_process.frame_reader.last_call_is_open()
            && (can_change || server_process.frame_reader.tools_changed.load(Ordering::Relaxed))
    }
}
