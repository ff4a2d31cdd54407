//! A reply on its way to an agent, and the helpers that the formats share to write one.

use reqwest::header::HeaderMap;

use super::incoming::IncomingRequest;
use crate::record::{Call, Reply};
use crate::support::json;

/// A part of the response to an agent.
pub(crate) enum ResponsePart {
    Head(u16, HeaderMap),
    Chunk(Vec<u8>),
    /// The connection is to break here, as the provider's did.
    Break,
}

/// One of our replies, ready to be written in any format.
pub(super) struct OutgoingReply<'a> {
    pub(super) incoming: &'a IncomingRequest,
    pub(super) reply: &'a Reply,
    /// Tells this response from every other.
    pub(super) serial: &'a str,
    pub(super) created: i64,
}

pub(super) fn arguments_text(call: &Call) -> String {
    call.malformed.clone().unwrap_or_else(|| crate::support::json::write(&call.arguments))
}

pub(super) fn free_text(call: &Call) -> String {
    call.arguments.get("input").map_or_else(|| arguments_text(call), json::plain)
}

/// A text in a few pieces, so that an agent which mishandles a stream is found out by a script too.
pub(super) fn fragments(whole: &str) -> impl Iterator<Item = &str> {
    let cuts = [0, 1, 2, 3].map(|third| whole.floor_char_boundary(whole.len() * third / 3));
    (0..3).map(move |third| &whole[cuts[third]..cuts[third + 1]]).filter(|part| !part.is_empty())
}
