//! Puts a streamed reply together again, as the body that its plain form would have had.

use std::convert::Infallible;
use std::io::Cursor;

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use sse_stream::{ByteStreamBody, SseStream};

use super::format::ServedFormat;
use super::partial::PartialReply;
use super::{anthropic, chat, gemini, responses};
use crate::Result;
use crate::support::json;

type Line = Result<Cursor<Vec<u8>>, Infallible>;

pub(crate) struct StreamAssembler {
    format: ServedFormat,
    lines: UnboundedSender<Line>,
    events: SseStream<ByteStreamBody<UnboundedReceiver<Line>, Cursor<Vec<u8>>>>,
    reply: PartialReply,
}

impl StreamAssembler {
    pub(crate) fn new(format: ServedFormat, wants_alternatives: bool) -> Self {
        let (lines, received) = mpsc::unbounded();
        let reply = PartialReply { wants_alternatives, ..PartialReply::default() };
        Self { format, lines, events: SseStream::from_bytes_stream(received), reply }
    }

    /// Whether the stream has said how the reply ends.
    pub(crate) fn has_concluded(&self) -> bool {
        self.reply.concluded
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.reply.ended
    }

    pub(crate) fn feed(&mut self, chunk: &[u8]) {
        // Line by line, since the parser drops the rest of what it was given after a bad one.
        for line in chunk.split_inclusive(|byte| *byte == b'\n') {
            let _ = self.lines.unbounded_send(Ok(Cursor::new(line.to_vec())));
            while let Some(event) = self.events.next().now_or_never().flatten() {
                if let Some(data) = event.ok().and_then(|event| event.data) {
                    self.take_event(data.trim());
                }
            }
        }
    }

    pub(crate) fn into_body(self) -> Value {
        match self.format {
            ServedFormat::Chat => chat::stream::into_body(self.reply),
            ServedFormat::Responses => responses::stream::into_body(self.reply),
            ServedFormat::Anthropic => anthropic::stream::into_body(self.reply),
            ServedFormat::Gemini => gemini::stream::into_body(self.reply),
        }
    }

    fn take_event(&mut self, data: &str) {
        let reply = &mut self.reply;
        if data == "[DONE]" {
            return reply.end();
        }
        let Ok(event) = json::parse(data) else { return };
        if event["type"] == "error" || !event["error"].is_null() {
            let error = event.get("error").filter(|error| !error.is_null()).unwrap_or(&event);
            reply.fields.insert("error".into(), error.clone());
            return reply.end();
        }
        match self.format {
            ServedFormat::Chat => chat::stream::take_event(reply, &event),
            ServedFormat::Responses => responses::stream::take_event(reply, &event),
            ServedFormat::Anthropic => anthropic::stream::take_event(reply, &event),
            ServedFormat::Gemini => gemini::stream::take_event(reply, &event),
        }
    }
}
