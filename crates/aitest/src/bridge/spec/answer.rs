//! What a front end's functions give back.

use serde::Deserialize;
use serde_json::Value;

use crate::bridge::invalid;
use crate::record::{Content, Decision, Image, Reply, Source, ToolOutput, Usage, call};
use crate::support::json;
use crate::{Error, Result};

/// Which of these it is follows from the callback's argument.
#[cfg(test)]
#[derive(schemars::JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only gives the schema")]
pub(in crate::bridge) enum Answer {
    /// From a step of a script.
    Reply(ReplySpec),
    /// From a tool, or from the function that makes a fault's error.
    ToolResult(ToolResultSpec),
    /// From a policy.
    Decision(Decision),
    /// From a handler of elicitations that accepts.
    Accepted(json::Object),
    /// From such a handler otherwise: `accept` for a page, `decline` or `cancel`.
    Action(String),
    /// From the code that was a gateway's agent: the exception that ended it.
    Raised(String),
    Nothing,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(in crate::bridge) struct ReplySpec {
    text: Option<String>,
    calls: Option<Vec<CallSpec>>,
    usage: Option<UsageSpec>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct CallSpec {
    name: String,
    /// An object, or the text that a model wrote for one.
    #[serde(default)]
    arguments: Value,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct UsageSpec {
    prompt: Option<u64>,
    completion: Option<u64>,
}

impl ReplySpec {
    pub(super) fn build(self) -> Reply {
        let Self { text, calls, usage } = self;
        let calls = calls.into_iter().flatten().map(|asked| call(asked.name, asked.arguments));
        let usage =
            usage.map(|used| Usage::new(used.prompt.unwrap_or(0), used.completion.unwrap_or(0)));
        Reply { calls: calls.collect(), usage, ..Reply::new(text.unwrap_or_default()) }
    }
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(in crate::bridge) struct ToolResultSpec {
    value: Value,
    error: Option<String>,
    images: Vec<Image>,
    /// What the tool gave beside its images.
    captions: Vec<Value>,
    /// Whether a resource fault fired during the call.
    injected: bool,
}

pub(super) fn reply(answer: Value) -> Result<Reply> {
    invalid::read::<ReplySpec>(Some("Reply"), answer).map(ReplySpec::build)
}

pub(super) fn tool_output(answer: Value) -> Result<ToolOutput> {
    let ToolResultSpec { value, error, images, captions, injected } =
        invalid::read(Some("tool result"), answer)?;
    let output = match error {
        Some(message) => {
            ToolOutput { value: Some(value).filter(|v| !v.is_null()), ..ToolOutput::error(message) }
        }
        None if images.is_empty() => ToolOutput::json(value),
        None => {
            let texts = captions.iter().map(|caption| Content::Text { text: json::plain(caption) });
            let content = texts.chain(images.into_iter().map(Content::Image)).collect();
            ToolOutput { content, ..ToolOutput::default() }
        }
    };
    Ok(ToolOutput { source: if injected { Source::Fault } else { Source::Live }, ..output })
}

pub(super) fn decision(answer: Value) -> Result<Decision> {
    Decision::deserialize(&answer).map_err(|_| {
        Error::config(format!("a policy must return \"allow\", \"deny\" or \"ask\", not {answer}"))
    })
}

pub(super) fn elicited(answer: Value) -> Result<Option<Value>> {
    if answer.is_object() || answer.is_null() || answer == "cancel" || answer == "decline" {
        return Ok(Some(answer));
    }
    Err(Error::config(
        "on_elicitation must return a dict to accept, None to decline, or \"cancel\"",
    ))
}

pub(super) fn page_opened(answer: Value) -> Result<Option<Value>> {
    if answer.is_boolean() || answer == "accept" {
        return Ok(Some(answer));
    }
    elicited(answer).map_err(|_| {
        Error::config("on_url_elicitation must return \"accept\", None to decline, or \"cancel\"")
    })
}
