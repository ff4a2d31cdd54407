//! OpenAI Responses.

use serde_json::{Value, json};

use super::{
    Outgoing, answered, arguments_text, asked, fragments, free_text, listed, spoken, with,
};
use crate::model::custom::item_as_function;
use crate::record::{Call, Finish, Message, Reply};
use crate::support::json::{items, text};

pub(super) fn messages(body: &Value) -> Result<Vec<Message>, String> {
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

pub(super) fn body(outgoing: &Outgoing<'_>) -> Value {
    let Outgoing { question, reply, serial, created } = outgoing;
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
            call_item(call, question.kind_of(call), &format!("{serial}{place}"))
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
        "model": question.model,
        "status": if incomplete.is_some() { "incomplete" } else { "completed" },
        "error": null,
        "incomplete_details": incomplete,
        "previous_response_id": question.previous,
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

pub(super) fn events(_: &Outgoing<'_>, body: &Value) -> Vec<Value> {
    let begun = with(
        body,
        json!({"status": "in_progress", "incomplete_details": null, "output": [], "usage": null}),
    );
    let mut events =
        vec![("created", json!({"response": begun})), ("in_progress", json!({"response": begun}))];
    for (index, item) in items(&body["output"]).iter().enumerate() {
        let within = json!({"output_index": index, "item_id": item["id"]});
        let (emptied, steps) = match text(&item["type"]) {
            "message" => (
                json!({"content": [], "status": "in_progress"}),
                text_steps(&item["content"][0], &within),
            ),
            "function_call" => (
                json!({"arguments": "", "status": "in_progress"}),
                call_steps(item, "arguments", &within),
            ),
            "custom_tool_call" => (json!({"input": ""}), call_steps(item, "input", &within)),
            _ => (json!({"status": "in_progress"}), Vec::new()),
        };
        events.push((
            "output_item.added",
            json!({"output_index": index, "item": with(item, emptied)}),
        ));
        events.extend(steps);
        events.push(("output_item.done", json!({"output_index": index, "item": item})));
    }
    events.push((text(&body["status"]), json!({"response": body})));
    let numbered = events.into_iter().enumerate();
    numbered
        .map(|(number, (kind, fields))| {
            with(&json!({"type": format!("response.{kind}"), "sequence_number": number}), fields)
        })
        .collect()
}

fn text_steps(part: &Value, within: &Value) -> Vec<(&'static str, Value)> {
    let within = with(within, json!({"content_index": 0}));
    let mut steps = vec![("content_part.added", json!({"part": with(part, json!({"text": ""}))}))];
    steps.extend(
        fragments(text(&part["text"]))
            .map(|words| ("output_text.delta", json!({"delta": words, "logprobs": []}))),
    );
    steps.push(("output_text.done", json!({"text": part["text"], "logprobs": []})));
    steps.push(("content_part.done", json!({"part": part})));
    steps.into_iter().map(|(kind, fields)| (kind, with(&within, fields))).collect()
}

/// `field` is where the call has what the model wrote.
fn call_steps(call: &Value, field: &str, within: &Value) -> Vec<(&'static str, Value)> {
    let (delta, done) = match field {
        "input" => ("custom_tool_call_input.delta", "custom_tool_call_input.done"),
        _ => ("function_call_arguments.delta", "function_call_arguments.done"),
    };
    let deltas = fragments(text(&call[field])).map(|part| (delta, json!({"delta": part})));
    let steps = deltas.chain([(done, json!({field: call[field]}))]);
    steps.map(|(kind, fields)| (kind, with(within, fields))).collect()
}
