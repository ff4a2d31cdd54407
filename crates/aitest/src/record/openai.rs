//! Messages as OpenAI-style dictionaries, the form in which users store and write history.

use serde_json::{Value, json};

use super::message::{Call, Message, Reply, ToolResult, call};
use super::tool::Image;
use crate::support::json::{self, Object, items, text};
use crate::{Error, Result};

/// Holds what the OpenAI form has no place for, so that a stored conversation loses nothing.
const EXTRA: &str = "aitest";

impl Message {
    /// The message as an OpenAI-style dictionary.
    pub fn to_openai(&self) -> Value {
        let mut message = json!({"role": self.role(), "content": self.content()});
        let mut extra = Object::new();
        let mut keep =
            |key: &str, value: Option<Value>| extra.extend(value.map(|v| (key.to_owned(), v)));
        let shown = |images: &[Image]| (!images.is_empty()).then(|| json!(images));
        match self {
            Self::System { .. } => {}
            Self::User { images, .. } => keep("images", shown(images)),
            Self::Assistant(reply) => {
                if !reply.calls.is_empty() {
                    message["tool_calls"] = reply.calls.iter().map(chat_call).collect();
                }
                keep("native", reply.native.as_ref().map(json::value));
            }
            Self::Tool(result) => {
                message["tool_call_id"] = json!(result.call_id);
                message["name"] = json!(result.name);
                keep("images", shown(&result.images));
                keep("is_error", result.is_error.then_some(Value::Bool(true)));
                keep("injected", result.injected.then_some(Value::Bool(true)));
            }
        }
        if !extra.is_empty() {
            message[EXTRA] = extra.into();
        }
        message
    }

    /// Reads a conversation of OpenAI-style dictionaries.
    pub fn from_openai(messages: &[Value]) -> Result<Vec<Self>> {
        let mut calls: Vec<Call> = Vec::new();
        let mut conversation = Vec::new();
        for (index, given) in messages.iter().enumerate() {
            let wrong = |problem: String| Error::config(format!("messages[{index}] {problem}"));
            let words = chat_text(&given["content"]);
            let extra = &given[EXTRA];
            let mut images: Vec<Image> = json::read(extra["images"].clone()).unwrap_or_default();
            let parts = items(&given["content"]).iter();
            images.extend(
                parts.filter_map(|part| Image::from_data_url(text(&part["image_url"]["url"]))),
            );
            conversation.push(match text(&given["role"]) {
                "system" | "developer" => Self::System { text: words },
                "user" => Self::User { text: words, images },
                "assistant" => {
                    calls = items(&given["tool_calls"]).iter().map(read_chat_call).collect();
                    if calls.iter().any(|call| call.id.is_empty() || call.name.is_empty()) {
                        return Err(wrong(
                            "has a tool call without an id or a function name".into(),
                        ));
                    }
                    let native = json::read(extra["native"].clone()).ok();
                    Self::Assistant(Reply { calls: calls.clone(), native, ..Reply::new(words) })
                }
                "tool" => {
                    let id = text(&given["tool_call_id"]);
                    let call = calls.iter().find(|call| call.id == id).ok_or_else(|| {
                        wrong(format!(
                            "answers the call {id:?}, which the assistant message before it does \
                             not make. Pass the whole of result.messages."
                        ))
                    })?;
                    Self::Tool(ToolResult {
                        call_id: call.id.clone(),
                        name: call.name.clone(),
                        text: words,
                        images,
                        is_error: extra["is_error"] == true,
                        injected: extra["injected"] == true,
                    })
                }
                _ => {
                    return Err(wrong(
                        "is not a message. Give a dictionary with \"content\" and a \"role\" of \
                         system, user, assistant or tool, or pass result.messages."
                            .into(),
                    ));
                }
            });
        }
        Ok(conversation)
    }
}

pub(crate) fn chat_call(call: &Call) -> Value {
    let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

fn read_chat_call(given: &Value) -> Call {
    let function = &given["function"];
    let id = if given["id"].is_null() { String::new() } else { json::plain(&given["id"]) };
    Call { id, ..call(text(&function["name"]), function["arguments"].clone()) }
}

/// The words of a `content` field, which is a string, a list of parts or null.
pub(crate) fn chat_text(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::Array(parts) => {
            parts.iter().map(|part| part.as_str().unwrap_or(text(&part["text"]))).collect()
        }
        other => json::plain(other),
    }
}
