//! A Responses reply as server-sent events: taken apart, and put together again.

use serde_json::{Value, json};

use crate::support::json::{items, text, with};
use crate::wire::outgoing::{OutgoingReply, fragments};
use crate::wire::partial::{PartialReply, append, overlay};

pub(crate) fn events(_: &OutgoingReply<'_>, body: &Value) -> Vec<Value> {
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

pub(crate) fn take_event(reply: &mut PartialReply, event: &Value) {
    let index = &event["output_index"];
    match text(&event["type"]) {
        "response.created" => overlay(&mut reply.fields, &json!({"id": event["response"]["id"]})),
        "response.output_item.added" | "response.output_item.done" => {
            overlay(reply.part(index), &event["item"])
        }
        "response.function_call_arguments.delta" => {
            append(reply.part(index), "arguments", &event["delta"])
        }
        "response.output_text.delta" => {
            if let Value::Array(content) = reply.part(index).entry("content").or_insert(json!([])) {
                content.push(json!({"text": event["delta"]}));
            }
        }
        "response.completed" | "response.incomplete" | "response.failed" => {
            overlay(&mut reply.fields, &event["response"]);
            reply.end();
        }
        _ => {}
    }
}

/// The body that the plain form of the reply would have had.
pub(crate) fn into_body(mut reply: PartialReply) -> Value {
    let streamed = reply.parts.into_iter().map(|(_, item)| Value::from(item));
    let output = reply.fields.entry("output").or_insert(Value::Null);
    if items(output).is_empty() {
        *output = streamed.collect();
    }
    reply.fields.into()
}
