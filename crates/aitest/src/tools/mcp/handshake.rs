//! Greets a server over HTTP, in the newest revision that it speaks.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, Url};
use rmcp::ClientHandler;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::json;

use super::client::{Client, Service};
use super::config::Transport;
use super::http::{Cause, ConnectionProblem, Remote, first_reply, with_message};
use super::sse;
use crate::support::{json, text};

/// How long a probe is awaited, since some servers never answer a method that they do not know.
const PROBE_TIME: Duration = Duration::from_secs(5);

pub(super) struct Endpoint {
    pub(super) remote: Remote,
    pub(super) url: Url,
    pub(super) transport: Transport,
}

pub(super) fn modern() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
}

impl Endpoint {
    /// `limit` is the time for the whole greeting, of which the probes leave a part.
    pub(super) async fn greet(
        &self,
        client: &Client,
        limit: Duration,
    ) -> Result<Service, ConnectionProblem> {
        let service = match self.transport {
            Transport::Sse => self
                .open(client, ClientLifecycleMode::Initialize)
                .await
                .map_err(|(problem, _)| problem),
            _ => Box::pin(self.negotiate(client, PROBE_TIME.min(limit / 3))).await,
        }?;
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(service)
    }

    async fn negotiate(
        &self,
        client: &Client,
        probe_time: Duration,
    ) -> Result<Service, ConnectionProblem> {
        let is_final = |problem: &ConnectionProblem| {
            matches!(problem.cause, Cause::Unreachable | Cause::TokenRejected)
        };
        let probed = match self.within(probe_time, self.is_old_and_stateless(client)).await {
            Some(Err(problem)) if is_final(&problem) => return Err(problem),
            Some(Ok(true)) => None,
            _ => self.within(probe_time, self.open(client, modern())).await,
        };
        let refusal = match probed {
            Some(Ok(service)) => return Ok(service),
            Some(Err((problem, _))) if is_final(&problem) => return Err(problem),
            Some(Err(refusal)) => Some(refusal),
            None => None,
        };
        match (self.open(client, ClientLifecycleMode::Initialize).await, refusal) {
            (Ok(service), _) => Ok(service),
            (Err((problem, _)), _) if is_final(&problem) => Err(problem),
            (Err(_), Some((problem, Refuser::Modern))) | (Err((problem, _)), Some(_)) => {
                Err(problem)
            }
            // It may be a newer server after all, and only slow.
            (Err((problem, _)), None) => self.open(client, modern()).await.map_err(|_| problem),
        }
    }

    /// Whether it lists its tools without a session, and without the `resultType` of revision 2026-07-28.
    ///
    /// Such a server would read `server/discover` too, after which version 1.9 of the Python SDK serves nobody.
    async fn is_old_and_stateless(&self, client: &Client) -> Result<bool, ConnectionProblem> {
        let (revision, info) = (ProtocolVersion::LATEST.to_string(), client.get_info());
        let probe = json!({"jsonrpc": "2.0", "id": "probe", "method": "tools/list", "params": {"_meta": {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientInfo": info.client_info,
            "io.modelcontextprotocol/clientCapabilities": info.capabilities,
        }}});
        let post = self.remote.request(Method::POST, self.url.as_str());
        let post = post.header("mcp-protocol-version", revision).header("mcp-method", "tools/list");
        let reply = first_reply(self.remote.send(with_message(post, &probe)).await?).await;
        let result = json::parse(&reply.unwrap_or_default()).unwrap_or_default()["result"].clone();
        Ok(result.is_object() && result["resultType"].is_null())
    }

    /// The time of a login does not count.
    async fn within<T>(&self, limit: Duration, probe: impl Future<Output = T>) -> Option<T> {
        let mut probe = std::pin::pin!(probe);
        loop {
            match tokio::time::timeout(limit, &mut probe).await {
                Err(_) if self.remote.authorizer.is_busy() => {}
                answer => return answer.ok(),
            }
        }
    }

    async fn open(
        &self,
        client: &Client,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Service, (ConnectionProblem, Refuser)> {
        let (remote, client) = (self.remote.clone(), client.clone());
        *remote.problem.lock() = None;
        remote.frame_reader.forget_requests();
        let misaddressed = remote.frame_reader.misaddressed_reply();
        let greeting = async {
            if self.transport == Transport::Sse {
                let channels = sse::open(remote, &self.url)
                    .await
                    .map_err(|problem| (problem, Refuser::Unknown))?;
                return Ok(client.serve_with_lifecycle(channels, lifecycle).await);
            }
            let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
                .reinit_on_expired_session(true);
            // A stream that breaks is resumed once or twice, not for ever, so that a crash fails its call.
            let mut resume = FixedInterval::default();
            resume.max_times = Some(2);
            resume.duration = Duration::from_millis(50);
            config.retry_config = Arc::new(resume);
            Ok(client
                .serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(remote, config),
                    lifecycle,
                )
                .await)
        };
        let greeted = tokio::select! {
            biased;
            greeted = Box::pin(greeting) => greeted?,
            error = misaddressed => Err(ClientInitializeError::JsonRpcError(error)),
        };
        greeted.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: ClientInitializeError) -> (ConnectionProblem, Refuser) {
        let modern_codes =
            [ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY, ErrorCode::HEADER_MISMATCH];
        let (words, refuser) = match error {
            ClientInitializeError::JsonRpcError(error) if modern_codes.contains(&error.code) => {
                (error.message.into_owned(), Refuser::Modern)
            }
            ClientInitializeError::JsonRpcError(error) => {
                (error.message.into_owned(), Refuser::Unknown)
            }
            ClientInitializeError::NoCompatibleProtocolVersion {
                client_supported,
                server_supported,
            } => (no_common_revision(&client_supported, &server_supported), Refuser::Modern),
            other => (other.to_string(), Refuser::Unknown),
        };
        let seen = self.remote.problem.lock().take();
        (seen.unwrap_or_else(|| ConnectionProblem::other(text::brief(&words, 600))), refuser)
    }
}

/// Whether a refusal shows that the server knows `server/discover`, and so says more than one of `initialize`.
enum Refuser {
    Modern,
    Unknown,
}

pub(super) fn no_common_revision(ours: &[ProtocolVersion], theirs: &[ProtocolVersion]) -> String {
    let [ours, theirs] =
        [ours, theirs].map(|revisions| text::list(revisions.iter().map(ToString::to_string)));
    format!("it speaks revision {theirs}, and aitest speaks {ours}. Upgrade the older of the two.")
}
