//! The helpers that the formats' encoders share.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::record::{Message, Reply, ToolResult};
use crate::support::json::items;

/// The formats without an error flag would otherwise show a failure as a result.
pub(super) fn flagged_text(result: &ToolResult) -> String {
    let unmarked = result.is_error && !result.text.starts_with("Error");
    format!("{}{}", if unmarked { "Error: " } else { "" }, result.text)
}

pub(super) fn nonempty<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

pub(super) fn nonblank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// For the formats whose two roles must alternate: neighbours of one role become one message.
pub(super) fn alternating(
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
