//! A tool's description and its output.

use crate::support::is_default;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::source::Source;
use crate::support::json::Object;
use crate::support::{duration, json};

/// What the record calls the server of a tool that is inside an agent with its own loop.
#[cfg(feature = "gateway")]
pub(crate) const INSIDE: &str = "agent";

/// A tool as the model is told about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ToolInfo {
    /// The name that checks use. It has the server's name in front if two servers offer the tool.
    pub name: String,
    /// What the tool says it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// The server that offers it.
    pub server_name: String,
    /// Whether the tool is marked as changing nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The MCP annotations, as the server sent them.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub annotations: Value,
    /// The JSON Schema of its structured results.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) output_schema: Value,
    /// The server's own name for the tool, where `name` has a prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bare_name: Option<String>,
    /// The name that a variant shows the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) shown_name: Option<String>,
    /// Whether we added it to an MCP server's own tools.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) built_in: bool,
    /// Whether it only finds other tools, or carries calls to them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) routes_calls: bool,
    /// The rest of its MCP definition, which the proxy passes on: its title, icons and `_meta`.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub(crate) extras: Object,
    /// The server's own definition, where this is what a host made of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<Box<ToolInfo>>,
    /// Whether its server keeps it for a user interface, and from the model.
    #[serde(skip)]
    pub(crate) app_only: bool,
    /// Whether it can be called only as an MCP task.
    #[serde(skip)]
    pub(crate) needs_task: bool,
}

impl ToolInfo {
    /// Describes a tool of a [`Toolbox`](crate::Toolbox).
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
    ) -> Self {
        Self { name: name.into(), description: description.into(), input_schema, ..Self::default() }
    }

    /// A setting that gives the bare name applies to the tool of every server that has it.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.own_name() == name
    }

    /// An estimate of what its definition adds to every request.
    #[cfg(feature = "cli")]
    pub(crate) fn tokens(&self) -> usize {
        (self.name.len() + self.description.len() + self.input_schema.to_string().len()).div_ceil(4)
    }

    /// As the model knows it.
    pub(crate) fn shown(&self) -> &str {
        self.shown_name.as_deref().unwrap_or(&self.name)
    }

    /// As a client of its server alone knows it.
    #[cfg(feature = "gateway")]
    pub(crate) fn shown_by_server(&self) -> &str {
        self.shown_name.as_deref().unwrap_or(self.own_name())
    }

    pub(crate) fn own_name(&self) -> &str {
        self.bare_name.as_deref().unwrap_or(&self.name)
    }
}

/// An image that a tool returned, or that a judge is shown.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Image {
    pub(crate) media_type: String,
    pub(crate) base64: Arc<str>,
}

impl Image {
    /// An image from its bytes and a media type such as `image/png`.
    pub fn new(data: &[u8], media_type: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), base64: BASE64_STANDARD.encode(data).into() }
    }

    /// The image's bytes.
    pub fn data(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&*self.base64).unwrap_or_default()
    }

    /// Such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The image, if the text really is Base64.
    pub(crate) fn from_base64(text: &str, media_type: &str) -> Option<Self> {
        let text: String = text.split_ascii_whitespace().collect();
        let data =
            base64::prelude::BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()?;
        Some(Self::new(&data, media_type)).filter(|_| !data.is_empty())
    }

    pub(crate) fn from_data_url(url: &str) -> Option<Self> {
        let (media_type, text) = url.strip_prefix("data:")?.split_once(";base64,")?;
        Self::from_base64(text, media_type)
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{} {}]", self.media_type, json::digest(&*self.base64))
    }
}

/// One block of a tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Content {
    Text {
        text: String,
    },
    Image(Image),
    /// An embedded resource, or a link to one if it has no text.
    Resource {
        uri: String,
        text: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        description: Option<String>,
    },
}

impl Content {
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text { text } = self { Some(text) } else { None }
    }

    pub(crate) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Text { text } => vec![text],
            Self::Image(_) => Vec::new(),
            Self::Resource { uri, text, name, description } => {
                std::iter::once(uri).chain(text).chain(name).chain(description).collect()
            }
        }
    }
}

/// Why a tool call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The agent has no such tool.
    NotFound,
    /// The arguments were not JSON, or the tool refused them before running.
    InvalidArguments,
    /// A policy, a person or a limit of the run kept the call from running.
    Denied,
    /// The tool reported an error.
    ToolError,
    /// No result came in time.
    Timeout,
    /// The server ended, or its connection broke.
    ServerExited,
}

impl std::fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(json::text(&json::value(self)))
    }
}

/// In [`ToolOutput::unshown`], in place of the hash of no data.
pub(crate) const EMPTY_DATA: &str = "(empty)";

/// What a tool call came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolOutput {
    pub(crate) content: Vec<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<ErrorCode>,
    /// Set when the content is a result in its own right, as the output of a failed command is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error_summary: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) not_run: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) source: Source,
    /// Where `value` breaks the tool's output schema.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) output_errors: Vec<String>,
    /// The texts that injections have put in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) planted: Vec<String>,
    /// The skill that a host's own tool loaded or read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) skill: Option<String>,
    /// An MCP server's `content` and `_meta` as it sent them, if they hold more than `content` does.
    #[serde(skip)]
    pub(crate) original: Option<Arc<Value>>,
    /// For a cassette: what the blocks hold beyond `content`, with a hash in place of binary data.
    #[serde(skip)]
    pub(crate) unshown: Vec<Value>,
    /// For a cassette: a command's `value` with its output whole, if that was cut.
    #[serde(skip)]
    pub(crate) uncut: Option<Arc<Value>>,
}

impl ToolOutput {
    /// A result in plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::Text { text: text.into() }], ..Self::default() }
    }

    /// A structured result. The model reads a string as it is, and anything else as JSON.
    pub fn json(value: Value) -> Self {
        Self { value: Some(value.clone()), ..Self::text(json::plain(&value)) }
    }

    /// A failure, which goes back to the model.
    pub fn error(message: impl Into<String>) -> Self {
        Self::failed(ErrorCode::ToolError, message)
    }

    /// Adds an image to the result.
    #[must_use]
    pub fn image(mut self, image: Image) -> Self {
        self.content.push(Content::Image(image));
        self
    }

    pub(crate) fn failed(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { error: Some(code), ..Self::text(message) }
    }

    /// A failure of a call that never reached its tool.
    pub(crate) fn refused(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { not_run: true, ..Self::failed(code, message) }
    }

    pub(crate) fn timed_out(tool: &str, limit: Duration) -> Self {
        Self::failed(
            ErrorCode::Timeout,
            format!("{tool} timed out after {}", duration::show(limit)),
        )
    }

    /// All blocks but the images as one text; the structured value if there is no other.
    pub(crate) fn as_text(&self) -> String {
        let blocks = self.content.iter().filter_map(|block| match block {
            Content::Text { text } => Some(text.clone()),
            Content::Resource { uri, text: Some(text), .. } => {
                Some(format!("[resource {uri}]\n{text}"))
            }
            Content::Resource { uri, text: None, name, description } => {
                let about: Vec<&str> = name.iter().chain(description).map(String::as_str).collect();
                let gap = if about.is_empty() { "" } else { " " };
                Some(format!("[resource {uri}]{gap}{}", about.join(": ")))
            }
            Content::Image(_) => None,
        });
        match (blocks.collect::<Vec<_>>().join("\n"), &self.value) {
            (text, Some(value)) if text.is_empty() => json::plain(value),
            (text, _) => text,
        }
    }

    pub(crate) fn images(&self) -> Vec<Image> {
        let images = self.content.iter().filter_map(|block| match block {
            Content::Image(image) => Some(image.clone()),
            _ => None,
        });
        images.collect()
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<Value> for ToolOutput {
    fn from(value: Value) -> Self {
        Self::json(value)
    }
}

impl From<Image> for ToolOutput {
    fn from(image: Image) -> Self {
        Self::default().image(image)
    }
}
