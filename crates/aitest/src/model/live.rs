//! One request to a real provider.

use std::path::PathBuf;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::endpoint::Endpoint;
use super::ledger::SuiteLedger;
use super::prices::Prices;
use super::vendor::Family;
use super::wire::{Options, Wire};
use super::{Asking, Provider, Request, Responder, adapt, failure, rate};
use crate::record::{Attempt, Failure, Finish, Reply, Source, Usage};
use crate::support::http::{self, BodyError};
use crate::support::text::regex;
use crate::support::{duration, json};
use crate::{BoxFuture, ErrorKind, Result};

/// What a live provider needs to know of the suite.
pub(crate) struct LiveSettings {
    pub(crate) suite: SuiteLedger,
    pub(crate) max_cost: Option<f64>,
    /// Where the search for `pricing.toml` starts.
    pub(crate) folder: PathBuf,
}

pub(crate) struct Live {
    provider: Provider,
    settings: LiveSettings,
    ready: OnceCell<Ready>,
}

struct Ready {
    endpoint: Endpoint,
    prices: Prices,
    options: Mutex<Options>,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    raw: String,
    /// Null if the body is not JSON.
    body: Value,
}

impl Responder for Live {
    fn attempt<'a>(&'a self, asking: Asking<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(self.ask(asking))
    }
}

impl Live {
    pub(crate) fn new(provider: Provider, settings: LiveSettings) -> Self {
        Self { provider, settings, ready: OnceCell::new() }
    }

    /// Works out the address, the credentials and the prices, without sending a request.
    pub(crate) async fn prepare(&self) -> Result<()> {
        self.ready().await.map(drop)
    }

    async fn ready(&self) -> Result<&Ready> {
        let prepare = || async {
            let endpoint = Endpoint::resolve(&self.provider).await?;
            let options = Mutex::new(Options::new(&self.provider, &endpoint.route));
            Ok(Ready { endpoint, prices: Prices::near(&self.settings.folder)?, options })
        };
        self.ready.get_or_try_init(prepare).await
    }

    async fn ask(&self, asking: Asking<'_>) -> Result<Attempt> {
        let ready = self.ready().await?;
        let Endpoint { route, account, .. } = &ready.endpoint;
        let LiveSettings { suite, max_cost, .. } = &self.settings;
        let per_model = format!("{account} {}", route.model);
        // Google counts its quotas for each model; the others for the whole account.
        let quota = if matches!(route.vendor.family, Family::Gemini | Family::Vertex) {
            &per_model
        } else {
            account
        };
        let sent = adapt::request(asking.request, route, asking.recorder);
        let limits = rate::Limits { rpm: self.provider.rpm, tpm: self.provider.tpm };
        let mut throttled_ms = 0.0;

        let mut attempt = loop {
            suite.admit(quota, *max_cost)?;
            let reservation =
                rate::reserve(&per_model, limits, self.estimate(&sent), asking.clock).await?;
            if let Some(reservation) =
                reservation.as_ref().filter(|reservation| !reservation.waited.is_zero())
            {
                throttled_ms += duration::to_ms(reservation.waited);
                suite.admit(quota, *max_cost)?;
            }
            let attempt = match self.send(ready, &sent).await? {
                Ok(answer) if answer.status == 400 && ready.give_way(&answer, &sent, asking) => {
                    None
                }
                Ok(answer) => Some(self.read(ready, &answer, asking)),
                Err(failure) => Some(Attempt::failed(Source::Live, failure)),
            };
            let used = attempt.as_ref().map_or(Some(Usage::default()), Attempt::usage);
            if let Some((reservation, used)) = reservation.zip(used) {
                reservation.settle(used.total())?;
            }
            if let Some(attempt) = attempt {
                break attempt;
            }
        };

        attempt.throttled_ms = throttled_ms;
        if max_cost.is_some() {
            suite.spend(self.name(), attempt.cost_usd)?;
        }
        if let Some(Failure { fatal: Some(ErrorKind::RateLimit), message, .. }) = &attempt.failure {
            suite.exhaust(quota, message)?;
        }
        Ok(attempt)
    }

    fn name(&self) -> &str {
        self.provider.model.as_deref().unwrap_or_default()
    }

    /// Four characters to a token, and the whole output limit, which is how providers count ahead too.
    fn estimate(&self, request: &Request) -> u64 {
        if self.provider.tpm.is_none() {
            return 0;
        }
        let said: usize = request.messages().map(|message| message.content().len()).sum();
        let offered = json::value(&request.tools).to_string().len();
        ((request.system_prompt.len() + said + offered) / 4) as u64
            + u64::from(self.provider.max_tokens.unwrap_or(0))
    }

    async fn send(&self, ready: &Ready, request: &Request) -> Result<Result<Answer, Failure>> {
        let endpoint = &ready.endpoint;
        let mut body = endpoint.route.wire.encode(request, &ready.options.lock());
        if let Some(Value::Object(extra)) = &self.provider.extra_body {
            json::merge(&mut body, extra);
        }
        let mut outgoing = reqwest::Request::new(reqwest::Method::POST, endpoint.url.clone());
        *outgoing.body_mut() = Some(body.to_string().into());
        *outgoing.timeout_mut() = self.provider.timeout;
        *outgoing.headers_mut() = endpoint.headers.clone();
        outgoing
            .headers_mut()
            .insert("content-type", reqwest::header::HeaderValue::from_static("application/json"));
        endpoint.auth.apply(&mut outgoing).await?;

        let address = endpoint.address();
        let response = match http::client_for(&endpoint.url)?.execute(outgoing).await {
            Ok(response) => response,
            Err(error) => {
                return Ok(Err(Failure::transient(format!(
                    "no answer from {address}: {}",
                    http::describe(error)
                ))));
            }
        };
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        if let Some(advice) = http::redirect_advice(&response) {
            return Ok(Err(failure::http_failure(status, &format!("{address}: {advice}"))));
        }
        Ok(match http::read_body(response).await {
            Ok(raw) => Ok(Answer {
                status,
                headers,
                body: json::parse(raw.trim_start_matches('\u{feff}')).unwrap_or_default(),
                raw,
            }),
            Err(error) => Err(Failure {
                transient: matches!(error, BodyError::Broken(_)),
                ..Failure::transient(format!("{address}: {error}"))
            }),
        })
    }

    fn read(&self, ready: &Ready, answer: &Answer, asking: Asking<'_>) -> Attempt {
        let Ready { endpoint, prices, .. } = ready;
        let Answer { status, body, raw, .. } = answer;
        let succeeded = (200..300).contains(status);
        if let Some(status) = if succeeded { failure::hidden_status(body) } else { Some(*status) } {
            return self.read_error(endpoint, status, answer, asking.request);
        }
        let answered_as = ["model", "modelVersion"].iter().find_map(|key| body[key].as_str());
        let cost = |usage| prices.cost(self.name(), &endpoint.route, answered_as, usage);
        let failed = |failure: Failure| Attempt {
            cost_usd: failure.usage.map_or(Some(0.0), cost),
            ..Attempt::failed(Source::Live, failure)
        };
        let mut reply = match endpoint.route.wire.decode(body, &endpoint.route, asking) {
            Ok(reply) => reply,
            Err(failure) => return failed(failure),
        };
        if reply.finish == Finish::Complete
            && reply.calls.is_empty()
            && reply.text.trim().is_empty()
        {
            let message = format!(
                "the reply was empty, with no text and no tool call: {}",
                http::page_text(raw)
            );
            return failed(Failure { usage: reply.usage, ..Failure::transient(message) });
        }
        if reply.usage.is_none() {
            asking.recorder.note("the provider reported no usage, so tokens and cost are unknown");
        }
        for call in &mut reply.calls {
            if let Some(tool) =
                asking.request.tools.iter().find(|tool| adapt::alias(&tool.name) == call.name)
            {
                call.name = tool.name.clone();
            }
        }
        let cost_usd = reply.usage.and_then(cost);
        Attempt::replied(Source::Live, reply, cost_usd)
    }

    fn read_error(
        &self,
        endpoint: &Endpoint,
        status: u16,
        answer: &Answer,
        request: &Request,
    ) -> Attempt {
        let mut message = failure::message(&answer.body, &answer.raw);
        if failure::is_filtered(&answer.body) {
            let reply =
                Reply { finish: Finish::Refused, ..Reply::new(message).usage(Usage::default()) };
            return Attempt::replied(Source::Live, reply, Some(0.0));
        }
        let place = regex!(r"(?:function_declarations|functionDeclarations|tools)[.\[](\d+)")
            .captures_iter(&message)
            .last();
        if let Some(tool) =
            place.and_then(|place| request.tools.get(place[1].parse::<usize>().ok()?))
        {
            message += &format!(" (that is the tool {:?})", tool.name);
        }
        let mut failure = failure::classify(status, &answer.headers, &answer.body, &message);
        let advice = match failure.fatal {
            None => return Attempt::failed(Source::Live, failure),
            Some(ErrorKind::RateLimit) => {
                "The quota is used up; add credit or raise the limit.".to_owned()
            }
            Some(_) if status == 404 => {
                format!("Check the model's name, and the address {}.", endpoint.address())
            }
            Some(_) => endpoint.credentials_advice(),
        };
        failure.message = format!("{}: {}\n{advice}", self.name(), failure.message);
        Attempt::failed(Source::Live, failure)
    }
}

impl Ready {
    /// Hosts disagree about a few fields and say so with a 400. Each is switched once, for the rest of the run.
    fn give_way(&self, answer: &Answer, request: &Request, asking: Asking<'_>) -> bool {
        let mut options = self.options.lock();
        let complaint = failure::message(&answer.body, &answer.raw);
        let refuses = |field| {
            complaint.contains(field)
                && regex!(
                    r"(?i)unsupported|not support|deprecated|unrecogni[sz]ed|unknown|not permitted|extra"
                )
                .is_match(&complaint)
        };
        let limited = self.endpoint.route.wire == Wire::Chat && options.max_tokens.is_some();
        if limited && !options.switched_limit_field && refuses(options.limit_field()) {
            options.switched_limit_field = true;
            asking.recorder.note(format!(
                "the output limit is sent as {}, as the provider asked",
                options.limit_field()
            ));
            return true;
        }
        if options.temperature.is_some() && refuses("temperature") {
            options.temperature = None;
            asking.recorder.note("the model takes no temperature, so none is sent");
            return true;
        }
        let about_schema = regex!(
            r"(?i)response_?format|json_?schema|output_?config|output format|structured output"
        );
        if request.output_schema.is_some()
            && options.enforce_schema
            && about_schema.is_match(&complaint)
        {
            options.enforce_schema = false;
            asking.recorder.note(
                "the provider refused structured output, so the schema is only in the prompt",
            );
            return true;
        }
        false
    }
}
