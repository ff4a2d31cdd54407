//! opencode.

use serde_json::{Value, json};

use super::facts::{HostFacts, HostStart, RunFacts, Shown, variables};
use crate::gateway::OwnTools;
use crate::record::call;
use crate::support::strings;
use crate::wire::ServedFormat;

pub(super) const FACTS: HostFacts = HostFacts {
    name: "opencode",
    title: "opencode",
    shown: Shown::WHOLE,
    program: "opencode",
    package: "opencode-ai",
    formats: &[
        ServedFormat::Chat,
        ServedFormat::Responses,
        ServedFormat::Anthropic,
        ServedFormat::Gemini,
    ],
    providers: "all but bedrock/",
    memory_file: ".config/opencode/AGENTS.md",
    skills_folder: ".config/opencode/skills",
    tools: OwnTools {
        load_skill: Some(("skill", "name")),
        read_file: |path| call("read", json!({"filePath": path})),
        read_resource: |server, uri| {
            call("read_mcp_resource", json!({"server": server, "uri": uri}))
        },
    },
    start,
};

const NOT_READING: [&str; 6] = ["bash", "edit", "task", "todowrite", "webfetch", "websearch"];
const DISABLED: [&str; 8] = [
    "AUTOUPDATE",
    "MODELS_FETCH",
    "LSP_DOWNLOAD",
    "DEFAULT_PLUGINS",
    "SHARE",
    "PROJECT_CONFIG",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
];

fn start(run: &RunFacts<'_>) -> HostStart {
    let gateway = run.gateway;
    let (vendor, package, base_url) = match run.format {
        ServedFormat::Responses => ("openai", "openai", gateway.openai_base_url.clone()),
        ServedFormat::Anthropic => {
            ("anthropic", "anthropic", format!("{}/v1", gateway.anthropic_base_url))
        }
        ServedFormat::Gemini => ("google", "google", format!("{}/v1beta", gateway.gemini_base_url)),
        ServedFormat::Chat => ("aitest", "openai-compatible", gateway.openai_base_url.clone()),
    };
    let models: Value = run.model.iter().map(|model| (*model, json!({}))).collect();
    let servers: Value = run
        .servers
        .iter()
        .map(|(name, url)| (name, json!({"type": "remote", "url": url, "oauth": false})))
        .collect();
    let mut permission: Value = NOT_READING
        .iter()
        .map(|tool| (*tool, if run.own_tools { "allow" } else { "deny" }))
        .collect();
    permission["external_directory"] =
        json!({"*": "deny", run.home.join("*").to_string_lossy(): "allow"});
    let config = json!({
        "provider": {vendor: {"npm": format!("@ai-sdk/{package}"), "options": {"baseURL": base_url, "apiKey": gateway.api_key}, "models": models}},
        "enabled_providers": [vendor],
        "mcp": servers,
        "permission": permission,
        "snapshot": false,
    });
    let mut args = strings(["run", "--title", "aitest"]);
    args.extend(run.model.iter().flat_map(|model| ["--model".into(), format!("{vendor}/{model}")]));
    let mut env = variables([("OPENCODE_CONFIG_CONTENT", &*config.to_string())]);
    env.extend(DISABLED.map(|what| (format!("OPENCODE_DISABLE_{what}"), "1".into())));
    HostStart { args, env, files: Vec::new() }
}
