//! The five wire formats. Each reads leniently: a field that is missing or new spoils nothing.

mod anthropic;
mod chat;
mod choices;
mod converse;
pub(crate) mod custom;
mod finish;
mod gemini;
mod options;
mod responses;
#[cfg(feature = "gateway")]
pub(super) mod stream;
mod thinking;

use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use choices::wants_alternatives;
use finish::Ending;
pub(super) use options::{ImagePlace, Options};

use super::vendor::Route;
use super::{Asking, Request, adapt};
use crate::record::{
    Call, Failure, Finish, Message, Native, Recorder, Reply, ToolInfo, ToolResult, Usage,
};
use crate::support::json::{self, items};
use crate::support::text::regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Converse,
}

impl Route {
    /// Names those who can read a native reply. Signatures do not carry over to another model.
    pub(super) fn origin(&self) -> String {
        format!("{}/{} {:?}", self.vendor.prefix, self.model, self.wire)
    }
}

/// A reply as a format reads it, before its calls are mended.
#[derive(Default)]
struct Decoded {
    text: String,
    thinking: String,
    commentary: String,
    /// Each call, with the JSON pointers to its id, name and arguments in `native`.
    calls: Vec<(Call, [String; 3])>,
    usage: Option<Usage>,
    /// The provider's own word for why it stopped.
    stop: String,
    stop_details: String,
    native: Value,
}

impl Decoded {
    fn reply(&self, asking: Asking<'_>) -> Result<Reply, Failure> {
        let Asking { request, recorder, .. } = asking;
        let stop = &self.stop;
        let usage = self.usage;
        let finish = match finish::read(stop) {
            _ if finish::announces_calls(stop) && self.calls.is_empty() => {
                recorder.note(format!("a reply ended with {stop:?}, but held no tool call"));
                Finish::MalformedCall
            }
            Ending::Known(finish) => finish,
            Ending::BrokenOff => {
                let message = format!("the provider broke the reply off ({stop})");
                return Err(Failure { usage, ..Failure::transient(message) });
            }
            Ending::Unknown => {
                recorder.note(format!(
                    "the finish reason {stop:?} is new to aitest, and was taken as a normal end"
                ));
                Finish::Complete
            }
        };
        let calls: Vec<Call> = self.calls.iter().map(|(call, _)| call.clone()).collect();
        let mut reply = Reply {
            text: self.text.clone(),
            thinking: self.thinking.clone(),
            commentary: self.commentary.clone(),
            calls,
            usage,
            finish,
            ..Reply::default()
        };
        if let Some((thinking, answer)) = thinking::split(&self.text, |tag| request.names_tag(tag))
        {
            reply.raw_text = Some(std::mem::replace(&mut reply.text, answer));
            reply.thinking += &thinking;
        }
        match finish {
            Finish::Refused => reply.stop_details = self.stop_details.clone(),
            Finish::Complete if reply.says_nothing() && !reply.commentary.is_empty() => {
                reply.finish = Finish::Paused;
            }
            _ => {}
        }
        if usage.is_none() && !reply.says_nothing() {
            recorder.note("the provider reported no usage, so tokens and cost are unknown");
        }
        Ok(reply)
    }
}

impl Wire {
    /// The field of a request's body that holds the conversation.
    pub(super) fn list_field(self) -> &'static str {
        match self {
            Self::Chat | Self::Anthropic | Self::Converse => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }

    /// A request's body without the conversation, which goes after whatever its list already holds.
    pub(super) fn frame(self, request: &Request, tools: &[ToolInfo], options: &Options) -> Value {
        json::compact(match self {
            Self::Chat => chat::frame(request, tools, options),
            Self::Responses => responses::frame(request, tools, options),
            Self::Anthropic => anthropic::frame(request, tools, options),
            Self::Gemini => gemini::frame(request, tools, options),
            Self::Converse => converse::frame(request, tools, options),
        })
    }

    /// The items of the list, for a conversation or for its end from some reply onward.
    pub(super) fn conversation(self, messages: &[Arc<Message>], options: &Options) -> Vec<Value> {
        match self {
            Self::Chat => chat::conversation(messages, options),
            Self::Responses => responses::conversation(messages),
            Self::Anthropic => anthropic::conversation(messages),
            Self::Gemini => gemini::conversation(messages),
            Self::Converse => converse::conversation(messages, options),
        }
    }

    fn parts(self, body: &Value, wants_alternatives: bool, recorder: &Recorder) -> Decoded {
        let joined = choices::joined(body).filter(|_| !wants_alternatives);
        if joined.is_some() {
            recorder.note("a reply came spread over several choices, which were read as one");
        }
        let body = &custom::with_function_calls(joined.unwrap_or_else(|| body.clone()));
        match self {
            Self::Chat => chat::decode(body),
            Self::Responses => responses::decode(body),
            Self::Anthropic => anthropic::decode(body),
            Self::Gemini => gemini::decode(body),
            Self::Converse => converse::decode(body),
        }
    }

    /// The reply just as it came, for a conversation that someone else carries on.
    #[cfg(feature = "gateway")]
    pub(super) fn overhear(
        self,
        body: &Value,
        wants_alternatives: bool,
        asking: Asking<'_>,
    ) -> Result<Reply, Failure> {
        self.parts(body, wants_alternatives, asking.recorder).reply(asking)
    }

    /// The reply, mended so that it can be sent back.
    pub(super) fn decode(
        self,
        body: &Value,
        route: &Route,
        wants_alternatives: bool,
        asking: Asking<'_>,
    ) -> Result<Reply, Failure> {
        let decoded = self.parts(body, wants_alternatives, asking.recorder);
        let mut reply = Reply { raw_text: None, ..decoded.reply(asking)? };
        let has_tools = !asking.request.tools.is_empty();
        let is_answer = reply.finish == Finish::Complete && reply.calls.is_empty();
        if has_tools && is_answer && holds_unparsed_call(&reply.text) {
            asking.recorder.note("the model wrote a tool call that its host left in the text");
            reply.finish = Finish::MalformedCall;
        }
        let Decoded { calls, mut native, .. } = decoded;
        asking.request.assign_ids(&mut reply);

        // The native form changes only where the provider would refuse its own reply.
        for (call, (given, [id, name, arguments])) in reply.calls.iter().zip(&calls) {
            let optional_id = self == Self::Gemini && given.id.is_empty();
            if !optional_id {
                if call.id != given.id {
                    asking
                        .recorder
                        .note("a tool call's id was missing or used twice, and was replaced");
                }
                set(&mut native, id, json!(call.id));
            }
            if self != Self::Gemini {
                set(&mut native, name, json!(adapt::alias(&call.name)));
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
                    asking
                        .recorder
                        .note(format!("blank arguments of {} were read as {{}}", call.name));
                }
            }
        }
        reply.native = Some(Native { origin: route.origin(), data: native });
        Ok(reply)
    }
}

/// Whether a line begins with the markup that some model's chat template has for a call.
fn holds_unparsed_call(text: &str) -> bool {
    let markup = regex!(
        r"(?m)^\s*(<tool_call>|\[TOOL_CALLS\]|<function=|<\|(tool_call|python_tag)|<｜tool▁call)"
    );
    let mut outside_code = text.split("```").step_by(2);
    outside_code.any(|part| part.contains(['<', '[']) && markup.is_match(part))
}

/// Sets the field at `pointer`, if the object that should hold it exists.
fn set(root: &mut Value, pointer: &str, value: Value) {
    if let Some((parent, field)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = root.pointer_mut(parent)
    {
        fields.insert(field.to_owned(), value);
    }
}

/// Reads the call whose id, name and arguments are at these paths below `at`.
fn call_at(native: &Value, at: &str, paths: [&str; 3]) -> (Call, [String; 3]) {
    let pointers = paths.map(|path| format!("{at}/{path}"));
    let [id, name, arguments] =
        pointers.each_ref().map(|at| native.pointer(at).cloned().unwrap_or_default());
    let id = if id.is_null() { String::new() } else { json::plain(&id) };
    (Call { id, ..crate::record::call(json::text(&name), arguments) }, pointers)
}

/// The calls among a list of blocks. `place` gives the path to a block's call, if it has one.
fn calls_in(
    blocks: &Value,
    place: impl Fn(&Value) -> Option<&'static str>,
    paths: [&str; 3],
) -> Vec<(Call, [String; 3])> {
    let found = items(blocks)
        .iter()
        .enumerate()
        .filter_map(|(index, block)| Some(format!("/{index}{}", place(block)?)));
    found.map(|at| call_at(blocks, &at, paths)).collect()
}

fn tokens(count: &Value) -> u64 {
    count.as_u64().or_else(|| count.as_f64().map(|count| count as u64)).unwrap_or(0)
}

/// Usage from a provider whose input count includes the cached tokens.
fn inclusive_usage(
    prompt: &Value,
    cache_read: u64,
    cache_write: u64,
    output: u64,
    reasoning: u64,
) -> Option<Usage> {
    let input = tokens(prompt).saturating_sub(cache_read).saturating_sub(cache_write);
    prompt.is_number().then_some(Usage { input, cache_read, cache_write, output, reasoning })
}

/// The formats without an error flag would otherwise show a failure as a result.
fn flagged_text(result: &ToolResult) -> String {
    let unmarked = result.is_error && !result.text.starts_with("Error");
    format!("{}{}", if unmarked { "Error: " } else { "" }, result.text)
}

/// A provider's reason for a refusal, as `kind: words`.
fn stop_details(kind: &Value, words: &Value) -> String {
    let given = [kind, words].into_iter().filter_map(|part| nonblank(json::text(part)));
    given.collect::<Vec<_>>().join(": ")
}

fn nonempty<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

fn nonblank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// For the formats whose two roles must alternate: neighbours of one role become one message.
fn alternating(
    messages: &[Arc<Message>],
    model_role: &str,
    field: &str,
    blocks_of: impl Fn(&Message) -> Vec<Value>,
) -> Vec<Value> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in messages.iter().map(Arc::as_ref) {
        let role = if matches!(message, Message::Assistant(_)) { model_role } else { "user" };
        let blocks = match message {
            Message::Assistant(Reply { native: Some(native), .. }) => items(&native.data).to_vec(),
            other => blocks_of(other),
        };
        match turns.last_mut() {
            _ if blocks.is_empty() => {}
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    turns.into_iter().map(|(role, blocks)| json!({"role": role, field: blocks})).collect()
}
