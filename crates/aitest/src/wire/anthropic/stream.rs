//! A Messages reply as server-sent events: taken apart, and put together again.

use serde_json::{Value, json};

use crate::support::json::{items, text, with};
use crate::wire::outgoing::{OutgoingReply, arguments_text, fragments};
use crate::wire::partial::{PartialReply, append, overlay};

pub(crate) fn events(outgoing: &OutgoingReply<'_>, body: &Value) -> Vec<Value> {
    let nothing_yet = with(&body["usage"], json!({"output_tokens": 0}));
    let begun = with(body, json!({"content": [], "stop_reason": null, "usage": nothing_yet}));
    let mut events = vec![json!({"type": "message_start", "message": begun})];
    let mut arguments = outgoing.reply.calls.iter().map(arguments_text);
    for (index, block) in items(&body["content"]).iter().enumerate() {
        let (emptied, kind, field, whole) = match text(&block["type"]) {
            "text" => (json!({"text": ""}), "text_delta", "text", outgoing.reply.text.clone()),
            _ => (
                json!({"input": {}}),
                "input_json_delta",
                "partial_json",
                arguments.next().unwrap_or_default(),
            ),
        };
        events.push(json!({
            "type": "content_block_start",
            "index": index,
            "content_block": with(block, emptied),
        }));
        events.extend(fragments(&whole).map(|part| {
            json!({
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": kind, field: part},
            })
        }));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": body["stop_reason"], "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": body["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}

pub(crate) fn take_event(reply: &mut PartialReply, event: &Value) {
    let index = &event["index"];
    let delta = &event["delta"];
    match text(&event["type"]) {
        "message_start" => overlay(&mut reply.fields, &event["message"]),
        "content_block_start" => overlay(reply.part(index), &event["content_block"]),
        "content_block_delta" => {
            append(reply.part(index), "text", &delta["text"]);
            append(reply.part(index), "input", &delta["partial_json"]);
        }
        "message_delta" => {
            overlay(&mut reply.fields, delta);
            if let Value::Object(usage) = reply.fields.entry("usage").or_insert(json!({})) {
                overlay(usage, &event["usage"]);
            }
            reply.concluded |= !delta["stop_reason"].is_null();
        }
        "message_stop" => reply.end(),
        _ => {}
    }
}

/// The body that the plain form of the reply would have had.
pub(crate) fn into_body(mut reply: PartialReply) -> Value {
    let blocks = reply.parts.into_iter().map(|(_, block)| Value::from(block));
    reply.fields.insert("content".into(), blocks.collect());
    reply.fields.into()
}
