//! What answers a request: a provider over HTTP, a script, or the user's own [`Model`].

mod adapt;
mod auth;
mod body;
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
pub(crate) mod retry;
mod script;
mod vendor;
mod wire;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

#[cfg(feature = "cli")]
pub(crate) use adapt::portability;
pub(crate) use clock::Clock;
pub(crate) use failure::http_failure;
pub(crate) use ledger::SuiteLedger;
pub(crate) use live::{Live, LiveSettings};
pub use provider::{Api, Provider};
pub(crate) use script::Playback;
#[cfg(feature = "bridge")]
pub(crate) use script::{Route, StepKind};
pub use script::{Script, ScriptLog, Step};
pub(crate) use vendor::key_variables;
#[cfg(feature = "gateway")]
pub(crate) use wire::custom;

use crate::record::{Attempt, Message, Recorder, Reply, Source, ToolInfo};
use crate::support::json;
use crate::{BoxFuture, Result};

/// A model of your own. Cassettes and faults treat it as they treat a provider.
pub trait Model: Send + Sync + 'static {
    /// The name shown in reports.
    fn name(&self) -> String;

    /// Answers one request. An error ends the run as a harness error.
    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply>>;
}

/// What a model is asked.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub(crate) system_prompt: Arc<str>,
    pub(crate) messages: Vec<Arc<Message>>,
    pub(crate) tools: Arc<[ToolInfo]>,
    pub(crate) output_schema: Option<Value>,
    pub(crate) ids: Arc<CallIds>,
}

/// The ids that a conversation has used, so that a new one is found without reading all of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallIds {
    taken: HashSet<String>,
    replies: usize,
}

impl Request {
    /// The system prompt; empty if there is none.
    pub fn system_prompt(&self) -> &str {
        &self.system_prompt
    }

    /// The conversation so far.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator {
        self.messages.iter().map(|message| &**message)
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolInfo] {
        &self.tools
    }

    /// The JSON Schema that the reply's text must follow, when a judge is asking.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output_schema.as_ref()
    }

    pub(crate) fn push(&mut self, message: Message) {
        if let Message::Assistant(reply) = &message {
            let ids = Arc::make_mut(&mut self.ids);
            ids.taken.extend(reply.calls.iter().map(|call| call.id.clone()));
            ids.replies += 1;
        }
        self.messages.push(Arc::new(message));
    }

    /// At four characters to a token.
    pub(crate) fn estimated_tokens(&self) -> u64 {
        let said: usize = self.messages().map(|message| message.content().len()).sum();
        let offered = json::value(&self.tools).to_string().len();
        (self.system_prompt.len() + said + offered).div_ceil(4) as u64
    }

    /// Gives each call an id that is usable and new to the conversation. The ids are derived, not
    /// random, so that recordings stay stable.
    pub(crate) fn assign_ids(&self, reply: &mut Reply) {
        for index in 0..reply.calls.len() {
            let taken = |id: &str| {
                self.ids.taken.contains(id) || reply.calls[..index].iter().any(|call| call.id == id)
            };
            let mut id = reply.calls[index].id.clone();
            let mut turn = self.ids.replies;
            while id.trim().is_empty() || taken(&id) {
                turn += 1;
                id = format!("call_{turn}_{}", index + 1);
            }
            reply.calls[index].id = id;
        }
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
            ModelKind::Script(_) => "script".into(),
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
