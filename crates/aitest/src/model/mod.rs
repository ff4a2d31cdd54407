//! What answers a request: a provider over HTTP, a script, or the user's own [`Model`].

mod adapt;
mod address;
mod auth;
mod body;
mod chat_or_responses;
mod clock;
mod endpoint;
mod failure;
#[cfg(feature = "gateway")]
pub(crate) mod forward;
mod ledger;
mod live;
mod prices;
mod provider;
mod rate;
mod request;
pub(crate) mod retry;
mod schema;
mod script;
mod vendor;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

#[cfg(feature = "cli")]
pub(crate) use adapt::portability;
pub(crate) use clock::Clock;
pub(crate) use failure::http_failure;
#[cfg(feature = "gateway")]
pub(crate) use failure::is_filtered;
pub(crate) use ledger::SuiteLedger;
pub(crate) use live::{Live, LiveSettings};
pub use provider::{Api, Provider};
pub use request::Request;
pub(crate) use script::Playback;
#[cfg(feature = "bridge")]
pub(crate) use script::{Route, StepKind};
pub use script::{Script, ScriptLog, Step};
pub(crate) use vendor::key_variables;
#[cfg(feature = "gateway")]
pub(crate) use wire::{custom, wants_alternatives};

use crate::record::{AgentInfo, Attempt, Recorder, Reply, Source};
use crate::{BoxFuture, Result};

/// A model of your own. Cassettes and faults treat it as they treat a provider.
pub trait Model: Send + Sync + 'static {
    /// The name shown in reports.
    fn name(&self) -> String;

    /// Answers one request. An error ends the run as a harness error.
    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>>;
}

impl<M: Model + ?Sized> Model for Box<M> {
    fn name(&self) -> String {
        (**self).name()
    }

    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        (**self).respond(request)
    }
}

impl<M: Model + ?Sized> Model for Arc<M> {
    fn name(&self) -> String {
        (**self).name()
    }

    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>> {
        (**self).respond(request)
    }
}

/// Anything that can be an agent's or a judge's model: a [`Provider`], a [`Script`] or a [`Model`].
#[derive(Clone)]
pub struct AnyModel(pub(crate) ModelKind);

#[derive(Clone)]
pub(crate) enum ModelKind {
    Provider(Box<Provider>),
    Script(Script),
    Custom(Arc<dyn Model>),
}

impl From<Provider> for AnyModel {
    fn from(provider: Provider) -> Self {
        Self(ModelKind::Provider(Box::new(provider)))
    }
}

impl From<Script> for AnyModel {
    fn from(script: Script) -> Self {
        Self(ModelKind::Script(script))
    }
}

impl<M: Model> From<M> for AnyModel {
    fn from(model: M) -> Self {
        Self(ModelKind::Custom(Arc::new(model)))
    }
}

impl AnyModel {
    pub(crate) fn name(&self) -> String {
        match &self.0 {
            ModelKind::Provider(provider) => provider.model.clone().unwrap_or_default(),
            ModelKind::Script(_) => AgentInfo::SCRIPT.into(),
            ModelKind::Custom(model) => model.name(),
        }
    }

    /// The settings that shape a reply, as opposed to those that say where to ask.
    pub(crate) fn parameters(&self) -> Value {
        match &self.0 {
            ModelKind::Provider(provider) => provider.parameters(),
            _ => serde_json::json!({}),
        }
    }

    pub(crate) fn max_retries(&self) -> u32 {
        match &self.0 {
            ModelKind::Provider(provider) => provider.max_retries,
            _ => None,
        }
        .unwrap_or(2)
    }

    /// The time limit of a run that sets none.
    pub(crate) fn default_timeout(&self) -> Duration {
        // Ollama first has to load the model, and often has no GPU.
        let is_ollama = |provider| {
            vendor::route(provider).is_ok_and(|route| route.vendor.family == vendor::Family::Ollama)
        };
        match &self.0 {
            ModelKind::Provider(provider) if is_ollama(provider) => Duration::from_secs(300),
            _ => Duration::from_secs(60),
        }
    }

    pub(crate) fn is_script(&self) -> bool {
        matches!(self.0, ModelKind::Script(_))
    }
}

/// One layer between the loop and the model.
pub(crate) trait Responder: Send + Sync {
    fn attempt<'a>(&'a self, asking: Asking<'a>) -> BoxFuture<'a, Result<Attempt>>;
}

#[derive(Clone, Copy)]
pub(crate) struct Asking<'a> {
    pub(crate) request: &'a Request,
    pub(crate) recorder: &'a Recorder,
    pub(crate) clock: &'a Clock,
}

impl Responder for Arc<dyn Model> {
    fn attempt<'a>(&'a self, asking: Asking<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            Ok(Attempt::replied(Source::Live, self.respond(asking.request).await?, None))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ollama_has_more_time_by_default() {
        let seconds = |name| AnyModel::from(Provider::new(name)).default_timeout().as_secs();
        assert_eq!(["ollama/smol", "ollama_chat/smol", "gpt-6-sol"].map(seconds), [300, 300, 60]);
    }
}
