//! The provider's side of each format: reads an agent's request, and writes a reply or an error.

mod anthropic;
mod chat;
mod responses;

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use crate::model::Request;
use crate::model::forward::{Format, Piece, Raw};
use crate::record::{Call, Failure, Image, Message, Reply, ToolInfo, ToolResult};
use crate::support::json::{self, Object, items, text};
use crate::support::secrets;
use crate::support::text::regex;

/// The fields that shape a reply. The others say how to deliver, store or bill it.
const PARAMETERS: [&str; 19] = [
    "frequency_penalty",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "output_config",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "stop_sequences",
    "temperature",
    "text",
    "thinking",
    "tool_choice",
    "top_k",
    "top_p",
];

/// A request to the model endpoint.
pub(crate) struct Question {
    pub(crate) raw: Raw,
    pub(crate) model: String,
    pub(crate) request: Request,
    pub(crate) parameters: Value,
    pub(crate) streamed: bool,
    /// The response whose conversation comes before `request`'s messages.
    pub(super) previous: Option<String>,
    wants_usage: bool,
}

/// One of our replies, ready to be written in any format.
struct Outgoing<'a> {
    question: &'a Question,
    reply: &'a Reply,
    /// Tells this response from every other.
    serial: &'a str,
    created: i64,
}

impl Question {
    /// The error says what is wrong with the body. A request that only counts tokens needs no `output_limit`.
    pub(super) fn read(mut raw: Raw, output_limit: bool) -> Result<Self, String> {
        let body = json::parse(&String::from_utf8_lossy(&raw.body))
            .map_err(|error| format!("the body is not JSON: {error}"))?;
        let model = body["model"].as_str().filter(|model| !model.is_empty());
        let model =
            model.ok_or("the body must be an object in which `model` is a name")?.to_owned();
        raw.wants_alternatives = crate::model::wants_alternatives(&body);
        let mut messages = match raw.format {
            Format::Chat => chat::messages(&body)?,
            Format::Responses => responses::messages(&body)?,
            Format::Anthropic if output_limit && !body["max_tokens"].is_u64() => {
                return Err("`max_tokens` must be a whole number".into());
            }
            Format::Anthropic => anthropic::messages(&body)?,
        };
        let leading = messages.iter().take_while(|message| message.role() == "system").count();
        let instructions: Vec<Message> = messages.drain(..leading).collect();
        let instructions: Vec<&str> =
            instructions.iter().map(Message::content).filter(|text| !text.is_empty()).collect();
        let tools = match &body["tools"] {
            Value::Null | Value::Array(_) => items(&body["tools"]).iter().map(tool),
            _ => return Err("`tools` must be a list".into()),
        };
        let schemas = [
            &body["response_format"]["json_schema"],
            &body["text"]["format"],
            &body["output_config"]["format"],
        ];
        let parameters = PARAMETERS.iter().map(|name| ((*name).to_owned(), body[name].clone()));
        Ok(Self {
            request: Request {
                system_prompt: instructions.join("\n\n").into(),
                messages: messages.into_iter().map(Arc::new).collect(),
                tools: tools.collect(),
                output_schema: schemas.iter().find_map(|format| format.get("schema").cloned()),
                ..Request::default()
            },
            parameters: json::compact(parameters.collect::<Object>().into()),
            streamed: body["stream"] == true,
            previous: body["previous_response_id"].as_str().map(str::to_owned),
            wants_usage: body["stream_options"]["include_usage"] == true,
            model,
            raw,
        })
    }

    /// The `type` under which the agent offers the call's tool.
    fn kind_of(&self, call: &Call) -> &str {
        let tool = self.request.tools.iter().find(|tool| tool.name == call.name);
        tool.and_then(|tool| tool.annotations["type"].as_str()).unwrap_or("function")
    }

    /// The response that gives `reply`, and its id.
    pub(crate) fn answer(&self, reply: &Reply) -> (Vec<Piece>, String) {
        let text_as_sent = reply.raw_text.as_ref().unwrap_or(&reply.text).clone();
        let reply = &Reply { text: text_as_sent, ..reply.clone() };
        let serial = &format!("{:016x}", rand::random::<u64>());
        let outgoing =
            Outgoing { question: self, reply, serial, created: jiff::Timestamp::now().as_second() };
        let (body, events): (_, fn(&Outgoing<'_>, &Value) -> Vec<Value>) = match self.raw.format {
            Format::Chat => (chat::body(&outgoing), chat::events),
            Format::Responses => (responses::body(&outgoing), responses::events),
            Format::Anthropic => (anthropic::body(&outgoing), anthropic::events),
        };
        let pieces = if self.streamed {
            let events =
                events(&outgoing, &body).into_iter().map(|event| match event["type"].as_str() {
                    Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
                    None => format!("data: {}\n\n", json::plain(&event)),
                });
            let chunks = events.map(|event| Piece::Chunk(event.into()));
            std::iter::once(Piece::Head(200, content_type("text/event-stream")))
                .chain(chunks)
                .collect()
        } else {
            vec![
                Piece::Head(200, content_type("application/json")),
                Piece::Chunk(body.to_string().into()),
            ]
        };
        (pieces, text(&body["id"]).to_owned())
    }
}

/// An error response, as the format's own provider would give it.
pub(crate) fn refusal(format: Format, failure: &Failure) -> Vec<Piece> {
    let status = failure.status.filter(|status| *status >= 400).unwrap_or(502);
    let message = &secrets::scrub(&failure.message);
    let body = failure.body.as_deref().cloned().unwrap_or_else(|| match format {
        Format::Chat | Format::Responses => chat::error(status, message),
        Format::Anthropic => anthropic::error(status, message),
    });
    let mut headers = content_type("application/json");
    if let Some(ms) = failure.retry_after_ms {
        headers.insert("retry-after-ms", (ms.ceil() as u64).into());
        headers.insert("retry-after", ((ms / 1000.0).ceil() as u64).into());
    }
    vec![Piece::Head(status, headers), Piece::Chunk(body.to_string().into())]
}

pub(super) fn models(format: Format, model: &str) -> Value {
    match format {
        Format::Chat | Format::Responses => chat::models(model),
        Format::Anthropic => anthropic::models(model),
    }
}

fn content_type(kind: &'static str) -> HeaderMap {
    HeaderMap::from_iter([(axum::http::header::CONTENT_TYPE, HeaderValue::from_static(kind))])
}

/// A tool in any of the formats. One that is not a function has its type as an annotation, and may have no name.
fn tool(given: &Value) -> ToolInfo {
    let tool = given.get("function").or(given.get("custom")).unwrap_or(given);
    let kind = given["type"].as_str().unwrap_or("function");
    let name = tool["name"].as_str().unwrap_or(kind.trim_end_matches("_use_preview"));
    let schema = tool.get("parameters").or(tool.get("input_schema")).cloned().unwrap_or(json!({}));
    let annotations = json!((kind != "function").then(|| json!({"type": kind})));
    ToolInfo { annotations, ..ToolInfo::new(name, text(&tool["description"]), schema) }
}

/// Reads each item of the list in `field`. `None` from `read` makes the request malformed.
fn listed(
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
fn content(given: &Value) -> (String, Vec<Image>) {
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
fn spoken(given: &Value) -> Option<Message> {
    let (text, images) = content(given.get("content")?);
    match json::text(&given["role"]) {
        "system" | "developer" => Some(Message::System { text }),
        "user" => Some(Message::User { text, images }),
        "assistant" => Some(Message::Assistant(Reply::new(text))),
        _ => None,
    }
}

fn asked(id: &Value, name: &Value, arguments: &Value) -> Call {
    Call { id: text(id).to_owned(), ..crate::record::call(text(name), arguments.clone()) }
}

fn answered(id: &Value, given: &Value, is_error: bool) -> Message {
    let (text, images) = content(given);
    Message::Tool(ToolResult {
        call_id: json::text(id).to_owned(),
        text,
        images,
        is_error,
        ..ToolResult::default()
    })
}

fn arguments_text(call: &Call) -> String {
    call.malformed.clone().unwrap_or_else(|| json!(call.arguments).to_string())
}

fn free_text(call: &Call) -> String {
    call.arguments.get("input").map_or_else(|| arguments_text(call), json::plain)
}

/// A text in a few pieces, so that an agent which mishandles a stream is found out by a script too.
fn fragments(whole: &str) -> impl Iterator<Item = &str> {
    let cuts = [0, 1, 2, 3].map(|third| whole.floor_char_boundary(whole.len() * third / 3));
    (0..3).map(move |third| &whole[cuts[third]..cuts[third + 1]]).filter(|piece| !piece.is_empty())
}

/// `base` with these fields laid over it.
fn with(base: &Value, fields: Value) -> Value {
    let mut changed = base.clone();
    if let (Value::Object(changed), Value::Object(fields)) = (&mut changed, fields) {
        changed.extend(fields);
    }
    changed
}
