//! Reads what a server sends before rmcp does, so that one bad item spoils only itself.

use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ContentBlock, ErrorData, RequestId, ServerJsonRpcMessage, Tool,
};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::json::{self, text};
use crate::support::limits;
use crate::support::text::{brief, regex};

/// What a connection has seen on the side.
#[derive(Default)]
pub(super) struct Tap {
    notes: Mutex<Vec<String>>,
    stray: Mutex<Option<String>>,
    /// Requests without an answer. A reply that cannot be read has to fail one of them.
    pending: Mutex<Vec<RequestId>>,
    pub(super) tools_changed: AtomicBool,
}

impl Tap {
    pub(super) fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        if notes.len() < 100 && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub(super) fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock())
    }

    /// The first line of output that was not protocol.
    pub(super) fn stray(&self) -> Option<String> {
        self.stray.lock().clone()
    }

    pub(super) fn sending(&self, message: &ClientJsonRpcMessage) {
        if let ClientJsonRpcMessage::Request(request) = message {
            let mut pending = self.pending.lock();
            // Abandoned requests are never answered.
            if pending.len() == 10_000 {
                pending.remove(0);
            }
            pending.push(request.id.clone());
        }
    }

    /// The messages in one line or event, with an error in place of a reply that cannot be read.
    pub(super) fn read(&self, frame: &str) -> Vec<ServerJsonRpcMessage> {
        let frame = frame.trim().trim_start_matches('\u{feff}');
        if !frame.contains("\"jsonrpc\"") {
            self.skip(frame);
            return Vec::new();
        }
        // Text printed without a line break ends up in front of the next message.
        let starts = regex!(r#"\{\s*"(?:jsonrpc|id|result|error|method)""#)
            .find_iter(frame)
            .map(|found| found.start());
        let parsed = std::iter::once(0)
            .chain(starts.take(8))
            .find_map(|start| Some((start, json::parse(&frame[start..]).ok()?)));
        let Some((start, value)) = parsed else {
            if regex!(r#""(?:result|error)"\s*:"#).is_match(frame) {
                return self.fail(
                    frame,
                    format!("the server's reply is not valid JSON: {}", brief(frame, 200)),
                );
            }
            self.skip(frame);
            return Vec::new();
        };
        self.skip(&frame[..start]);
        let batch = match value {
            Value::Array(batch) => batch,
            one => vec![one],
        };
        batch.into_iter().filter_map(|message| self.typed(message)).collect()
    }

    /// Fails the request that a frame past the limit answers. `ends` is the frame's start and end.
    pub(super) fn too_large(&self, ends: &str) -> Vec<ServerJsonRpcMessage> {
        let limit = limits::size(limits::FRAME_BYTES);
        self.fail(
            ends,
            format!(
                "the server's reply is larger than the limit of {limit}; return less, or in pages"
            ),
        )
    }

    fn fail(&self, frame: &str, problem: String) -> Vec<ServerJsonRpcMessage> {
        let edges = regex!(
            r#"^\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d+)|"id"\s*:\s*(\d+)\s*\}\s*$"#
        );
        let id = edges
            .captures(frame)
            .and_then(|found| found.get(1).or(found.get(2))?.as_str().parse().ok());
        let id = id.map(RequestId::Number);
        let mut pending = self.pending.lock();
        let failed = pending.extract_if(.., |open| id.as_ref().is_none_or(|id| id == open));
        failed.map(|id| failure(id, problem.clone())).collect()
    }

    fn skip(&self, line: &str) {
        let mut stray = self.stray.lock();
        if stray.is_none() && !line.trim().is_empty() {
            let line = stray.insert(brief(line, 200));
            self.note(format!(
                "printed text on stdout, which is for the protocol alone; it was skipped: {line}"
            ));
        }
    }

    fn typed(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        if message["method"] == "notifications/tools/list_changed" {
            self.tools_changed.store(true, Ordering::Relaxed);
        }
        let answers = json::read::<RequestId>(message["id"].clone())
            .ok()
            .filter(|_| message["method"].is_null());
        self.pending.lock().retain(|open| Some(open) != answers.as_ref());
        if let Some(Value::Array(tools)) = message.pointer_mut("/result/tools") {
            tools.retain_mut(|tool| self.mend_tool(tool));
        }
        if let Some(Value::Array(blocks)) = message.pointer_mut("/result/content") {
            blocks.iter_mut().for_each(|block| self.mend_block(block));
        }
        match serde_json::from_value(message) {
            Ok(message) => Some(message),
            Err(error) => answers
                .map(|id| failure(id, format!("the server's reply is not valid MCP: {error}"))),
        }
    }

    fn mend_tool(&self, tool: &mut Value) -> bool {
        if <Tool as serde::Deserialize>::deserialize(&*tool).is_ok() {
            return true;
        }
        let Some(name) = tool["name"].as_str().map(str::to_owned) else {
            self.note(format!(
                "listed a tool without a name, which was left out: {}",
                brief(&tool.to_string(), 200)
            ));
            return false;
        };
        let schema = Some(&tool["inputSchema"]).filter(|schema| schema.is_object()).cloned();
        let schema = schema.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
        *tool =
            json!({"name": name, "description": text(&tool["description"]), "inputSchema": schema});
        self.note(format!(
            "listed the tool {name:?} with missing or invalid fields, which were repaired"
        ));
        true
    }

    fn mend_block(&self, block: &mut Value) {
        let plain =
            block["type"] == "text" && block["text"].is_string() && block["annotations"].is_null();
        if !plain && <ContentBlock as serde::Deserialize>::deserialize(&*block).is_err() {
            self.note(format!(
                "returned a block of type {} that is unknown or invalid; it is passed on as text",
                block["type"]
            ));
            *block = json!({"type": "text", "text": block["text"].as_str().map_or_else(|| block.to_string(), str::to_owned)});
        }
    }
}

pub(super) fn failure(id: RequestId, problem: String) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::internal_error(problem, None), Some(id))
}
