//! The HTTP side of rmcp's streamable transport, with our limits, repairs and wording.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{COOKIE, HeaderMap, HeaderName, HeaderValue, SET_COOKIE};
use reqwest::{Client, Method, RequestBuilder, Response};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorCode, ErrorData, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Error as SseError, Sse, SseStream};

use super::frames::{self, FrameReader};
use super::oauth::{Authorizer, Challenge, Renewals};
use crate::support::text::regex;
use crate::support::{http, json, limits};

const SESSION: &str = "mcp-session-id";

type Extra = HashMap<HeaderName, HeaderValue>;
type HttpFailure = StreamableHttpError<std::io::Error>;

pub(super) const SESSION_LOST: &str =
    "ended its session, so a new one was started; state kept in the old session is lost";
/// Our own codes, which take a rejection through rmcp to the request that met it.
pub(super) const TOKEN_REJECTED: ErrorCode = ErrorCode(-39_401);
const HEADER_REJECTED: ErrorCode = ErrorCode(-39_402);
pub(super) const SESSION_NOT_FOUND: ErrorCode = ErrorCode(-39_404);

pub(super) fn is_rejection(error: &ErrorData) -> bool {
    [TOKEN_REJECTED, HEADER_REJECTED].contains(&error.code)
}

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) client: &'static Client,
    pub(super) headers: HeaderMap,
    /// A load balancer keeps a session on one machine by its cookie.
    pub(super) cookies: Arc<Jar>,
    pub(super) authorizer: Arc<Authorizer>,
    pub(super) frame_reader: Arc<FrameReader>,
    /// The latest failure in our own words, kept here because rmcp wraps errors in several layers.
    pub(super) problem: Arc<Mutex<Option<ConnectionProblem>>>,
}

#[derive(Clone)]
pub(super) struct ConnectionProblem {
    pub(super) words: String,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing listens at the address or behind its proxy, perhaps only for the moment.
    Unreachable,
    /// OAuth gave no token that the server takes.
    TokenRejected,
    /// The server wants other credentials, and OAuth is not in use.
    HeaderRejected,
    /// A 401 that names no scheme, to a request without credentials. Some servers say so of a session.
    Unauthorized,
    /// The request was not carried out, so it can go to a new session.
    SessionLost,
    Other,
}

impl ConnectionProblem {
    pub(super) fn other(words: impl Into<String>) -> Self {
        Self { words: words.into(), cause: Cause::Other }
    }

    fn of_token(words: String) -> Self {
        Self { words, cause: Cause::TokenRejected }
    }

    pub(super) fn into_reply(self, request: RequestId) -> ServerJsonRpcMessage {
        let code = match self.cause {
            Cause::TokenRejected => TOKEN_REJECTED,
            Cause::HeaderRejected => HEADER_REJECTED,
            Cause::SessionLost => SESSION_NOT_FOUND,
            Cause::Unreachable | Cause::Unauthorized | Cause::Other => ErrorCode::INTERNAL_ERROR,
        };
        ServerJsonRpcMessage::error(ErrorData::new(code, self.words, None), Some(request))
    }
}

impl Remote {
    pub(super) fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url).headers(self.headers.clone())
    }

    /// Sends the request again with a new token for as long as that may help.
    pub(super) async fn send(
        &self,
        request: RequestBuilder,
    ) -> Result<Response, ConnectionProblem> {
        let mut renewals = Renewals::default();
        loop {
            let token = self.authorizer.token().await.map_err(ConnectionProblem::of_token)?;
            let copy = request
                .try_clone()
                .ok_or_else(|| ConnectionProblem::other("the request is not valid"))?;
            let response = self.send_once(copy, token.as_deref()).await?;
            let Some(challenge) = Challenge::of(&response, token.is_some()) else {
                return Ok(response);
            };
            let renewed =
                Box::pin(self.authorizer.renew(&challenge, token.as_deref(), &mut renewals)).await;
            if !renewed.map_err(ConnectionProblem::of_token)? {
                let advice = self.authorizer.advice(&challenge).await;
                let (cause, advice) = match self.authorizer.is_in_use().await {
                    true => (Cause::TokenRejected, advice),
                    false if self.authorizer.has_header || challenge.names_scheme() => {
                        (Cause::HeaderRejected, advice)
                    }
                    false => (
                        Cause::Unauthorized,
                        format!("{advice}; or else its session may have expired"),
                    ),
                };
                return Err(ConnectionProblem {
                    words: answered(response, &advice).await.0,
                    cause,
                });
            }
        }
    }

    /// For a request that no run waits for, and that must therefore start no login.
    async fn send_in_background(
        &self,
        request: RequestBuilder,
    ) -> Result<Response, ConnectionProblem> {
        self.send_once(request, self.authorizer.token().await.ok().flatten().as_deref()).await
    }

    async fn send_once(
        &self,
        request: RequestBuilder,
        token: Option<&str>,
    ) -> Result<Response, ConnectionProblem> {
        let sent = async {
            let mut request =
                token.into_iter().fold(request, RequestBuilder::bearer_auth).build()?;
            if let Some(kept) = self.cookies.cookies(request.url()) {
                let all = request
                    .headers()
                    .get(COOKIE)
                    .into_iter()
                    .chain([&kept])
                    .map(HeaderValue::as_bytes);
                let joined = HeaderValue::from_bytes(&Vec::from_iter(all).join(&b"; "[..]));
                request.headers_mut().insert(COOKIE, joined.unwrap_or(kept));
            }
            self.client.execute(request).await
        };
        let response = sent.await.map_err(|error| {
            let (what, cause) = match error.is_connect() {
                true => ("cannot connect", Cause::Unreachable),
                false => ("the connection failed", Cause::Other),
            };
            ConnectionProblem { words: format!("{what}: {}", http::describe(error)), cause }
        })?;
        self.cookies
            .set_cookies(&mut response.headers().get_all(SET_COOKIE).iter(), response.url());
        Ok(response)
    }

    fn in_session(
        &self,
        method: Method,
        url: &str,
        session: Option<&str>,
        extra: Extra,
    ) -> RequestBuilder {
        let request = self.request(method, url).headers(extra.into_iter().collect());
        session.into_iter().fold(request, |request, session| request.header(SESSION, session))
    }

    fn report(&self, problem: ConnectionProblem) -> HttpFailure {
        let words = self.problem.lock().insert(problem).words.clone();
        StreamableHttpError::Client(std::io::Error::other(words))
    }

    /// The events of the response, each mended. One past the limit fails `request`.
    fn events(
        &self,
        response: Response,
        request: Option<RequestId>,
    ) -> BoxStream<'static, Result<Sse, SseError>> {
        let frame_reader = self.frame_reader.clone();
        let mended = events(response).flat_map(move |event| {
            let (event, messages) = match event {
                Ok(event) if event.data.as_deref().is_none_or(|data| data.trim().is_empty()) => {
                    return futures::stream::iter(vec![Ok(event)]);
                }
                Ok(event) => (
                    Sse { data: None, ..event.clone() },
                    frame_reader.read(event.data.as_deref().unwrap_or_default(), request.as_ref()),
                ),
                Err(error) => {
                    match request.clone().filter(|_| error.to_string().contains(TOO_LARGE)) {
                        Some(id) => (
                            Sse::default(),
                            vec![frames::failure(id, http::BodyError::TooLarge.to_string())],
                        ),
                        None => return futures::stream::iter(vec![Err(error)]),
                    }
                }
            };
            let with =
                |message| Ok(Sse { data: serde_json::to_string(&message).ok(), ..event.clone() });
            futures::stream::iter(messages.into_iter().map(with).collect::<Vec<_>>())
        });
        mended.boxed()
    }
}

pub(super) const TOO_LARGE: &str = "an event is past the size limit";

/// The events of a response. One that grows past the frame limit ends the stream with an error.
pub(super) fn events(response: Response) -> BoxStream<'static, Result<Sse, SseError>> {
    let (mut size, mut line_is_empty) = (0, true);
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    let bounded = response
        .bytes_stream()
        .map_err(|error| std::io::Error::other(http::describe(error)))
        .map(move |chunk| {
            let chunk = chunk?;
            for byte in chunk.iter().filter(|byte| **byte != b'\r') {
                size = if *byte == b'\n' && line_is_empty { 0 } else { size + 1 };
                line_is_empty = *byte == b'\n';
                if size > limits::FRAME_BYTES {
                    return Err(std::io::Error::other(TOO_LARGE));
                }
            }
            let mut text = String::with_capacity(
                decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default(),
            );
            let _ = decoder.decode_to_string(&chunk, &mut text, false);
            Ok(std::io::Cursor::new(text.into_bytes()))
        });
    let mut failed = false;
    let until_failure = SseStream::from_bytes_stream(bounded).take_while(move |event| {
        std::future::ready(!std::mem::replace(&mut failed, event.is_err()))
    });
    until_failure.boxed()
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    http::header(response.headers(), "content-type")
        .is_some_and(|kind| kind.to_lowercase().starts_with("text/event-stream"))
}

pub(super) fn with_message(
    post: RequestBuilder,
    message: &impl serde::Serialize,
) -> RequestBuilder {
    post.header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json")
        .body(json::write(message))
}

/// The body, or the first event of a stream that holds a reply.
pub(super) async fn first_reply(response: Response) -> Option<String> {
    if !is_event_stream(&response) {
        return http::read_body(response).await.ok();
    }
    let is_reply =
        |data: &String| json::parse(data).is_ok_and(|message| message["method"].is_null());
    let mut replies = events(response).filter_map(|event| {
        std::future::ready(event.ok().and_then(|event| event.data).filter(is_reply))
    });
    replies.next().await
}

/// Says what an unexpected status means, and gives the body too.
pub(super) async fn refusal(response: Response, in_session: bool) -> (ConnectionProblem, String) {
    let status = response.status().as_u16();
    let advice = http::redirect_advice(&response).unwrap_or_else(|| {
        match status {
            400 | 404 if in_session => "the session may have expired",
            403 => "check the Authorization header in the server's headers",
            200 | 404 | 405 => {
                "check the path, and whether the transport is \"streamable-http\" or \"sse\""
            }
            _ => "see the server's log",
        }
        .to_owned()
    });
    let (words, body) = answered(response, &advice).await;
    let cause = match status {
        404 if in_session => Cause::SessionLost,
        502..=504 => Cause::Unreachable,
        _ => Cause::Other,
    };
    (ConnectionProblem { words, cause }, body)
}

/// The status and the words of a response with `advice` after them, and its body.
async fn answered(response: Response, advice: &str) -> (String, String) {
    let (status, url) = (response.status().as_u16(), response.url().clone());
    let body = http::read_body(response).await.unwrap_or_default();
    let said = Some(http::page_text(&body))
        .filter(|said| !said.is_empty())
        .map(|said| format!(" ({said})"));
    (format!("{url} answered HTTP {status}{}; {advice}", said.unwrap_or_default()), body)
}

impl StreamableHttpClient for Remote {
    type Error = std::io::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        extra: Extra,
    ) -> Result<StreamableHttpPostResponse, HttpFailure> {
        self.frame_reader.sending(&message);
        let post = self.in_session(Method::POST, &url, session.as_deref(), extra);
        let request = match &message {
            ClientJsonRpcMessage::Request(request) => Some(request),
            _ => None,
        };
        let response = match (self.send(with_message(post, &message)).await, request) {
            (Ok(response), _) => response,
            (Err(problem), Some(request))
                if matches!(
                    problem.cause,
                    Cause::TokenRejected | Cause::HeaderRejected | Cause::Unauthorized
                ) =>
            {
                *self.problem.lock() = Some(problem.clone());
                return Ok(StreamableHttpPostResponse::Json(
                    problem.into_reply(request.id.clone()),
                    None,
                ));
            }
            (Err(problem), _) => return Err(self.report(problem)),
        };
        let status = response.status();
        let new_session = http::header(response.headers(), SESSION).map(str::to_owned);
        let answer = |message| Ok(StreamableHttpPostResponse::Json(message, new_session.clone()));
        let session_expired = || {
            self.frame_reader.note(SESSION_LOST.into());
            let words =
                format!("{url} answered HTTP {}, and ended the new session too", status.as_u16());
            *self.problem.lock() = Some(ConnectionProblem::other(words));
            Err(StreamableHttpError::SessionExpired)
        };

        if status == 404 && session.is_some() {
            return session_expired();
        }
        let ClientJsonRpcMessage::Request(request) = message else {
            return match status.is_success() {
                true => Ok(StreamableHttpPostResponse::Accepted),
                false => Err(self.report(refusal(response, session.is_some()).await.0)),
            };
        };
        let probing = matches!(request.request, ClientRequest::DiscoverRequest(_));
        if status.is_success() && probing {
            let reply = first_reply(response).await.filter(|reply| reply.contains("\"jsonrpc\""));
            let reply =
                reply.and_then(|reply| self.frame_reader.read(&reply, Some(&request.id)).pop());
            return answer(
                reply.unwrap_or_else(|| {
                    frames::failure(request.id, "the probe got no answer".into())
                }),
            );
        }
        if status == 202 {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if status.is_success() && is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(
                self.events(response, Some(request.id)),
                new_session,
            ));
        }
        if status.is_success() {
            return answer(match http::read_body(response).await {
                Ok(body) => {
                    self.frame_reader.read(&body, Some(&request.id)).pop().unwrap_or_else(|| {
                        let problem = match json::parse(&body)
                            .ok()
                            .filter(|reply| reply["jsonrpc"].is_string())
                        {
                            Some(reply) => {
                                format!("the server {}", frames::misaddressed(&reply["id"]))
                            }
                            None => format!(
                                "{url} did not answer in MCP; check the path: {}",
                                http::page_text(&body)
                            ),
                        };
                        frames::failure(request.id, problem)
                    })
                }
                Err(http::BodyError::Broken(words)) => {
                    return Err(self.report(ConnectionProblem::other(words)));
                }
                Err(too_large) => frames::failure(request.id, too_large.to_string()),
            });
        }
        let (problem, body) = refusal(response, session.is_some()).await;
        // The request was not carried out, so it can go to a new session.
        if session.is_some() && matches!(status.as_u16(), 400 | 410) && regex!(r"(?i)session.?id|session (not found|expired)|(invalid|unknown) session|not initiali[sz]ed").is_match(&body) {
            return session_expired();
        }
        let error = json::parse(&body)
            .ok()
            .and_then(|body| json::read::<ErrorData>(body["error"].clone()).ok());
        let error = match (status.as_u16(), error) {
            (400, Some(error)) if session.is_none() => error,
            // Revision 2026-07-28 gives this status to a method that the server lacks.
            (404, Some(error))
                if error.code == ErrorCode::METHOD_NOT_FOUND
                    && matches!(request.request, ClientRequest::CustomRequest(_)) =>
            {
                error
            }
            _ if probing
                || matches!(
                    request.request,
                    ClientRequest::InitializeRequest(_) | ClientRequest::ListToolsRequest(_)
                ) =>
            {
                return Err(self.report(problem));
            }
            _ => ErrorData::internal_error(problem.words, None),
        };
        answer(ServerJsonRpcMessage::error(error, Some(request.id)))
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        extra: Extra,
    ) -> Result<(), HttpFailure> {
        // A server may refuse this, and there is nothing more to do about it.
        let _ = self
            .send_in_background(self.in_session(Method::DELETE, &url, Some(&session), extra))
            .await;
        Ok(())
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        extra: Extra,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, HttpFailure> {
        let get = self
            .in_session(Method::GET, &url, session.as_deref(), extra)
            .header("accept", "text/event-stream");
        let get = last_event.into_iter().fold(get, |get, id| get.header("last-event-id", id));
        match self.send_in_background(get).await.map_err(|problem| self.report(problem))? {
            response if response.status().is_success() && is_event_stream(&response) => {
                Ok(self.events(response, None))
            }
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }
}
