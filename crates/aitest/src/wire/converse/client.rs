//! Writes a Converse request, and reads its reply.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::record::{Image, Message, Request, ToolInfo, Usage};
use crate::support::json::{compact, items, text};
use crate::support::text::regex;
use crate::wire::decoded::{Decoded, calls_in, stop_details, tokens};
use crate::wire::encoding::{alternating, flagged_text, nonblank, nonempty};
use crate::wire::options::RequestOptions;

pub(crate) fn frame(request: &Request, tools: &[ToolInfo], options: &RequestOptions) -> Value {
    let specification = |name: &str, description: &str, schema: &Value| {
        json!({"toolSpec": compact(json!({
            "name": name,
            "description": nonblank(description),
            "inputSchema": {"json": schema},
        }))})
    };
    let mut tools: Vec<Value> = tools
        .iter()
        .map(|tool| specification(&tool.name, &tool.description, &tool.input_schema))
        .collect();
    // Bedrock refuses a history with calls unless some tool is on offer.
    if tools.is_empty() && request.messages().any(|message| matches!(message, Message::Tool(_))) {
        tools.push(specification(
            "no_tools",
            "No tool is available. Do not call this.",
            &json!({"type": "object"}),
        ));
    }
    let config =
        compact(json!({"maxTokens": options.max_tokens, "temperature": options.temperature}));
    json!({
        "system": nonblank(request.system_prompt()).map(|words| json!([{"text": words}])),
        "toolConfig": nonempty(tools).map(|tools| json!({"tools": tools})),
        "inferenceConfig": (config != json!({})).then_some(config),
        "outputConfig": options.schema(request).map(|schema| json!({
            "textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"name": "answer", "schema": schema.to_string()}}},
        })),
    })
}

pub(crate) fn conversation(messages: &[Arc<Message>], options: &RequestOptions) -> Vec<Value> {
    // Only these models take a result's `status`, and some others refuse it.
    let takes_status = regex!(r"claude|nova").is_match(&options.model);
    alternating(messages, "assistant", "content", |message| blocks(message, takes_status))
}

fn blocks(message: &Message, takes_status: bool) -> Vec<Value> {
    match message {
        Message::System { .. } => Vec::new(),
        Message::User { text, images } => content(text, images),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter();
            let calls = calls.map(|call| json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments}}));
            content(&reply.text, &[]).into_iter().chain(calls).collect()
        }
        Message::Tool(result) => {
            let words = if takes_status { result.text.clone() } else { flagged_text(result) };
            let content = nonempty(content(&words, &result.images))
                .unwrap_or_else(|| content("(no output)", &[]));
            let status = (result.is_error && takes_status).then_some("error");
            vec![json!({"toolResult": compact(json!({
                "toolUseId": result.call_id,
                "content": content,
                "status": status,
            }))})]
        }
    }
}

fn content(words: &str, images: &[Image]) -> Vec<Value> {
    let images = images.iter().map(|image| {
        json!({"image": {"format": image.media_type.trim_start_matches("image/"), "source": {"bytes": image.base64}}})
    });
    nonblank(words).map(|words| json!({"text": words})).into_iter().chain(images).collect()
}

pub(crate) fn decode(body: &Value) -> Decoded {
    let blocks = items(&body["output"]["message"]["content"]).iter();
    let native: Value = blocks
        .filter(|block| block["text"].as_str().is_none_or(|t| nonblank(t).is_some()))
        .cloned()
        .collect();
    let usage = &body["usage"];
    Decoded {
        text: items(&native).iter().map(|block| text(&block["text"])).collect(),
        stop: text(&body["stopReason"]).to_owned(),
        stop_details: match &body["additionalModelResponseFields"]["stop_details"] {
            Value::Null => text(&body["stopReason"]).to_owned(),
            details => stop_details(&details["category"], &details["explanation"]),
        },
        calls: calls_in(
            &native,
            |block| block["toolUse"].is_object().then_some("/toolUse"),
            ["toolUseId", "name", "input"],
        ),
        usage: usage["inputTokens"].is_number().then(|| Usage {
            input: tokens(&usage["inputTokens"]),
            cache_read: tokens(&usage["cacheReadInputTokens"]),
            cache_write: tokens(&usage["cacheWriteInputTokens"]),
            output: tokens(&usage["outputTokens"]),
            reasoning: 0,
        }),
        native,
        ..Decoded::default()
    }
}
