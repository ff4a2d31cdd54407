//! A model endpoint and an MCP proxy on loopback, for an agent that brings its own loop.
//!
//! This module speaks the protocols and follows the conversations. `lab::hosting` puts each request and
//! each call through the same layers as those of our own loop.

mod conversation;
mod dialect;
mod listener;
mod proxy;
mod thread;
mod tools;

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

pub(crate) use conversation::{Conversations, Turn};
pub(crate) use dialect::{Question, refusal};
pub(crate) use listener::Listener;
pub(crate) use proxy::STDIO_VARIABLE;
#[cfg(feature = "cli")]
pub(crate) use proxy::relay_stdio;

use crate::model::forward::Piece;
use crate::record::{Call, ToolInfo, ToolOutput};

/// Something that the agent wants of the run.
pub(crate) enum Visit {
    Ask(Box<Question>, mpsc::UnboundedSender<Piece>),
    List(oneshot::Sender<Arc<[ToolInfo]>>),
    Call(Call, oneshot::Sender<ToolOutput>),
    /// A request that was turned away at the door, which the record should mention.
    TurnedAway(String),
}

/// The connections' way to the run.
#[derive(Clone)]
struct Door {
    visits: mpsc::UnboundedSender<Visit>,
    closed: watch::Receiver<Option<String>>,
}

impl Door {
    fn send(&self, visit: Visit) {
        // If the run has ended, the visitor's channel closes, and it asks why.
        let _ = self.visits.send(visit);
    }

    /// For a visitor that the run has dropped. The reason is given a moment after that.
    async fn why_closed(&self) -> String {
        let mut closed = self.closed.clone();
        let reason = closed.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        format!("aitest has stopped the run: {}", reason.as_deref().unwrap_or("it was interrupted"))
    }
}
