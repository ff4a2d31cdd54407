//! Which calls of a run read a resource or use a skill.

use serde_json::Value;

use super::call::ToolCall;
use super::run::Run;
use crate::support::json;

/// The name of the tool, and the one that it takes if the server has a tool of that name.
pub(crate) const READ_RESOURCE: [&str; 2] = ["read_resource", "read_mcp_resource"];
/// The server of the tools that load skills.
pub(crate) const SKILLS_SERVER: &str = "skills";
pub(crate) const LOAD_SKILL: &str = "load_skill";

impl ToolCall {
    pub(crate) fn resource_uri(&self) -> Option<&Value> {
        let reads = READ_RESOURCE.iter().any(|name| self.name.ends_with(name));
        self.arguments.get("uri").filter(|_| reads)
    }

    pub(crate) fn skill(&self) -> Option<&str> {
        let name = self.arguments.get("name")?.as_str();
        name.filter(|_| self.server.as_deref() == Some(SKILLS_SERVER))
    }
}

impl Run {
    /// The skills that the model loaded or read from, in the order of their first use.
    pub fn skills_used(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let used = self.all_tool_calls().iter().filter(|call| call.error.is_none());
        used.filter_map(ToolCall::skill).filter(|name| seen.insert(*name)).collect()
    }

    pub(crate) fn skills_offered(&self) -> Vec<&str> {
        let mut tools = self.0.tools.iter();
        let load =
            tools.find(|tool| tool.server_name == SKILLS_SERVER && tool.name.ends_with(LOAD_SKILL));
        let names = load.map(|tool| json::items(&tool.input_schema["properties"]["name"]["enum"]));
        names.unwrap_or_default().iter().map(json::text).collect()
    }
}
