//! Prompts, replies and results, in the shapes that the GenAI conventions give messages.

use serde_json::{Value, json};

use crate::record::{Call, Finish, Message, Reply, ToolResult};

pub(super) fn text_parts(words: &str) -> Vec<Value> {
    Vec::from_iter((!words.is_empty()).then(|| json!({"type": "text", "content": words})))
}

pub(super) fn arguments(call: &Call) -> Value {
    call.malformed.as_deref().map_or_else(|| call.arguments.clone().into(), Value::from)
}

pub(super) fn input(message: &Message) -> Value {
    let parts = match message {
        Message::Assistant(reply) => parts_of(reply),
        Message::Tool(ToolResult { call_id, text, .. }) => {
            vec![json!({"type": "tool_call_response", "id": call_id, "response": text})]
        }
        other => text_parts(other.content()),
    };
    json!({"role": message.role(), "parts": parts})
}

pub(super) fn output(reply: &Reply) -> Value {
    json!([{"role": "assistant", "parts": parts_of(reply), "finish_reason": finish_reason(reply)}])
}

pub(super) fn finish_reason(reply: &Reply) -> &'static str {
    match reply.finish {
        Finish::Truncated => "length",
        Finish::Refused => "content_filter",
        Finish::MalformedCall => "error",
        Finish::Complete | Finish::Paused if reply.calls.is_empty() => "stop",
        Finish::Complete | Finish::Paused => "tool_call",
    }
}

fn parts_of(reply: &Reply) -> Vec<Value> {
    let thinking = (!reply.thinking.is_empty())
        .then(|| json!({"type": "reasoning", "content": reply.thinking}));
    let calls = reply.calls.iter().map(|call| {
        json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments(call)})
    });
    thinking
        .into_iter()
        .chain(text_parts(&reply.commentary))
        .chain(text_parts(&reply.text))
        .chain(calls)
        .collect()
}
