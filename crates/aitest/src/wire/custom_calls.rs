//! OpenAI's calls that an agent carries out and that are not to functions, such as free-form text or a patch.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::support::json::{Object, items, text};

/// One name for a tool in a namespace. That of `functions` is the default one.
pub(super) fn qualified_name(namespace: &Value, name: &str) -> String {
    match text(namespace).trim_end_matches('_') {
        "" | "functions" => name.to_owned(),
        namespace => format!("{namespace}__{name}"),
    }
}

/// A Responses item as a function call, if it is any call that the agent has to answer.
pub(crate) fn item_as_function(item: &Value) -> Option<Value> {
    let kind = text(&item["type"]).strip_suffix("_call").filter(|_| item["call_id"].is_string())?;
    let (name, arguments) = match kind {
        "function" if item["namespace"].is_null() => return Some(item.clone()),
        "function" => (text(&item["name"]), item["arguments"].clone()),
        "custom_tool" => (text(&item["name"]), json!({"input": item["input"]})),
        "tool_search" => (kind, item["arguments"].clone()),
        _ => {
            let mut fields = item.as_object()?.clone();
            fields.retain(|name, _| !["type", "id", "call_id", "status"].contains(&&**name));
            (kind, fields.into())
        }
    };
    Some(
        json!({"type": "function_call", "call_id": item["call_id"], "name": qualified_name(&item["namespace"], name), "arguments": arguments}),
    )
}

/// One of a Chat message's `tool_calls` as a function call.
pub(crate) fn chat_call_as_function(call: &Value) -> Value {
    match call.get("custom").filter(|custom| custom.is_object()) {
        Some(custom) => {
            json!({
                "id": call["id"],
                "function": {"name": custom["name"], "arguments": {"input": custom["input"]}},
            })
        }
        None => call.clone(),
    }
}

/// A reply's body in which every such call is to a function.
pub(super) fn with_function_calls(body: &Value) -> Cow<'_, Value> {
    let is_usual = |choice: &Value| {
        let (old, calls) =
            (choice["message"].get("function_call"), &choice["message"]["tool_calls"]);
        old.is_none_or(Value::is_null)
            && !calls.is_object()
            && items(calls).iter().all(|call| call.get("custom").is_none())
    };
    if body.get("output").is_none() && items(&body["choices"]).iter().all(is_usual) {
        return Cow::Borrowed(body);
    }
    let mut body = body.clone();
    for item in list_at(&mut body, "/output") {
        if let Some(call) = item_as_function(item) {
            *item = call;
        }
    }
    for choice in list_at(&mut body, "/choices") {
        if let Some(Value::Object(message)) = choice.get_mut("message") {
            list_calls(message);
        }
        for call in list_at(choice, "/message/tool_calls") {
            *call = chat_call_as_function(call);
        }
    }
    Cow::Owned(body)
}

/// Lists a call in Chat's first form, and a single one that came without its list.
fn list_calls(message: &mut Object) {
    // Some hosts write an empty object for no call.
    let is_named = |function: &Value| !text(&function["name"]).trim().is_empty();
    let old = message.shift_remove("function_call").filter(is_named);
    let listed = message.entry("tool_calls").or_insert(Value::Null);
    if listed.is_object() {
        let is_call = is_named(&chat_call_as_function(listed)["function"]);
        *listed = if is_call { json!([listed]) } else { Value::Null };
    }
    if let Some(function) = old.filter(|_| items(listed).is_empty()) {
        *listed = json!([{"function": function}]);
    }
}

fn list_at<'a>(
    body: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    body.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}
