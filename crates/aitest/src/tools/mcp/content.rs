//! Converts MCP tools and results to the record's types.

use rmcp::model::{CallToolResult, Tool};
use serde_json::Value;

use crate::record::{Content, EMPTY_DATA, ErrorCode, Image, ToolInfo, ToolOutput};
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

/// What [`content`] leaves out of a block.
fn unshown(mut block: Value) -> Option<Value> {
    let is_image = matches!(content(&block), Content::Image(_));
    let mut fields =
        json::into_object(block.get_mut("resource").map(Value::take).unwrap_or_default());
    fields.extend(json::into_object(block));
    if let Some(data) = fields.remove("blob").or(fields.remove("data")).filter(|_| !is_image) {
        let hash = if data == "" { EMPTY_DATA.into() } else { json::digest(text(&data)) };
        fields.insert("hash_of_data".into(), hash.into());
    }
    fields.retain(|name, _| !["type", "uri", "text", "resource", "_meta"].contains(&&**name));
    fields.retain(|name, _| !is_image || name != "mimeType");
    (!fields.is_empty()).then(|| fields.into())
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
