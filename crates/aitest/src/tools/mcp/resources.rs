//! The two tools through which a model lists and reads a server's resources.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::ServiceError;
use rmcp::model::ReadResourceRequestParams;
use serde_json::{Value, json};

use super::client::Service;
use super::frames::FrameReader;
use super::requests;
use crate::record::{Call, READ_RESOURCE, ToolInfo};
use crate::support::json::{self, Object};
use crate::support::text::regex;

const LIST_RESOURCES: [&str; 2] = ["list_resources", "list_mcp_resources"];

pub(crate) fn add_resource_tools(tools: &mut Vec<ToolInfo>) {
    let uri = json!({"type": "string", "description": "The URI of a resource or a link, or a template with its variables filled in"});
    let definitions = [
        (
            LIST_RESOURCES,
            "List the server's resources, and the URI templates of further ones.",
            json!({"type": "object", "properties": {}}),
        ),
        (
            READ_RESOURCE,
            "Read one of the server's resources.",
            json!({"type": "object", "properties": {"uri": uri}, "required": ["uri"]}),
        ),
    ];
    for ([usual, other], description, schema) in definitions {
        let name = if tools.iter().any(|tool| tool.name == usual) { other } else { usual };
        tools.push(ToolInfo {
            read_only: true,
            built_in: true,
            ..ToolInfo::new(name, description, schema)
        });
    }
}

/// The answer in the form of a tool's result.
pub(super) async fn call(
    service: &Service,
    frame_reader: &FrameReader,
    call: &Call,
) -> Result<Value, ServiceError> {
    if LIST_RESOURCES.contains(&&*call.name) {
        let list = |method, key| requests::list(service, frame_reader, method, key);
        let resources = described(list("resources/list", "resources").await?);
        let templates = described(list("resources/templates/list", "resourceTemplates").await?);
        let listing = json!({"resources": resources, "templates": templates});
        return Ok(json!({"content": [], "structuredContent": listing}));
    }
    let uri = call.arguments.get("uri").map(json::plain).unwrap_or_default();
    let read = json::value(&service.read_resource(ReadResourceRequestParams::new(uri)).await?);
    let parts = json::items(&read["contents"]);
    let block = |part: &Value| match text_of(part) {
        Some(text) if parts.len() == 1 => json!({"type": "text", "text": text}),
        Some(text) => json!({"type": "resource", "resource": {"uri": part["uri"], "text": text}}),
        None => json!({"type": "data", "mimeType": part["mimeType"], "data": part["blob"]}),
    };
    Ok(json!({"content": parts.iter().map(block).collect::<Value>()}))
}

/// Leaves out icons and the like, which tell a model nothing.
fn described(entries: Vec<Value>) -> Vec<Object> {
    let shown = ["uri", "uriTemplate", "name", "title", "description", "mimeType"];
    let fields = |entry| {
        json::into_object(entry)
            .into_iter()
            .filter(|(key, value)| shown.contains(&&**key) && value != "")
            .collect()
    };
    entries.into_iter().map(fields).collect()
}

fn text_of(part: &Value) -> Option<String> {
    if let Some(text) = part["text"].as_str() {
        return Some(text.to_owned());
    }
    let is_text = regex!(r"^text/|[/+](json|xml|yaml)\b").is_match(json::text(&part["mimeType"]));
    let bytes = BASE64_STANDARD.decode(json::text(&part["blob"])).ok().filter(|_| is_text)?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
