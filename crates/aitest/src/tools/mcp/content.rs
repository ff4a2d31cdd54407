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
        ..ToolInfo::new(
            tool.name,
            tool.description.unwrap_or_default(),
            Value::Object((*tool.input_schema).clone()),
        )
    }
}

pub(super) fn tool_output(result: CallToolResult) -> ToolOutput {
    ToolOutput {
        content: result.content.iter().map(|block| content(&json::value(block))).collect(),
        value: result.structured_content,
        error: (result.is_error == Some(true)).then_some(ErrorCode::ToolError),
        ..ToolOutput::default()
    }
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
