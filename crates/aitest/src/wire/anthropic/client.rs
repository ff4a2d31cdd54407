//! Writes a Messages request, and reads its reply.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::record::{Image, Message, Request, ToolInfo, Usage};
use crate::support::json::{compact, items, text};
use crate::wire::decoded::{Decoded, calls_in, stop_details, tokens};
use crate::wire::encoding::{alternating, nonblank, nonempty};
use crate::wire::options::RequestOptions;

/// The format requires a limit, and every Claude model accepts this one.
const DEFAULT_MAX_TOKENS: u32 = 4096;

pub(crate) fn frame(request: &Request, tools: &[ToolInfo], options: &RequestOptions) -> Value {
    let tools = tools.iter().map(|tool| {
        compact(json!({
            "name": tool.name,
            "description": nonblank(&tool.description),
            "input_schema": tool.input_schema,
        }))
    });
    let on_vertex = options.on_vertex;
    json!({
        "model": (!on_vertex).then_some(&options.model),
        "anthropic_version": on_vertex.then_some("vertex-2023-10-16"),
        "max_tokens": options.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
        "temperature": options.temperature,
        "system": nonblank(request.system_prompt()),
        "tools": nonempty(tools.collect()),
        "output_config": options.schema(request).map(|schema| json!({"format": {"type": "json_schema", "schema": schema}})),
    })
}

pub(crate) fn conversation(messages: &[Arc<Message>]) -> Vec<Value> {
    alternating(messages, "assistant", "content", blocks)
}

fn blocks(message: &Message) -> Vec<Value> {
    match message {
        Message::System { .. } => Vec::new(),
        Message::User { text, images } => content(text, images),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter();
            let calls = calls.map(|call| {
                json!({
                    "type": "tool_use",
                    "id": call.id,
                    "name": call.name,
                    "input": call.arguments,
                })
            });
            content(&reply.text, &[]).into_iter().chain(calls).collect()
        }
        Message::Tool(result) => {
            let words =
                nonblank(&result.text).unwrap_or(if result.is_error { "Error" } else { "" });
            vec![compact(json!({
                "type": "tool_result",
                "tool_use_id": result.call_id,
                "content": nonempty(content(words, &result.images)),
                "is_error": result.is_error.then_some(true),
            }))]
        }
    }
}

fn content(words: &str, images: &[Image]) -> Vec<Value> {
    let images = images.iter().map(|image| {
        json!({
            "type": "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image.base64},
        })
    });
    nonblank(words)
        .map(|words| json!({"type": "text", "text": words}))
        .into_iter()
        .chain(images)
        .collect()
}

pub(crate) fn decode(body: &Value) -> Decoded {
    let blocks = items(&body["content"]).iter();
    // Anthropic refuses the empty text blocks that it sends.
    let kept =
        blocks.filter(|block| block["type"] != "text" || nonblank(text(&block["text"])).is_some());
    let native: Value = kept.cloned().map(compact).collect();
    let (usage, details) = (&body["usage"], &body["stop_details"]);
    Decoded {
        text: items(&native)
            .iter()
            .filter(|block| block["type"] == "text")
            .map(|block| text(&block["text"]))
            .collect(),
        stop: text(&body["stop_reason"]).to_owned(),
        stop_details: stop_details(&details["category"], &details["explanation"]),
        calls: calls_in(
            &native,
            |block| (block["type"] == "tool_use").then_some(""),
            ["id", "name", "input"],
        ),
        usage: usage["input_tokens"].is_number().then(|| Usage {
            input: tokens(&usage["input_tokens"]),
            cache_read: tokens(&usage["cache_read_input_tokens"]),
            cache_write: tokens(&usage["cache_creation_input_tokens"]),
            output: tokens(&usage["output_tokens"]),
            reasoning: tokens(&usage["output_tokens_details"]["thinking_tokens"]),
        }),
        native,
        ..Decoded::default()
    }
}
