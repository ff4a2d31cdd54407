//! The MCP client handler: our identity and capabilities, and the routing of a server's requests.
#![expect(deprecated, reason = "servers still use sampling and roots")]

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Url;
use rmcp::model::{
    ClientConfig, CreateMessageRequestParams, CreateMessageResult, ElicitRequestParams,
    ElicitResult, ErrorData, Implementation, ListRootsResult, ProtocolVersion,
};
use rmcp::service::{RequestContext, RunningService};
use rmcp::{ClientHandler, RoleClient};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::config::McpServer;
use crate::support::json;
use crate::support::text::regex;
use crate::tools::process::ProcessEnvironment;
use crate::{Error, Result};

pub(super) type Service = RunningService<RoleClient, Client>;

pub(super) const ELICIT: &str = "elicitation/create";
const SAMPLE: &str = "sampling/createMessage";
const LIST_ROOTS: &str = "roots/list";

/// A request for an elicitation or for sampling, which only a run can answer.
pub(super) struct ServerRequest {
    pub(super) method: String,
    pub(super) params: Value,
    pub(super) reply: oneshot::Sender<Result<Value, ErrorData>>,
}

#[derive(Clone)]
pub(super) struct Client {
    pub(super) capabilities: Value,
    roots: Vec<Value>,
    pub(super) roots_were_read: CancellationToken,
    /// One for each call under way, with the number of requests that it has taken.
    callers: Arc<Mutex<Vec<(RequestSender, u32)>>>,
}

type RequestSender = mpsc::UnboundedSender<ServerRequest>;

tokio::task_local! {
    /// On revision 2026-07-28 a request comes in its call's result, and is answered within that call's future.
    static CALLER: RequestSender;
}

impl Client {
    pub(super) fn new(server: &McpServer, environment: &ProcessEnvironment) -> Result<Self> {
        let offered = |is_given: bool| is_given.then(|| json!({}));
        let elicitation = json!({"form": {}, "url": offered(server.handlers.url.is_some())});
        let name = server.label();
        let roots = server
            .roots
            .iter()
            .flatten()
            .map(|given| root(&environment.expand(given, &name)?, &name));
        Ok(Self {
            capabilities: json::compact(json!({
                "elicitation": json::compact(elicitation),
                "sampling": offered(server.handlers.sampling.is_some()),
                "roots": offered(server.roots.is_some()),
            })),
            roots: roots.collect::<Result<_>>()?,
            roots_were_read: CancellationToken::new(),
            callers: Arc::default(),
        })
    }

    /// `call`, and the requests that the server makes for it while the receiver lives.
    pub(super) fn with_requests<F: Future>(
        &self,
        call: F,
    ) -> (impl Future<Output = F::Output> + use<F>, mpsc::UnboundedReceiver<ServerRequest>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut callers = self.callers.lock();
        callers.retain(|(caller, _)| !caller.is_closed());
        callers.push((sender.clone(), 0));
        (CALLER.scope(sender, call), receiver)
    }

    /// Earlier revisions do not say which call a request is for: the latest of those that have had fewest.
    fn likeliest_caller(&self) -> Option<RequestSender> {
        let mut callers = self.callers.lock();
        let open = callers.iter_mut().rev().filter(|(caller, _)| !caller.is_closed());
        let (caller, taken) = open.min_by_key(|(_, taken)| *taken)?;
        *taken += 1;
        Some(caller.clone())
    }

    pub(super) async fn respond(&self, method: &str, params: Value) -> Result<Value, ErrorData> {
        match method {
            ELICIT | SAMPLE => {}
            LIST_ROOTS => {
                self.roots_were_read.cancel();
                return Ok(json!({"roots": self.roots}));
            }
            _ => return Err(ErrorData::invalid_request(format!("{method} is not offered"), None)),
        }
        let (reply, answer) = oneshot::channel();
        let caller = CALLER.try_with(Clone::clone).ok().or_else(|| self.likeliest_caller());
        drop(
            caller
                .map(|caller| caller.send(ServerRequest { method: method.into(), params, reply })),
        );
        answer.await.unwrap_or_else(|_| match method {
            ELICIT => Ok(json!({"action": "decline"})),
            _ => Err(ErrorData::invalid_request("sampling is offered only during a call", None)),
        })
    }

    async fn respond_as<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, ErrorData> {
        json::read(self.respond(method, params).await?)
            .map_err(|problem| ErrorData::internal_error(problem, None))
    }
}

fn root(given: &str, server: &str) -> Result<Value> {
    if regex!(r"^[A-Za-z][\w+.-]+://").is_match(given) {
        return Ok(json!({"uri": given}));
    }
    let folder = dunce::canonicalize(given).ok();
    let uri = folder.as_ref().and_then(|folder| Url::from_file_path(folder).ok());
    let (folder, uri) = folder.zip(uri).ok_or_else(|| {
        Error::config(format!(
            "the server {server:?} has the root {given:?}, which does not exist. Create it, or give a file:// URI."
        ))
    })?;
    Ok(
        json!({"uri": uri.as_str(), "name": folder.file_name().unwrap_or_default().to_string_lossy()}),
    )
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("aitest", env!("CARGO_PKG_VERSION"));
        info.capabilities = json::read(self.capabilities.clone()).unwrap_or_default();
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        self.respond_as(ELICIT, json::value(&request)).await
    }

    async fn create_message(
        &self,
        request: CreateMessageRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<CreateMessageResult, ErrorData> {
        self.respond_as(SAMPLE, json::value(&request)).await
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        self.respond_as(LIST_ROOTS, Value::Null).await
    }
}
