//! Fits a request to what one provider accepts, and notes each change on the run.

use std::collections::HashMap;
use std::sync::Arc;

use super::providers::Route;
use crate::record::{Call, Message, Recorder, Reply, ToolInfo, ToolResult};
use crate::support::json;
use crate::support::text::regex;
use crate::wire::{ImagePlace, RequestOptions, WireFormat, schema, tool_alias};

const NO_REPLY: &str = "(no reply)";

/// The tools in the provider's terms, in the same order.
pub(super) fn tools(tools: &[ToolInfo], route: &Route, recorder: &Recorder) -> Vec<ToolInfo> {
    let adapted = tools.iter().map(|tool| {
        let name = tool_alias(&tool.name);
        if name != tool.name {
            recorder.note(format!(
                "the tool {:?} is offered as {name:?}, since providers refuse its name",
                tool.name
            ));
        }
        let (input_schema, changes) =
            schema::fit(&tool.input_schema, route.wire, limits_keys(route));
        for change in changes {
            recorder.note(format!(
                "the schema of {} was adapted for {}: {change}",
                tool.name, route.vendor.prefix
            ));
        }
        ToolInfo { name, input_schema, ..tool.clone() }
    });
    adapted.collect()
}

/// What providers refuse about a tool. Runs adapt it, but other hosts of the tool may not.
#[cfg(feature = "cli")]
pub(crate) fn portability(tool: &ToolInfo) -> Vec<String> {
    let name = (tool_alias(tool.own_name()) != tool.own_name()).then(|| {
        "OpenAI, Anthropic and Bedrock refuse its name; use at most 64 letters, digits, _ and -, and \
             start with a letter"
            .to_owned()
    });
    let by_anthropic = schema::fit(&tool.input_schema, WireFormat::Anthropic, true).1;
    let by_openai = schema::fit(&tool.input_schema, WireFormat::Chat, false).1;
    let only_anthropic = by_anthropic.iter().filter(|change| !by_openai.contains(change));
    let refused = by_openai.iter().chain(only_anthropic).map(|change| {
        let who = match (by_openai.contains(change), by_anthropic.contains(change)) {
            (true, true) => "OpenAI, Anthropic and Bedrock refuse",
            (true, false) => "OpenAI refuses",
            _ => "Anthropic and Bedrock refuse",
        };
        format!("{who} its schema, so in runs {change}; do the same in the server")
    });
    name.into_iter().chain(refused).collect()
}

/// Anthropic limits the names of properties, whoever passes the request on.
fn limits_keys(route: &Route) -> bool {
    matches!(route.wire, WireFormat::Anthropic | WireFormat::Converse)
        || route.model.contains("claude")
}

/// Gives a call of the model's the names that its tool really has.
pub(super) fn restore(call: &mut Call, tools: &[ToolInfo], route: &Route) {
    let Some(tool) = tools.iter().find(|tool| tool_alias(&tool.name) == call.name) else { return };
    call.name = tool.name.clone();
    if limits_keys(route) {
        let aliases = schema::key_aliases(&tool.input_schema).into_iter();
        schema::rename_keys(
            &mut call.arguments,
            &aliases.map(|(real, alias)| (alias, real)).collect(),
        );
    }
}

/// Replies that this provider gave keep their native form. Others are rebuilt, with ids that it accepts.
pub(super) fn history(
    messages: &[Arc<Message>],
    tools: &[ToolInfo],
    route: &Route,
    options: &RequestOptions,
    recorder: &Recorder,
) -> Vec<Arc<Message>> {
    let origin = route.origin();
    let is_native = |reply: &Reply| {
        reply.native.as_ref().is_some_and(|own| own.origin == origin && !options.is_stale(own))
    };
    let mut new_ids = HashMap::new();
    let (mut adapted, mut images) = (Vec::with_capacity(messages.len()), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let next_role = messages.get(index + 1).map(|next| next.role());
        adapted.push(match &**message {
            // Providers refuse a past turn that is empty, or that was cut off in its reasoning.
            Message::Assistant(reply) if reply.says_nothing() && next_role == Some("user") => {
                recorder
                    .note(format!("a reply with no text and no call is sent back as {NO_REPLY:?}"));
                Arc::new(Message::Assistant(Reply::new(NO_REPLY)))
            }
            Message::Assistant(reply) if !is_native(reply) => {
                Arc::new(Message::Assistant(rebuilt(reply, tools, route, &mut new_ids)))
            }
            Message::Tool(result) => {
                let mut result = result.clone();
                result.name = tool_alias(&result.name);
                if let Some(id) = new_ids.get(&result.call_id) {
                    result.call_id = id.clone();
                }
                images.extend(place_images(&mut result, options.images, recorder).map(Arc::new));
                Arc::new(Message::Tool(result))
            }
            _ => message.clone(),
        });
        if !images.is_empty() && next_role != Some("tool") {
            // On Bedrock, these take nothing else in the turn that holds the results.
            if route.wire == WireFormat::Converse
                && regex!(r"stral|llama|palmyra").is_match(&route.model)
            {
                adapted.push(Arc::new(Message::Assistant(Reply::new("Done."))));
            }
            adapted.append(&mut images);
        }
    }
    adapted
}

fn rebuilt(
    reply: &Reply,
    tools: &[ToolInfo],
    route: &Route,
    new_ids: &mut HashMap<String, String>,
) -> Reply {
    let portable = match route.vendor.prefix {
        "mistral" => regex!(r"^[A-Za-z0-9]{9}$"),
        _ => regex!(r"^[A-Za-z0-9_-]{1,40}$"),
    };
    let mut reply = Reply { native: None, ..reply.clone() };
    for call in &mut reply.calls {
        if let Some(tool) = tools.iter().find(|tool| tool.name == call.name && limits_keys(route)) {
            schema::rename_keys(&mut call.arguments, &schema::key_aliases(&tool.input_schema));
        }
        call.name = tool_alias(&call.name);
        if !portable.is_match(&call.id) {
            let id = json::digest(&call.id)[..9].to_owned();
            new_ids.insert(std::mem::replace(&mut call.id, id.clone()), id);
        }
    }
    reply
}

/// Leaves in `result` the images that may stay there. Gives a message with those that must follow it.
fn place_images(
    result: &mut ToolResult,
    place: ImagePlace,
    recorder: &Recorder,
) -> Option<Message> {
    let is_readable =
        |kind: &str| matches!(kind, "image/png" | "image/jpeg" | "image/gif" | "image/webp");
    let unsent = result
        .images
        .extract_if(.., |image| place == ImagePlace::Nowhere || !is_readable(&image.media_type));
    for kind in unsent.map(|image| image.media_type) {
        let why = if is_readable(&kind) { "the model takes none" } else { "providers refuse it" };
        recorder.note(format!("an image of type {kind} was not sent, since {why}"));
        result.text += &format!("\n[an image of type {kind}, which cannot be shown]");
    }
    if place != ImagePlace::AfterResults || result.images.is_empty() {
        return None;
    }
    recorder.note("the model takes no image in a tool's result, so it follows in a user message");
    result.text += "\n[the images follow]";
    let images = std::mem::take(&mut result.images);
    Some(Message::User { text: format!("Images from {}:", result.name), images })
}
