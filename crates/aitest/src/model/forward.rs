//! Passes another agent's request to the provider as it is, and reads a copy of the reply.

use reqwest::Response;
use reqwest::header::HeaderMap;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::client::{HttpAnswer, ProviderClient};
use super::endpoint::Endpoint;
use super::prices::Prices;
use super::provider_options::Provider;
use super::providers::{self, Family, Route};
use super::rate::Reservation;
use super::responder::ModelCall;
use crate::record::{Attempt, Failure, Finish, Source};
use crate::support::expansion;
use crate::support::http::{self, BodyError};
use crate::support::text::{self, regex};
use crate::support::url::percent_encode;
use crate::support::{env, limits, secrets};
use crate::wire::{RawRequest, ResponsePart, ServedFormat, StreamAssembler, WireFormat};
use crate::{Error, Result};

/// The way back to the agent.
pub(crate) struct ResponseSink<'a> {
    pub(crate) parts: &'a UnboundedSender<ResponsePart>,
    pub(crate) closing: &'a CancellationToken,
}

impl ResponseSink<'_> {
    /// `None` if nobody waits for the result any more.
    async fn while_wanted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.closing.cancelled() => None,
            () = self.parts.closed() => None,
            result = work => Some(result),
        }
    }
}

/// What is left to do once a forwarded attempt is in the record.
#[derive(Default)]
pub(crate) struct PendingResponse {
    /// The end of the response. It is held back, so that the agent cannot act on a reply that the
    /// record does not have yet. `None` if the provider sent nothing that can be passed on.
    pub(crate) parts: Option<Vec<ResponsePart>>,
    pub(crate) response_id: Option<String>,
    /// Whether the agent left before any reply, so that there is no attempt to speak of.
    pub(crate) abandoned: bool,
}

impl PendingResponse {
    pub(crate) fn abandoned() -> Self {
        Self { parts: Some(vec![ResponsePart::Break]), response_id: None, abandoned: true }
    }
}

fn formats_spoken_by(route: &Route) -> &'static [ServedFormat] {
    match route.vendor.family {
        Family::OpenAi | Family::Azure | Family::Compatible => {
            &[ServedFormat::Chat, ServedFormat::Responses]
        }
        Family::Ollama => &[ServedFormat::Chat, ServedFormat::Responses, ServedFormat::Anthropic],
        Family::Anthropic => &[ServedFormat::Anthropic],
        Family::Gemini | Family::Vertex if route.wire == WireFormat::Gemini => {
            &[ServedFormat::Gemini]
        }
        Family::Gemini | Family::Vertex | Family::Bedrock => &[],
    }
}

pub(crate) struct Upstream {
    live: ProviderClient,
    prices: Prices,
    endpoints: Vec<(ServedFormat, Endpoint)>,
}

impl Upstream {
    /// Settles every address now: later, the test may point the usual variables at the gateway itself.
    pub(crate) async fn open(live: ProviderClient) -> Result<Self> {
        let route = providers::route(&live.provider)?;
        let mut endpoints = Vec::new();
        for format in formats_spoken_by(&route) {
            let route = Route { wire: format.wire(), ..route.clone() };
            endpoints.push((*format, Endpoint::resolve(&live.provider, route).await?));
        }
        Ok(Self { prices: Prices::near(&live.settings.folder)?, live, endpoints })
    }

    /// `model` is the name in the request.
    pub(crate) async fn forward(
        &self,
        raw: &RawRequest,
        model: &str,
        model_call: ModelCall<'_>,
        sink: ResponseSink<'_>,
    ) -> Result<(Attempt, PendingResponse)> {
        let endpoint = self.endpoint(raw.format)?;
        let reservation = self.live.admit(endpoint, model_call.request, model_call.clock).await?;
        let mut url = endpoint.url.clone();
        if raw.beta {
            url.query_pairs_mut().append_pair("beta", "true");
        }
        if let Some((model, streamed)) = &raw.addressed {
            let operation = if *streamed { "streamGenerateContent" } else { "generateContent" };
            let folder = url.path().rsplit_once('/').unwrap_or_default().0.to_owned();
            url.set_path(&format!("{folder}/{}:{operation}", percent_encode(model)));
            url.query_pairs_mut().extend_pairs(streamed.then_some(("alt", "sse")));
            url.set_query(url.clone().query().filter(|query| !query.is_empty()));
        }
        let sending = self.live.post(endpoint, url, raw.body.clone(), raw.headers.clone());
        let arrival = match sink.while_wanted(sending).await.transpose()? {
            Some(Ok(response)) if is_stream(&response) => {
                relay(response, raw, endpoint, &sink).await
            }
            Some(Ok(response)) => {
                match sink.while_wanted(HttpAnswer::read(response, endpoint)).await {
                    Some(Ok(answer)) => Arrival::whole(answer),
                    Some(Err(failure)) => Arrival::Failed(failure, None),
                    None => Arrival::Abandoned,
                }
            }
            Some(Err(failure)) => Arrival::Failed(failure, None),
            None => Arrival::Abandoned,
        };
        let read = |answer: &HttpAnswer| {
            let id = answer.body["id"].as_str().map(str::to_owned);
            (self.read(endpoint, raw, model, answer, model_call), id)
        };
        let (attempt, rest) = match arrival {
            Arrival::Answered(answer, parts) => {
                let (attempt, response_id) = read(&answer);
                (attempt, PendingResponse { parts: Some(parts), response_id, abandoned: false })
            }
            Arrival::CutShort(answer) => {
                model_call.recorder.note(
                    "the agent disconnected, or the run ended, during a streamed \
                     reply; it is recorded as far as it came",
                );
                let (mut attempt, _) = read(&answer);
                if let Some(reply) = &mut attempt.reply {
                    reply.finish = Finish::Truncated;
                }
                (
                    attempt,
                    PendingResponse {
                        parts: Some(vec![ResponsePart::Break]),
                        ..PendingResponse::default()
                    },
                )
            }
            Arrival::Failed(failure, parts) => (
                Attempt::failed(Source::Live, failure),
                PendingResponse { parts, ..PendingResponse::default() },
            ),
            Arrival::Abandoned => {
                (Attempt::failed(Source::Live, Failure::given_up()), PendingResponse::abandoned())
            }
        };
        let throttled_ms = Reservation::waited_ms(reservation.as_ref());
        self.live.settle(endpoint, reservation, &attempt)?;
        Ok((Attempt { throttled_ms, ..attempt }, rest))
    }

    fn endpoint(&self, format: ServedFormat) -> Result<&Endpoint> {
        let found = self.endpoints.iter().find(|(spoken, _)| *spoken == format);
        found.map(|(_, endpoint)| endpoint).ok_or_else(|| {
            Error::config(format!(
                "the agent asks in the {} format, which the provider of {} does not speak, and the gateway never \
                 translates. Name a provider that speaks it. Of the gateway's formats, this one speaks: {}",
                format.title(),
                self.live.provider.model.as_deref().unwrap_or_default(),
                text::list(self.endpoints.iter().map(|(spoken, _)| spoken.title()))
            ))
        })
    }

    fn read(
        &self,
        endpoint: &Endpoint,
        raw: &RawRequest,
        model: &str,
        answer: &HttpAnswer,
        model_call: ModelCall<'_>,
    ) -> Attempt {
        if let Some(status) = answer.error_status() {
            let failure = self.live.read_error(endpoint, status, answer, model_call.request);
            let body = answer.body.is_object().then(|| Box::new(answer.body.clone()));
            return Attempt::failed(Source::Live, Failure { body, ..failure });
        }
        let body = &answer.body;
        let content = [
            &body["choices"][0],
            &body["output"],
            &body["content"],
            &body["candidates"][0],
            &body["promptFeedback"],
        ];
        if content.iter().all(|content| content.is_null()) {
            let message =
                format!("the provider's answer holds no reply: {}", http::page_text(&answer.raw));
            return Attempt::failed(Source::Live, Failure::transient(message));
        }
        let route = Route { model: model.to_owned(), ..endpoint.route.clone() };
        let attempt = match route.wire.read_as_sent(
            &answer.body,
            raw.wants_alternatives,
            model_call.request,
            model_call.recorder,
        ) {
            Ok(reply) => Attempt::replied(Source::Live, reply, None),
            Err(failure) => Attempt::failed(Source::Live, failure),
        };
        let name = self.live.provider.named_for(model);
        let cost_usd = attempt
            .usage()
            .and_then(|usage| self.prices.cost(&name, &route, answer.model(), usage));
        Attempt { cost_usd, ..attempt }
    }
}

/// How a response came, with the pieces that the agent has yet to get.
enum Arrival {
    Answered(HttpAnswer, Vec<ResponsePart>),
    Failed(Failure, Option<Vec<ResponsePart>>),
    /// The agent left in the middle of a stream.
    CutShort(HttpAnswer),
    Abandoned,
}

impl Arrival {
    fn whole(answer: HttpAnswer) -> Self {
        let head = ResponsePart::Head(answer.status, passed_on(&answer.headers));
        let body = without_secrets(answer.raw.clone().into(), &answer);
        Self::Answered(answer, vec![head, body])
    }
}

fn is_stream(response: &Response) -> bool {
    let kind = http::header(response.headers(), "content-type").unwrap_or_default();
    response.status().is_success() && kind.starts_with("text/event-stream")
}

async fn relay(
    mut response: Response,
    raw: &RawRequest,
    endpoint: &Endpoint,
    sink: &ResponseSink<'_>,
) -> Arrival {
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let _ = sink.parts.send(ResponsePart::Head(status, passed_on(&headers)));
    let answer = |assembler: StreamAssembler| HttpAnswer {
        status,
        headers,
        raw: String::new(),
        body: assembler.into_body(),
    };
    let broken =
        |error| Arrival::Failed(endpoint.lost_reply(&error), Some(vec![ResponsePart::Break]));
    let mut assembler = StreamAssembler::new(raw.format, raw.wants_alternatives);
    let mut held = Vec::new();
    let mut size = 0;
    // The last line's `\r\n` may be cut in two.
    while !assembler.has_ended() || held.ends_with(b"\r") {
        let chunk = match sink.while_wanted(response.chunk()).await {
            Some(Ok(Some(chunk))) => chunk,
            _ if assembler.has_concluded() => break,
            Some(Ok(None)) => {
                // The last event may lack its blank line.
                assembler.feed(b"\n\n");
                if assembler.has_concluded() {
                    break;
                }
                let failure = Failure::transient(format!(
                    "{}: the stream ended before the reply did",
                    endpoint.address()
                ));
                return Arrival::Failed(failure, Some(Vec::new()));
            }
            Some(Err(error)) => return broken(BodyError::Broken(http::describe(error))),
            None if size == 0 => return Arrival::Abandoned,
            None => return Arrival::CutShort(answer(assembler)),
        };
        size += chunk.len();
        if size > limits::FRAME_BYTES {
            return broken(BodyError::TooLarge);
        }
        assembler.feed(&chunk);
        if assembler.has_concluded() {
            held.extend_from_slice(&chunk);
        } else {
            let _ = sink.parts.send(ResponsePart::Chunk(chunk.into()));
        }
    }
    let answer = answer(assembler);
    let tail = without_secrets(held, &answer);
    Arrival::Answered(answer, vec![tail])
}

/// Providers quote the key in their errors.
fn without_secrets(body: Vec<u8>, answer: &HttpAnswer) -> ResponsePart {
    ResponsePart::Chunk(match answer.error_status() {
        Some(_) => secrets::scrub(&String::from_utf8_lossy(&body)).into_owned().into(),
        None => body,
    })
}

/// The headers that a client acts on. The others describe the provider's connection or account.
fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let wanted = regex!(
        r"^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|(x|anthropic)-ratelimit-.*)$"
    );
    let kept = headers.iter().filter(|(name, _)| wanted.is_match(name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

impl Provider {
    /// The model's name as an agent has to ask for it, its vendor's prefix, and the formats in which it can.
    pub(crate) fn served_as(&self) -> Result<(String, &'static str, &'static [ServedFormat])> {
        let route = providers::route(self)?;
        Ok((
            expansion::expand(&route.model, "the provider's model")?,
            route.vendor.prefix,
            formats_spoken_by(&route),
        ))
    }

    /// This provider's name for `model`, which an agent asks for in place of the configured one.
    pub(crate) fn named_for(&self, model: &str) -> String {
        let configured = self.model.as_deref().unwrap_or_default().trim();
        let route = providers::route(self).ok();
        let prefix = route.and_then(|route| configured.strip_suffix(&route.model));
        format!("{}{model}", prefix.unwrap_or_default())
    }

    /// The variables of our environment that hold this provider's key, under whatever name.
    pub(crate) fn variables_with_key(&self) -> Vec<String> {
        let own = self.api_key.iter().chain(self.headers.values());
        let own = own.filter_map(|template| expansion::expand(template, "").ok());
        let keys = own.chain(providers::key_variables().filter_map(env::var));
        let keys: Vec<String> =
            keys.filter_map(|key| Some(key.split_whitespace().last()?.to_owned())).collect();
        let keys: Vec<&String> = keys.iter().filter(|key| key.len() >= secrets::SHORTEST).collect();
        let holding = std::env::vars_os()
            .filter(|(_, value)| keys.iter().any(|key| value.to_string_lossy().contains(*key)));
        holding.map(|(name, _)| name.to_string_lossy().into_owned()).collect()
    }
}
