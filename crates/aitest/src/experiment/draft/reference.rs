//! Stand-ins for a model: one that makes a task's reference calls, and one that does nothing.

use serde_json::Value;

use crate::experiment::facts;
use crate::experiment::runner::placed;
use crate::model::{AnyModel, Script};
use crate::record::{Call, Message, Reply, Request};
use crate::support::json;
use crate::support::text::regex;
use crate::writer::WORKSPACE;

/// How its answer begins if it had to give up.
pub(super) const CANNOT_KNOW: &str = "I cannot know ";

/// Makes each call whose values it could have known, and then answers with all of the results and `answer`.
pub(super) fn making(calls: &[Call], answer: &str, workspace: &str) -> AnyModel {
    let (calls, answer, workspace) = (calls.to_vec(), answer.to_owned(), workspace.to_owned());
    let reply = move |request: &Request| -> Reply {
        let said = |role| {
            request.messages().filter(move |message| message.role() == role).map(Message::content)
        };
        let results = Vec::from_iter(said("tool"));
        let Some(call) = calls.get(results.len()) else {
            return Reply::new(format!("Done. {}\n{answer}", results.join("\n")));
        };
        let call = Call {
            arguments: json::into_object(resolved(call.arguments.clone().into(), &results)),
            ..call.clone()
        };
        let known = Vec::from_iter(said("user").chain(results.iter().copied())).join("\n");
        let (call, tool) =
            (placed(&call, &workspace), request.tools().iter().find(|tool| tool.name == call.name));
        let is_lost = |value: &String| {
            value.contains(&workspace) && !known.contains(&workspace)
                || regex!(r"^\$\d+/").is_match(value)
        };
        let lost = facts::leaves(&call.arguments.clone().into()).into_iter().find(is_lost);
        match lost.or_else(|| facts::unfounded(&call, tool?, &known)) {
            Some(value) => {
                Reply::new(format!("{CANNOT_KNOW}{:?}", value.replace(&workspace, WORKSPACE)))
            }
            None => call.into(),
        }
    };
    Script::from_fn(reply).into()
}

/// Says only what it was told.
pub(super) fn idle() -> AnyModel {
    Script::from_fn(|request| {
        format!("Done: {}", request.messages().next_back().map_or("", Message::content))
    })
    .into()
}

/// With each `$2/items/0/id` replaced by that part of the second result.
fn resolved(value: Value, results: &[&str]) -> Value {
    let part = |text: &str| {
        let found = regex!(r"^\$(\d+)(/.*)$").captures(text)?;
        let result = results.get(found[1].parse::<usize>().ok()?.checked_sub(1)?)?;
        json::parse(result).ok()?.pointer(&found[2]).cloned()
    };
    match value {
        Value::String(text) => part(&text).unwrap_or(text.into()),
        Value::Array(items) => items.into_iter().map(|item| resolved(item, results)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, inner)| (key, resolved(inner, results))).collect()
        }
        other => other,
    }
}
