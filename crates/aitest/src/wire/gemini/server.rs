//! Reads an agent's generateContent request, and writes the reply or an error.

use serde_json::{Value, json};

use super::client::UNSIGNED;
use crate::record::{Call, Finish, Image, Message, Reply, ToolInfo, ToolResult};
use crate::support::json::{self, items, text};
use crate::support::text::regex;
use crate::wire::incoming::{asked, positional_id};
use crate::wire::outgoing::OutgoingReply;

/// The service takes each field in snake case too.
pub(crate) fn field<'v>(of: &'v Value, name: &str) -> &'v Value {
    of.get(name).unwrap_or_else(|| &of[regex!("[A-Z]").replace_all(name, "_$0").to_lowercase()])
}

pub(crate) fn messages(body: &Value) -> Result<Vec<Message>, String> {
    let mut messages =
        vec![Message::System { text: words(items(&field(body, "systemInstruction")["parts"])) }];
    let contents = body["contents"].as_array().filter(|given| !given.is_empty());
    // The calls that have no result yet, as the agent wrote them and with their places.
    let mut open: Vec<(usize, Call)> = Vec::new();
    for (index, turn) in
        contents.ok_or("`contents` must be a list with at least one turn")?.iter().enumerate()
    {
        let parts = turn["parts"]
            .as_array()
            .ok_or(format!("`contents[{index}]` has no list of `parts`"))?;
        let of_kind = |kind| {
            parts.iter().map(move |part| field(part, kind)).filter(|given| given.is_object())
        };
        if turn["role"] == "model" {
            // A streamed reply may come back as a turn for each piece.
            let mut reply = match messages.pop_if(|last| last.role() == "assistant") {
                Some(Message::Assistant(so_far)) => so_far,
                _ => Reply::default(),
            };
            open.truncate(reply.calls.len());
            reply.text += &words(parts);
            for given in of_kind("functionCall") {
                let call = asked(&given["id"], &given["name"], &given["args"]);
                open.push((reply.calls.len(), call.clone()));
                reply.calls.push(Call { id: positional_id(reply.calls.len()), ..call });
            }
            messages.push(Message::Assistant(reply));
            continue;
        }
        let before = messages.len();
        messages.extend(
            of_kind("functionResponse").map(|given| Message::Tool(result(given, &mut open))),
        );
        let (text, images) = (words(parts), images(parts));
        match messages[before..].last_mut() {
            Some(Message::Tool(result)) if text.is_empty() => result.images.extend(images),
            _ => messages.push(Message::User { text, images }),
        }
    }
    Ok(messages)
}

fn result(given: &Value, open: &mut Vec<(usize, Call)>) -> ToolResult {
    let by_id = open.iter().position(|(_, call)| given["id"] == call.id && !call.id.is_empty());
    let found = by_id.or_else(|| open.iter().position(|(_, call)| given["name"] == call.name));
    let response = &given["response"];
    let only_field = response
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.iter().next());
    let said = only_field
        .filter(|(name, _)| ["output", "error", "result"].contains(&name.as_str()))
        .map_or(response, |(_, value)| value);
    ToolResult {
        call_id: found.map(|at| positional_id(open.remove(at).0)).unwrap_or_default(),
        name: text(&given["name"]).to_owned(),
        text: json::plain(said),
        images: images(items(&given["parts"])),
        is_error: !response["error"].is_null(),
        ..ToolResult::default()
    }
}

/// With a mark for each document or sound, so that a replay notices another one.
fn words(parts: &[Value]) -> String {
    let said = |part: &Value| match (
        part["text"].as_str(),
        [field(part, "inlineData"), field(part, "fileData")],
    ) {
        (Some(words), _) => (part["thought"] != true).then(|| words.to_owned()),
        (None, data) => data
            .into_iter()
            .find(|data| data.is_object() && image(data).is_none())
            .map(|data| format!("[data {}]", json::digest(data.to_string()))),
    };
    Vec::from_iter(parts.iter().filter_map(said)).join("\n")
}

fn image(data: &Value) -> Option<Image> {
    let media_type =
        Some(text(field(data, "mimeType"))).filter(|kind| kind.starts_with("image/"))?;
    // The Python SDK writes the alphabet for URLs.
    Image::from_base64(&data["data"].as_str()?.replace('-', "+").replace('_', "/"), media_type)
}

fn images(parts: &[Value]) -> Vec<Image> {
    parts.iter().filter_map(|part| image(field(part, "inlineData"))).collect()
}

pub(crate) fn tools(body: &Value) -> Vec<ToolInfo> {
    let declarations =
        items(&body["tools"]).iter().flat_map(|group| items(field(group, "functionDeclarations")));
    let tool = |given: &Value| {
        let schemas = [field(given, "parametersJsonSchema"), &given["parameters"]];
        let schema =
            schemas.into_iter().find(|schema| schema.is_object()).cloned().unwrap_or(json!({}));
        ToolInfo::new(text(&given["name"]), text(&given["description"]), schema)
    };
    declarations.map(tool).collect()
}

pub(crate) fn body(outgoing: &OutgoingReply<'_>) -> Value {
    let reply = outgoing.reply;
    let said =
        (!reply.text.is_empty() || reply.calls.is_empty()).then(|| json!({"text": reply.text}));
    let calls = reply.calls.iter().map(|call| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}, "thoughtSignature": UNSIGNED}));
    let usage = reply.usage.unwrap_or_default();
    json!({
        "responseId": outgoing.serial,
        "modelVersion": outgoing.incoming.model,
        "candidates": [{
            "index": 0,
            "content": {"role": "model", "parts": said.into_iter().chain(calls).collect::<Value>()},
            "finishReason": match reply.finish {
                Finish::Truncated => "MAX_TOKENS",
                Finish::Refused => "SAFETY",
                Finish::MalformedCall => "MALFORMED_FUNCTION_CALL",
                Finish::Complete | Finish::Paused => "STOP",
            },
        }],
        "usageMetadata": {
            "promptTokenCount": usage.prompt(),
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output.saturating_sub(usage.reasoning),
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.total(),
        },
    })
}

pub(crate) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        503 => "UNAVAILABLE",
        504 => "DEADLINE_EXCEEDED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": kind}})
}

pub(crate) fn models(model: &str) -> Value {
    json!({"models": [{"name": format!("models/{model}"), "supportedGenerationMethods": ["generateContent"]}]})
}
