//! Reads an agent's Responses request, and writes the reply or an error.

use serde_json::{Value, json};

use crate::Result;
use crate::record::{Call, Finish, Message, Reply};
use crate::support::json::{text, with};
use crate::wire::custom_calls::item_as_function;
use crate::wire::incoming::{answered, asked, listed, spoken};
use crate::wire::outgoing::{OutgoingReply, arguments_text, free_text};

pub(crate) fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let given = match &body["input"] {
        Value::String(prompt) => vec![Message::user(prompt)],
        _ => listed(body, "input", |item| match text(&item["type"]) {
            "" | "message" if item["id"].is_null() || !item["role"].is_null() => {
                Some(vec![spoken(item)?])
            }
            kind if kind.ends_with("_call_output") => {
                Some(vec![answered(&item["call_id"], &item["output"], false)])
            }
            // This leaves out reasoning, references, and the work of tools that the provider hosts.
            _ => {
                let call = item_as_function(item)
                    .map(|call| asked(&call["call_id"], &call["name"], &call["arguments"]));
                Some(Vec::from_iter(call.map(|call| Message::Assistant(call.into()))))
            }
        })?,
    };
    let mut messages = vec![Message::System { text: text(&body["instructions"]).to_owned() }];
    for message in given {
        // The items of one reply follow each other.
        match (messages.last_mut(), message) {
            (Some(Message::Assistant(reply)), Message::Assistant(Reply { text, calls, .. })) => {
                reply.text += &text;
                reply.calls.extend(calls);
            }
            (_, message) => messages.push(message),
        }
    }
    Ok(messages)
}

pub(crate) fn body(outgoing: &OutgoingReply<'_>) -> Value {
    let OutgoingReply { incoming, reply, serial, created } = outgoing;
    let message = |id: String, words: &str| {
        let part = json!({"type": "output_text", "text": words, "annotations": [], "logprobs": []});
        json!({"type": "message", "id": id, "status": "completed", "role": "assistant", "content": [part]})
    };
    let remark = (!reply.commentary.is_empty()).then(|| {
        with(&message(format!("msg_{serial}0"), &reply.commentary), json!({"phase": "commentary"}))
    });
    let said = (!reply.text.is_empty() || (reply.calls.is_empty() && remark.is_none()))
        .then(|| message(format!("msg_{serial}"), &reply.text));
    let calls =
        reply.calls.iter().enumerate().map(|(place, call)| {
            call_item(call, incoming.kind_of(call), &format!("{serial}{place}"))
        });
    let incomplete = match reply.finish {
        Finish::Truncated => Some(json!({"reason": "max_output_tokens"})),
        Finish::Refused => Some(json!({"reason": "content_filter"})),
        _ => None,
    };
    let usage = reply.usage.unwrap_or_default();
    json!({
        "id": format!("resp_{serial}"),
        "object": "response",
        "created_at": created,
        "model": incoming.model,
        "status": if incomplete.is_some() { "incomplete" } else { "completed" },
        "error": null,
        "incomplete_details": incomplete,
        "previous_response_id": incoming.previous,
        "output": remark.into_iter().chain(said).chain(calls).collect::<Value>(),
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.prompt(),
            "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.total(),
        },
    })
}

/// `kind` is the type of the call's tool.
fn call_item(call: &Call, kind: &str, serial: &str) -> Value {
    let item = match kind {
        "function" => json!({
            "type": "function_call",
            "id": format!("fc_{serial}"),
            "status": "completed",
            "name": call.name,
            "arguments": arguments_text(call),
        }),
        "custom" => json!({
            "type": "custom_tool_call",
            "id": format!("ctc_{serial}"),
            "name": call.name,
            "input": free_text(call),
        }),
        _ => with(
            &json!(call.arguments),
            json!({
                "type": format!("{}_call", call.name),
                "id": format!("item_{serial}"),
                "status": "completed",
            }),
        ),
    };
    with(&item, json!({"call_id": call.id}))
}
