//! The client's side of every format: writes a request, and reads its reply.
//!
//! Reading is lenient, so that a field that is missing or new spoils nothing.

use std::sync::Arc;

use serde_json::{Value, json};

use super::alias::tool_alias;
use super::decoded::Decoded;
use super::format::WireFormat;
use super::options::RequestOptions;
use super::unparsed_calls::holds_unparsed_call;
use super::{anthropic, chat, choices, converse, custom_calls, gemini, responses};
use crate::record::{Failure, Finish, Message, Native, Recorder, Reply, Request, ToolInfo};
use crate::support::json;

impl WireFormat {
    /// The field of a request's body that holds the conversation.
    pub(crate) fn list_field(self) -> &'static str {
        match self {
            Self::Chat | Self::Anthropic | Self::Converse => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }

    /// A request's body without the conversation, which goes after whatever its list already holds.
    pub(crate) fn frame(
        self,
        request: &Request,
        tools: &[ToolInfo],
        options: &RequestOptions,
    ) -> Value {
        json::compact(match self {
            Self::Chat => chat::client::frame(request, tools, options),
            Self::Responses => responses::client::frame(request, tools, options),
            Self::Anthropic => anthropic::client::frame(request, tools, options),
            Self::Gemini => gemini::client::frame(request, tools, options),
            Self::Converse => converse::client::frame(request, tools, options),
        })
    }

    /// The items of the list, for a conversation or for its end from some reply onward.
    pub(crate) fn conversation(
        self,
        messages: &[Arc<Message>],
        options: &RequestOptions,
    ) -> Vec<Value> {
        match self {
            Self::Chat => chat::client::conversation(messages, options),
            Self::Responses => responses::client::conversation(messages),
            Self::Anthropic => anthropic::client::conversation(messages),
            Self::Gemini => gemini::client::conversation(messages),
            Self::Converse => converse::client::conversation(messages, options),
        }
    }

    fn parts(self, body: &Value, wants_alternatives: bool, recorder: &Recorder) -> Decoded {
        let body = custom_calls::with_function_calls(body);
        let joined = choices::joined(&body).filter(|_| !wants_alternatives);
        if joined.is_some() {
            recorder.note("a reply came spread over several choices, which were read as one");
        }
        let body = joined.as_ref().unwrap_or(&body);
        match self {
            Self::Chat => chat::client::decode(body),
            Self::Responses => responses::client::decode(body),
            Self::Anthropic => anthropic::client::decode(body),
            Self::Gemini => gemini::client::decode(body),
            Self::Converse => converse::client::decode(body),
        }
    }

    /// The reply just as it came, for a conversation that someone else carries on.
    #[cfg(feature = "gateway")]
    pub(crate) fn read_as_sent(
        self,
        body: &Value,
        wants_alternatives: bool,
        request: &Request,
        recorder: &Recorder,
    ) -> Result<Reply, Failure> {
        self.parts(body, wants_alternatives, recorder).reply(request, recorder)
    }

    /// The reply, repaired so that it can be sent back. `origin` names those who can read it then.
    pub(crate) fn decode(
        self,
        body: &Value,
        origin: String,
        wants_alternatives: bool,
        request: &Request,
        recorder: &Recorder,
    ) -> Result<Reply, Failure> {
        let decoded = self.parts(body, wants_alternatives, recorder);
        let mut reply = Reply { raw_text: None, ..decoded.reply(request, recorder)? };
        if holds_unparsed_call(&reply, request) {
            recorder.note("the model wrote a tool call that its host left in the text");
            reply.finish = Finish::MalformedCall;
        }
        let Decoded { calls, mut native, .. } = decoded;
        request.assign_ids(&mut reply);

        // The native form changes only where the provider would refuse its own reply.
        for (call, (given, [id, name, arguments])) in reply.calls.iter().zip(&calls) {
            let optional_id = self == Self::Gemini && given.id.is_empty();
            if !optional_id {
                if call.id != given.id {
                    recorder.note("a tool call's id was missing or used twice, and was replaced");
                }
                set(&mut native, id, json!(call.id));
            }
            if self != Self::Gemini {
                set(&mut native, name, json!(tool_alias(&call.name)));
            }
            let as_text = matches!(self, Self::Chat | Self::Responses);
            let intact = match native.pointer(arguments) {
                _ if call.malformed.is_some() => false,
                Some(Value::String(text)) => {
                    as_text && serde_json::from_str::<json::Object>(text).is_ok()
                }
                Some(Value::Object(_)) => !as_text,
                _ => self == Self::Gemini,
            };
            if !intact {
                let clean = json!(call.arguments);
                set(&mut native, arguments, if as_text { json!(clean.to_string()) } else { clean });
                if call.malformed.is_none() && call.arguments.is_empty() {
                    recorder.note(format!("blank arguments of {} were read as {{}}", call.name));
                }
            }
        }
        reply.native = Some(Native { origin, data: native });
        Ok(reply)
    }
}

/// Sets the field at `pointer`, if the object that should hold it exists.
fn set(root: &mut Value, pointer: &str, value: Value) {
    if let Some((parent, field)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = root.pointer_mut(parent)
    {
        fields.insert(field.to_owned(), value);
    }
}
