//! Parses and repairs a server's messages before rmcp does, so that one bad item does not fail the rest.

use serde::Deserialize;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolResult, ClientJsonRpcMessage, ClientRequest, ContentBlock, ErrorData, ListToolsResult,
    RequestId, ServerJsonRpcMessage, ServerResult, Tool, ToolAnnotations,
};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::json::{self, text};
use crate::support::limits;
use crate::support::text::{brief, regex};

/// In a tool's `_meta`, since rmcp drops `execution`.
pub(super) const NEEDS_TASK: &str = "aitest/needsTask";
/// Holds the result of a custom request, which rmcp would take for one of its own kinds and cut down to that.
pub(super) const WHOLE_RESULT: &str = "aitest/result";
/// How long a request is still awaited after a reply with an unknown id.
const TIME_FOR_THE_REAL_REPLY: Duration = Duration::from_secs(2);

/// Parses a connection's incoming frames, and tracks its pending requests, notes and stray output.
#[derive(Default)]
pub(super) struct FrameReader {
    notes: Mutex<Vec<String>>,
    stray: Mutex<Option<String>>,
    /// Requests without an answer. A reply that cannot be read has to fail one of them.
    pending: Mutex<Vec<RequestId>>,
    /// Those of them that are custom requests.
    custom: Mutex<Vec<RequestId>>,
    /// rmcp counts its requests from 0.
    highest_id: AtomicI64,
    /// The id of the latest reply to a request that we never sent.
    unknown_id: watch::Sender<Value>,
    last_call: Mutex<Option<RequestId>>,
    /// The names in the server's own lists, before rmcp has left any out.
    pub(super) listed: Mutex<Vec<String>>,
    pub(super) tools_changed: AtomicBool,
}

/// Watches for replies whose id we never sent, from the moment that it is made.
pub(super) struct UnknownIds(watch::Receiver<Value>);

impl UnknownIds {
    pub(super) fn problem(&self) -> Option<String> {
        let id = self.0.borrow();
        id.has_changed().then(|| format!("the server {}", misaddressed(&id)))
    }
}

impl FrameReader {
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
            drop(pending);
            if let RequestId::Number(number) = request.id {
                self.highest_id.fetch_max(number, Ordering::Relaxed);
            }
            match request.request {
                ClientRequest::CallToolRequest(_) => {
                    *self.last_call.lock() = Some(request.id.clone())
                }
                ClientRequest::CustomRequest(_) => self.custom.lock().push(request.id.clone()),
                _ => {}
            }
        }
    }

    /// For a new session, whose ids start again.
    pub(super) fn forget_requests(&self) {
        self.pending.lock().clear();
        self.custom.lock().clear();
        *self.last_call.lock() = None;
    }

    /// Ends soon after the next reply whose id we never sent, with what to say of it.
    pub(super) fn misaddressed_reply(&self) -> impl Future<Output = ErrorData> + use<> {
        let mut ids = self.unknown_ids();
        async move {
            let _ = ids.0.changed().await;
            let problem = format!("the server {}", misaddressed(&ids.0.borrow()));
            tokio::time::sleep(TIME_FOR_THE_REAL_REPLY).await;
            ErrorData::internal_error(problem, None)
        }
    }

    pub(super) fn unknown_ids(&self) -> UnknownIds {
        UnknownIds(self.unknown_id.subscribe())
    }

    /// The request that a reply is for. Some servers give a number back as text.
    fn answered(&self, id: &Value) -> Option<RequestId> {
        let number = id.as_i64().or_else(|| id.as_str()?.parse().ok());
        let sent =
            number.filter(|number| (0..=self.highest_id.load(Ordering::Relaxed)).contains(number));
        if sent.is_none() {
            self.note(misaddressed(id));
            self.unknown_id.send_replace(id.clone());
        }
        sent.map(RequestId::Number)
    }

    pub(super) fn last_call_is_open(&self) -> bool {
        let last = self.last_call.lock().clone();
        last.is_some_and(|id| self.pending.lock().contains(&id))
    }

    /// Whether this is a reply to us, although it does not say that it is JSON-RPC.
    fn is_bare_reply(&self, frame: &str) -> bool {
        let Ok(value) = json::parse(frame) else { return false };
        let answers = json::read::<RequestId>(value["id"].clone())
            .is_ok_and(|id| self.pending.lock().contains(&id));
        answers && (value.get("result").is_some() || value.get("error").is_some())
    }

    /// The messages in one line or event, with an error in place of a reply that cannot be read.
    /// `request` is the one that the frame answers, where the transport says so.
    pub(super) fn read(
        &self,
        frame: &str,
        request: Option<&RequestId>,
    ) -> Vec<ServerJsonRpcMessage> {
        let frame = frame.trim().trim_start_matches('\u{feff}');
        if !frame.contains("\"jsonrpc\"") && !self.is_bare_reply(frame) {
            self.skip(frame);
            return Vec::new();
        }
        // Text printed without a line break ends up in front of the next message.
        let after_text = || {
            let starts = regex!(r#"\{\s*"(?:jsonrpc|id|result|error|method)""#).find_iter(frame);
            let mut starts = starts.map(|found| found.start()).take(8);
            starts.find_map(|start| Some((start, json::parse(&frame[start..]).ok()?)))
        };
        let parsed = json::parse(frame).ok().map(|value| (0, value)).or_else(after_text);
        let Some((start, value)) = parsed else {
            if regex!(r#""(?:result|error)"\s*:"#).is_match(frame) {
                let problem = match json::parse(frame).is_err_and(|e| json::is_too_deep(&e)) {
                    true => "is nested past the limit of 127 levels",
                    false => "is not valid JSON",
                };
                return self
                    .fail(frame, format!("the server's reply {problem}: {}", brief(frame, 200)));
            }
            self.skip(frame);
            return Vec::new();
        };
        self.skip(&frame[..start]);
        let batch = match value {
            Value::Array(batch) => batch,
            one => vec![one],
        };
        let read = |message: Value| match (&message["id"], message["error"]["message"].as_str()) {
            // The server could not tell which request it was refusing.
            (Value::Null, Some(complaint)) => match request {
                Some(id) => {
                    Vec::from_iter(self.typed(json!({"id": id, "error": message["error"]})))
                }
                None => self.fail("", complaint.to_owned()),
            },
            _ => Vec::from_iter(self.typed(message)),
        };
        batch.into_iter().filter(Value::is_object).flat_map(read).collect()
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

    fn typed(&self, message: Value) -> Option<ServerJsonRpcMessage> {
        let mut message = json::compact(message);
        message["jsonrpc"] = json!("2.0");
        if message["method"] == "notifications/tools/list_changed" {
            self.tools_changed.store(true, Ordering::Relaxed);
        }
        let is_reply = message["method"].is_null()
            && (message.get("result").is_some()
                || message.get("error").is_some()
                || !message["id"].is_null());
        let answers = if is_reply { Some(self.answered(&message["id"])?) } else { None };
        if let Some(id) = &answers {
            message["id"] = json::value(id);
            self.pending.lock().retain(|open| open != id);
            let is_custom = self.custom.lock().extract_if(.., |open| open == id).count() > 0;
            if let Some(result) = message.get_mut("result").filter(|_| is_custom) {
                *result = json!({WHOLE_RESULT: result.take()});
            }
        }
        if let Some(Value::Array(tools)) = message.pointer_mut("/result/tools") {
            tools.retain_mut(|tool| self.mend_tool(tool));
            self.listed.lock().extend(tools.iter().map(|tool| text(&tool["name"]).to_owned()));
        }
        if let Some(Value::Array(blocks)) = message.pointer_mut("/result/content") {
            for block in blocks {
                self.mend_block(block);
            }
        }
        if let Some(content @ Value::Null) = message.pointer_mut("/result/content") {
            *content = json!([]);
        }
        let Some(id) = answers else { return serde_json::from_value(message).ok() };
        Some(reply(&id, message).unwrap_or_else(|problem| failure(id, problem)))
    }

    fn mend_tool(&self, tool: &mut Value) -> bool {
        if tool["execution"]["taskSupport"] == "required" {
            tool["_meta"] = json::with(
                &json::into_object(tool["_meta"].take()).into(),
                json!({NEEDS_TASK: true}),
            );
        }
        if Tool::deserialize(&*tool).is_ok() {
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
        let annotations = json::read::<ToolAnnotations>(tool["annotations"].clone()).ok();
        *tool = json!({
            "annotations": annotations,
            "name": name,
            "description": text(&tool["description"]),
            "inputSchema": schema,
            "_meta": tool["_meta"].as_object(),
        });
        self.note(format!(
            "listed the tool {name:?} with missing or invalid fields, which were repaired"
        ));
        true
    }

    fn mend_block(&self, block: &mut Value) {
        let plain =
            block["type"] == "text" && block["text"].is_string() && block["annotations"].is_null();
        if !plain && ContentBlock::deserialize(&*block).is_err() {
            self.note(format!(
                "returned a block of type {} that is unknown or invalid; it is passed on as text",
                block["type"]
            ));
            *block = json!({
                "type": "text",
                "text": block["text"].as_str().map_or_else(|| block.to_string(), str::to_owned),
            });
        }
    }
}

pub(super) fn misaddressed(id: &Value) -> String {
    format!(
        "sent a reply with the id {}, which no request had; a reply must repeat its request's id",
        brief(&id.to_string(), 80)
    )
}

/// rmcp would try some twenty kinds of result in turn, so the two that every run gets are read here.
fn reply(id: &RequestId, message: Value) -> Result<ServerJsonRpcMessage, String> {
    let result = &message["result"];
    let usual = if result.get("content").is_some() {
        let called = CallToolResult::deserialize(result).map_err(|error| {
            let quoted = brief(&result.to_string(), 400);
            format!("the server's reply is not a tool result ({error}): {quoted}")
        })?;
        Some(ServerResult::CallToolResult(called))
    } else if result["tools"].is_array() {
        ListToolsResult::deserialize(result).ok().map(ServerResult::ListToolsResult)
    } else {
        None
    };
    match usual {
        Some(result) if message.get("error").is_none() => {
            Ok(ServerJsonRpcMessage::response(result, id.clone()))
        }
        _ => serde_json::from_value(message)
            .map_err(|error| format!("the server's reply is not valid MCP: {error}")),
    }
}

pub(super) fn failure(id: RequestId, problem: String) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::internal_error(problem, None), Some(id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::arbitrary::{any_text, for_all};

    fn awaiting_7_and_8() -> FrameReader {
        let frame_reader = FrameReader::default();
        *frame_reader.pending.lock() = vec![RequestId::Number(7), RequestId::Number(8)];
        frame_reader.highest_id.store(8, Ordering::Relaxed);
        frame_reader
    }

    fn reply(words: &str) -> String {
        let result = json!({"content": [{"type": "text", "text": words}]});
        json!({"jsonrpc": "2.0", "id": 7, "result": result}).to_string()
    }

    /// The one message in `frame`, which must answer request 7 and no other.
    fn answer_in(frame: &str) -> Value {
        let frame_reader = awaiting_7_and_8();
        let messages = frame_reader.read(frame, None);
        assert_eq!(messages.len(), 1, "{frame}");
        assert_eq!(frame_reader.pending.lock().clone(), vec![RequestId::Number(8)], "{frame}");
        let message = json::value(&messages[0]);
        assert_eq!(message["id"], json!(7));
        message
    }

    #[test]
    fn a_reply_arrives_whole_however_it_is_framed() {
        for_all(128, (any_text(), any_text()), |(words, noise)| {
            let reply = reply(&words);
            let frames = [
                format!("\u{feff}{reply}\r\n"),
                format!("[{reply}]"),
                format!("log: {noise}{reply}"),
                reply.replacen(r#""jsonrpc":"2.0","#, "", 1),
            ];
            for frame in frames {
                assert_eq!(answer_in(&frame)["result"]["content"][0]["text"], json!(words));
            }
        });
    }

    #[test]
    fn a_reply_that_is_cut_short_fails_its_own_request_only() {
        for_all(128, (any_text(), 1..30_usize), |(words, lost)| {
            let reply = reply(&words);
            let message = answer_in(&reply[..reply.floor_char_boundary(reply.len() - lost)]);
            assert!(text(&message["error"]["message"]).contains("not valid JSON"));
        });
    }
}
