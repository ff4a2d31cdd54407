//! Reads an agent's Messages request, and writes the reply or an error.

use serde_json::{Value, json};

use crate::Result;
use crate::record::{Finish, Message};
use crate::support::json::items;
use crate::wire::incoming::{answered, asked, content, listed, spoken};
use crate::wire::outgoing::OutgoingReply;

pub(crate) fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let mut messages = vec![Message::System { text: content(&body["system"]).0 }];
    messages.extend(listed(body, "messages", |given| {
        let blocks =
            |kind| items(&given["content"]).iter().filter(move |block| block["type"] == kind);
        let results = blocks("tool_result").map(|block| {
            answered(&block["tool_use_id"], &block["content"], block["is_error"] == true)
        });
        let mut messages: Vec<Message> = results.collect();
        let mut own = spoken(given)?;
        if let Message::Assistant(reply) = &mut own {
            reply.calls = blocks("tool_use")
                .map(|block| asked(&block["id"], &block["name"], &block["input"]))
                .collect();
        }
        if messages.is_empty() || !own.in_full().is_empty() {
            messages.push(own);
        }
        Some(messages)
    })?);
    Ok(messages)
}

/// Writes each reference to a deferred tool as that tool's name.
pub(crate) fn name_references(body: &mut Value) {
    fn list<'v>(of: &'v mut Value, field: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
        of.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
    }
    let blocks = list(body, "messages").flat_map(|message| list(message, "content"));
    for part in blocks
        .flat_map(|block| list(block, "content"))
        .filter(|part| part["type"] == "tool_reference")
    {
        *part = part["tool_name"].take();
    }
}

pub(crate) fn body(outgoing: &OutgoingReply<'_>) -> Value {
    let reply = outgoing.reply;
    let said = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    let calls = reply.calls.iter().map(|call| {
        json!({
            "type": "tool_use",
            "id": call.id,
            "name": call.name,
            "input": call.arguments,
        })
    });
    let usage = reply.usage.unwrap_or_default();
    json!({
        "id": format!("msg_{}", outgoing.serial),
        "type": "message",
        "role": "assistant",
        "model": outgoing.incoming.model,
        "content": said.into_iter().chain(calls).collect::<Value>(),
        "stop_reason": match reply.finish {
            Finish::Truncated => "max_tokens",
            Finish::Refused => "refusal",
            Finish::Paused => "pause_turn",
            Finish::Complete if reply.calls.is_empty() => "end_turn",
            _ => "tool_use",
        },
        "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    })
}

pub(crate) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        504 => "timeout_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": null})
}

pub(crate) fn models(model: &str) -> Value {
    let entry = json!({
        "type": "model",
        "id": model,
        "display_name": model,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
    });
    json!({"data": [entry], "has_more": false, "first_id": model, "last_id": model})
}
