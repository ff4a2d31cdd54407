//! The sockets, the token and the routes.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::proxy::{HttpProxy, Proxy};
use super::{Door, Question, Visit, dialect};
use crate::model::forward::{Format, Piece, Raw};
use crate::record::Failure;
use crate::support::{http, limits, text};
use crate::{Error, Result};

/// For responses that are on their way to reach the agent.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Open until it is dropped.
pub(crate) struct Listener {
    pub(crate) http: SocketAddr,
    /// Where `aitest proxy` relays a stdio client's messages to.
    pub(crate) stdio: SocketAddr,
    pub(crate) token: Token,
    closed: watch::Sender<Option<String>>,
    ending: DropGuard,
    tasks: TaskTracker,
}

#[derive(Clone)]
pub(crate) struct Token(pub(crate) Arc<str>);

impl Token {
    /// Compares hashes, so that the time taken says nothing about the token.
    pub(super) fn is(&self, given: &str) -> bool {
        Sha256::digest(given.trim()) == Sha256::digest(&*self.0)
    }

    fn is_among(&self, headers: &HeaderMap) -> bool {
        let given = ["authorization", "x-api-key", "api-key"]
            .iter()
            .filter_map(|name| http::header(headers, name));
        given.filter_map(|value| value.split_whitespace().last()).any(|value| self.is(value))
    }
}

impl Listener {
    /// `model` is the name that `/v1/models` lists.
    pub(crate) async fn open(model: String) -> Result<(Self, mpsc::UnboundedReceiver<Visit>)> {
        let bind = async || {
            let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
            bound.map_err(|error| Error::io("open the gateway on 127.0.0.1", &error))
        };
        let (http, stdio) = (bind().await?, bind().await?);
        let ((visits, arrivals), (closed, reason)) =
            (mpsc::unbounded_channel(), watch::channel(None));
        let (door, ending) = (Door { visits, closed: reason }, CancellationToken::new());
        let listener = Self {
            http: http.local_addr()?,
            stdio: stdio.local_addr()?,
            token: Token(format!("aitest-{:032x}", rand::random::<u128>()).into()),
            closed,
            ending: ending.clone().drop_guard(),
            tasks: TaskTracker::new(),
        };
        let (token, proxy) = (listener.token.clone(), Proxy(door.clone()));
        listener.tasks.spawn(proxy.clone().serve_relays(stdio, token.clone(), ending.clone()));
        let site = Arc::new(Site {
            door,
            token,
            model,
            proxy: proxy.over_http(&ending),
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

struct Site {
    door: Door,
    token: Token,
    model: String,
    proxy: HttpProxy,
    ending: CancellationToken,
}

/// A status, and what to tell the agent.
type Refusal = (u16, String);

impl Site {
    async fn route(&self, request: Request) -> Response {
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let path = path.trim_end_matches('/');
        let anthropic =
            path.contains("/messages") || request.headers().contains_key("anthropic-version");
        let format = match path {
            "/v1/chat/completions" => Format::Chat,
            "/v1/responses" => Format::Responses,
            _ if anthropic => Format::Anthropic,
            _ => Format::Chat,
        };
        let refuse = async |(status, message): Refusal| {
            let pieces = super::refusal(format, &Failure::refusal(status, message));
            respond(futures::stream::iter(pieces)).await.unwrap_or_default()
        };
        let mcp_token = path.strip_suffix("/mcp").map(|start| start.trim_start_matches('/'));
        if !self.token.is_among(request.headers())
            && !mcp_token.is_some_and(|given| self.token.is(given))
        {
            self.discard(request.into_body());
            return refuse((
                401,
                "the request lacks this run's token; use the gateway's api_key".into(),
            ))
            .await;
        }
        let answer = match (&method, path) {
            _ if mcp_token.is_some() => return self.proxy.handle(request).await.map(Body::new),
            (&Method::POST, "/v1/chat/completions" | "/v1/responses" | "/v1/messages") => {
                match self.read(format, request).await {
                    Ok(question) => match self.ask(question).await {
                        Some(response) => Ok(response),
                        None => return refuse((400, self.door.why_closed().await)).await,
                    },
                    Err(refusal) => Err(refusal),
                }
            }
            (&Method::POST, "/v1/messages/count_tokens") => {
                self.read(format, request).await.map(|question| {
                    axum::Json(json!({"input_tokens": question.request.estimated_tokens()}))
                        .into_response()
                })
            }
            (&Method::GET, "/v1/models") => {
                Ok(axum::Json(dialect::models(format, &self.model)).into_response())
            }
            _ => {
                self.discard(request.into_body());
                Err((
                    404,
                    "the gateway serves POST /v1/chat/completions, /v1/responses and /v1/messages"
                        .into(),
                ))
            }
        };
        match answer {
            Ok(response) => response,
            Err((status, message)) => {
                let asked = text::brief(&format!("{method} {path}"), 100);
                self.door.send(Visit::TurnedAway(format!(
                    "{asked} was refused with {status}: {message}"
                )));
                refuse((status, message)).await
            }
        }
    }

    async fn read(&self, format: Format, request: Request) -> Result<Question, Refusal> {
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
                    return Question::read(
                        Raw { format, body, headers, beta, wants_alternatives: false },
                        !counting,
                    )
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
    async fn ask(&self, question: Question) -> Option<Response> {
        let (outlet, mut pieces) = mpsc::unbounded_channel();
        self.door.send(Visit::Ask(Box::new(question), outlet));
        respond(futures::stream::poll_fn(move |context| pieces.poll_recv(context))).await
    }

    /// A client whose upload is cut off would see a broken connection instead of the error.
    fn discard(&self, body: Body) {
        let reading = body.into_data_stream().all(|chunk| std::future::ready(chunk.is_ok()));
        tokio::spawn(self.ending.clone().run_until_cancelled_owned(reading));
    }
}

async fn respond(
    mut pieces: impl futures::Stream<Item = Piece> + Send + Unpin + 'static,
) -> Option<Response> {
    let Piece::Head(status, headers) = pieces.next().await? else { return None };
    let chunks = pieces.then(async |piece| match piece {
        Piece::Chunk(bytes) => Ok(bytes),
        Piece::Head(..) | Piece::Break => {
            // An error drops what is not yet written, so the server gets a turn to write it.
            tokio::task::yield_now().await;
            Err(std::io::Error::other("the provider's connection broke"))
        }
    });
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    Some((status, headers, Body::from_stream(chunks)).into_response())
}
