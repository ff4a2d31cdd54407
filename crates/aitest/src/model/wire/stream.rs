//! Puts a streamed reply together again, as the body that its plain form would have had.

use serde_json::{Value, json};

use super::{finish, nonblank};
use crate::model::forward::Format;
use crate::support::json::{self, Object, items, text};

pub(in crate::model) struct Assembly {
    format: Format,
    wants_alternatives: bool,
    /// The start of a line whose end has not come yet.
    unread: Vec<u8>,
    /// The `data` lines of the event that is being read.
    data: String,
    fields: Object,
    /// Chat's message, less its calls.
    message: Object,
    /// Calls, output items or content blocks, each with the index that the stream gives it.
    parts: Vec<(Value, Object)>,
    /// Whether the stream has said how the reply ends. Only usage and a last marker follow that.
    pub(in crate::model) concluded: bool,
    pub(in crate::model) ended: bool,
}

impl Assembly {
    pub(in crate::model) fn new(format: Format, wants_alternatives: bool) -> Self {
        Self {
            format,
            wants_alternatives,
            unread: Vec::new(),
            data: String::new(),
            fields: Object::new(),
            message: Object::new(),
            parts: Vec::new(),
            concluded: false,
            ended: false,
        }
    }

    pub(in crate::model) fn feed(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.unread.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                break;
            }
            let line = std::mem::take(&mut self.unread);
            let line = String::from_utf8_lossy(&line);
            if let Some(data) = line.trim_start_matches('\u{feff}').strip_prefix("data:") {
                self.data += data;
            } else if line.trim().is_empty() {
                let data = std::mem::take(&mut self.data);
                self.take_event(data.trim());
            }
        }
    }

    pub(in crate::model) fn into_body(mut self) -> Value {
        let parts: Vec<Object> = self.parts.into_iter().map(|(_, part)| part).collect();
        match self.format {
            Format::Chat => {
                let calls = parts.into_iter().map(|mut call| {
                    let kind = if call.contains_key("input") { "custom" } else { "function" };
                    json!({"id": call.remove("id"), kind: call})
                });
                self.message.insert("tool_calls".into(), calls.collect());
                let choice = json!({
                    "message": self.message,
                    "finish_reason": self.fields.remove("finish_reason"),
                });
                self.fields.insert("choices".into(), json!([choice]));
            }
            Format::Responses => {
                let output = self.fields.entry("output").or_insert(Value::Null);
                if items(output).is_empty() {
                    *output = json!(parts);
                }
            }
            Format::Anthropic => {
                self.fields.insert("content".into(), json!(parts));
            }
        }
        self.fields.into()
    }

    fn take_event(&mut self, data: &str) {
        if data == "[DONE]" {
            return self.end();
        }
        let Ok(event) = json::parse(data) else { return };
        if event["type"] == "error" || !event["error"].is_null() {
            let error = event.get("error").filter(|error| !error.is_null()).unwrap_or(&event);
            self.fields.insert("error".into(), error.clone());
            return self.end();
        }
        match self.format {
            Format::Chat => self.take_chat(&event),
            Format::Responses => self.take_responses(&event),
            Format::Anthropic => self.take_anthropic(&event),
        }
    }

    fn end(&mut self) {
        self.concluded = true;
        self.ended = true;
    }

    fn take_chat(&mut self, chunk: &Value) {
        overlay(
            &mut self.fields,
            &json!({"id": chunk["id"], "model": chunk["model"], "usage": chunk["usage"]}),
        );
        for choice in items(&chunk["choices"]) {
            let place = choice["index"].as_u64().unwrap_or(0);
            if place == 0 || !self.wants_alternatives {
                self.take_choice(place, choice);
            }
        }
    }

    fn take_choice(&mut self, place: u64, choice: &Value) {
        let delta = &choice["delta"];
        append(&mut self.message, "content", &delta["content"]);
        append(&mut self.message, "refusal", &delta["refusal"]);
        for fragment in items(&delta["tool_calls"]) {
            // Some hosts give every call the same index, or none, and tell them apart by id alone.
            let index = &json!([place, fragment["index"]]);
            let id = text(&fragment["id"]);
            let call = self.part(index);
            if !id.is_empty() && call.get("id").is_some_and(|known| known != id) {
                self.parts.push((index.clone(), Object::new()));
            }
            let call = self.part(index);
            let custom = fragment.get("custom").filter(|custom| custom.is_object());
            let function = custom.unwrap_or(&fragment["function"]);
            for (field, value) in [("id", id), ("name", text(&function["name"]))] {
                if !value.is_empty() {
                    call.insert(field.into(), value.into());
                }
            }
            append(call, "arguments", &function["arguments"]);
            append(call, "input", &function["input"]);
        }
        if let Some(stop) = nonblank(text(&choice["finish_reason"])) {
            let so_far = self.fields.entry("finish_reason").or_insert(Value::Null);
            *so_far = json!(finish::graver(text(so_far), stop));
            self.concluded = true;
        }
    }

    fn take_responses(&mut self, event: &Value) {
        let index = &event["output_index"];
        match text(&event["type"]) {
            "response.created" => {
                overlay(&mut self.fields, &json!({"id": event["response"]["id"]}))
            }
            "response.output_item.added" | "response.output_item.done" => {
                overlay(self.part(index), &event["item"])
            }
            "response.function_call_arguments.delta" => {
                append(self.part(index), "arguments", &event["delta"])
            }
            "response.output_text.delta" => {
                if let Value::Array(content) =
                    self.part(index).entry("content").or_insert(json!([]))
                {
                    content.push(json!({"text": event["delta"]}));
                }
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                overlay(&mut self.fields, &event["response"]);
                self.end();
            }
            _ => {}
        }
    }

    fn take_anthropic(&mut self, event: &Value) {
        let index = &event["index"];
        let delta = &event["delta"];
        match text(&event["type"]) {
            "message_start" => overlay(&mut self.fields, &event["message"]),
            "content_block_start" => overlay(self.part(index), &event["content_block"]),
            "content_block_delta" => {
                append(self.part(index), "text", &delta["text"]);
                append(self.part(index), "input", &delta["partial_json"]);
            }
            "message_delta" => {
                overlay(&mut self.fields, delta);
                if let Value::Object(usage) = self.fields.entry("usage").or_insert(json!({})) {
                    overlay(usage, &event["usage"]);
                }
                self.concluded |= !delta["stop_reason"].is_null();
            }
            "message_stop" => self.end(),
            _ => {}
        }
    }

    fn part(&mut self, index: &Value) -> &mut Object {
        let place = self.parts.iter().rposition(|(known, _)| known == index).unwrap_or_else(|| {
            self.parts.push((index.clone(), Object::new()));
            self.parts.len() - 1
        });
        &mut self.parts[place].1
    }
}

/// Copies the fields that are not null.
fn overlay(onto: &mut Object, given: &Value) {
    let fields = given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    onto.extend(fields.map(|(name, value)| (name.clone(), value.clone())));
}

/// Adds a fragment to a field's text. The first one replaces a placeholder such as `{}`.
fn append(fields: &mut Object, name: &str, fragment: &Value) {
    match (fields.get_mut(name), fragment) {
        (_, Value::Null) => {}
        (Some(Value::String(so_far)), Value::String(more)) => *so_far += more,
        _ => {
            fields.insert(name.into(), fragment.clone());
        }
    }
}
