//! Gemini CLI.

use serde_json::{Value, json};

use super::facts::{HostFacts, HostStart, RunFacts, Shown, variables};
use crate::gateway::OwnTools;
use crate::record::call;
use crate::support::strings;
use crate::wire::ServedFormat;

pub(super) const FACTS: HostFacts = HostFacts {
    name: "gemini-cli",
    title: "Gemini CLI",
    shown: Shown { name_chars: Some(59), ..Shown::WHOLE },
    program: "gemini",
    package: "@google/gemini-cli",
    formats: &[ServedFormat::Gemini],
    providers: "gemini/ and vertex_ai/",
    memory_file: ".gemini/GEMINI.md",
    skills_folder: ".gemini/skills",
    tools: OwnTools {
        load_skill: Some(("activate_skill", "name")),
        read_file: |path| call("read_file", json!({"file_path": path})),
        read_resource: |_, uri| call("read_mcp_resource", json!({"uri": uri})),
    },
    start,
};

const READING_TOOLS: [&str; 7] = [
    "activate_skill",
    "glob",
    "grep_search",
    "list_directory",
    "list_mcp_resources",
    "read_file",
    "read_mcp_resource",
];
/// A list of core tools denies all others, the servers' too. To deny its own by name would deny a server's of that name.
const POLICY: &str =
    "[[rule]]\ntoolName = \"*\"\nmcpName = \"*\"\ndecision = \"allow\"\npriority = 900\n";

fn start(run: &RunFacts<'_>) -> HostStart {
    let servers: Value = run
        .servers
        .iter()
        .map(|(name, url)| (name, json!({"httpUrl": url, "trust": true})))
        .collect();
    let settings = json!({
        "mcpServers": servers,
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": if run.own_tools { json!({}) } else { json!({"core": READING_TOOLS}) },
        "context": {"memoryBoundaryMarkers": []},
        "advanced": {"ignoreLocalEnv": true},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    let mut args = strings(["--approval-mode", if run.own_tools { "yolo" } else { "default" }]);
    args.extend(strings(run.model.into_iter().flat_map(|model| ["--model", model])));
    HostStart {
        args,
        env: variables([
            ("GOOGLE_GEMINI_BASE_URL", &*run.gateway.gemini_base_url),
            ("GEMINI_API_KEY", &run.gateway.api_key),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            ("GEMINI_TELEMETRY_ENABLED", "false"),
            ("GEMINI_FORCE_FILE_STORAGE", "true"),
            // It would start itself a second time, only to have more memory.
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
        ]),
        files: vec![
            (".gemini/settings.json", settings.to_string()),
            (".gemini/policies/aitest.toml", POLICY.into()),
        ],
    }
}
