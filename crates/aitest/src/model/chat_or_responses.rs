//! Which of OpenAI's two formats a provider gets when its `api` is unset.

use serde_json::{Value, json};

use super::endpoint::Endpoint;
use crate::support::json::{Object, items};
use crate::support::text::regex;

/// Whether OpenAI itself is known to refuse this model's tools on Chat: from GPT-5.6 on.
pub(super) fn is_known_to_need_responses(endpoint: &Endpoint) -> bool {
    let host = endpoint.url.host_str().unwrap_or_default();
    (host == "api.openai.com" || host.ends_with(".api.openai.com"))
        && regex!(r"^(ft:)?gpt-(5\.([6-9]|\d\d)|[6-9])").is_match(&endpoint.route.model)
}

pub(super) fn asks_for_responses(complaint: &str) -> bool {
    complaint.contains("v1/responses")
        && regex!(r"(?i)function tools .*not supported|only supported in").is_match(complaint)
}

/// An `extra_body` in the terms of Responses, and the fields that have no counterpart there.
pub(super) fn for_responses(extra: &Value) -> (Value, Vec<String>) {
    let (mut translated, mut dropped) = (Object::new(), Vec::new());
    for (name, value) in extra.as_object().into_iter().flatten() {
        let (name, value) = match name.as_str() {
            // There is nothing of these to remove from a request.
            "reasoning_effort" | "verbosity" if value.is_null() => continue,
            "response_format" if value.is_null() => ("text", Value::Null),
            "reasoning_effort" => ("reasoning", json!({"effort": value})),
            "verbosity" => ("text", json!({"verbosity": value})),
            "response_format" => ("text", json!({"format": flattened(value, "json_schema")})),
            "max_tokens" | "max_completion_tokens" => ("max_output_tokens", value.clone()),
            "tool_choice" => ("tool_choice", flattened(value, "function")),
            "tools" if value.is_array() => {
                ("tools", items(value).iter().map(|tool| flattened(tool, "function")).collect())
            }
            "audio" | "frequency_penalty" | "function_call" | "functions" | "logit_bias"
            | "logprobs" | "messages" | "modalities" | "n" | "prediction" | "presence_penalty"
            | "seed" | "stop" | "web_search_options" => {
                dropped.extend((!value.is_null()).then(|| name.clone()));
                continue;
            }
            other => (other, value.clone()),
        };
        match (translated.get_mut(name), value) {
            (Some(Value::Object(earlier)), Value::Object(more)) => earlier.extend(more),
            (_, value) => drop(translated.insert(name.to_owned(), value)),
        }
    }
    (translated.into(), dropped)
}

pub(super) fn is_written_for_chat(extra: &Value) -> bool {
    for_responses(extra).0 != *extra
}

/// Chat nests the fields of a tool or a format under its type, and Responses does not.
fn flattened(given: &Value, kind: &str) -> Value {
    let mut flat = given.clone();
    if let Some(fields) = flat.as_object_mut()
        && let Some(Value::Object(inner)) = fields.shift_remove(kind)
    {
        fields.extend(inner);
    }
    flat
}
