//! Reads an agent's Responses request, and writes the reply or an error.

use serde_json::{Value, json};

use super::tools::{self, EXEC, IN_CODE};
use crate::Result;
use crate::record::{Call, Finish, Message, Reply};
use crate::support::json::{compact, items, text, with};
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
            "tool_search_output" if item["call_id"].is_string() => {
                let found =
                    items(&item["tools"]).iter().flat_map(tools::flattened).map(|tool| tool.name);
                Some(vec![answered(
                    &item["call_id"],
                    &Vec::from_iter(found).join("\n").into(),
                    false,
                )])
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
            call_item(call, incoming.form_of(call), &format!("{serial}{place}"))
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

/// `form` has the type of the call's tool, and for one in a namespace that and its name there.
fn call_item(call: &Call, form: &Value, serial: &str) -> Value {
    let name = form["name"].as_str().unwrap_or(&call.name);
    let item = match form["type"].as_str().unwrap_or("function") {
        IN_CODE => {
            json!({"type": "custom_tool_call", "id": format!("ctc_{serial}"), "name": EXEC, "input": tools::as_code(call)})
        }
        "tool_search" => json!({
            "type": "tool_search_call",
            "id": format!("tsc_{serial}"),
            "status": "completed",
            "execution": "client",
            "arguments": call.arguments,
        }),
        "function" => json!({
            "type": "function_call",
            "id": format!("fc_{serial}"),
            "status": "completed",
            "name": name,
            "arguments": arguments_text(call),
        }),
        "custom" => json!({
            "type": "custom_tool_call",
            "id": format!("ctc_{serial}"),
            "name": name,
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
    with(&item, compact(json!({"call_id": call.id, "namespace": form["namespace"]})))
}
