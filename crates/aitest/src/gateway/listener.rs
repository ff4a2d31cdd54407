//! The sockets, the token and the routes.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::proxy;
use super::proxy::{HttpProxy, ProxiedServer, Proxy};
use super::request::{GatewayRequest, RequestSender};
use super::token::Token;
use crate::record::{Failure, Wording};
use crate::support::text::regex;
use crate::support::url::percent_encode;
use crate::support::{http, limits, text};
use crate::wire::{IncomingRequest, RawRequest, ResponsePart, ServedFormat, server};
use crate::{Error, Result};

/// For responses that are on their way to reach the agent.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Open until it is dropped.
pub(crate) struct GatewayListener {
    pub(crate) http: SocketAddr,
    /// Where `aitest proxy` relays a stdio client's messages to.
    pub(crate) stdio: SocketAddr,
    pub(crate) token: Token,
    closed: watch::Sender<Option<String>>,
    ending: DropGuard,
    tasks: TaskTracker,
}

impl GatewayListener {
    /// `model` is the name that `/v1/models` lists.
    pub(crate) async fn open(
        model: String,
        servers: Vec<ProxiedServer>,
        wording: Wording,
    ) -> Result<(Self, mpsc::UnboundedReceiver<GatewayRequest>)> {
        let bind = async || {
            let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
            bound.map_err(|error| Error::io("open the gateway on 127.0.0.1", &error))
        };
        let (http, stdio) = (bind().await?, bind().await?);
        let ((requests, arrivals), (closed, reason)) =
            (mpsc::unbounded_channel(), watch::channel(None));
        let (sender, ending) =
            (RequestSender { requests, closed: reason }, CancellationToken::new());
        let listener = Self {
            http: http.local_addr()?,
            stdio: stdio.local_addr()?,
            token: Token(format!("aitest-{:032x}", rand::random::<u128>()).into()),
            closed,
            ending: ending.clone().drop_guard(),
            tasks: TaskTracker::new(),
        };
        let token = listener.token.clone();
        let proxies: Vec<Proxy> = servers
            .into_iter()
            .map(|server| Proxy { sender: sender.clone(), server: server.into() })
            .collect();
        if let Some(of_all) = proxies.iter().find(|proxy| proxy.server.name.is_none()) {
            listener.tasks.spawn(of_all.clone().serve_relays(stdio, token.clone(), ending.clone()));
        }
        let proxies = proxies
            .into_iter()
            .map(|proxy| {
                (proxy.server.name.as_deref().map(percent_encode), proxy.over_http(&ending))
            })
            .collect();
        let site = Arc::new(ListenerState {
            sender,
            token,
            model,
            wording,
            proxies,
            ending: ending.clone(),
        });
        let router = axum::Router::new().fallback(async move |request| site.route(request).await);
        let http = axum::serve::ListenerExt::tap_io(http, |stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(http, router).with_graceful_shutdown(ending.cancelled_owned());
        listener.tasks.spawn(serving.into_future());
        Ok((listener, arrivals))
    }

    /// From now on, visitors whom the run does not serve are told `reason`.
    pub(crate) fn refuse(&self, reason: String) {
        self.closed.send_replace(Some(reason));
    }

    pub(crate) async fn close(self) {
        drop(self.ending);
        self.tasks.close();
        let _ = tokio::time::timeout(LAST_WORDS, self.tasks.wait()).await;
    }
}

struct ListenerState {
    sender: RequestSender,
    token: Token,
    model: String,
    wording: Wording,
    /// By the last part of the address.
    proxies: HashMap<Option<String>, HttpProxy>,
    ending: CancellationToken,
}

/// A status, and what to tell the agent.
type Refusal = (u16, String);

impl ListenerState {
    async fn route(&self, request: Request) -> Response {
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let path = path.trim_end_matches('/');
        let anthropic =
            path.contains("/messages") || request.headers().contains_key("anthropic-version");
        let gemini = gemini_address(path);
        let format = match path {
            "/v1/chat/completions" => ServedFormat::Chat,
            "/v1/responses" => ServedFormat::Responses,
            _ if gemini.is_some() || path.starts_with("/v1beta/") => ServedFormat::Gemini,
            _ if anthropic => ServedFormat::Anthropic,
            _ => ServedFormat::Chat,
        };
        let refuse = async |(status, message): Refusal| {
            let parts = crate::wire::server::refusal(format, &Failure::refusal(status, message));
            respond(futures::stream::iter(parts)).await.unwrap_or_default()
        };
        let mcp = regex!(r"^(?:/([^/]+))?/mcp(?:/([^/]+))?$").captures(path);
        let part = |index| Some(mcp.as_ref()?.get(index)?.as_str());
        let proxy = self.proxies.get(&part(2).map(str::to_owned)).filter(|_| mcp.is_some());
        let has_token = self.token.is_among(request.headers())
            || part(1).is_some_and(|given| self.token.is(given));
        if let Some(proxy) = proxy.filter(|_| has_token) {
            return proxy::handle(proxy, request).await;
        }
        let operation = gemini.map(|(_, operation)| operation);
        let answer = match (&method, operation.unwrap_or(path)) {
            _ if !has_token => {
                self.discard(request.into_body());
                Err((401, "the request lacks this run's token; use the gateway's api_key".into()))
            }
            (&Method::POST, "countTokens") => self.read(format, request).await.map(|incoming| {
                axum::Json(json!({"totalTokens": incoming.request.estimated_tokens()}))
                    .into_response()
            }),
            (&Method::POST, "streamGenerateContent")
                if !request.uri().query().is_some_and(|query| query.contains("alt=sse")) =>
            {
                self.discard(request.into_body());
                Err((400, "the gateway streams only as server-sent events; add ?alt=sse".into()))
            }
            (
                &Method::POST,
                "/v1/chat/completions"
                | "/v1/responses"
                | "/v1/messages"
                | "generateContent"
                | "streamGenerateContent",
            ) => match self.read(format, request).await {
                Ok(incoming) => match self.ask(incoming).await {
                    Some(response) => Ok(response),
                    None => return refuse((400, self.sender.why_closed().await)).await,
                },
                Err(refusal) => Err(refusal),
            },
            (&Method::POST, "/v1/messages/count_tokens") => {
                self.read(format, request).await.map(|incoming| {
                    axum::Json(json!({"input_tokens": incoming.request.estimated_tokens()}))
                        .into_response()
                })
            }
            (&Method::GET, "/v1/models" | "/v1beta/models") => {
                Ok(axum::Json(server::models(format, &self.model)).into_response())
            }
            _ => {
                self.discard(request.into_body());
                Err((
                    404,
                    "the gateway serves POST /v1/chat/completions, /v1/responses and /v1/messages, and /v1beta/models/MODEL:generateContent"
                        .into(),
                ))
            }
        };
        match answer {
            Ok(response) => response,
            Err((status, message)) => {
                let asked = text::brief(
                    &format!("{method} {}", path.replace(&*self.token.0, "TOKEN")),
                    100,
                );
                self.sender.send(GatewayRequest::Refused(format!(
                    "{asked} was refused with {status}: {message}"
                )));
                refuse((status, message)).await
            }
        }
    }

    async fn read(
        &self,
        format: ServedFormat,
        request: Request,
    ) -> Result<IncomingRequest, Refusal> {
        let counting = request.uri().path().contains("count_tokens");
        let (head, body) = request.into_parts();
        let declared =
            http::header(&head.headers, "content-length").and_then(|length| length.parse().ok());
        let (mut chunks, mut body) = (body.into_data_stream(), Vec::new());
        while body.len().max(declared.unwrap_or(0)) <= limits::FRAME_BYTES {
            match self.ending.run_until_cancelled(chunks.next()).await {
                Some(Some(Ok(chunk))) => body.extend_from_slice(&chunk),
                Some(None) => {
                    // These say which version of the format the body is in. Any other may be a credential.
                    let about_body = ["anthropic-version", "anthropic-beta", "openai-beta"];
                    let headers =
                        head.headers.iter().filter(|(name, _)| about_body.contains(&name.as_str()));
                    let headers =
                        headers.map(|(name, value)| (name.clone(), value.clone())).collect();
                    let beta = head.uri.query() == Some("beta=true");
                    let addressed = gemini_address(head.uri.path().trim_end_matches('/')).map(
                        |(model, operation)| (model.to_owned(), operation.starts_with("stream")),
                    );
                    let user_agent =
                        http::header(&head.headers, "user-agent").unwrap_or_default().to_owned();
                    let raw = RawRequest {
                        format,
                        body,
                        headers,
                        beta,
                        wants_alternatives: false,
                        addressed,
                        user_agent,
                    };
                    return IncomingRequest::read(raw, !counting, self.wording)
                        .map_err(|problem| (400, problem));
                }
                _ => return Err((400, "the body broke off".into())),
            }
        }
        self.discard(Body::from_stream(chunks));
        Err((
            413,
            format!(
                "the body is larger than the limit of {}; send less",
                limits::size(limits::FRAME_BYTES)
            ),
        ))
    }

    /// `None` if the run gives no answer.
    async fn ask(&self, incoming: IncomingRequest) -> Option<Response> {
        let (sink, mut parts) = mpsc::unbounded_channel();
        self.sender.send(GatewayRequest::Ask(Box::new(incoming), sink));
        respond(futures::stream::poll_fn(move |context| parts.poll_recv(context))).await
    }

    /// A client whose upload is cut off would see a broken connection instead of the error.
    fn discard(&self, body: Body) {
        let reading = body.into_data_stream().all(|chunk| std::future::ready(chunk.is_ok()));
        tokio::spawn(self.ending.clone().run_until_cancelled_owned(reading));
    }
}

/// The model and the operation.
fn gemini_address(path: &str) -> Option<(&str, &str)> {
    let found = regex!(r"^/v1(?:beta|alpha)?/models/([\w.-]+):(\w+)$").captures(path)?;
    Some((found.get(1)?.as_str(), found.get(2)?.as_str()))
}

async fn respond(
    mut parts: impl futures::Stream<Item = ResponsePart> + Send + Unpin + 'static,
) -> Option<Response> {
    let ResponsePart::Head(status, headers) = parts.next().await? else { return None };
    let chunks = parts.then(async |part| match part {
        ResponsePart::Chunk(bytes) => Ok(bytes),
        ResponsePart::Head(..) | ResponsePart::Break => {
            // An error drops what is not yet written, so the server gets a turn to write it.
            tokio::task::yield_now().await;
            Err(std::io::Error::other("the provider's connection broke"))
        }
    });
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    Some((status, headers, Body::from_stream(chunks)).into_response())
}
