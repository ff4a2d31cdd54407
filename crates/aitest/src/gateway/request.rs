//! What the connections send to the run's own task.

use std::sync::Arc;

use rmcp::model::ErrorData;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::record::{Call, ToolInfo, ToolOutput};
use crate::tools::mcp::Forwarded;
use crate::wire::{IncomingRequest, ResponsePart};

/// Something that the agent wants of the run.
pub(crate) enum GatewayRequest {
    Ask(Box<IncomingRequest>, mpsc::UnboundedSender<ResponsePart>),
    List(oneshot::Sender<Arc<[ToolInfo]>>),
    /// Each of these names the server at whose own address it came, if it did.
    Call(Option<String>, Call, oneshot::Sender<ToolOutput>),
    Forward(Option<String>, Forwarded, oneshot::Sender<Result<Value, ErrorData>>),
    /// A request that the listener refused, which the record should mention.
    Refused(String),
}

/// Sends a connection's requests to the run.
#[derive(Clone)]
pub(super) struct RequestSender {
    pub(super) requests: mpsc::UnboundedSender<GatewayRequest>,
    pub(super) closed: watch::Receiver<Option<String>>,
}

impl RequestSender {
    pub(super) fn send(&self, request: GatewayRequest) {
        // If the run has ended, the reply's channel closes, and the connection asks why.
        let _ = self.requests.send(request);
    }

    /// For a request that the run has dropped. The reason is given a moment after that.
    pub(super) async fn why_closed(&self) -> String {
        let mut closed = self.closed.clone();
        let reason = closed.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        format!("aitest has stopped the run: {}", reason.as_deref().unwrap_or("it was interrupted"))
    }
}
