//! The providers' words for why a reply ended.

use crate::record::Finish;

pub(super) enum StopKind {
    Known(Finish),
    /// The provider failed, whatever text came with the word.
    BrokenOff,
    Unknown,
}

pub(super) fn read(stop: &str) -> StopKind {
    StopKind::Known(match &*stop.to_lowercase() {
        "" | "stop" | "tool_calls" | "function_call" | "completed" | "end_turn" | "tool_use"
        | "stop_sequence" | "eos" => Finish::Complete,
        "length"
        | "max_tokens"
        | "model_length"
        | "model_context_window_exceeded"
        | "incomplete"
        | "continuation" => Finish::Truncated,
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
        | "model_armor"
        | "escalation"
        | "pup_limited_disabled" => Finish::Refused,
        "pause_turn" | "compaction" => Finish::Paused,
        "malformed_function_call"
        | "unexpected_tool_call"
        | "too_many_tool_calls"
        | "malformed_tool_use"
        | "malformed_model_output" => Finish::MalformedCall,
        "error"
        | "failed"
        | "cancelled"
        | "abort"
        | "in_progress"
        | "queued"
        | "other"
        | "insufficient_system_resource"
        | "schema_enforcement_failed"
        | "malformed_response"
        | "missing_thought_signature"
        | "image_other"
        | "no_image" => return StopKind::BrokenOff,
        _ => return StopKind::Unknown,
    })
}

pub(super) fn announces_calls(stop: &str) -> bool {
    matches!(stop, "tool_calls" | "function_call" | "tool_use")
}

/// Of the words for two parts of one reply, the one that holds for the whole.
pub(super) fn graver<'w>(first: &'w str, second: &'w str) -> &'w str {
    let gravity = |stop: &str| match read(stop) {
        StopKind::Known(Finish::Complete) if stop.is_empty() => 0,
        StopKind::Known(Finish::Complete) => 1 + u8::from(announces_calls(stop)),
        _ => 3,
    };
    if gravity(second) > gravity(first) { second } else { first }
}
