//! Reads an agent's Chat request, and writes the reply or an error.

use serde_json::{Value, json};

use crate::Result;
use crate::record::{Finish, Message, Reply};
use crate::support::json::{items, text};
use crate::wire::custom_calls::chat_call_as_function;
use crate::wire::incoming::{answered, asked, content, listed, spoken};
use crate::wire::outgoing::{OutgoingReply, arguments_text, free_text};

pub(crate) fn messages(body: &Value) -> Result<Vec<Message>, String> {
    listed(body, "messages", |given| {
        Some(vec![match text(&given["role"]) {
            "assistant" => {
                let calls = items(&given["tool_calls"]).iter().map(chat_call_as_function);
                let calls = calls.map(|call| {
                    asked(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
                });
                Message::Assistant(Reply {
                    calls: calls.collect(),
                    ..Reply::new(content(&given["content"]).0)
                })
            }
            "tool" | "function" => answered(&given["tool_call_id"], &given["content"], false),
            _ => spoken(given)?,
        }])
    })
}

pub(crate) fn body(outgoing: &OutgoingReply<'_>) -> Value {
    let reply = outgoing.reply;
    let calls =
        reply.calls.iter().map(|call| match text(&outgoing.incoming.form_of(call)["type"]) {
            "custom" => json!({
                "id": call.id,
                "type": "custom",
                "custom": {"name": call.name, "input": free_text(call)},
            }),
            _ => json!({
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
            }),
        });
    let mut message = json!({"role": "assistant", "content": reply.text, "refusal": null});
    if !reply.calls.is_empty() {
        message["tool_calls"] = calls.collect();
        message["content"] = json!(Some(&reply.text).filter(|words| !words.is_empty()));
    }
    let finish_reason = match reply.finish {
        Finish::Truncated => "length",
        Finish::Refused => "content_filter",
        Finish::Complete | Finish::Paused if reply.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let usage = reply.usage.unwrap_or_default();
    json!({
        "id": format!("chatcmpl-{}", outgoing.serial),
        "object": "chat.completion",
        "created": outgoing.created,
        "model": outgoing.incoming.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": null}],
        "usage": {
            "prompt_tokens": usage.prompt(),
            "completion_tokens": usage.output,
            "total_tokens": usage.total(),
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    })
}

pub(crate) fn error(status: u16, message: &str) -> Value {
    let (kind, code) = match status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("rate_limit_error", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}

pub(crate) fn models(model: &str) -> Value {
    json!({"object": "list", "data": [{"id": model, "object": "model", "created": 0, "owned_by": "aitest"}]})
}
