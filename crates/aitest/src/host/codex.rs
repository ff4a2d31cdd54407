//! Codex.

use serde_json::json;

use super::facts::{HostFacts, HostStart, RunFacts, Shown, variables};
use crate::gateway::OwnTools;
use crate::record::call;
use crate::support::{strings, words};
use crate::wire::ServedFormat;

pub(super) const FACTS: HostFacts = HostFacts {
    name: "codex",
    title: "Codex",
    shown: Shown {
        instructions_chars: Some((250, " until the model has found a tool")),
        described_schema_chars: Some(5_000),
        dropped_keywords: &[
            "default",
            "examples",
            "format",
            "maxItems",
            "maxLength",
            "maximum",
            "minItems",
            "minLength",
            "minimum",
            "pattern",
        ],
        prefers_structured: true,
        ..Shown::WHOLE
    },
    program: "codex",
    package: "@openai/codex",
    formats: &[ServedFormat::Responses],
    providers: "openai/, azure/, ollama/ and others that have OpenAI's Responses",
    memory_file: ".codex/AGENTS.md",
    skills_folder: ".agents/skills",
    tools: OwnTools {
        load_skill: None,
        read_file: |path| call("exec_command", json!({"cmd": words::join(&["cat", path])})),
        read_resource: |server, uri| {
            call("read_mcp_resource", json!({"server": server, "uri": uri}))
        },
    },
    start,
};

fn start(run: &RunFacts<'_>) -> HostStart {
    // It reads with its shell, so its sandbox is what keeps it from writing.
    let sandbox = if run.own_tools { "workspace-write" } else { "read-only" };
    let mut config = format!(
        r#"model_provider = "aitest"
approval_policy = "never"
sandbox_mode = "{sandbox}"
web_search = "disabled"
project_root_markers = []
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
model_providers.aitest = {{ name = "aitest", base_url = "{}", env_key = "OPENAI_API_KEY" }}
"#,
        run.gateway.openai_base_url
    );
    for (name, url) in &run.servers {
        config += &format!(
            "mcp_servers.{name} = {{ url = \"{url}\", required = true, default_tools_approval_mode = \"approve\" }}\n"
        );
    }
    HostStart {
        args: strings(
            ["exec", "--skip-git-repo-check"]
                .into_iter()
                .chain(run.model.into_iter().flat_map(|model| ["--model", model])),
        ),
        env: variables([("OPENAI_API_KEY", &*run.gateway.api_key)]),
        files: vec![(".codex/config.toml", config)],
    }
}
