//! The MCP client handler: our identity and capabilities, and the routing of elicitation requests.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability,
    ErrorData, FormElicitationCapability, Implementation, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, RoleClient};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::record::Elicitation;
use crate::support::json;

pub(super) type ElicitationRequest = (Elicitation, oneshot::Sender<Option<Value>>);

#[derive(Clone, Default)]
pub(super) struct Client {
    /// One for each call under way. The protocol does not say which call a question belongs to, so the
    /// latest takes it.
    callers: Arc<Mutex<Vec<mpsc::UnboundedSender<ElicitationRequest>>>>,
}

impl Client {
    /// The questions that arrive while the receiver lives.
    pub(super) fn questions(&self) -> mpsc::UnboundedReceiver<ElicitationRequest> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut callers = self.callers.lock();
        callers.retain(|caller| !caller.is_closed());
        callers.push(sender);
        receiver
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("aitest", env!("CARGO_PKG_VERSION"));
        info.capabilities.elicitation =
            Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let request = json::value(&request);
        let question = Elicitation {
            message: json::text(&request["message"]).to_owned(),
            schema: request["requestedSchema"].clone(),
            ..Elicitation::default()
        };
        let (reply, answer) = oneshot::channel();
        let caller = self.callers.lock().iter().rfind(|caller| !caller.is_closed()).cloned();
        match caller {
            Some(caller) => drop(caller.send((question, reply))),
            // No call is there to take the question, and this declines it.
            None => drop(reply),
        }
        let content = answer.await.ok().flatten();
        let mut result = ElicitResult::new(if content.is_some() {
            ElicitationAction::Accept
        } else {
            ElicitationAction::Decline
        });
        result.content = content;
        Ok(result)
    }
}
