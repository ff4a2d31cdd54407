//! Fits a request to what one provider accepts, and notes each change on the run.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Request;
use super::vendor::Route;
use super::wire::Wire;
use crate::record::{Message, Recorder, ToolInfo};
use crate::support::json::{self, Object, items};
use crate::support::text::{self, regex};

/// The request in the provider's terms. Its tools are in the same order as the original's.
pub(super) fn request(request: &Request, route: &Route, recorder: &Recorder) -> Request {
    let tools = request.tools.iter().map(|tool| {
        let name = alias(&tool.name);
        if name != tool.name {
            recorder.note(format!(
                "the tool {:?} is offered as {name:?}, since providers refuse its name",
                tool.name
            ));
        }
        let (input_schema, changes) = schema(&tool.input_schema, route.wire);
        for change in changes {
            recorder.note(format!(
                "the schema of {} was adapted for {}: {change}",
                tool.name, route.vendor.prefix
            ));
        }
        ToolInfo { name, input_schema, ..tool.clone() }
    });
    Request {
        tools: tools.collect(),
        messages: history(request, route, recorder),
        ..request.clone()
    }
}

/// A name that every provider accepts. The hash keeps it apart from every other tool's name.
pub(super) fn alias(name: &str) -> String {
    if regex!(r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$").is_match(name) {
        return name.to_owned();
    }
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "_" };
    let stem: String = format!("{lead}{}", text::identifier(name)).chars().take(57).collect();
    format!("{stem}_{}", &json::digest(name)[..6])
}

/// What providers refuse about a tool. Runs adapt it, but other hosts of the tool may not.
#[cfg(feature = "cli")]
pub(crate) fn portability(tool: &ToolInfo) -> Vec<String> {
    let name = (alias(tool.own_name()) != tool.own_name()).then(|| {
        "some providers refuse its name; use at most 64 letters, digits, _ and -, and \
             start with a letter"
            .to_owned()
    });
    let everywhere = schema(&tool.input_schema, Wire::Anthropic).1;
    let refused = schema(&tool.input_schema, Wire::Chat).1.into_iter().map(|change| {
        let who = if everywhere.contains(&change) {
            "OpenAI, Anthropic and Bedrock refuse"
        } else {
            "OpenAI refuses"
        };
        format!("{who} its schema, so in runs {change}")
    });
    name.into_iter().chain(refused).collect()
}

/// Replies that this provider gave keep their native form. Others are rebuilt, with ids that it accepts.
fn history(request: &Request, route: &Route, recorder: &Recorder) -> Vec<Arc<Message>> {
    let origin = route.origin();
    let portable = match route.vendor.prefix {
        "mistral" => regex!(r"^[A-Za-z0-9]{9}$"),
        _ => regex!(r"^[A-Za-z0-9_-]{1,40}$"),
    };
    let mut renamed: HashMap<String, String> = HashMap::new();
    let adapt = |message: &Arc<Message>| match &**message {
        Message::Assistant(reply)
            if reply.native.as_ref().is_none_or(|native| native.origin != origin) =>
        {
            let mut reply = reply.clone();
            reply.native = None;
            for call in &mut reply.calls {
                call.name = alias(&call.name);
                if !portable.is_match(&call.id) {
                    let id = json::digest(&call.id)[..9].to_owned();
                    renamed.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
            }
            Arc::new(Message::Assistant(reply))
        }
        Message::Tool(result) => {
            let mut result = result.clone();
            result.name = alias(&result.name);
            if let Some(id) = renamed.get(&result.call_id) {
                result.call_id = id.clone();
            }
            let readable = regex!(r"^image/(png|jpeg|gif|webp)$");
            for image in result.images.extract_if(.., |image| !readable.is_match(&image.media_type))
            {
                recorder.note(format!(
                    "an image of type {} was not sent, since providers refuse it",
                    image.media_type
                ));
                result.text +=
                    &format!("\n[an image of type {}, which cannot be shown]", image.media_type);
            }
            Arc::new(Message::Tool(result))
        }
        _ => message.clone(),
    };
    request.messages.iter().map(adapt).collect()
}

/// The schema as the provider accepts it, and what had to change. Calls are checked against the original.
fn schema(original: &Value, wire: Wire) -> (Value, Vec<String>) {
    let mut root = original.as_object().cloned().unwrap_or_default();
    let mut changes = Vec::new();
    let resolve = |part: &Value| {
        let target = json::text(&part["$ref"])
            .strip_prefix('#')
            .and_then(|pointer| original.pointer(pointer));
        target.unwrap_or(part).clone()
    };
    if root.shift_remove("$ref").is_some() {
        root.extend(resolve(original).as_object().cloned().unwrap_or_default());
        root.shift_remove("$ref");
        changes.push("the root $ref was written out".to_owned());
    }
    if wire != Wire::Gemini {
        for keyword in ["allOf", "anyOf", "oneOf"] {
            if let Some(branches) = root.shift_remove(keyword) {
                let branches: Vec<Value> = items(&branches).iter().map(resolve).collect();
                merge_branches(&mut root, &branches, keyword == "allOf");
                changes.push(format!("the root {keyword} was merged into one object"));
            }
        }
    }
    if root.insert("type".into(), json!("object")) != Some(json!("object")) {
        changes.push("the root type was set to object".to_owned());
    }
    if matches!(wire, Wire::Chat | Wire::Responses) {
        for keyword in ["enum", "not"] {
            changes.extend(
                root.shift_remove(keyword).map(|_| format!("the root {keyword} was left out")),
            );
        }
        if !root.get("properties").is_some_and(Value::is_object) {
            root.insert("properties".into(), json!({}));
            changes.push("empty properties were added".to_owned());
        }
        if give_arrays_items(&mut root) {
            changes.push("an array was given items".to_owned());
        }
    }
    (root.into(), changes)
}

fn merge_branches(root: &mut Object, branches: &[Value], all_apply: bool) {
    let mut properties =
        root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut required = root.get("required").map(|names| items(names).to_vec()).unwrap_or_default();
    for branch in branches {
        for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
            let merged = match properties.get(name) {
                Some(earlier) if earlier != schema => {
                    json!({if all_apply { "allOf" } else { "anyOf" }: [earlier, schema]})
                }
                _ => schema.clone(),
            };
            properties.insert(name.clone(), merged);
        }
        for name in items(&branch["required"]) {
            let always =
                all_apply || branches.iter().all(|other| items(&other["required"]).contains(name));
            if always && !required.contains(name) {
                required.push(name.clone());
            }
        }
    }
    root.insert("properties".into(), properties.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
}

fn give_arrays_items(schema: &mut Object) -> bool {
    let is_array = schema
        .get("type")
        .is_some_and(|kind| kind == "array" || items(kind).contains(&json!("array")));
    let mut changed = is_array && !schema.contains_key("items");
    if changed {
        schema.insert("items".into(), json!({}));
    }
    for (keyword, value) in schema {
        let below: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) => {
                list.iter_mut().collect()
            }
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        };
        for inner in below.into_iter().filter_map(Value::as_object_mut) {
            changed |= give_arrays_items(inner);
        }
    }
    changed
}
