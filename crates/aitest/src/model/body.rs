//! A request's body. Each request repeats the conversation, which is encoded only once.

use std::sync::Arc;

use serde_json::Value;

use super::vendor::Route;
use super::wire::{Options, Wire};
use super::{Request, adapt};
use crate::record::{Message, Recorder};
use crate::support::json::{self, items};

/// The messages of the latest request, as the items of a JSON list.
#[derive(Default)]
pub(super) struct Encoded {
    text: String,
    count: usize,
    /// Tells whether a request goes on from these messages, or belongs to another conversation.
    last: Option<Arc<Message>>,
}

impl Encoded {
    pub(super) fn body(
        &mut self,
        request: &Request,
        route: &Route,
        options: &Options,
        extra: Option<&Value>,
        recorder: &Recorder,
    ) -> String {
        let list = route.wire.list_field();
        let is_overridden = extra.is_some_and(|extra| extra.get(list).is_some());
        if is_overridden || !self.is_continued_by(request, route.wire) {
            *self = Self::default();
        }
        let news = Request { messages: request.messages[self.count..].to_vec(), ..request.clone() };
        let mut body = route.wire.encode(&adapt::request(&news, route, recorder), options);
        if let Some(Value::Object(extra)) = extra {
            json::merge(&mut body, extra);
        }
        let Some(new) = body
            .as_object_mut()
            .filter(|_| !is_overridden)
            .and_then(|body| body.shift_remove(list))
        else {
            return body.to_string();
        };
        // Chat has the system prompt at the head of the list.
        for item in items(&new).iter().filter(|item| self.count == 0 || item["role"] != "system") {
            self.text += if self.text.is_empty() { "" } else { "," };
            self.text += &item.to_string();
        }
        (self.count, self.last) = (request.messages.len(), request.messages.last().cloned());
        let others = body.to_string();
        let separator = if others == "{}" { "" } else { "," };
        format!("{{\"{list}\":[{}]{separator}{}", self.text, &others[1..])
    }

    /// Formats merge neighbours of one role, so the new part has to be a reply with calls, after a turn of ours.
    fn is_continued_by(&self, request: &Request, wire: Wire) -> bool {
        let (Some(last), Some([same, next, ..])) =
            (&self.last, request.messages.get(self.count.saturating_sub(1)..))
        else {
            return false;
        };
        let is_reply = matches!(&**next, Message::Assistant(reply) if !reply.calls.is_empty());
        // What Bedrock is told of the tools depends on the whole conversation.
        let stands_alone = wire != Wire::Converse || !request.tools.is_empty();
        Arc::ptr_eq(last, same) && last.role() != "assistant" && is_reply && stands_alone
    }
}
