//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{
    Outgoing, answered, arguments_text, asked, content, fragments, free_text, listed, spoken, with,
};
use crate::model::custom::chat_call_as_function;
use crate::record::{Finish, Message, Reply};
use crate::support::json::{compact, items, text};

pub(super) fn messages(body: &Value) -> Result<Vec<Message>, String> {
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

pub(super) fn body(outgoing: &Outgoing<'_>) -> Value {
    let reply = outgoing.reply;
    let calls = reply.calls.iter().map(|call| match outgoing.question.kind_of(call) {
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
        "model": outgoing.question.model,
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

pub(super) fn events(outgoing: &Outgoing<'_>, body: &Value) -> Vec<Value> {
    let choice = &body["choices"][0];
    let mut deltas = vec![
        json!({"role": "assistant", "content": choice["message"]["content"].as_str().map(|_| "")}),
    ];
    deltas.extend(fragments(&outgoing.reply.text).map(|words| json!({"content": words})));
    for (index, call) in items(&choice["message"]["tool_calls"]).iter().enumerate() {
        let kind = text(&call["type"]);
        let field = if kind == "custom" { "input" } else { "arguments" };
        let opening =
            with(call, json!({"index": index, kind: {"name": call[kind]["name"], field: ""}}));
        let more = fragments(text(&call[kind][field]))
            .map(|part| json!({"index": index, kind: {field: part}}));
        deltas
            .extend(std::iter::once(opening).chain(more).map(|call| json!({"tool_calls": [call]})));
    }
    let shell = with(body, json!({"object": "chat.completion.chunk", "choices": []}));
    let chunk = |delta: Value, finish_reason: &Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
        compact(with(&shell, json!({"choices": [choice], "usage": null})))
    };
    let mut events: Vec<Value> =
        deltas.into_iter().map(|delta| chunk(delta, &Value::Null)).collect();
    events.push(chunk(json!({}), &choice["finish_reason"]));
    events.extend(outgoing.question.wants_usage.then_some(shell));
    events.push(json!("[DONE]"));
    events
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let (kind, code) = match status {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("rate_limit_error", Some("rate_limit_exceeded")),
        500.. => ("server_error", None),
        _ => ("invalid_request_error", None),
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}

pub(super) fn models(model: &str) -> Value {
    json!({"object": "list", "data": [{"id": model, "object": "model", "created": 0, "owned_by": "aitest"}]})
}
