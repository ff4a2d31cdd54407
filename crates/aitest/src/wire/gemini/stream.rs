//! A generateContent reply as server-sent events: taken apart, and put together again.

use serde_json::{Value, json};

use crate::support::json::{items, with};
use crate::wire::outgoing::{OutgoingReply, fragments};
use crate::wire::partial::{PartialReply, overlay};

pub(crate) fn events(outgoing: &OutgoingReply<'_>, body: &Value) -> Vec<Value> {
    let candidate = &body["candidates"][0];
    let mut pieces: Vec<Value> =
        fragments(&outgoing.reply.text).map(|words| json!([{"text": words}])).collect();
    let calls = items(&candidate["content"]["parts"])
        .iter()
        .filter(|part| part["functionCall"].is_object());
    pieces.extend(Some(calls.cloned().collect::<Value>()).filter(|calls| !items(calls).is_empty()));
    let content = |parts: Value| json!({"index": 0, "content": {"role": "model", "parts": parts}});
    let last = with(candidate, content(pieces.pop().unwrap_or(json!([{"text": ""}]))));
    let earlier = pieces
        .into_iter()
        .map(|parts| json!({"responseId": body["responseId"], "candidates": [content(parts)]}));
    earlier.chain([with(body, json!({"candidates": [last]}))]).collect()
}

pub(crate) fn take_event(reply: &mut PartialReply, event: &Value) {
    overlay(&mut reply.fields, event);
    for candidate in items(&event["candidates"])
        .iter()
        .filter(|candidate| candidate["index"].as_u64().unwrap_or(0) == 0)
    {
        overlay(&mut reply.message, candidate);
        let parts = items(&candidate["content"]["parts"]).iter().filter_map(Value::as_object);
        reply.parts.extend(parts.map(|part| (Value::Null, part.clone())));
        reply.concluded |= candidate["finishReason"].is_string();
    }
    reply.concluded |= event["promptFeedback"]["blockReason"].is_string();
}

/// The body that the plain form of the reply would have had.
pub(crate) fn into_body(mut reply: PartialReply) -> Value {
    let parts: Value = reply.parts.into_iter().map(|(_, part)| Value::from(part)).collect();
    reply.message.insert("content".into(), json!({"role": "model", "parts": parts}));
    reply.fields.insert("candidates".into(), json!([reply.message]));
    reply.fields.into()
}
