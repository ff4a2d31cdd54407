//! Asks a real provider.

use std::path::PathBuf;

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Response, Url};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::body::EncodedHistory;
use super::clock::Clock;
use super::endpoint::Endpoint;
use super::ledger::SuiteLedger;
use super::prices::Prices;
use super::provider_options::{Api, Provider};
use super::providers::{self, Family, Route};
use super::rate::{self, Reservation};
use super::responder::{ModelCall, Responder};
use super::{adapt, chat_or_responses, failure};
use crate::record::{Attempt, Failure, Finish, Reply, Request, Source, Usage};
use crate::support::big_integers;
use crate::support::text::{self, regex};
use crate::support::{http, json};
use crate::wire::{RequestOptions, WireFormat, wants_alternatives};
use crate::{BoxFuture, ErrorKind, Result};

/// What a live provider needs to know of the suite.
pub(crate) struct SuiteLimits {
    pub(crate) suite: SuiteLedger,
    pub(crate) max_cost: Option<f64>,
    pub(crate) experiment: Option<crate::settings::ExperimentLimits>,
    /// Where the search for `pricing.toml` starts.
    pub(crate) folder: PathBuf,
}

pub(crate) struct ProviderClient {
    pub(super) provider: Provider,
    pub(super) settings: SuiteLimits,
    prices: OnceCell<Prices>,
    first: OnceCell<Channel>,
    /// Set once the model has refused its tools on Chat.
    switched: OnceCell<Channel>,
}

/// An endpoint, with all that depends on its wire format.
struct Channel {
    endpoint: Endpoint,
    extra_body: Option<Value>,
    /// For each run that asks through it.
    notes: Vec<String>,
    options: Mutex<RequestOptions>,
    encoded: Mutex<EncodedHistory>,
    identity: std::sync::OnceLock<String>,
}

pub(super) struct HttpAnswer {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) raw: String,
    /// Null if the body is not JSON.
    pub(super) body: Value,
}

impl HttpAnswer {
    pub(super) async fn read(response: Response, endpoint: &Endpoint) -> Result<Self, Failure> {
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let raw = http::read_body(response).await.map_err(|error| endpoint.lost_reply(&error))?;
        let body = json::parse(raw.trim_start_matches('\u{feff}')).unwrap_or_default();
        Ok(Self { status, headers, raw, body })
    }

    pub(super) fn error_status(&self) -> Option<u16> {
        match self.status {
            200..300 => failure::hidden_status(&self.body),
            status => Some(status),
        }
    }

    /// The model that the answer says it comes from.
    pub(super) fn model(&self) -> Option<&str> {
        ["model", "modelVersion"].iter().find_map(|key| self.body[key].as_str())
    }
}

impl Responder for ProviderClient {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(self.ask(model_call))
    }
}

impl ProviderClient {
    pub(crate) fn new(provider: Provider, settings: SuiteLimits) -> Self {
        let (prices, first, switched) = Default::default();
        Self { provider, settings, prices, first, switched }
    }

    /// Works out the address, the credentials and the prices, without sending a request.
    pub(crate) async fn prepare(&self) -> Result<()> {
        self.channel().await?;
        self.prices().await.map(drop)
    }

    async fn prices(&self) -> Result<&Prices> {
        self.prices.get_or_try_init(|| async { Prices::near(&self.settings.folder) }).await
    }

    async fn channel(&self) -> Result<&Channel> {
        let first = self.first.get_or_try_init(|| self.open_first()).await?;
        if self.switched.initialized()
            || (self.may_switch(first) && self.settings.suite.needs_responses(first.identity())?)
        {
            return self.switched.get_or_try_init(|| self.open_switched(first)).await;
        }
        Ok(first)
    }

    fn may_switch(&self, channel: &Channel) -> bool {
        self.provider.api.is_none() && channel.endpoint.route.wire == WireFormat::Chat
    }

    async fn open(&self, route: Route, extra_body: Option<Value>) -> Result<Channel> {
        let endpoint = Endpoint::resolve(&self.provider, route).await?;
        let (Route { wire, model, vendor }, provider) = (&endpoint.route, &self.provider);
        let mut options =
            RequestOptions::new(*wire, model, provider.temperature, provider.max_tokens);
        options.on_vertex = vendor.family == Family::Vertex;
        options.takes_max_completion_tokens =
            matches!(vendor.family, Family::OpenAi | Family::Azure);
        let options = Mutex::new(options);
        let (notes, encoded, identity) = Default::default();
        Ok(Channel { endpoint, extra_body, notes, options, encoded, identity })
    }

    async fn open_first(&self) -> Result<Channel> {
        let (route, extra) = (providers::route(&self.provider)?, &self.provider.extra_body);
        let channel = self.open(route.clone(), extra.clone()).await?;
        if self.may_switch(&channel)
            && chat_or_responses::is_known_to_need_responses(&channel.endpoint)
            && !extra.as_ref().is_some_and(chat_or_responses::is_written_for_chat)
        {
            return self.open(Route { wire: WireFormat::Responses, ..route }, extra.clone()).await;
        }
        Ok(channel)
    }

    async fn open_switched(&self, chat: &Channel) -> Result<Channel> {
        let route = Route { wire: WireFormat::Responses, ..chat.endpoint.route.clone() };
        let (extra, dropped) =
            chat.extra_body.as_ref().map(chat_or_responses::for_responses).unzip();
        let mut notes =
            vec!["the model takes no tools on Chat, so it is asked on Responses".to_owned()];
        notes.extend(dropped.filter(|fields| !fields.is_empty()).map(|fields| {
            format!("Responses has no place for these of extra_body: {}", text::list(fields))
        }));
        Ok(Channel { notes, ..self.open(route, extra).await? })
    }

    async fn ask(&self, model_call: ModelCall<'_>) -> Result<Attempt> {
        let mut throttled_ms = 0.0;
        loop {
            let (channel, prices) = (self.channel().await?, self.prices().await?);
            let endpoint = &channel.endpoint;
            channel.notes.iter().for_each(|note| model_call.recorder.note(note));
            let reservation = self.admit(endpoint, model_call.request, model_call.clock).await?;
            throttled_ms += Reservation::waited_ms(reservation.as_ref());
            let attempt = match self.send(channel, model_call).await? {
                Ok(answer) if self.adapt_to_error(channel, &answer, model_call).await? => {
                    if let Some(unused) = reservation {
                        unused.settle(0)?;
                    }
                    continue;
                }
                Ok(answer) => self.read(channel, prices, &answer, model_call),
                Err(failure) => Attempt::failed(Source::Live, failure),
            };
            self.settle(endpoint, reservation, &attempt)?;
            return Ok(Attempt { throttled_ms, ..attempt });
        }
    }

    /// Whether the answer refuses something that the next request will do without.
    async fn adapt_to_error(
        &self,
        channel: &Channel,
        answer: &HttpAnswer,
        model_call: ModelCall<'_>,
    ) -> Result<bool> {
        let Some(status @ (400 | 404 | 415 | 422 | 500)) = answer.error_status() else {
            return Ok(false);
        };
        if failure::is_filtered(&answer.body) || failure::is_malformed_call(&answer.body) {
            return Ok(false);
        }
        let complaint = failure::message(&answer.body, &answer.raw);
        if self.may_switch(channel) && chat_or_responses::asks_for_responses(&complaint) {
            self.switched.get_or_try_init(|| self.open_switched(channel)).await?;
            self.settings.suite.learn_need_of_responses(channel.identity().into())?;
            return Ok(true);
        }
        let mut options = channel.options.lock();
        let is_about_a_field = matches!(status, 400 | 422);
        let note = is_about_a_field
            .then(|| options.adapt_to_error(&complaint, model_call.request))
            .flatten();
        let changed = note.inspect(|note| model_call.recorder.note(note)).is_some()
            || options.move_images(&complaint, model_call.request);
        drop(options);
        if changed {
            *channel.encoded.lock() = EncodedHistory::default();
        }
        Ok(changed)
    }

    /// Waits for the rate limit. Fails if the quota or the suite's money is used up.
    pub(super) async fn admit(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        clock: &Clock,
    ) -> Result<Option<Reservation>> {
        let SuiteLimits { suite, max_cost, .. } = &self.settings;
        let limits = rate::RateLimits { rpm: self.provider.rpm, tpm: self.provider.tpm };
        suite.admit(&endpoint.quota(), *max_cost)?;
        if let Some(experiment) = &self.settings.experiment {
            SuiteLedger::of(&experiment.id).admit_request(experiment)?;
        }
        let reservation =
            rate::reserve(&endpoint.per_model(), limits, self.estimate(request), clock).await?;
        if Reservation::waited_ms(reservation.as_ref()) > 0.0 {
            suite.admit(&endpoint.quota(), *max_cost)?;
        }
        Ok(reservation)
    }

    /// Books what an attempt has used.
    pub(super) fn settle(
        &self,
        endpoint: &Endpoint,
        reservation: Option<Reservation>,
        attempt: &Attempt,
    ) -> Result<()> {
        let SuiteLimits { suite, max_cost, .. } = &self.settings;
        if let Some((reservation, used)) = reservation.zip(attempt.usage()) {
            reservation.settle(used.total())?;
        }
        if let Some(experiment) = &self.settings.experiment {
            SuiteLedger::of(&experiment.id).spend(self.name(), attempt.cost_usd)?;
        }
        if max_cost.is_some() {
            suite.spend(self.name(), attempt.cost_usd)?;
        }
        if let Some(Failure { fatal: Some(ErrorKind::RateLimit), message, .. }) = &attempt.failure {
            suite.exhaust(&endpoint.quota(), message)?;
        }
        Ok(())
    }

    fn name(&self) -> &str {
        self.provider.model.as_deref().unwrap_or_default()
    }

    /// With the whole output limit, which is how providers count ahead too.
    fn estimate(&self, request: &Request) -> u64 {
        match self.provider.tpm {
            Some(_) => {
                request.estimated_tokens() + u64::from(self.provider.max_tokens.unwrap_or(0))
            }
            None => 0,
        }
    }

    async fn send(
        &self,
        channel: &Channel,
        model_call: ModelCall<'_>,
    ) -> Result<Result<HttpAnswer, Failure>> {
        let Channel { endpoint, options, encoded, .. } = channel;
        let extra = channel.extra_body.as_ref();
        let body = encoded.lock().body(model_call, &endpoint.route, &options.lock(), extra);
        let posted = self.post(
            endpoint,
            endpoint.url.clone(),
            big_integers::unmark(body).into_owned().into(),
            HeaderMap::new(),
        );
        Ok(match posted.await? {
            Ok(response) => HttpAnswer::read(response, endpoint).await,
            Err(failure) => Err(failure),
        })
    }

    /// Gives the response as soon as its head has come. `headers` are laid over the provider's.
    pub(super) async fn post(
        &self,
        endpoint: &Endpoint,
        url: Url,
        body: Vec<u8>,
        headers: HeaderMap,
    ) -> Result<Result<Response, Failure>> {
        let mut outgoing = reqwest::Request::new(reqwest::Method::POST, url);
        *outgoing.body_mut() = Some(body.into());
        *outgoing.timeout_mut() = self.provider.timeout;
        *outgoing.headers_mut() = endpoint.headers.clone();
        outgoing.headers_mut().extend(headers);
        outgoing.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
        endpoint.auth.apply(&mut outgoing).await?;

        let sent = http::client_for(&endpoint.url)?.execute(outgoing).await;
        let unanswered = |error| {
            Failure::transient(format!(
                "no answer from {}: {}",
                endpoint.address(),
                http::describe(error)
            ))
        };
        Ok(sent.map_err(unanswered).and_then(|response| match http::redirect_advice(&response) {
            Some(advice) => Err(failure::http_failure(
                response.status().as_u16(),
                &format!("{}: {advice}", endpoint.address()),
            )),
            None => Ok(response),
        }))
    }

    fn read(
        &self,
        channel: &Channel,
        prices: &Prices,
        answer: &HttpAnswer,
        model_call: ModelCall<'_>,
    ) -> Attempt {
        let endpoint = &channel.endpoint;
        let HttpAnswer { body, raw, .. } = answer;
        if failure::is_malformed_call(body) {
            let complaint = failure::message(body, raw);
            model_call.recorder.note(format!("the provider refused its model's call: {complaint}"));
            return unbilled(Reply { finish: Finish::MalformedCall, ..Reply::default() });
        }
        if let Some(status) = answer.error_status() {
            if failure::is_filtered(body) {
                let words = failure::message(body, raw);
                return unbilled(Reply { finish: Finish::Refused, ..Reply::new(words) });
            }
            let failure = self.read_error(endpoint, status, answer, model_call.request);
            return Attempt::failed(Source::Live, failure);
        }
        let cost = |usage| prices.cost(self.name(), &endpoint.route, answer.model(), usage);
        let failed = |failure: Failure| Attempt {
            cost_usd: failure.usage.map_or(Some(0.0), cost),
            ..Attempt::failed(Source::Live, failure)
        };
        let route = &endpoint.route;
        let takes_first = channel.extra_body.as_ref().is_some_and(wants_alternatives);
        let mut reply = match route.wire.decode(
            body,
            route.origin(),
            takes_first,
            model_call.request,
            model_call.recorder,
        ) {
            Ok(reply) => reply,
            Err(failure) => return failed(failure),
        };
        if reply.finish == Finish::Complete && reply.says_nothing() {
            // Tokens that were written make it the model's doing, and not an outage.
            reply.empty =
                reply.usage.is_some_and(|usage| usage.output > 0) || !reply.thinking.is_empty();
            if !reply.empty {
                let message = format!(
                    "the reply was empty, with no text and no tool call: {}",
                    http::page_text(raw)
                );
                return failed(Failure { usage: reply.usage, ..Failure::transient(message) });
            }
        }
        for call in &mut reply.calls {
            adapt::restore(call, &model_call.request.tools, route);
        }
        let cost_usd = reply.usage.and_then(cost);
        Attempt::replied(Source::Live, reply, cost_usd)
    }

    pub(super) fn read_error(
        &self,
        endpoint: &Endpoint,
        status: u16,
        answer: &HttpAnswer,
        request: &Request,
    ) -> Failure {
        let mut message = failure::message(&answer.body, &answer.raw);
        let place = regex!(r"(?:function_declarations|functionDeclarations|tools)[.\[](\d+)")
            .captures_iter(&message)
            .last();
        if let Some(tool) =
            place.and_then(|place| request.tools.get(place[1].parse::<usize>().ok()?))
        {
            message += &format!(" (that is the tool {:?})", tool.name);
        }
        if self.provider.api == Some(Api::Chat) && chat_or_responses::asks_for_responses(&message) {
            message += " (leave the provider's api unset, and aitest switches to Responses)";
        }
        let mut failure =
            failure::classify(endpoint.route.wire, status, &answer.headers, &answer.body, &message);
        let advice = match failure.fatal {
            None => return failure,
            Some(ErrorKind::RateLimit) => {
                "The quota is used up; add credit or raise the limit.".to_owned()
            }
            Some(_) if status == 404 && self.switched.initialized() => format!(
                "The model takes tools only on Responses, which {} has to serve. To stay on Chat \
                 without reasoning, give extra_body a reasoning_effort of \"none\".",
                endpoint.address()
            ),
            Some(_) if status == 404 => {
                format!("Check the model's name, and the address {}.", endpoint.address())
            }
            Some(_) => endpoint.credentials_advice(),
        };
        failure.message = format!("{}: {}\n{advice}", self.name(), failure.message);
        failure
    }
}

/// A reply that came as an HTTP error, and so without usage.
fn unbilled(reply: Reply) -> Attempt {
    Attempt::replied(Source::Live, reply.usage(Usage::default()), Some(0.0))
}

impl Channel {
    /// An `extra_body` for Chat is a part of it, since one may turn reasoning off and so be served.
    fn identity(&self) -> &str {
        self.identity.get_or_init(|| {
            let Self { endpoint, extra_body, .. } = self;
            let for_chat =
                extra_body.as_ref().filter(|extra| chat_or_responses::is_written_for_chat(extra));
            json::digest(
                serde_json::json!([endpoint.address(), endpoint.route.model, for_chat]).to_string(),
            )
        })
    }
}
