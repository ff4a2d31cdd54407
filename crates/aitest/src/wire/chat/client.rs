//! Writes a Chat request, and reads its reply.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::record::{Image, Message, Reply, Request, ToolInfo, chat_call, chat_text};
use crate::support::json::{self, compact, items, text};
use crate::support::text::regex;
use crate::wire::decoded::{Decoded, call_at, inclusive_usage, tokens};
use crate::wire::encoding::{flagged_text, nonblank, nonempty};
use crate::wire::options::RequestOptions;

pub(crate) fn frame(request: &Request, tools: &[ToolInfo], options: &RequestOptions) -> Value {
    let system =
        nonblank(request.system_prompt()).map(|words| json!({"role": "system", "content": words}));
    let tools = tools.iter().map(|tool| {
        json!({
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.input_schema},
        })
    });
    json!({
        "model": options.model,
        "messages": Vec::from_iter(system),
        "tools": nonempty(tools.collect()),
        "temperature": options.temperature,
        options.limit_field(): options.max_tokens,
        "response_format": options.schema(request).map(|schema| json!({
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": true, "schema": schema},
        })),
    })
}

pub(crate) fn conversation(history: &[Arc<Message>], options: &RequestOptions) -> Vec<Value> {
    let mut messages = Vec::new();
    // A tool message holds only text, so images follow in a user message once every call is answered.
    let mut shown: Vec<Value> = Vec::new();
    let mut rest = history.iter().map(Arc::as_ref).peekable();
    while let Some(message) = rest.next() {
        messages.push(match message {
            Message::System { .. } => continue,
            Message::User { text, images } if images.is_empty() => json!({"role": "user", "content": text}),
            Message::User { text, images } => json!({"role": "user", "content": parts(text, images)}),
            Message::Assistant(Reply { native: Some(native), .. }) => native.data.clone(),
            Message::Assistant(reply) => compact(json!({
                "role": "assistant",
                "content": reply.text,
                "tool_calls": nonempty(reply.calls.iter().map(chat_call).collect()),
            })),
            Message::Tool(result) => {
                if !result.images.is_empty() {
                    shown.extend(parts(&format!("Images from {}:", result.name), &result.images));
                }
                json!({"role": "tool", "tool_call_id": result.call_id, "content": flagged_text(result)})
            }
        });
        if !shown.is_empty() && !matches!(rest.peek(), Some(Message::Tool(_))) {
            messages.push(json!({"role": "user", "content": std::mem::take(&mut shown)}));
        }
    }
    // Mistral's models refuse a user message right after a tool message, whoever hosts them.
    if regex!(r"(?i)stral|ixtral").is_match(&options.model) {
        for index in (1..messages.len()).rev() {
            if messages[index - 1]["role"] == "tool" && messages[index]["role"] == "user" {
                messages.insert(index, json!({"role": "assistant", "content": "Done."}));
            }
        }
    }
    messages
}

fn parts(words: &str, images: &[Image]) -> Vec<Value> {
    let images = images
        .iter()
        .map(|image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
    std::iter::once(json!({"type": "text", "text": words})).chain(images).collect()
}

pub(crate) fn decode(body: &Value) -> Decoded {
    let choice = &body["choices"][0];
    let mut fields = choice["message"].as_object().cloned().unwrap_or_default();
    // These belong to replies only; requests refuse them. Ollama in turn refuses a null content.
    fields.retain(|name, value| !value.is_null() && *value != json!([]) && name != "annotations");
    fields.insert("role".into(), json!("assistant"));
    fields.entry("content").or_insert(json!(""));
    let mut native = Value::from(fields);
    let listed = native.get_mut("tool_calls").and_then(Value::as_array_mut);
    for call in listed.into_iter().flatten().filter_map(Value::as_object_mut) {
        call.shift_remove("index");
        call.insert("type".into(), json!("function"));
    }
    let calls = (0..items(&native["tool_calls"]).len()).map(|index| {
        call_at(
            &native,
            &format!("/tool_calls/{index}"),
            ["id", "function/name", "function/arguments"],
        )
    });

    let usage = &body["usage"];
    let details = &usage["prompt_tokens_details"];
    let cached = tokens(&details["cached_tokens"]).max(tokens(&usage["prompt_cache_hit_tokens"]));
    let reasoning = tokens(&usage["completion_tokens_details"]["reasoning_tokens"]);
    // xAI counts reasoning outside the completion, which shows in the total.
    let beyond_prompt =
        tokens(&usage["total_tokens"]).saturating_sub(tokens(&usage["prompt_tokens"]));
    let completion = tokens(&usage["completion_tokens"]);
    let output = if beyond_prompt == completion.saturating_add(reasoning) {
        beyond_prompt
    } else {
        completion
    };
    let parts = items(&native["content"]);
    let refusal =
        std::iter::once(&native).chain(parts).find_map(|part| nonblank(text(&part["refusal"])));
    let (thoughts, said) = split_content(&native["content"]);
    let thought = |part: &Value| chat_text(part.get("thinking").unwrap_or(&part["text"]));
    Decoded {
        text: refusal.map_or(said, str::to_owned),
        thinking: thoughts.iter().map(thought).collect(),
        stop: refusal.map_or(json::text(&choice["finish_reason"]), |_| "refusal").to_owned(),
        calls: calls.collect(),
        usage: inclusive_usage(
            &usage["prompt_tokens"],
            cached,
            tokens(&details["cache_write_tokens"]),
            output,
            reasoning,
        ),
        native,
        ..Decoded::default()
    }
}

/// The parts of a message's content that are reasoning, and the text of the others.
pub(in crate::wire) fn split_content(content: &Value) -> (Vec<Value>, String) {
    let Value::Array(parts) = content else { return (Vec::new(), chat_text(content)) };
    let is_thought = |part: &Value| matches!(text(&part["type"]), "thinking" | "reasoning");
    let (thoughts, said): (Vec<Value>, Vec<Value>) = parts.iter().cloned().partition(is_thought);
    (thoughts, chat_text(&said.into()))
}
