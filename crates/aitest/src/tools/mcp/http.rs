//! The HTTP side of rmcp's streamable transport, with our limits, repairs and wording.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorData, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Error as SseError, Sse, SseStream};

use super::frames::{self, FrameReader};
use crate::support::{http, json, limits};

const SESSION: &str = "mcp-session-id";

type Extra = HashMap<HeaderName, HeaderValue>;
type HttpFailure = StreamableHttpError<std::io::Error>;

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) client: &'static Client,
    pub(super) headers: HeaderMap,
    pub(super) frame_reader: Arc<FrameReader>,
    /// The latest failure in our own words, kept here because rmcp wraps errors in several layers.
    pub(super) problem: Arc<Mutex<Option<ConnectionProblem>>>,
}

#[derive(Clone)]
pub(super) struct ConnectionProblem {
    pub(super) words: String,
    /// Nothing listens at the address or behind its proxy, perhaps only for the moment.
    pub(super) unreachable: bool,
}

impl Remote {
    pub(super) fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url).headers(self.headers.clone())
    }

    pub(super) async fn send(
        &self,
        request: RequestBuilder,
    ) -> Result<Response, ConnectionProblem> {
        request.send().await.map_err(|error| {
            let unreachable = error.is_connect();
            let what = if unreachable { "cannot connect" } else { "the connection failed" };
            ConnectionProblem { words: format!("{what}: {}", http::describe(error)), unreachable }
        })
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
        request: Option<rmcp::model::RequestId>,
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

/// Says what an unexpected status means, and gives the body too.
pub(super) async fn refusal(response: Response, in_session: bool) -> (ConnectionProblem, String) {
    let (status, url, redirect) =
        (response.status(), response.url().clone(), http::redirect_advice(&response));
    let body = http::read_body(response).await.unwrap_or_default();
    let advice = redirect.unwrap_or_else(|| {
        match status.as_u16() {
            400 | 401 if in_session => "the session may have expired",
            401 | 403 => "check the Authorization header in the server's headers",
            200 | 404 | 405 => {
                "check the path, and whether the transport is \"streamable-http\" or \"sse\""
            }
            _ => "see the server's log",
        }
        .to_owned()
    });
    let said = Some(http::page_text(&body))
        .filter(|said| !said.is_empty())
        .map(|said| format!(" ({said})"));
    let words =
        format!("{url} answered HTTP {}{}; {advice}", status.as_u16(), said.unwrap_or_default());
    (ConnectionProblem { words, unreachable: matches!(status.as_u16(), 502..=504) }, body)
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
        let post = post
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
            .body(json::write(&message));
        let response = self.send(post).await.map_err(|problem| self.report(problem))?;
        let status = response.status();
        let new_session = http::header(response.headers(), SESSION).map(str::to_owned);
        let answer = |message| Ok(StreamableHttpPostResponse::Json(message, new_session.clone()));

        if status == 404 && session.is_some() {
            self.frame_reader.note("ended its session, so a new one was started; state kept in the old session is lost".into());
            let words = format!("{url} answered HTTP 404, and ended the new session too");
            *self.problem.lock() = Some(ConnectionProblem { words, unreachable: false });
            return Err(StreamableHttpError::SessionExpired);
        }
        let ClientJsonRpcMessage::Request(request) = message else {
            return match status.is_success() {
                true => Ok(StreamableHttpPostResponse::Accepted),
                false => Err(self.report(refusal(response, session.is_some()).await.0)),
            };
        };
        let probing = matches!(request.request, ClientRequest::DiscoverRequest(_));
        if status == 202 && probing {
            return answer(ServerJsonRpcMessage::error(
                ErrorData::invalid_request("the probe got no answer", None),
                Some(request.id),
            ));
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
                        frames::failure(
                            request.id,
                            format!(
                                "{url} did not answer in MCP; check the path: {}",
                                http::page_text(&body)
                            ),
                        )
                    })
                }
                Err(http::BodyError::Broken(words)) => {
                    return Err(self.report(ConnectionProblem { words, unreachable: false }));
                }
                Err(too_large) => frames::failure(request.id, too_large.to_string()),
            });
        }
        let (problem, body) = refusal(response, session.is_some()).await;
        let error = json::parse(&body)
            .ok()
            .and_then(|body| json::read::<ErrorData>(body["error"].clone()).ok());
        let error = match (status.as_u16(), error) {
            (400, Some(error)) if session.is_none() => error,
            // A server from before 2026-07-28 refuses the probe. This answer makes rmcp use `initialize`.
            (400 | 404..=406 | 415 | 422 | 500 | 501, _) if probing => {
                ErrorData::invalid_request(problem.words, None)
            }
            _ if matches!(request.request, ClientRequest::CallToolRequest(_)) => {
                ErrorData::internal_error(problem.words, None)
            }
            _ => return Err(self.report(problem)),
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
        let _ = self.send(self.in_session(Method::DELETE, &url, Some(&session), extra)).await;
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
        match self.send(get).await.map_err(|problem| self.report(problem))? {
            response if response.status().is_success() && is_event_stream(&response) => {
                Ok(self.events(response, None))
            }
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }
}
