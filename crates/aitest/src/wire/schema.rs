//! The changes without which a provider refuses a tool's schema.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::format::WireFormat;
use crate::support::json::{self, Object, items};
use crate::support::text::{self, regex};

/// The schema as the provider accepts it, and what had to change. Calls are checked against the original.
pub(crate) fn fit(original: &Value, wire: WireFormat, limits_keys: bool) -> (Value, Vec<String>) {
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
    if wire != WireFormat::Gemini {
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
    if wire != WireFormat::Gemini {
        changes.extend(modernize(&mut root, original));
    }
    if limits_keys {
        let aliases = key_aliases(original);
        alias_keys(&mut root, &aliases);
        changes.extend(aliases.iter().map(|(real, alias)| {
            format!("the property {:?} is offered as {alias:?}", text::brief(real, 100))
        }));
    }
    if matches!(wire, WireFormat::Chat | WireFormat::Responses) {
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

fn give_arrays_items(root: &mut Object) -> bool {
    let mut changed = false;
    visit(root, &mut |schema| {
        let is_array = schema
            .get("type")
            .is_some_and(|kind| kind == "array" || items(kind).contains(&json!("array")));
        if is_array && !schema.contains_key("items") {
            schema.insert("items".into(), json!({}));
            changed = true;
        }
    });
    changed
}

/// Rewrites what older drafts of JSON Schema allow and 2020-12 does not.
fn modernize(root: &mut Object, original: &Value) -> Vec<String> {
    let (mut had_tuple, mut had_flag) = (false, false);
    visit(root, &mut |schema| {
        if let Some(tuple) =
            schema.get_mut("items").filter(|items| items.is_array()).map(Value::take)
        {
            had_tuple = true;
            schema.shift_remove("items");
            schema.extend((tuple != json!([])).then(|| ("prefixItems".into(), tuple)));
            if let Some(rest) = schema.shift_remove("additionalItems") {
                schema.insert("items".into(), rest);
            }
        }
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            let Some(is_exclusive) = schema.get(flag).and_then(Value::as_bool) else { continue };
            had_flag = true;
            schema.shift_remove(flag);
            if let Some(limit) = is_exclusive.then(|| schema.shift_remove(bound)).flatten() {
                schema.insert(flag.into(), limit);
            }
        }
        rewrite_reference(schema, |above, step| {
            let was_tuple =
                original.pointer(&format!("{above}/items")).is_some_and(Value::is_array);
            match step {
                "items" if was_tuple => Some("prefixItems".into()),
                "additionalItems" if was_tuple => Some("items".into()),
                _ => None,
            }
        });
    });
    if had_tuple || had_flag {
        root.shift_remove("$schema");
    }
    let changes = [
        (had_tuple, "a tuple's items were written as prefixItems"),
        (had_flag, "an exclusive bound was written as a number"),
    ];
    changes.iter().filter(|(made, _)| *made).map(|(_, change)| (*change).to_owned()).collect()
}

/// A name that Anthropic accepts, for each property whose own it refuses.
///
/// The hash keeps an alias apart from every other key, so that it can be undone at any depth.
pub(crate) fn key_aliases(schema: &Value) -> BTreeMap<String, String> {
    let mut aliases = BTreeMap::new();
    visit(&mut schema.as_object().cloned().unwrap_or_default(), &mut |schema| {
        let keys =
            schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Object::keys);
        for key in keys.filter(|key| !regex!(r"^[A-Za-z0-9_.-]{1,64}$").is_match(key)) {
            let stem: String = text::identifier(key).trim_matches('_').chars().take(57).collect();
            aliases.insert(key.clone(), format!("{stem}_{}", &json::digest(key)[..6]));
        }
    });
    aliases
}

fn alias_keys(root: &mut Object, aliases: &BTreeMap<String, String>) {
    if aliases.is_empty() {
        return;
    }
    let alias_each = |names: &mut Value| {
        for name in names.as_array_mut().into_iter().flatten() {
            if let Some(alias) = aliases.get(json::text(name)) {
                *name = json!(alias);
            }
        }
    };
    visit(root, &mut |schema| {
        for (keyword, value) in &mut *schema {
            match (keyword.as_str(), value) {
                ("required", names) => alias_each(names),
                (
                    "properties" | "dependencies" | "dependentRequired" | "dependentSchemas",
                    Value::Object(named),
                ) => {
                    rename_own_keys(named, aliases);
                    named.values_mut().for_each(alias_each);
                }
                ("const" | "default" | "enum" | "examples", data) => rename_within(data, aliases),
                _ => {}
            }
        }
        rewrite_reference(schema, |above, step| {
            let key = step.replace("~1", "/").replace("~0", "~");
            aliases.get(&key).filter(|_| above.ends_with("/properties")).cloned()
        });
    });
}

/// Renames keys at every depth of a call's arguments.
pub(crate) fn rename_keys(fields: &mut Object, names: &BTreeMap<String, String>) {
    if !names.is_empty() {
        rename_own_keys(fields, names);
        fields.values_mut().for_each(|value| rename_within(value, names));
    }
}

fn rename_within(value: &mut Value, names: &BTreeMap<String, String>) {
    match value {
        Value::Object(fields) => rename_keys(fields, names),
        Value::Array(list) => list.iter_mut().for_each(|item| rename_within(item, names)),
        _ => {}
    }
}

fn rename_own_keys(fields: &mut Object, names: &BTreeMap<String, String>) {
    let old = std::mem::take(fields).into_iter();
    *fields = old.map(|(key, value)| (names.get(&key).cloned().unwrap_or(key), value)).collect();
}

/// Replaces the steps of a local `$ref` for which `replace`, given the pointer above, has another.
fn rewrite_reference(schema: &mut Object, replace: impl Fn(&str, &str) -> Option<String>) {
    let Some(Value::String(reference)) = schema.get_mut("$ref") else { return };
    let Some(pointer) = reference.strip_prefix("#/") else { return };
    let (mut above, mut rewritten) = (String::new(), String::from("#"));
    for step in pointer.split('/') {
        let decoded = percent_decode_str(step).decode_utf8_lossy();
        rewritten += &format!("/{}", replace(&above, &decoded).as_deref().unwrap_or(step));
        above += &format!("/{decoded}");
    }
    *reference = rewritten;
}

/// Applies `change` to a schema, and then to each schema within it.
fn visit(schema: &mut Object, change: &mut impl FnMut(&mut Object)) {
    change(schema);
    for (keyword, value) in schema {
        let below: Vec<&mut Value> = match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependencies"
                | "dependentSchemas",
                Value::Object(named),
            ) => named.values_mut().collect(),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(list)) => {
                list.iter_mut().collect()
            }
            (
                "items"
                | "additionalItems"
                | "additionalProperties"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else"
                | "unevaluatedItems"
                | "unevaluatedProperties",
                one,
            ) => vec![one],
            _ => Vec::new(),
        };
        for inner in below.into_iter().filter_map(Value::as_object_mut) {
            visit(inner, change);
        }
    }
}
