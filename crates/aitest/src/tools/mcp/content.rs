//! Converts MCP tools and results to the record's types.

use rmcp::model::Tool;
use serde_json::{Value, json};

use super::frames::NEEDS_TASK;
use crate::record::{Content, EMPTY_DATA, ErrorCode, Image, Message, Reply, ToolInfo, ToolOutput};
use crate::support::json::{self, text};

pub(super) fn tool_info(tool: Tool) -> ToolInfo {
    let (annotations, meta) = (json::value(&tool.annotations), json::value(&tool.meta));
    let audience = meta["ui"]["visibility"].as_array();
    let mut own_meta = json::into_object(meta.clone());
    own_meta.remove(NEEDS_TASK);
    let extras = json!({"title": tool.title, "icons": tool.icons, "_meta": Some(own_meta).filter(|meta| !meta.is_empty())});
    ToolInfo {
        extras: json::into_object(json::compact(extras)),
        read_only: annotations["readOnlyHint"] == true,
        annotations,
        output_schema: json::value(&tool.output_schema),
        app_only: audience.is_some_and(|audience| audience.iter().all(|one| one != "model")),
        needs_task: meta[NEEDS_TASK] == true,
        ..ToolInfo::new(
            tool.name,
            tool.description.unwrap_or_default(),
            Value::Object((*tool.input_schema).clone()),
        )
    }
}

pub(super) fn tool_output(mut result: Value) -> ToolOutput {
    let blocks = json::items(&result["content"]);
    let original = (!blocks.iter().all(is_plain) || !result["_meta"].is_null())
        .then(|| json::compact(json!({"content": blocks, "_meta": result["_meta"]})).into());
    ToolOutput {
        original,
        content: blocks.iter().map(content).collect(),
        unshown: blocks.iter().filter_map(unshown).collect(),
        error: (result["isError"] == true).then_some(ErrorCode::ToolError),
        value: result.get_mut("structuredContent").map(Value::take),
        ..ToolOutput::default()
    }
}

/// The messages of a prompt or of a request for sampling, with those of one role in a row joined.
pub(super) fn messages(given: &Value) -> Vec<Message> {
    let turns = json::items(given).chunk_by(|one, next| one["role"] == next["role"]);
    let message = |turn: &[Value]| {
        let blocks = turn.iter().flat_map(|message| match &message["content"] {
            Value::Array(blocks) => &blocks[..],
            block => std::slice::from_ref(block),
        });
        let said = ToolOutput { content: blocks.map(content).collect(), ..ToolOutput::default() };
        match turn.iter().all(|message| message["role"] == "assistant") {
            true => Message::Assistant(Reply::new(said.as_text())),
            false => Message::User { text: said.as_text(), images: said.images() },
        }
    };
    turns.map(message).collect()
}

fn is_plain(block: &Value) -> bool {
    block["type"] == "text" && block.as_object().is_some_and(|fields| fields.len() == 2)
}

/// What [`content`] leaves out of a block.
fn unshown(block: &Value) -> Option<Value> {
    if is_plain(block) {
        return None;
    }
    let mut block = block.clone();
    let is_image = matches!(content(&block), Content::Image(_));
    let mut fields =
        json::into_object(block.get_mut("resource").map(Value::take).unwrap_or_default());
    fields.extend(json::into_object(block));
    if let Some(data) = fields.remove("blob").or(fields.remove("data")).filter(|_| !is_image) {
        let hash = if data == "" { EMPTY_DATA.into() } else { json::digest(text(&data)) };
        fields.insert("hash_of_data".into(), hash.into());
    }
    fields.retain(|name, _| {
        !["type", "uri", "text", "name", "description", "resource", "_meta"].contains(&&**name)
    });
    fields.retain(|name, _| !is_image || name != "mimeType");
    (!fields.is_empty()).then(|| fields.into())
}

fn content(block: &Value) -> Content {
    let image = |holder: &Value, field: &str| {
        let media_type =
            Some(text(&holder["mimeType"])).filter(|kind| kind.starts_with("image/"))?;
        Image::from_base64(text(&holder[field]), media_type).map(Content::Image)
    };
    let resource = |holder: &Value| Content::Resource {
        uri: text(&holder["uri"]).to_owned(),
        text: holder["text"].as_str().map(str::to_owned),
        name: holder["name"].as_str().filter(|name| holder["uri"] != *name).map(str::to_owned),
        description: holder["description"].as_str().map(str::to_owned),
    };
    let unshown = || Content::Text {
        text: format!(
            "[{} of type {}, which cannot be shown]",
            text(&block["type"]),
            text(&block["mimeType"])
        ),
    };
    match text(&block["type"]) {
        "text" => Content::Text { text: text(&block["text"]).to_owned() },
        "resource" => {
            image(&block["resource"], "blob").unwrap_or_else(|| resource(&block["resource"]))
        }
        "resource_link" => resource(block),
        _ => image(block, "data").unwrap_or_else(unshown),
    }
}
