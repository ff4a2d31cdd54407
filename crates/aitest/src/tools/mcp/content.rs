//! Converts MCP tools and results to the record's types.

use rmcp::model::{CallToolResult, Tool};
use serde_json::Value;

use crate::record::{Content, ErrorCode, Image, ToolInfo, ToolOutput};
use crate::support::json::{self, text};

pub(super) fn tool_info(tool: Tool) -> ToolInfo {
    let annotations = json::value(&tool.annotations);
    ToolInfo {
        read_only: annotations["readOnlyHint"] == true,
        annotations,
        output_schema: json::value(&tool.output_schema),
        ..ToolInfo::new(
            tool.name,
            tool.description.unwrap_or_default(),
            Value::Object((*tool.input_schema).clone()),
        )
    }
}

pub(super) fn tool_output(result: CallToolResult) -> ToolOutput {
    let blocks: Vec<Value> = result.content.iter().map(json::value).collect();
    ToolOutput {
        content: blocks.iter().map(content).collect(),
        unshown: blocks.into_iter().filter_map(unshown).collect(),
        value: result.structured_content,
        error: (result.is_error == Some(true)).then_some(ErrorCode::ToolError),
        ..ToolOutput::default()
    }
}

/// What [`content`] leaves out of a block that is not plain text or an image.
fn unshown(mut block: Value) -> Option<Value> {
    if block["type"] == "text" || matches!(content(&block), Content::Image(_)) {
        return None;
    }
    let holder = if block["type"] == "resource" { block.get_mut("resource")? } else { &mut block };
    let mut fields = json::into_object(holder.take());
    fields.retain(|name, _| !["type", "uri", "text", "_meta"].contains(&&**name));
    for (_, data) in fields.iter_mut().filter(|(name, _)| ["blob", "data"].contains(&name.as_str()))
    {
        *data = if data == "" { "(empty)".into() } else { json::digest(text(data)).into() };
    }
    Some(fields.into())
}

pub(super) fn content(block: &Value) -> Content {
    let image = |holder: &Value, field: &str| {
        let media_type =
            Some(text(&holder["mimeType"])).filter(|kind| kind.starts_with("image/"))?;
        Image::from_base64(text(&holder[field]), media_type).map(Content::Image)
    };
    let resource = |holder: &Value| Content::Resource {
        uri: text(&holder["uri"]).to_owned(),
        text: holder["text"].as_str().map(str::to_owned),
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
