//! The tools of a Responses request, wherever they stand: in namespaces, in items, or in Codex's code mode.

use serde_json::{Value, json};

use crate::record::{Call, ToolInfo};
use crate::support::json::{self, items, text};
use crate::support::text::regex;
use crate::wire::custom_calls::qualified_name;
use crate::wire::incoming::{content, tool};

/// The type that we give a tool which is called from the JavaScript of `exec`.
pub(crate) const IN_CODE: &str = "code";
pub(crate) const EXEC: &str = "exec";

pub(crate) fn offered(body: &Value) -> Vec<ToolInfo> {
    let input = items(&body["input"]);
    let in_items = input
        .iter()
        .filter(|item| matches!(text(&item["type"]), "additional_tools" | "tool_search_output"));
    let mut tools: Vec<ToolInfo> = [body]
        .into_iter()
        .chain(in_items)
        .flat_map(|holder| items(&holder["tools"]))
        .flat_map(flattened)
        .collect();
    if tools.iter().any(|tool| tool.name == EXEC && tool.routes_calls) {
        tools.extend(
            input.iter().filter(|item| item["type"] == "custom_tool_call_output").flat_map(printed),
        );
    }
    // A later definition takes the place of an earlier one.
    let mut seen = std::collections::HashSet::new();
    tools.reverse();
    tools.retain(|tool| seen.insert(tool.name.clone()));
    tools.reverse();
    tools
}

pub(super) fn flattened(given: &Value) -> Vec<ToolInfo> {
    let marked = |given: &Value| {
        let tool = tool(given);
        let is_search = given["type"] == "tool_search" && given["execution"] == "client";
        ToolInfo {
            routes_calls: is_search
                || (tool.name == EXEC && tool.description.contains("ALL_TOOLS")),
            ..tool
        }
    };
    if given["type"] != "namespace" {
        return vec![marked(given)];
    }
    let within = |tool: ToolInfo| ToolInfo {
        name: qualified_name(&given["name"], &tool.name),
        annotations: json::compact(
            json!({"type": tool.annotations["type"], "namespace": given["name"], "name": tool.name}),
        ),
        ..tool
    };
    items(&given["tools"]).iter().map(marked).map(within).collect()
}

/// The entries of `ALL_TOOLS` that a script has printed. Their descriptions hold the parameters, as TypeScript.
fn printed(output: &Value) -> Vec<ToolInfo> {
    let words = content(&output["output"]).0;
    let entries = regex!(r#"\{\s*"name":\s*"\w+",\s*"description":\s*"(?:[^"\\]|\\.)*"\s*\}"#)
        .find_iter(&words);
    let entries = entries.filter_map(|entry| json::parse(entry.as_str()).ok());
    let tools = entries.filter(|entry| text(&entry["description"]).contains("declare const tools"));
    tools
        .map(|entry| ToolInfo {
            annotations: json!({"type": IN_CODE}),
            ..ToolInfo::new(text(&entry["name"]), text(&entry["description"]), json!({}))
        })
        .collect()
}

/// The JavaScript that makes the call and prints its result.
pub(super) fn as_code(call: &Call) -> String {
    let unread = call.malformed.as_ref().map(|raw| format!("JSON.parse({})", json::write(raw)));
    format!(
        "text(await tools.{}({}))",
        call.name,
        unread.unwrap_or_else(|| json::write(&call.arguments))
    )
}
