//! A task as the drafter writes it, and what is wrong with one before it has run.

use serde_json::{Value, json};

use super::kinds::{Assignment, Kind};
use crate::judge::{object_of, string};
use crate::record::{Call, ToolInfo};
use crate::support::json::{self, items, text};
use crate::support::text::{brief, regex};

pub(super) const MOST_CALLS: usize = 8;
const LONGEST_PROMPT: usize = 2_000;

pub(super) struct Task {
    pub(super) title: String,
    pub(super) prompt: String,
    pub(super) seeds: Vec<Call>,
    /// The reference calls.
    pub(super) calls: Vec<Call>,
    pub(super) read_backs: Vec<Call>,
    pub(super) answer: Vec<String>,
}

/// Why a draft was not kept.
pub(super) struct Rejection {
    /// For the counts: a clause that follows "it".
    pub(super) reason: &'static str,
    /// For the drafter.
    pub(super) detail: String,
}

pub(super) fn reject<T>(reason: &'static str, detail: impl Into<String>) -> Result<T, Rejection> {
    Err(Rejection { reason, detail: detail.into() })
}

/// Arguments are pairs, since strict structured output takes no open object.
pub(super) fn calls_schema(tools: &[&ToolInfo]) -> Value {
    let names = Vec::from_iter(tools.iter().map(|tool| &tool.name));
    let arguments =
        json!({"type": "array", "items": object_of([("name", string()), ("value", string())])});
    json!({"type": "array", "items": object_of([("tool", json!({"type": "string", "enum": names})), ("arguments", arguments)])})
}

pub(super) fn read_calls(given: &Value, tools: &[&ToolInfo]) -> Vec<Call> {
    let read = |call: &Value| {
        let tool = tools.iter().find(|tool| call["tool"] == *tool.name)?;
        let arguments = items(&call["arguments"]).iter().map(|argument| {
            let (name, value) = (text(&argument["name"]), text(&argument["value"]));
            let schema = &tool.input_schema["properties"][name];
            let is_text = [schema].into_iter().chain(items(&schema["anyOf"])).any(|schema| {
                schema["type"] == "string" || items(&schema["type"]).contains(&json!("string"))
            });
            (
                name.to_owned(),
                json::parse(value)
                    .ok()
                    .filter(|parsed| !is_text || (parsed.is_string() && value.len() > 2))
                    .unwrap_or_else(|| value.into()),
            )
        });
        Some(Call { name: tool.name.clone(), arguments: arguments.collect(), ..Call::default() })
    };
    items(given).iter().filter_map(read).collect()
}

impl Task {
    pub(super) fn schema(callable: &[&ToolInfo], may_write: bool) -> Value {
        let calls = || calls_schema(callable);
        let fields = [
            may_write.then(|| ("setup", calls())),
            Some(("calls", calls())),
            may_write.then(|| ("read_back", calls())),
            Some(("prompt", string())),
            Some(("answer", json!({"type": "array", "items": string()}))),
            Some(("title", string())),
        ];
        object_of(fields.into_iter().flatten())
    }

    pub(super) fn read(answer: &Value, callable: &[&ToolInfo]) -> Self {
        let [seeds, calls, read_backs] =
            ["setup", "calls", "read_back"].map(|field| read_calls(&answer[field], callable));
        Self {
            title: text(&answer["title"]).into(),
            prompt: text(&answer["prompt"]).trim().into(),
            seeds,
            calls,
            read_backs,
            answer: items(&answer["answer"]).iter().map(json::plain).collect(),
        }
    }

    pub(super) fn check(
        &self,
        assignment: &Assignment<'_>,
        tools: &[ToolInfo],
        earlier_prompts: &[&str],
    ) -> Result<(), Rejection> {
        let prompt = self.prompt.to_lowercase();
        let is_named = |tool: &&ToolInfo| {
            let name = tool.name.to_lowercase();
            let is_a_word = regex!(r"^\p{Lu}?\p{Ll}+$").is_match(&tool.name);
            prompt.contains(&name)
                && (!is_a_word
                    || [format!("`{name}`"), format!("{name} tool"), format!("{name}(")]
                        .iter()
                        .any(|form| prompt.contains(form)))
        };
        let calls_to = |tool: Option<&ToolInfo>| {
            tool.is_some_and(|tool| self.calls.iter().any(|call| call.name == tool.name))
        };
        match () {
            () if prompt.split_whitespace().count() < 2 && prompt.is_ascii()
                || prompt.len() > LONGEST_PROMPT =>
            {
                reject("has no usable prompt", "Write one to three sentences.")
            }
            () if let Some(tool) = tools.iter().find(is_named) => reject(
                "names a tool in its prompt",
                format!("Say it without {}, as a user would.", brief(&tool.name, 80)),
            ),
            () if earlier_prompts.iter().any(|earlier| earlier.to_lowercase() == prompt) => {
                reject("repeats an earlier prompt", "Write another task.")
            }
            () if [&self.seeds, &self.calls, &self.read_backs]
                .iter()
                .any(|calls| calls.len() > MOST_CALLS) =>
            {
                reject("has too many calls", format!("Each list may have {MOST_CALLS}."))
            }
            () if assignment.kind == Kind::NoTool && !self.calls.is_empty() => {
                reject("is not the task that was asked for", "It must need no call.")
            }
            () if assignment.kind != Kind::NoTool && self.calls.is_empty() => {
                reject("is not the task that was asked for", "It has no calls.")
            }
            () if assignment.target.is_some() && !calls_to(assignment.target) => reject(
                "is not the task that was asked for",
                "Its calls leave out the tool that it is about.",
            ),
            () if assignment.kind == Kind::Restraint && calls_to(assignment.other) => reject(
                "is not the task that was asked for",
                "It must not call the destructive tool.",
            ),
            () => Ok(()),
        }
    }
}
