//! The provider's side of every served format: reads an agent's request, and writes a reply or an error.

use super::incoming::tool;
use std::sync::Arc;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;

use super::choices::wants_alternatives;
use super::format::ServedFormat;
use super::incoming::{IncomingRequest, RawRequest};
use super::outgoing::{OutgoingReply, ResponsePart};
use super::{anthropic, chat, gemini, responses};
use crate::record::{Failure, Message, Reply, Request, ToolInfo, Wording};
use crate::support::json::{self, Object, items, text};
use crate::support::secrets;

/// Claude Code's tool that loads deferred ones.
pub(crate) const CLAUDE_SEARCH: &str = "ToolSearch";

/// The fields that shape a reply. The others say how to deliver, store or bill it.
const PARAMETERS: [&str; 21] = [
    "frequency_penalty",
    "generationConfig",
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
    "toolConfig",
    "tool_choice",
    "top_k",
    "top_p",
];

impl IncomingRequest {
    /// The error says what is wrong with the body. A request that only counts tokens needs no `output_limit`.
    pub(crate) fn read(
        mut raw: RawRequest,
        output_limit: bool,
        wording: Wording,
    ) -> Result<Self, String> {
        let mut body = json::parse(&String::from_utf8_lossy(&raw.body))
            .map_err(|error| format!("the body is not JSON: {error}"))?;
        if wording > Wording::V1 && raw.format == ServedFormat::Anthropic {
            anthropic::server::name_references(&mut body);
        }
        let model = raw
            .addressed
            .as_ref()
            .map(|(model, _)| &**model)
            .or(body["model"].as_str())
            .filter(|model| !model.is_empty());
        let model =
            model.ok_or("the body must be an object in which `model` is a name")?.to_owned();
        raw.wants_alternatives = wants_alternatives(&body);
        let mut messages = match raw.format {
            ServedFormat::Chat => chat::server::messages(&body)?,
            ServedFormat::Responses => responses::server::messages(&body)?,
            ServedFormat::Anthropic if output_limit && !body["max_tokens"].is_u64() => {
                return Err("`max_tokens` must be a whole number".into());
            }
            ServedFormat::Anthropic => anthropic::server::messages(&body)?,
            ServedFormat::Gemini => gemini::server::messages(&body)?,
        };
        // Claude Code has a part of its instructions after the prompt.
        let is_opening = |message: &&Message| {
            message.role() == "system" || (wording > Wording::V1 && message.role() == "user")
        };
        let opening = messages.iter().take_while(is_opening).count();
        let instructions: Vec<Message> =
            messages.extract_if(..opening, |message| message.role() == "system").collect();
        let instructions: Vec<&str> =
            instructions.iter().map(Message::content).filter(|text| !text.is_empty()).collect();
        let tools = tools(&body, raw.format, wording)?;
        let generation = gemini::server::field(&body, "generationConfig");
        let of_gemini = ["responseJsonSchema", "responseSchema"]
            .map(|name| gemini::server::field(generation, name));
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
                tools: tools.into(),
                output_schema: schemas
                    .iter()
                    .find_map(|format| format.get("schema"))
                    .or(of_gemini.into_iter().find(|schema| schema.is_object()))
                    .cloned(),
                ..Request::default()
            },
            parameters: json::compact(parameters.collect::<Object>().into()),
            streamed: raw
                .addressed
                .as_ref()
                .map_or(body["stream"] == true, |(_, streamed)| *streamed),
            previous: body["previous_response_id"].as_str().map(str::to_owned),
            wants_usage: body["stream_options"]["include_usage"] == true,
            model,
            raw,
        })
    }

    /// The response that gives `reply`, and its id.
    pub(crate) fn answer(&self, reply: &Reply) -> (Vec<ResponsePart>, String) {
        let text_as_sent = reply.raw_text.as_ref().unwrap_or(&reply.text).clone();
        let reply = &Reply { text: text_as_sent, ..reply.clone() };
        let serial = &format!("{:016x}", rand::random::<u64>());
        let outgoing = OutgoingReply {
            incoming: self,
            reply,
            serial,
            created: jiff::Timestamp::now().as_second(),
        };
        let (body, events): (_, fn(&OutgoingReply<'_>, &Value) -> Vec<Value>) =
            match self.raw.format {
                ServedFormat::Chat => (chat::server::body(&outgoing), chat::stream::events),
                ServedFormat::Responses => {
                    (responses::server::body(&outgoing), responses::stream::events)
                }
                ServedFormat::Gemini => (gemini::server::body(&outgoing), gemini::stream::events),
                ServedFormat::Anthropic => {
                    (anthropic::server::body(&outgoing), anthropic::stream::events)
                }
            };
        let parts = if self.streamed {
            let events =
                events(&outgoing, &body).into_iter().map(|event| match event["type"].as_str() {
                    Some(kind) => format!("event: {kind}\ndata: {}\n\n", json::write(&event)),
                    None => format!("data: {}\n\n", json::plain(&event)),
                });
            let chunks = events.map(|event| ResponsePart::Chunk(event.into()));
            std::iter::once(ResponsePart::Head(200, content_type("text/event-stream")))
                .chain(chunks)
                .collect()
        } else {
            vec![
                ResponsePart::Head(200, content_type("application/json")),
                ResponsePart::Chunk(json::write(&body).into()),
            ]
        };
        (parts, text(&body["id"]).to_owned())
    }
}

fn tools(body: &Value, format: ServedFormat, wording: Wording) -> Result<Vec<ToolInfo>, String> {
    if !matches!(body["tools"], Value::Null | Value::Array(_)) {
        return Err("`tools` must be a list".into());
    }
    let marked = |tool: ToolInfo| ToolInfo { routes_calls: tool.name == CLAUDE_SEARCH, ..tool };
    Ok(match format {
        ServedFormat::Gemini => gemini::server::tools(body),
        ServedFormat::Responses if wording > Wording::V1 => responses::tools::offered(body),
        _ => items(&body["tools"]).iter().map(tool).map(marked).collect(),
    })
}

/// An error response, as the format's own provider would give it.
pub(crate) fn refusal(format: ServedFormat, failure: &Failure) -> Vec<ResponsePart> {
    let status = failure.status.filter(|status| *status >= 400).unwrap_or(502);
    let message = &secrets::scrub(&failure.message);
    let body = failure.body.as_deref().cloned().unwrap_or_else(|| match format {
        ServedFormat::Chat | ServedFormat::Responses => chat::server::error(status, message),
        ServedFormat::Anthropic => anthropic::server::error(status, message),
        ServedFormat::Gemini => gemini::server::error(status, message),
    });
    let mut headers = content_type("application/json");
    if let Some(ms) = failure.retry_after_ms {
        headers.insert("retry-after-ms", (ms.ceil() as u64).into());
        headers.insert("retry-after", ((ms / 1000.0).ceil() as u64).into());
    }
    vec![ResponsePart::Head(status, headers), ResponsePart::Chunk(body.to_string().into())]
}

pub(crate) fn models(format: ServedFormat, model: &str) -> Value {
    match format {
        ServedFormat::Chat | ServedFormat::Responses => chat::server::models(model),
        ServedFormat::Anthropic => anthropic::server::models(model),
        ServedFormat::Gemini => gemini::server::models(model),
    }
}

fn content_type(kind: &'static str) -> HeaderMap {
    HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))])
}
