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

/// Ours, with or without a prefix, and the hosts' own.
pub(crate) fn reads_resources(tool: &str) -> bool {
    READ_RESOURCE.iter().any(|name| tool.ends_with(name)) || tool == "ReadMcpResourceTool"
}

impl ToolCall {
    pub(crate) fn resource_uri(&self) -> Option<&Value> {
        let reads = reads_resources(&self.name);
        self.arguments.get("uri").filter(|_| reads)
    }

    pub(crate) fn skill(&self) -> Option<&str> {
        let named = || {
            self.arguments
                .get("name")?
                .as_str()
                .filter(|_| self.server.as_deref() == Some(SKILLS_SERVER))
        };
        self.skill_of_host.as_deref().or_else(named)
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
        // A result that was rebuilt from its fields has only its tools to go by.
        names
            .unwrap_or_default()
            .iter()
            .map(json::text)
            .chain(self.0.agent.skills.iter().map(String::as_str))
            .collect()
    }
}
