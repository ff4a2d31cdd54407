//! A Chat reply as server-sent events: taken apart, and put together again.

use serde_json::{Value, json};

use crate::support::json::{Object, compact, items, text, with};
use crate::wire::encoding::nonblank;
use crate::wire::finish;
use crate::wire::outgoing::{OutgoingReply, fragments};
use crate::wire::partial::{PartialReply, append, overlay};

pub(crate) fn events(outgoing: &OutgoingReply<'_>, body: &Value) -> Vec<Value> {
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
    events.extend(outgoing.incoming.wants_usage.then_some(shell));
    events.push(json!("[DONE]"));
    events
}

pub(crate) fn take_event(reply: &mut PartialReply, chunk: &Value) {
    overlay(
        &mut reply.fields,
        &json!({"id": chunk["id"], "model": chunk["model"], "usage": chunk["usage"]}),
    );
    for choice in items(&chunk["choices"]) {
        let place = choice["index"].as_u64().unwrap_or(0);
        if place == 0 || !reply.wants_alternatives {
            take_choice(reply, place, choice);
        }
    }
}

fn take_choice(reply: &mut PartialReply, place: u64, choice: &Value) {
    let delta = &choice["delta"];
    append(&mut reply.message, "content", &delta["content"]);
    append(&mut reply.message, "refusal", &delta["refusal"]);
    // Chat's first form of a call.
    let old = &delta["function_call"];
    let says_something =
        [&old["name"], &old["arguments"]].iter().any(|part| !text(part).is_empty());
    let old = (says_something && items(&delta["tool_calls"]).is_empty())
        .then(|| json!({"function": old}));
    for fragment in items(&delta["tool_calls"]).iter().chain(&old) {
        // Some hosts give every call the same index, or none, and tell them apart by id alone.
        let index = &json!([place, fragment["index"]]);
        let id = text(&fragment["id"]);
        let call = reply.part(index);
        if !id.is_empty() && call.get("id").is_some_and(|known| known != id) {
            reply.parts.push((index.clone(), Object::new()));
        }
        let call = reply.part(index);
        let custom = fragment.get("custom").filter(|custom| custom.is_object());
        let function = custom.unwrap_or(&fragment["function"]);
        for (field, value) in [("id", id), ("name", text(&function["name"]))] {
            if !value.is_empty() {
                call.insert(field.into(), value.into());
            }
        }
        append(call, "arguments", &function["arguments"]);
        append(call, "input", &function["input"]);
    }
    if let Some(stop) = nonblank(text(&choice["finish_reason"])) {
        let so_far = reply.fields.entry("finish_reason").or_insert(Value::Null);
        *so_far = json!(finish::graver(text(so_far), stop));
        reply.concluded = true;
    }
}

/// The body that the plain form of the reply would have had.
pub(crate) fn into_body(mut reply: PartialReply) -> Value {
    let calls = std::mem::take(&mut reply.parts).into_iter().map(|(_, mut call)| {
        let kind = if call.contains_key("input") { "custom" } else { "function" };
        json!({"id": call.remove("id"), kind: call})
    });
    reply.message.insert("tool_calls".into(), calls.collect());
    let choice =
        json!({"message": reply.message, "finish_reason": reply.fields.remove("finish_reason")});
    reply.fields.insert("choices".into(), json!([choice]));
    reply.fields.into()
}
