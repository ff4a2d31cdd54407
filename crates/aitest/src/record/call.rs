//! A tool call together with its outcome.

use std::time::Duration;

use serde_json::Value;

use super::message::Call;
use super::source::Source;
use super::tool::{ErrorCode, Image, ToolOutput};
use crate::support::json::{self, Object};

/// A call that the model asked for, and what came of it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Unique in its conversation.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The server that has the tool, if any has.
    pub server: Option<String>,
    /// The arguments, by name.
    pub arguments: Object,
    /// What the model wrote, when that was not a JSON object.
    pub raw_arguments: Option<String>,
    /// How the arguments break the tool's schema.
    pub schema_errors: Vec<String>,
    /// How the result breaks the tool's output schema.
    pub output_errors: Vec<String>,
    /// The whole text of the result.
    pub result: Option<String>,
    /// The text that a host gave its model in place of `result`, if it gave another.
    pub shown: Option<String>,
    /// The structured result.
    pub value: Option<Value>,
    /// The images in the result.
    pub images: Vec<Image>,
    /// What went wrong.
    pub error: Option<String>,
    /// What kind of thing went wrong.
    pub error_code: Option<ErrorCode>,
    /// Whether the call reached its tool.
    pub executed: bool,
    /// How long the tool took.
    pub duration: Option<Duration>,
    /// Where the result came from.
    pub source: Source,
    /// The skill that a host's own tool loaded or read from.
    pub(crate) skill_of_host: Option<String>,
}

impl ToolCall {
    pub(crate) fn requested(
        call: &Call,
        server: Option<String>,
        schema_errors: Vec<String>,
    ) -> Self {
        Self {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            raw_arguments: call.malformed.clone(),
            server,
            schema_errors,
            ..Self::default()
        }
    }

    pub(crate) fn finished(self, output: &ToolOutput, duration: Option<Duration>) -> Self {
        let text = output.as_text();
        let (result, error) = match (output.error, &output.error_summary) {
            (None, _) => (Some(text), None),
            (Some(_), Some(summary)) => (Some(text), Some(summary.clone())),
            (Some(code), None) if text.is_empty() => (None, Some(code.to_string())),
            (Some(_), None) => (None, Some(text)),
        };
        Self {
            result,
            error,
            error_code: output.error,
            output_errors: output.output_errors.clone(),
            value: output.value.clone(),
            images: output.images(),
            executed: !output.not_run,
            source: output.source,
            skill_of_host: output.skill.clone(),
            duration,
            ..self
        }
    }

    /// The call alone, as [`Lab::resume_from`](crate::Lab::resume_from) takes it and as it can be stored.
    pub fn to_call(&self) -> Call {
        Call {
            id: self.id.clone(),
            name: self.name.clone(),
            arguments: self.arguments.clone(),
            malformed: self.raw_arguments.clone(),
        }
    }

    /// The forms of the result, in order of preference: structured, the text read as JSON, and the text.
    pub(crate) fn returned(&self) -> Vec<Value> {
        let Some(text) = &self.result else { return Vec::new() };
        // Python's MCP servers wrap a result that is not an object as `{"result": …}`.
        let wrapper = self
            .value
            .as_ref()
            .and_then(Value::as_object)
            .filter(|fields| fields.len() == 1 && self.value != json::parse(text).ok());
        let unwrapped = wrapper.and_then(|fields| fields.get("result").cloned());
        [unwrapped, self.value.clone(), json::parse(text).ok(), Some(text.as_str().into())]
            .into_iter()
            .flatten()
            .collect()
    }
}
