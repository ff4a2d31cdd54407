//! What a model is asked.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::message::{Message, Reply};
use super::tool::ToolInfo;
use crate::support::json;

/// What a model is asked.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub(crate) system_prompt: Arc<str>,
    pub(crate) messages: Vec<Arc<Message>>,
    pub(crate) tools: Arc<[ToolInfo]>,
    /// The tools that a cassette compares, if not `tools`: all that a search could find, or none of a host's.
    pub(crate) catalog: Option<Arc<[ToolInfo]>>,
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

    pub(crate) fn catalog(&self) -> &Arc<[ToolInfo]> {
        self.catalog.as_ref().unwrap_or(&self.tools)
    }

    pub(crate) fn push(&mut self, message: impl Into<Arc<Message>>) {
        let message = message.into();
        if let Message::Assistant(reply) = &*message {
            let ids = Arc::make_mut(&mut self.ids);
            ids.taken.extend(reply.calls.iter().map(|call| call.id.clone()));
            ids.replies += 1;
        }
        self.messages.push(message);
    }

    /// Whether the prompts mention `tag`. A judge's prompts only quote other text, so they do not count.
    pub(crate) fn names_tag(&self, tag: &str) -> bool {
        let asked =
            self.messages().filter(|message| message.role() == "user").map(Message::content);
        self.output_schema.is_none()
            && std::iter::once(self.system_prompt()).chain(asked).any(|prompt| prompt.contains(tag))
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
