//! Histories with unanswered tool calls: denies them before a new prompt, or resumes them exactly once.

use std::sync::atomic::Ordering;

use serde_json::json;

use super::context::TestContext;
use crate::record::{
    Call, ErrorCode, Message, Reply, Run, ToolOutput, ToolResult, unanswered, whole_call,
};
use crate::support::json;
use crate::{Error, Result};

/// Providers refuse a conversation in which a call has no answer.
pub(super) fn with_every_call_answered(given: Vec<Message>) -> Vec<Message> {
    let close = |history: &mut Vec<Message>| {
        let never_ran =
            ToolOutput::refused(ErrorCode::Denied, "this call was not confirmed, and did not run");
        history.extend(
            unanswered(history).iter().map(|call| Message::Tool(ToolResult::new(call, &never_ran))),
        );
    };
    let mut history = Vec::with_capacity(given.len());
    for message in given {
        if !matches!(message, Message::Tool(_)) {
            close(&mut history);
        }
        history.push(message);
    }
    close(&mut history);
    history
}

/// The unanswered calls, of which `pending` must be the first. Rebuilds its assistant message if missing.
pub(super) fn open_calls(history: &mut Vec<Message>, mut pending: Call) -> Result<Vec<Call>> {
    if pending.name.is_empty() {
        return Err(Error::config(
            "pending needs the call's name and arguments; store the whole of result.pending",
        ));
    }
    if unanswered(history).is_empty() {
        if history
            .iter()
            .any(|message| matches!(message, Message::Tool(result) if result.call_id == pending.id))
        {
            return Err(already_resumed());
        }
        if pending.id.is_empty() {
            pending.id = format!("call_resumed_{}", history.len());
        }
        history.push(Message::Assistant(Reply::from(pending.clone())));
    }
    let calls = unanswered(history);
    let same_arguments =
        |call: &Call| json::same(&json!(call.arguments), &json!(pending.arguments));
    match calls.first() {
        Some(first) if first.name != pending.name || !same_arguments(first) => {
            Err(Error::config(format!(
                "the pending call is {}, but the messages are waiting on {}. An approval holds \
                     only for the call that was asked about.",
                whole_call(&pending.name, &pending.arguments),
                whole_call(&first.name, &first.arguments)
            )))
        }
        _ => Ok(calls),
    }
}

pub(super) fn pause_key(messages: &[Message]) -> String {
    // The waiting reply itself is left out, since a rebuilt one has only the pending call.
    let said = messages
        .iter()
        .filter(|message| !matches!(message, Message::Assistant(_)))
        .map(Message::content);
    let waiting = unanswered(messages).first().map(|call| whole_call(&call.name, &call.arguments));
    json::digest(json!([said.collect::<Vec<_>>(), waiting]).to_string())
}

/// Ensures that a paused run is resumed only once, whether from the `Run` or from stored messages.
pub(super) struct ResumeClaim {
    key: String,
    paused: Option<Run>,
}

impl ResumeClaim {
    pub(super) fn take(
        test: &TestContext,
        history: &[Message],
        paused: Option<Run>,
    ) -> Result<Self> {
        let key = pause_key(history);
        let mut log = test.log.lock();
        let (happened, resumed) = log.pauses.entry(key.clone()).or_default();
        if *resumed >= (*happened).max(1)
            || paused.as_ref().is_some_and(|run| run.0.resumed.swap(true, Ordering::Relaxed))
        {
            return Err(already_resumed());
        }
        *resumed += 1;
        Ok(Self { key, paused })
    }

    /// Releases the claim, so that a resume which failed before it did anything can be tried again.
    pub(super) fn release(self, test: &TestContext) {
        test.log.lock().pauses.entry(self.key).and_modify(|(_, resumed)| *resumed -= 1);
        if let Some(run) = &self.paused {
            run.0.resumed.store(false, Ordering::Relaxed);
        }
    }
}

fn already_resumed() -> Error {
    Error::config(
        "this run was already resumed, and its call must not run twice. Go on from the result of that resume.",
    )
}
