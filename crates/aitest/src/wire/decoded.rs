//! A reply as one format's decoder gives it, and the helpers that the decoders share.

use super::encoding::nonblank;
use super::finish::StopKind;
use serde_json::Value;

use super::{finish, thinking};
use crate::record::{Call, Failure, Finish, Recorder, Reply, Request, Usage};
use crate::support::json::{self, items};

/// A reply as a format reads it, before its calls are mended.
#[derive(Default)]
pub(super) struct Decoded {
    pub(super) text: String,
    pub(super) thinking: String,
    pub(super) commentary: String,
    /// Each call, with the JSON pointers to its id, name and arguments in `native`.
    pub(super) calls: Vec<(Call, [String; 3])>,
    pub(super) usage: Option<Usage>,
    /// The provider's own word for why it stopped.
    pub(super) stop: String,
    pub(super) stop_details: String,
    pub(super) native: Value,
}

impl Decoded {
    pub(super) fn reply(&self, request: &Request, recorder: &Recorder) -> Result<Reply, Failure> {
        let stop = &self.stop;
        let usage = self.usage;
        let finish = match finish::read(stop) {
            _ if finish::announces_calls(stop) && self.calls.is_empty() => {
                recorder.note(format!("a reply ended with {stop:?}, but held no tool call"));
                Finish::MalformedCall
            }
            StopKind::Known(finish) => finish,
            StopKind::BrokenOff => {
                let message = format!("the provider broke the reply off ({stop})");
                return Err(Failure { usage, ..Failure::transient(message) });
            }
            StopKind::Unknown => {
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

/// Reads the call whose id, name and arguments are at these paths below `at`.
pub(super) fn call_at(native: &Value, at: &str, paths: [&str; 3]) -> (Call, [String; 3]) {
    let pointers = paths.map(|path| format!("{at}/{path}"));
    let [id, name, arguments] =
        pointers.each_ref().map(|at| native.pointer(at).cloned().unwrap_or_default());
    let id = if id.is_null() { String::new() } else { json::plain(&id) };
    (Call { id, ..crate::record::call(json::text(&name), arguments) }, pointers)
}

/// The calls among a list of blocks. `place` gives the path to a block's call, if it has one.
pub(super) fn calls_in(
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

pub(super) fn tokens(count: &Value) -> u64 {
    count.as_u64().or_else(|| count.as_f64().map(|count| count as u64)).unwrap_or(0)
}

/// Usage from a provider whose input count includes the cached tokens.
pub(super) fn inclusive_usage(
    prompt: &Value,
    cache_read: u64,
    cache_write: u64,
    output: u64,
    reasoning: u64,
) -> Option<Usage> {
    let input = tokens(prompt).saturating_sub(cache_read).saturating_sub(cache_write);
    prompt.is_number().then_some(Usage { input, cache_read, cache_write, output, reasoning })
}

/// A provider's reason for a refusal, as `kind: words`.
pub(super) fn stop_details(kind: &Value, words: &Value) -> String {
    let given = [kind, words].into_iter().filter_map(|part| nonblank(json::text(part)));
    given.collect::<Vec<_>>().join(": ")
}
