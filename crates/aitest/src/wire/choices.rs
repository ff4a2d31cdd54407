//! Joins a reply that a host has spread over several choices or candidates.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::chat::client::split_content;
use super::finish;
use crate::support::json::{items, text};

/// Whether a request asks for several replies to choose from. The first is then the reply.
pub(crate) fn wants_alternatives(request: &Value) -> bool {
    let counts = [&request["n"], &request["generationConfig"]["candidateCount"]];
    counts.iter().any(|count| count.as_u64().is_some_and(|count| count > 1))
}

/// The body with one choice that holds them all; `None` unless it has several.
pub(super) fn joined(body: &Value) -> Option<Value> {
    let mut body = ["choices", "candidates"]
        .iter()
        .any(|field| items(&body[field]).len() > 1)
        .then(|| body.clone())?;
    let all = |list: &[Value], pointer: &str| -> Value {
        list.iter().filter_map(|one| one.pointer(pointer)).flat_map(items).cloned().collect()
    };
    let worst_stop = |list: &[Value], field: &str| {
        let stops = list.iter().map(|one| text(&one[field]));
        json!(stops.reduce(finish::graver))
    };
    if let choices @ [_, _, ..] = items(&body["choices"]) {
        let mut message = json!({});
        for fields in choices.iter().rev().filter_map(|choice| choice["message"].as_object()) {
            for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                message[name] = value.clone();
            }
        }
        message["content"] = joined_content(choices);
        // A host may repeat a call in each choice.
        let mut calls = items(&all(choices, "/message/tool_calls")).to_vec();
        let mut seen = HashSet::new();
        calls.retain(|call| {
            let id = text(&call["id"]);
            id.is_empty() || seen.insert((id.to_owned(), call["function"].to_string()))
        });
        message["tool_calls"] = calls.into();
        let stop = worst_stop(choices, "finish_reason");
        body["choices"] = json!([{"message": message, "finish_reason": stop}]);
    } else {
        let candidates = items(&body["candidates"]);
        let parts = all(candidates, "/content/parts");
        let stop = worst_stop(candidates, "finishReason");
        body["candidates"] = json!([{"content": {"parts": parts}, "finishReason": stop}]);
    }
    Some(body)
}

fn joined_content(choices: &[Value]) -> Value {
    let (mut parts, mut texts) = (Vec::new(), Vec::new());
    for choice in choices {
        let (thoughts, said) = split_content(&choice["message"]["content"]);
        parts.extend(thoughts);
        texts.extend(Some(said).filter(|said| !said.is_empty()));
    }
    texts.dedup();
    if parts.is_empty() {
        return json!(texts.join("\n"));
    }
    parts.push(json!({"type": "text", "text": texts.join("\n")}));
    parts.into()
}
