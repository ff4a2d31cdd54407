//! Writes a Responses request, and reads its reply.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::record::{Image, Message, Reply, Request, ToolInfo, chat_text};
use crate::support::json::{self, items, text};
use crate::wire::decoded::{Decoded, calls_in, inclusive_usage, tokens};
use crate::wire::encoding::{flagged_text, nonblank, nonempty};
use crate::wire::options::RequestOptions;

pub(crate) fn frame(request: &Request, tools: &[ToolInfo], options: &RequestOptions) -> Value {
    let tools = tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.input_schema,
            // Strict mode would rewrite the schema that is under test.
            "strict": false,
        })
    });
    json!({
        "model": options.model,
        "instructions": nonblank(request.system_prompt()),
        "tools": nonempty(tools.collect()),
        "temperature": options.temperature,
        "max_output_tokens": options.max_tokens,
        "store": false,
        "include": options.encrypt_reasoning.then_some(["reasoning.encrypted_content"]),
        "text": options.schema(request).map(|schema| json!({
            "format": {"type": "json_schema", "name": "answer", "strict": true, "schema": schema},
        })),
    })
}

pub(crate) fn conversation(messages: &[Arc<Message>]) -> Vec<Value> {
    messages.iter().map(Arc::as_ref).flat_map(input).collect()
}

fn input(message: &Message) -> Vec<Value> {
    match message {
        Message::System { .. } => Vec::new(),
        Message::User { text, images } => {
            vec![json!({"role": "user", "content": content(text, images)})]
        }
        Message::Assistant(Reply { native: Some(native), .. }) => items(&native.data).to_vec(),
        Message::Assistant(reply) => {
            let said =
                nonblank(&reply.text).map(|words| json!({"role": "assistant", "content": words}));
            let calls = reply.calls.iter().map(|call| {
                let arguments = json!(call.arguments).to_string();
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
            });
            said.into_iter().chain(calls).collect()
        }
        Message::Tool(result) => {
            let output = content(&flagged_text(result), &result.images);
            vec![
                json!({"type": "function_call_output", "call_id": result.call_id, "output": output}),
            ]
        }
    }
}

fn content(words: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return json!(words);
    }
    let images = images.iter().map(
        |image| json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"}),
    );
    nonblank(words)
        .map(|words| json!({"type": "input_text", "text": words}))
        .into_iter()
        .chain(images)
        .collect()
}

pub(crate) fn decode(body: &Value) -> Decoded {
    let native: Value = items(&body["output"]).iter().cloned().map(json::compact).collect();
    let calls = calls_in(
        &native,
        |item| (item["type"] == "function_call").then_some(""),
        ["call_id", "name", "arguments"],
    );
    let messages = || items(&native).iter().filter(|item| item["type"] == "message");
    let refusal = messages()
        .flat_map(|item| items(&item["content"]))
        .find_map(|part| part["refusal"].as_str());
    // Words beside calls are no answer in any format, so there a phase changes nothing.
    let (remarks, said): (Vec<_>, Vec<_>) =
        messages().partition(|item| item["phase"] == "commentary" && calls.is_empty());
    let words = |item: &Value| chat_text(&item["content"]);
    let is_cut = items(&native).iter().any(|item| item["status"] == "incomplete");
    let stop = match body["incomplete_details"]["reason"].as_str() {
        _ if refusal.is_some() => "refusal",
        Some("content_filter") => "content_filter",
        Some(_) => "incomplete",
        None if is_cut && body["status"] == "completed" => "incomplete",
        None => text(&body["status"]),
    };
    let usage = &body["usage"];
    let details = &usage["input_tokens_details"];
    Decoded {
        text: refusal.map_or_else(|| said.into_iter().map(words).collect(), str::to_owned),
        commentary: remarks.into_iter().map(words).collect::<Vec<_>>().join("\n"),
        stop: stop.to_owned(),
        calls,
        usage: inclusive_usage(
            &usage["input_tokens"],
            tokens(&details["cached_tokens"]),
            tokens(&details["cache_write_tokens"]),
            tokens(&usage["output_tokens"]),
            tokens(&usage["output_tokens_details"]["reasoning_tokens"]),
        ),
        native,
        ..Decoded::default()
    }
}
