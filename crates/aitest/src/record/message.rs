//! The messages of a conversation.

use crate::support::is_default;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::source::Source;
use super::tool::{Image, ToolOutput};
use super::usage::Usage;
use crate::support::json::{self, Object};
use crate::support::{limits, text};

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// Instructions that came with inherited history. They are added to the system prompt.
    #[non_exhaustive]
    System {
        /// The instructions.
        text: String,
    },
    /// What the user said.
    #[non_exhaustive]
    User {
        /// The words.
        text: String,
        /// Images shown with them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// A reply of the model.
    Assistant(Reply),
    /// The answer to a call.
    Tool(ToolResult),
}

impl Message {
    /// The messages before the last one of the user, and that one. Providers want a user's message at the end.
    pub(crate) fn split_prompt(mut messages: Vec<Self>) -> (Vec<Self>, Self) {
        let last = messages.pop_if(|last| matches!(last, Self::User { .. }));
        (messages, last.unwrap_or_else(|| Self::user("Go on.")))
    }

    /// About how many bytes it holds.
    pub(super) fn size(&self) -> usize {
        const FRAME: usize = 64;
        let attached = match self {
            Self::System { .. } => 0,
            Self::User { images, .. } | Self::Tool(ToolResult { images, .. }) => {
                images.iter().map(|image| image.base64.len()).sum()
            }
            Self::Assistant(reply) => {
                reply.calls.iter().map(|call| json::value(&call.arguments).to_string().len()).sum()
            }
        };
        FRAME + self.content().len() + attached
    }

    /// A message from the user.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    /// `system`, `user`, `assistant` or `tool`.
    pub fn role(&self) -> &'static str {
        match self {
            Self::System { .. } => "system",
            Self::User { .. } => "user",
            Self::Assistant(_) => "assistant",
            Self::Tool(_) => "tool",
        }
    }

    /// The message's text.
    pub fn content(&self) -> &str {
        match self {
            Self::System { text } | Self::User { text, .. } => text,
            Self::Assistant(reply) => &reply.text,
            Self::Tool(result) => &result.text,
        }
    }
}

/// The calls of the last reply that have no answer yet.
pub(crate) fn unanswered(messages: &[Message]) -> Vec<Call> {
    let mut answered = Vec::new();
    for message in messages.iter().rev() {
        match message {
            Message::Tool(result) => answered.push(&result.call_id),
            Message::Assistant(reply) => {
                return reply
                    .calls
                    .iter()
                    .filter(|c| !answered.contains(&&c.id))
                    .cloned()
                    .collect();
            }
            _ => break,
        }
    }
    Vec::new()
}

/// One reply of a model: text, calls, or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The tools it asked for, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// The tokens it took, if the provider said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) finish: Finish,
    /// What the provider says of why it refused or stopped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) stop_details: String,
    /// Whether the model produced output, yet the reply arrived with no text and no call.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) empty: bool,
    /// Reasoning that the host left in the text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) thinking: String,
    /// Text that the model marked as interim commentary, and not as its answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) commentary: String,
    /// The text with `thinking` still in it, as an agent with its own loop got it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) raw_text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) native: Option<Native>,
}

impl Reply {
    /// A reply that says `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Adds a call.
    #[must_use]
    pub fn call(mut self, call: Call) -> Self {
        self.calls.push(call);
        self
    }

    /// Sets the tokens that the reply counts as.
    #[must_use]
    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    pub(crate) fn says_nothing(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }
}

/// How a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Finish {
    #[default]
    Complete,
    Truncated,
    Refused,
    /// The provider wants the conversation sent again, so that the model can go on.
    Paused,
    /// The provider itself could not read the call that its model wrote.
    MalformedCall,
}

/// A provider's own form of a reply. It is sent back unchanged, since signed reasoning lives there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Native {
    /// The vendor and wire format that can read `data`.
    pub(crate) origin: String,
    pub(crate) data: Value,
}

/// A model's request for a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Call {
    /// Unique in its conversation. The engine fills in a missing one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments, by name.
    pub arguments: Object,
    /// What the model wrote, when that was not a JSON object of a usable size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) malformed: Option<String>,
}

/// A call, for a [`Script`](crate::Script) to make or for a check to expect.
///
/// `arguments` is a JSON object. A string is read as the raw text that a model wrote, so a script can
/// send arguments that are not JSON.
pub fn call(tool: impl Into<String>, arguments: Value) -> Call {
    let raw = json::plain(&arguments);
    let parsed = match arguments {
        _ if raw.len() > limits::ARGUMENT_BYTES => None,
        Value::String(_) if raw.trim().is_empty() => Some(Value::Null),
        Value::String(_) => json::parse(&raw).ok(),
        value => Some(value),
    };
    let (arguments, malformed) = match parsed {
        Some(Value::Object(arguments)) => (arguments, None),
        Some(Value::Null) => (Object::new(), None),
        _ => (Object::new(), Some(raw)),
    };
    Call { id: String::new(), name: tool.into(), arguments, malformed }
}

/// The answer to a call, as the model is shown it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// The tool's name.
    pub name: String,
    /// The result or the error, cut with a mark if it is very long.
    pub text: String,
    /// The images in the result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Whether the call failed.
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) injected: bool,
}

impl ToolResult {
    pub(crate) fn new(call: &Call, output: &ToolOutput) -> Self {
        Self {
            call_id: call.id.clone(),
            name: call.name.clone(),
            text: text::cut(&output.as_text(), limits::RESULT_CHARS).into_owned(),
            images: output.images(),
            is_error: output.error.is_some(),
            injected: output.source == Source::Fault,
        }
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<Call> for Reply {
    fn from(call: Call) -> Self {
        Self::default().call(call)
    }
}

impl<const N: usize> From<[Call; N]> for Reply {
    fn from(calls: [Call; N]) -> Self {
        Self { calls: calls.into(), ..Self::default() }
    }
}

impl From<Vec<Call>> for Reply {
    fn from(calls: Vec<Call>) -> Self {
        Self { calls, ..Self::default() }
    }
}
