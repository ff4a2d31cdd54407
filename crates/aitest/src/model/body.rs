//! A request's body. Each request repeats the conversation and the tools, which are encoded only once.

use std::sync::Arc;

use serde_json::Value;

use super::adapt;
use super::providers::Route;
use super::responder::ModelCall;
use crate::record::{Message, ToolInfo};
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
    frame: Option<EncodedFrame>,
}

/// What stands before and after the conversation.
struct EncodedFrame {
    start: String,
    end: String,
    tools: Arc<[ToolInfo]>,
}

impl EncodedFrame {
    fn new(mut fields: Value, list: &str, tools: Arc<[ToolInfo]>) -> Self {
        let head = fields.as_object_mut().and_then(|fields| fields.shift_remove(list));
        let mut start = format!("{{\"{list}\":[");
        start.extend(items(&head.unwrap_or_default()).iter().map(|item| format!("{item},")));
        let others = fields.to_string();
        let end = format!("]{}{}", if others == "{}" { "" } else { "," }, &others[1..]);
        Self { start, end, tools }
    }
}

impl EncodedHistory {
    pub(super) fn body(
        &mut self,
        model_call: ModelCall<'_>,
        route: &Route,
        options: &RequestOptions,
        extra: Option<&Value>,
    ) -> String {
        let ModelCall { request, recorder, .. } = model_call;
        if !self.is_continued_by(&request.messages) {
            *self = Self::default();
        }
        // With no tools on offer, a format may have to make some up from the conversation.
        let kept = self
            .frame
            .take()
            .filter(|kept| Arc::ptr_eq(&kept.tools, &request.tools) && !request.tools.is_empty());
        let frame = match kept {
            Some(frame) => frame,
            None => {
                let list = route.wire.list_field();
                let tools = adapt::tools(&request.tools, route, recorder);
                let mut fields = route.wire.frame(request, &tools, options);
                if let Some(Value::Object(extra)) = extra {
                    json::merge(&mut fields, extra);
                    if extra.contains_key(list) {
                        return fields.to_string();
                    }
                }
                EncodedFrame::new(fields, list, request.tools.clone())
            }
        };
        self.catch_up(model_call, route, options);

        let mut body = String::with_capacity(frame.start.len() + self.text.len() + frame.end.len());
        body.extend([&*frame.start, &self.text]);
        if body.ends_with(',') {
            body.pop();
        }
        body + &self.frame.insert(frame).end
    }

    fn catch_up(&mut self, model_call: ModelCall<'_>, route: &Route, options: &RequestOptions) {
        let messages = &model_call.request.messages;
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
