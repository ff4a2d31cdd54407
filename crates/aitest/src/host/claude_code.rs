//! Claude Code.

use serde_json::{Value, json};

use super::facts::{HostFacts, HostStart, RunFacts, Shown, variables};
use crate::gateway::OwnTools;
use crate::record::call;
use crate::support::strings;
use crate::wire::ServedFormat;

pub(super) const FACTS: HostFacts = HostFacts {
    name: "claude-code",
    title: "Claude Code",
    shown: Shown {
        description_chars: Some(4_096),
        instructions_chars: Some((4_096, "")),
        prefers_structured: true,
        ..Shown::WHOLE
    },
    program: "claude",
    package: "@anthropic-ai/claude-code",
    formats: &[ServedFormat::Anthropic],
    providers: "anthropic/ and ollama/",
    memory_file: ".claude/CLAUDE.md",
    skills_folder: ".claude/skills",
    tools: OwnTools {
        load_skill: Some(("Skill", "skill")),
        read_file: |path| call("Read", json!({"file_path": path})),
        read_resource: |server, uri| {
            call("ReadMcpResourceTool", json!({"server": server, "uri": uri}))
        },
    },
    start,
};

const READING_TOOLS: &str =
    "Read,Glob,Grep,Skill,ToolSearch,ListMcpResourcesTool,ReadMcpResourceTool";

fn start(run: &RunFacts<'_>) -> HostStart {
    let servers: Value =
        run.servers.iter().map(|(name, url)| (name, json!({"type": "http", "url": url}))).collect();
    let mut allowed: Vec<String> =
        run.servers.iter().map(|(name, _)| format!("mcp__{name}")).collect();
    allowed.push("Skill".into());
    allowed.extend(strings(["Bash", "Edit", "Write"]).into_iter().filter(|_| run.own_tools));
    // It reads the memory files of every folder above its own, of which the user's home may be one.
    let above = run.workspace.ancestors().skip(1);
    let excluded = above.flat_map(|folder| {
        ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"].map(|name| folder.join(name))
    });
    let settings = json!({
        "permissions": {"allow": allowed, "additionalDirectories": [run.home.to_string_lossy()]},
        "claudeMdExcludes": Vec::from_iter(excluded.map(|path| path.to_string_lossy().into_owned())),
        "autoMemoryEnabled": false,
    });
    let mut args =
        strings(["-p", "--setting-sources", "user", "--strict-mcp-config", "--mcp-config"]);
    args.push(run.home.join("mcp.json").to_string_lossy().into_owned());
    args.extend(strings(run.model.into_iter().flat_map(|model| ["--model", model])));
    args.extend(strings([
        "--tools",
        if run.own_tools { "default" } else { READING_TOOLS },
        "--no-session-persistence",
    ]));
    HostStart {
        args,
        env: variables([
            ("ANTHROPIC_BASE_URL", &*run.gateway.anthropic_base_url),
            ("ANTHROPIC_API_KEY", &run.gateway.api_key),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
        ]),
        files: vec![
            ("mcp.json", json!({"mcpServers": servers}).to_string()),
            (".claude/settings.json", settings.to_string()),
        ],
    }
}
