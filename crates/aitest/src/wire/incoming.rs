//! An agent's request, and the helpers that the formats share to read one.

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::format::ServedFormat;
use crate::Result;
use crate::record::{Call, Image, Message, Reply, Request, ToolInfo, ToolResult};
use crate::support::json::{self, text, with};
use crate::support::text::regex;

/// A request as the agent sent it.
pub(crate) struct RawRequest {
    pub(crate) format: ServedFormat,
    pub(crate) body: Vec<u8>,
    pub(crate) headers: HeaderMap,
    /// Whether its address had Anthropic's `?beta=true`, the one part of an address that is passed on.
    pub(crate) beta: bool,
    pub(crate) wants_alternatives: bool,
    /// The model and whether it is streamed, which Gemini's format has in the address.
    pub(crate) addressed: Option<(String, bool)>,
    pub(crate) user_agent: String,
}

/// A request to the model endpoint.
pub(crate) struct IncomingRequest {
    pub(crate) raw: RawRequest,
    pub(crate) model: String,
    pub(crate) request: Request,
    pub(crate) parameters: Value,
    pub(crate) streamed: bool,
    /// The response whose conversation comes before `request`'s messages.
    pub(crate) previous: Option<String>,
    pub(super) wants_usage: bool,
}

impl IncomingRequest {
    /// The annotations of the call's tool, which say how the agent offers it.
    pub(super) fn form_of(&self, call: &Call) -> &Value {
        let tool = self.request.tools.iter().find(|tool| tool.name == call.name);
        tool.map_or(&Value::Null, |tool| &tool.annotations)
    }

    /// The id under which the next request answers the call at `place` of a reply.
    pub(crate) fn id_in_history(&self, call: &Call, place: usize) -> String {
        match self.raw.format {
            ServedFormat::Gemini => positional_id(place),
            _ => call.id.clone(),
        }
    }
}

/// Gemini's calls need no ids, and agents make up their own. So a call goes by its place in its reply.
pub(super) fn positional_id(place: usize) -> String {
    format!("gemini_call_{}", place + 1)
}

/// A tool in any of the formats. One that is not a function has its type as an annotation, and may have no name.
pub(super) fn tool(given: &Value) -> ToolInfo {
    let tool = given.get("function").or(given.get("custom")).unwrap_or(given);
    let kind = given["type"].as_str().unwrap_or("function");
    let name = tool["name"].as_str().unwrap_or(kind.trim_end_matches("_use_preview"));
    let schema = tool.get("parameters").or(tool.get("input_schema")).cloned().unwrap_or(json!({}));
    let annotations = json!((kind != "function").then(|| json!({"type": kind})));
    ToolInfo { annotations, ..ToolInfo::new(name, text(&tool["description"]), schema) }
}

/// Reads each item of the list in `field`. `None` from `read` makes the request malformed.
pub(super) fn listed(
    body: &Value,
    field: &str,
    read: impl Fn(&Value) -> Option<Vec<Message>>,
) -> Result<Vec<Message>, String> {
    let given = body[field].as_array().filter(|given| !given.is_empty());
    let given = given.ok_or(format!("`{field}` must be a list with at least one message"))?;
    let each = given.iter().enumerate().map(|(place, item)| {
        read(item).ok_or_else(|| {
            format!("`{field}[{place}]` is not a message with a known `role` and its `content`")
        })
    });
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

/// The words and the images of a `content`, which is a string or a list of parts.
pub(super) fn content(given: &Value) -> (String, Vec<Image>) {
    let Value::Array(parts) = given else {
        return (if given.is_null() { String::new() } else { json::plain(given) }, Vec::new());
    };
    let (mut words, mut images) = (Vec::new(), Vec::new());
    for part in parts {
        match (part.as_str().or(part["text"].as_str()), image(part)) {
            (Some(said), _) => words.push(said.to_owned()),
            (None, Some(image)) => images.push(image),
            (None, None) => words.extend(mention(part)),
        }
    }
    (words.join("\n"), images)
}

fn image(part: &Value) -> Option<Image> {
    let (url, source) = (&part["image_url"], &part["source"]);
    match url.as_str().or(url["url"].as_str()) {
        Some(url) => Image::from_data_url(url),
        None if part["type"] == "image" => {
            Image::from_base64(text(&source["data"]), text(&source["media_type"]))
        }
        None => None,
    }
}

/// Stands for a document, a sound or a link, so that a replay notices another one.
fn mention(part: &Value) -> Option<String> {
    let kind = text(&part["type"]);
    if regex!(r"tool_(use|result)$|thinking$").is_match(kind) {
        return None;
    }
    let mut meaning = json::compact(with(part, json!({"cache_control": null})));
    meaning.sort_all_objects();
    Some(format!("[{kind} {}]", json::digest(meaning.to_string())))
}

/// A message that holds no call and no result.
pub(super) fn spoken(given: &Value) -> Option<Message> {
    let (text, images) = content(given.get("content")?);
    match json::text(&given["role"]) {
        "system" | "developer" => Some(Message::System { text }),
        "user" => Some(Message::User { text, images }),
        "assistant" => Some(Message::Assistant(Reply::new(text))),
        _ => None,
    }
}

pub(super) fn asked(id: &Value, name: &Value, arguments: &Value) -> Call {
    Call { id: text(id).to_owned(), ..crate::record::call(text(name), arguments.clone()) }
}

pub(super) fn answered(id: &Value, given: &Value, is_error: bool) -> Message {
    let (text, images) = content(given);
    Message::Tool(ToolResult {
        call_id: json::text(id).to_owned(),
        text,
        images,
        is_error,
        ..ToolResult::default()
    })
}
