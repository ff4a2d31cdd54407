//! The five wire formats. Each reads leniently: a field that is missing or new spoils nothing.

mod anthropic;
mod chat;
mod converse;
#[cfg(feature = "gateway")]
pub(crate) mod custom;
mod gemini;
mod responses;
#[cfg(feature = "gateway")]
pub(super) mod stream;

use serde_json::{Value, json};

use super::vendor::{Family, Route};
use super::{Asking, Provider, Request, adapt};
use crate::record::{Call, Failure, Finish, Message, Native, Recorder, Reply, ToolResult, Usage};
use crate::support::json::{self, items};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Converse,
}

/// Everything in a request's body that does not come from the conversation.
pub(super) struct Options {
    model: String,
    family: Family,
    pub(super) temperature: Option<f64>,
    pub(super) max_tokens: Option<u32>,
    pub(super) switched_limit_field: bool,
    pub(super) enforce_schema: bool,
}

impl Options {
    pub(super) fn new(provider: &Provider, route: &Route) -> Self {
        Self {
            model: route.model.clone(),
            family: route.vendor.family,
            temperature: provider.temperature,
            max_tokens: provider.max_tokens,
            switched_limit_field: false,
            enforce_schema: true,
        }
    }

    /// OpenAI's reasoning models refuse `max_tokens`, and many other hosts know nothing else.
    pub(super) fn limit_field(&self) -> &'static str {
        let modern = matches!(self.family, Family::OpenAi | Family::Azure);
        if modern != self.switched_limit_field { "max_completion_tokens" } else { "max_tokens" }
    }

    fn schema<'a>(&self, request: &'a Request) -> Option<&'a Value> {
        request.output_schema().filter(|_| self.enforce_schema)
    }
}

impl Route {
    /// Names those who can read a native reply. Signatures do not carry over to another model.
    pub(super) fn origin(&self) -> String {
        format!("{}/{} {:?}", self.vendor.prefix, self.model, self.wire)
    }
}

/// A reply as a format reads it, before its calls are mended.
struct Decoded {
    text: String,
    /// Each call, with the JSON pointers to its id, name and arguments in `native`.
    calls: Vec<(Call, [String; 3])>,
    usage: Option<Usage>,
    /// The provider's own word for why it stopped.
    stop: String,
    native: Value,
}

impl Decoded {
    fn reply(&self, recorder: &Recorder) -> Result<Reply, Failure> {
        let (stop, usage) = (&self.stop, self.usage);
        if BROKEN_OFF.contains(&&**stop) {
            return Err(Failure {
                usage,
                ..Failure::transient(format!("the provider broke the reply off ({stop})"))
            });
        }
        let finish = finish(stop).unwrap_or_else(|| {
            recorder.note(format!(
                "the finish reason {stop:?} is new to aitest, and was taken as a normal end"
            ));
            Finish::Complete
        });
        let calls: Vec<Call> = self.calls.iter().map(|(call, _)| call.clone()).collect();
        if usage.is_none() && !(calls.is_empty() && self.text.trim().is_empty()) {
            recorder.note("the provider reported no usage, so tokens and cost are unknown");
        }
        Ok(Reply { text: self.text.clone(), calls, usage, finish, native: None })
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

    pub(super) fn encode(self, request: &Request, options: &Options) -> Value {
        json::compact(match self {
            Self::Chat => chat::encode(request, options),
            Self::Responses => responses::encode(request, options),
            Self::Anthropic => anthropic::encode(request, options),
            Self::Gemini => gemini::encode(request, options),
            Self::Converse => converse::encode(request, options),
        })
    }

    fn parts(self, body: &Value) -> Decoded {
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
    pub(super) fn overhear(self, body: &Value, recorder: &Recorder) -> Result<Reply, Failure> {
        self.parts(&custom::with_function_calls(body.clone())).reply(recorder)
    }

    /// The reply, mended so that it can be sent back.
    pub(super) fn decode(
        self,
        body: &Value,
        route: &Route,
        asking: Asking<'_>,
    ) -> Result<Reply, Failure> {
        let decoded = self.parts(body);
        let mut reply = decoded.reply(asking.recorder)?;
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

/// The finish reasons which say that the provider failed, whatever text came with them.
const BROKEN_OFF: [&str; 7] = [
    "error",
    "failed",
    "cancelled",
    "in_progress",
    "queued",
    "insufficient_system_resource",
    "schema_enforcement_failed",
];

fn finish(stop: &str) -> Option<Finish> {
    Some(match &*stop.to_lowercase() {
        "" | "stop" | "tool_calls" | "function_call" | "completed" | "end_turn" | "tool_use"
        | "stop_sequence" | "eos" => Finish::Complete,
        "length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_length"
        | "model_context_window_exceeded"
        | "incomplete" => Finish::Truncated,
        "content_filter"
        | "content_filtered"
        | "refusal"
        | "guardrail_intervened"
        | "safety"
        | "recitation"
        | "language"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "image_safety"
        | "image_prohibited_content"
        | "image_recitation"
        | "model_armor" => Finish::Refused,
        "pause_turn" => Finish::Paused,
        "malformed_function_call"
        | "unexpected_tool_call"
        | "malformed_tool_use"
        | "malformed_model_output" => Finish::MalformedCall,
        _ => return None,
    })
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

fn nonempty<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

fn nonblank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// For the formats whose two roles must alternate: neighbours of one role become one message.
fn alternating(
    request: &Request,
    model_role: &str,
    field: &str,
    blocks_of: impl Fn(&Message) -> Vec<Value>,
) -> Vec<Value> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in request.messages() {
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
