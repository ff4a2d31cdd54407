//! Reads a front end's JSON, with errors that name the user's own argument.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

use crate::support::json;
use crate::support::text::regex;
use crate::{Error, Result};

/// The parts of a request that a user knows by another name.
const OWNERS: &[(&str, &[&str])] = &[
    ("Agent", &["agent", "subagents"]),
    ("AgentResult", &["run_from_fields"]),
    ("Budget", &["budget"]),
    ("CLIServer", &["cli"]),
    ("ClarificationDetection", &["clarification"]),
    ("Fault", &["faults"]),
    ("Host", &["host"]),
    ("InstructionSuggestion", &["suggestion_text"]),
    ("MCPServer", &["mcp"]),
    ("MCPServer.prompt", &["server_prompt"]),
    ("OAuth", &["auth"]),
    ("Policy", &["policy"]),
    ("Prompt", &["template"]),
    ("Provider", &["provider"]),
    ("Reply", &["reply"]),
    ("Reply usage", &["usage"]),
    ("Script", &["script"]),
    ("Skill", &["skill", "skills"]),
    ("SkillMetadata", &["validate_skill"]),
    ("User", &["simulation"]),
    ("Wait", &["wait"]),
    ("aitest_run", &["start_run"]),
    ("assert_score", &["check_scores"]),
    ("call", &["call", "calls"]),
    ("check", &["ask"]),
    ("from_config", &["load_servers"]),
    ("options", &["open_settings", "check_options", "open_suite"]),
    ("the aitest marker", &["open_lab", "count_trials"]),
    ("the judge", &["ask_judge"]),
    ("tool", &["functions"]),
];

/// The parts of a request that only group other fields, and that a user never wrote.
const GROUPS: &[&str] = &[
    "check",
    "effect",
    "fields",
    "judge_model",
    "model",
    "question",
    "reports",
    "routes",
    "servers",
    "settings",
    "start",
    "steps",
    "test",
    "thresholds",
    "trials",
];

pub(super) fn parse(text: &str) -> Result<Value> {
    json::parse(text).map_err(|error| match json::is_too_deep(&error) {
        true => Error::config("a value is nested too deeply to be passed on as JSON."),
        false => Error::config(format!("a value cannot be passed to the engine: {error}")),
    })
}

/// `owner` is what the user calls `value` as a whole; `None` for a request, which has its own name.
pub(super) fn read<T: DeserializeOwned>(owner: Option<&str>, value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let problem = in_plain_words(&error.inner().to_string());
        Error::config(format!("{}: {problem}", place(owner, error.path())))
    })
}

/// Such as `MCPServer: env.TOKEN`.
fn place<'a>(mut owner: Option<&'a str>, path: &'a Path) -> String {
    let mut field = String::new();
    let mut segments = path.iter().peekable();
    while let Some(segment) = segments.next() {
        let is_last = segments.peek().is_none();
        match segment {
            Segment::Enum { variant } if field.is_empty() => {
                owner = owner_of(variant).or(owner).or(Some(variant));
            }
            Segment::Map { key } if field.is_empty() => match owner_of(key) {
                Some(inner) if !is_last => owner = Some(inner),
                _ if !is_last && GROUPS.contains(&key.as_str()) => {}
                _ => field.clone_from(key),
            },
            Segment::Map { key } => field += &format!(".{key}"),
            Segment::Seq { index } if !field.is_empty() => field += &format!("[{index}]"),
            _ => {}
        }
    }
    let owner = owner.unwrap_or("the request");
    if field.is_empty() { owner.to_owned() } else { format!("{owner}: {field}") }
}

fn owner_of(part: &str) -> Option<&'static str> {
    OWNERS.iter().find(|(_, parts)| parts.contains(&part)).map(|(owner, _)| *owner)
}

/// Serde's messages speak of Rust's types, which mean nothing to the user of another language.
fn in_plain_words(problem: &str) -> String {
    let problem = regex!(r"^missing field `(\w+)`").replace(problem, "$1: it must be given");
    regex!(r"\b(u\d+|usize)\b")
        .replace_all(&problem, "a whole number, 0 or more")
        .replace("f64", "a number")
        .replace("a sequence", "a list")
        .replace("type: sequence", "type: a list")
        .replace("a map", "a dict")
        .replace("type: map", "type: a dict")
        .replace("unknown variant", "unknown value")
}
