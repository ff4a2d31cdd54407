//! A request's body. Each request repeats the conversation, which is encoded only once.

use std::sync::Arc;

use serde_json::Value;

use super::adapt;
use super::providers::Route;
use super::responder::ModelCall;
use crate::record::Message;
use crate::support::json::{self, items};
use crate::wire::RequestOptions;

/// The conversation of the latest request.
#[derive(Default)]
pub(super) struct EncodedHistory {
    /// The items of a JSON list, each followed by a comma.
    text: String,
    count: usize,
    /// Tells whether a request goes on from these messages, or belongs to another conversation.
    last: Option<Arc<Message>>,
}

impl EncodedHistory {
    pub(super) fn body(
        &mut self,
        model_call: ModelCall<'_>,
        route: &Route,
        options: &RequestOptions,
        extra: Option<&Value>,
    ) -> String {
        let list = route.wire.list_field();
        let tools = adapt::tools(&model_call.request.tools, route, model_call.recorder);
        let mut frame = route.wire.frame(model_call.request, &tools, options);
        if let Some(Value::Object(extra)) = extra {
            json::merge(&mut frame, extra);
            if extra.contains_key(list) {
                return frame.to_string();
            }
        }
        self.catch_up(model_call, route, options);

        let head = frame.as_object_mut().and_then(|fields| fields.shift_remove(list));
        let mut body = format!("{{\"{list}\":[");
        for item in items(&head.unwrap_or_default()) {
            body += &item.to_string();
            body.push(',');
        }
        let others = frame.to_string();
        body.reserve(self.text.len() + others.len() + 1);
        body += &self.text;
        if body.ends_with(',') {
            body.pop();
        }
        body += if others == "{}" { "]" } else { "]," };
        body + &others[1..]
    }

    fn catch_up(&mut self, model_call: ModelCall<'_>, route: &Route, options: &RequestOptions) {
        let messages = &model_call.request.messages;
        if !self.is_continued_by(messages) {
            *self = Self::default();
        }
        let news = adapt::history(
            &messages[self.count..],
            &model_call.request.tools,
            route,
            options,
            model_call.recorder,
        );
        for item in route.wire.conversation(&news, options) {
            self.text += &item.to_string();
            self.text.push(',');
        }
        self.count = messages.len();
        self.last = messages.last().cloned();
    }

    /// Formats merge neighbours of one role, so the new part has to be a reply with calls, after a turn of ours.
    fn is_continued_by(&self, messages: &[Arc<Message>]) -> bool {
        let (Some(last), Some([same, next, ..])) =
            (&self.last, messages.get(self.count.saturating_sub(1)..))
        else {
            return false;
        };
        let is_reply = matches!(&**next, Message::Assistant(reply) if !reply.calls.is_empty());
        Arc::ptr_eq(last, same) && last.role() != "assistant" && is_reply
    }
}
