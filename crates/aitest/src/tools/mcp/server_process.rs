//! A server's process, if we started one, and what its output tells of its state.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::ServiceError;
use rmcp::model::{ErrorCode, PaginatedRequestParams};
use tokio::time::timeout;

use super::client::Service;
use super::frames::FrameReader;
use super::http::{self, ConnectionProblem};
use super::stderr::Stderr;
use super::{content, requests};
use crate::record::ToolInfo;
use crate::support::{duration, limits, text};
use crate::tools::process::{self, Child};

pub(super) struct ListFailure {
    pub(super) words: String,
    pub(super) new_session_may_help: bool,
}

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

    pub(super) async fn list(&self, service: &Service) -> Result<Vec<ToolInfo>, ListFailure> {
        let frame_reader = &self.frame_reader;
        frame_reader.tools_changed.store(false, Ordering::Relaxed);
        let offers_tools = service.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        let page = |cursor| async move {
            let page = service
                .list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)))
                .await?;
            Ok((page.tools, page.next_cursor))
        };
        let misaddressed = frame_reader.misaddressed_reply();
        let listing = async {
            tokio::select! {
                biased;
                tools = requests::all_pages("tools", frame_reader, page) => tools,
                error = misaddressed => Err(ServiceError::McpError(error)),
            }
        };
        let (words, new_session_may_help) = match timeout(limits::TOOL_LIST_TIME, listing).await {
            Ok(Ok(tools)) => {
                let listed = std::mem::take(&mut *frame_reader.listed.lock());
                for name in listed
                    .iter()
                    .filter(|name| !self.on_stdio && tools.iter().all(|tool| tool.name != **name))
                {
                    frame_reader.note(format!(
                        "listed the tool {name:?} with an invalid x-mcp-header, so it was left out"
                    ));
                }
                return Ok(tools.into_iter().map(content::tool_info).collect());
            }
            Ok(Err(ServiceError::McpError(error)))
                if error.code == ErrorCode::METHOD_NOT_FOUND && !offers_tools =>
            {
                return Ok(Vec::new());
            }
            Ok(Err(ServiceError::McpError(error))) => (
                format!("it refused to list its tools: {}", text::brief(&error.message, 900)),
                error.code != http::TOKEN_REJECTED,
            ),
            Ok(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                (format!("asked for its tools, it {}", self.exit_description().await), true)
            }
            Ok(Err(error)) => (format!("its tool list cannot be read: {error}"), false),
            Err(_) => (
                format!(
                    "it did not list its tools within {}",
                    duration::show(limits::TOOL_LIST_TIME)
                ),
                false,
            ),
        };
        Err(ListFailure { words, new_session_may_help })
    }
}
