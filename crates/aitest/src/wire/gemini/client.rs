//! Writes a generateContent request, and reads its reply.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::record::{Image, Message, Reply, Request, ToolInfo};
use crate::support::json::{compact, items, text};
use crate::wire::decoded::{Decoded, calls_in, inclusive_usage, stop_details, tokens};
use crate::wire::encoding::{alternating, nonblank, nonempty};
use crate::wire::options::RequestOptions;

/// Google's documented stand-in for a call that no Gemini model made, such as a scripted one.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";

pub(crate) fn frame(request: &Request, tools: &[ToolInfo], options: &RequestOptions) -> Value {
    let declarations = tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.input_schema})
    });
    let config = compact(json!({
        "temperature": options.temperature,
        "maxOutputTokens": options.max_tokens,
        "responseMimeType": options.schema(request).map(|_| "application/json"),
        "responseJsonSchema": options.schema(request),
    }));
    json!({
        "systemInstruction": nonblank(request.system_prompt()).map(|words| json!({"parts": [{"text": words}]})),
        "tools": nonempty(declarations.collect()).map(|all| json!([{"functionDeclarations": all}])),
        "generationConfig": (config != json!({})).then_some(config),
    })
}

pub(crate) fn conversation(messages: &[Arc<Message>]) -> Vec<Value> {
    let given = given_calls(messages);
    let mut contents = alternating(messages, "model", "parts", |message| parts(message, &given));
    for parts in contents
        .iter_mut()
        .filter(|turn| turn["role"] == "user")
        .filter_map(|turn| turn["parts"].as_array_mut())
    {
        parts.sort_by_key(|part| part.get("functionResponse").is_none());
    }
    contents
}

/// Gemini's own form of each call that it made, by our id.
fn given_calls(messages: &[Arc<Message>]) -> HashMap<&str, &Value> {
    let mut given = HashMap::new();
    for message in messages {
        if let Message::Assistant(Reply { calls, native: Some(native), .. }) = &**message {
            let parts = items(&native.data).iter().map(|part| &part["functionCall"]);
            let ids = calls.iter().map(|call| call.id.as_str());
            given.extend(ids.zip(parts.filter(|call| call.is_object())));
        }
    }
    given
}

fn parts(message: &Message, given: &HashMap<&str, &Value>) -> Vec<Value> {
    match message {
        Message::System { .. } => Vec::new(),
        Message::User { text, images } => content(text, images),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                json!({
                    "functionCall": {"name": call.name, "args": call.arguments},
                    "thoughtSignature": UNSIGNED,
                })
            });
            content(&reply.text, &[]).into_iter().chain(calls).collect()
        }
        Message::Tool(result) => {
            // A result repeats the name as Gemini wrote it, and an id only if Gemini gave one.
            let call = given.get(&*result.call_id).copied().unwrap_or(&Value::Null);
            let response = compact(json!({
                "id": nonblank(text(&call["id"])),
                "name": nonblank(text(&call["name"])).unwrap_or(&result.name),
                "response": {if result.is_error { "error" } else { "output" }: result.text},
            }));
            std::iter::once(json!({"functionResponse": response}))
                .chain(content("", &result.images))
                .collect()
        }
    }
}

fn content(words: &str, images: &[Image]) -> Vec<Value> {
    let images = images
        .iter()
        .map(|image| json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}}));
    nonblank(words).map(|words| json!({"text": words})).into_iter().chain(images).collect()
}

pub(crate) fn decode(body: &Value) -> Decoded {
    let candidate = &body["candidates"][0];
    let native: Value = items(&candidate["content"]["parts"])
        .iter()
        .filter(|part| **part != json!({"text": ""}))
        .cloned()
        .collect();
    let feedback = &body["promptFeedback"];
    let blocked = feedback["blockReason"].as_str().map(|_| "refusal");
    let usage = &body["usageMetadata"];
    let thoughts = tokens(&usage["thoughtsTokenCount"]);
    let output = tokens(&usage["candidatesTokenCount"]).saturating_add(thoughts);
    let mut counted = inclusive_usage(
        &usage["promptTokenCount"],
        tokens(&usage["cachedContentTokenCount"]),
        0,
        output,
        thoughts,
    );
    if let Some(counted) = &mut counted {
        counted.input = counted.input.saturating_add(tokens(&usage["toolUsePromptTokenCount"]));
    }
    Decoded {
        text: items(&native)
            .iter()
            .filter(|part| part["thought"] != true)
            .map(|part| text(&part["text"]))
            .collect(),
        stop: blocked.unwrap_or(text(&candidate["finishReason"])).to_owned(),
        stop_details: match blocked {
            Some(_) => stop_details(&feedback["blockReason"], &feedback["blockReasonMessage"]),
            None => stop_details(&candidate["finishReason"], &candidate["finishMessage"]),
        },
        calls: calls_in(
            &native,
            |part| part["functionCall"].is_object().then_some("/functionCall"),
            ["id", "name", "args"],
        ),
        usage: counted,
        native,
        ..Decoded::default()
    }
}
