//! Faults of an input schema, at any depth.

use std::collections::HashSet;

use serde_json::Value;

use super::finding::{Code, Finding};
use super::wording::is_placeholder;
use crate::record::ToolInfo;
use crate::support::json::{self, items, text};
use crate::support::json_schema;
use crate::support::text::{brief, list, literal};

const BOUNDS: [(&str, &str); 7] = [
    ("minimum", "maximum"),
    ("minimum", "exclusiveMaximum"),
    ("exclusiveMinimum", "maximum"),
    ("exclusiveMinimum", "exclusiveMaximum"),
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    ("minProperties", "maxProperties"),
];

/// A schema within a schema.
pub(super) struct Part<'s> {
    /// Such as `filter.tags[]`; empty for the root.
    path: String,
    pub(super) schema: &'s Value,
    is_property: bool,
    /// Whether it is one of a union's, whose properties may be declared beside the union.
    is_branch: bool,
}

impl Part<'_> {
    pub(super) fn shown_path(&self) -> String {
        if self.path.is_empty() { "its arguments".into() } else { brief(&self.path, 80) }
    }
}

fn referred<'s>(schema: &Value, root: &'s Value) -> Option<&'s Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| items(&schema[keyword]))
}

/// Each once, under the first path that leads to it.
pub(super) fn parts(root: &Value) -> Vec<Part<'_>> {
    let mut parts =
        vec![Part { path: String::new(), schema: root, is_property: false, is_branch: false }];
    let (mut followed, mut next) = (HashSet::from(["#"]), 0);
    while let Some(&Part { ref path, schema, is_branch, .. }) = parts.get(next) {
        let part =
            |path: String, schema, is_branch| Part { path, schema, is_property: false, is_branch };
        let properties =
            schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| {
                let path = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{}.{name}", brief(path, 80))
                };
                Part { is_property: true, ..part(path, inner, false) }
            });
        let mut inner = Vec::from_iter(properties);
        inner.extend(schema.get("items").map(|item| part(format!("{path}[]"), item, false)));
        inner.extend(branches(schema).map(|branch| part(path.clone(), branch, true)));
        inner.extend(
            referred(schema, root)
                .filter(|_| followed.insert(text(&schema["$ref"])))
                .map(|target| part(path.clone(), target, is_branch)),
        );
        parts.extend(inner);
        next += 1;
    }
    parts
}

/// The path of each parameter, at any depth.
pub(crate) fn parameter_paths(root: &Value) -> Vec<String> {
    parts(root)
        .into_iter()
        .filter(|part| part.is_property)
        .map(|part| part.path.replace("[]", ""))
        .collect()
}

pub(super) fn findings(tool: &ToolInfo, parts: &[Part<'_>]) -> Vec<Finding> {
    let root = &tool.input_schema;
    let explains = |schema: &Value| {
        !is_placeholder(text(&schema["description"])) || !schema["enum"].is_null() || !schema["const"].is_null()
        // Its own properties are looked at in their turn.
        || schema["properties"].as_object().is_some_and(|inner| !inner.is_empty())
    };
    let is_described = |schema: &Value| {
        let near = [schema].into_iter().chain(branches(schema)).chain(schema.get("items"));
        near.flat_map(|schema| [Some(schema), referred(schema, root)]).flatten().any(explains)
    };
    let undescribed = Vec::from_iter(
        parts
            .iter()
            .filter(|part| part.is_property && !is_described(part.schema))
            .map(|part| &part.path),
    );
    let undeclared = parts.iter().filter(|part| {
        !part.is_branch && branches(part.schema).next().is_none() && part.schema["$ref"].is_null()
    });
    let undeclared = undeclared
        .filter(|part| part.path.is_empty() || part.schema["properties"].is_object())
        .flat_map(|part| {
            let names = items(&part.schema["required"])
                .iter()
                .map(json::plain)
                .filter(|name| part.schema["properties"][name].is_null());
            names.map(
                |name| if part.path.is_empty() { name } else { format!("{}.{name}", part.path) },
            )
        });
    let undeclared = Vec::from_iter(undeclared);
    let mut found = Vec::new();
    if !undescribed.is_empty() {
        found.push(Code::UndescribedParameter.found(format!("these parameters have no description: {}; say what each means, with its unit or an example", list(undescribed))));
    }
    if !undeclared.is_empty() {
        found.push(Code::UndeclaredParameter.found(format!("these parameters are required but not declared: {}; declare them, or take them out of required", list(undeclared))));
    }
    for (which, schema) in [("schema", root), ("output schema", &tool.output_schema)] {
        if let Some(Err(error)) =
            (!schema.is_null()).then(|| json_schema::errors(schema, Value::Null))
        {
            found.push(
                Code::InvalidSchema.found(format!(
                    "its {which} is not valid: {}; correct that",
                    brief(&error, 200)
                )),
            );
        }
    }
    let contradictions = parts.iter().filter_map(|part| {
        Some(Code::ContradictorySchema.found(format!(
            "the schema of {} contradicts itself: {}; correct one of the two",
            part.shown_path(),
            contradiction(part.schema)?
        )))
    });
    found.extend(contradictions.take(5));
    found
}

fn contradiction(schema: &Value) -> Option<String> {
    let crossed = BOUNDS.iter().find(|(low, high)| {
        let is_open = low.starts_with("excl") || high.starts_with("excl");
        schema[low]
            .as_f64()
            .zip(schema[high].as_f64())
            .is_some_and(|(low, high)| low > high || (is_open && low == high))
    });
    if let Some((low, high)) = crossed {
        return Some(format!(
            "no value fits both {low} {} and {high} {}",
            schema[low], schema[high]
        ));
    }
    if schema["enum"].as_array().is_some_and(Vec::is_empty) {
        return Some("it takes a value, and its enum has none".into());
    }
    // A default of null is how most SDKs write "optional".
    let given = [
        ("default", std::slice::from_ref(&schema["default"])),
        ("const", std::slice::from_ref(&schema["const"])),
        ("enum value", items(&schema["enum"])),
        ("example", items(&schema["examples"])),
    ];
    let mut values = given
        .into_iter()
        .flat_map(|(what, values)| values.iter().take(50).map(move |value| (what, value)))
        .filter(|(_, value)| !value.is_null());
    values.find_map(|(what, value)| {
        let broken = json_schema::errors(schema, value.clone()).ok()?.into_iter().next()?;
        Some(format!("the {what} {} breaks it ({broken})", literal(value, 60)))
    })
}
