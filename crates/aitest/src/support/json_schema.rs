//! Holds a value to a JSON Schema.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::runtime::PerProcess;
use super::{big_integers, json, limits, text};

/// Ways through a recursive union that are worth walking to say what is wrong.
const EXPLAINED_BRANCHES: usize = 20_000;

/// Where `value` breaks `schema`. An `Err` says why the schema cannot be used.
pub(crate) fn errors(schema: &Value, value: Value) -> Result<Vec<String>, String> {
    let validator = validator(schema)?;
    let value = big_integers::rounded(value);
    if validator.is_valid(&value) {
        return Ok(Vec::new());
    }
    // The validator collects the errors of every branch at every level.
    let Size { references, widest_union } = Size::of(schema);
    if references > 0 && widest_union.saturating_pow(depth(&value)) > EXPLAINED_BRANCHES {
        return Ok(vec![
            "the value breaks the schema, and is nested too deeply to say where".into(),
        ]);
    }
    let errors = validator.iter_errors(&value).take(10).map(|error| {
        let place = error.instance_path().to_string();
        let place = place.strip_prefix('/').map(|place| format!("{place}: ")).unwrap_or_default();
        text::brief(&format!("{place}{error}"), 300)
    });
    Ok(errors.collect())
}

/// The JSON pointer to the schema of a parameter. A `path` with dots leads into objects, and through lists.
pub(crate) fn parameter(root: &Value, path: &str) -> Option<String> {
    fn property(root: &Value, at: String, name: &str, depth: usize) -> Option<String> {
        let schema = root.pointer(&at).filter(|_| depth < 5)?;
        if schema["properties"][name].is_object() {
            return Some(format!("{at}/properties/{}", name.replace('~', "~0").replace('/', "~1")));
        }
        let referred =
            schema["$ref"].as_str().and_then(|target| target.strip_prefix('#')).map(str::to_owned);
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| {
            (0..json::items(&schema[keyword]).len()).map(move |place| (keyword, place))
        });
        let mut inner = referred
            .into_iter()
            .chain([format!("{at}/items")])
            .chain(branches.map(|(keyword, place)| format!("{at}/{keyword}/{place}")));
        inner.find_map(|inner| property(root, inner, name, depth + 1))
    }
    let nested = || {
        path.split('.')
            .try_fold(String::new(), |at, name| property(root, at, name.trim_end_matches("[]"), 0))
    };
    property(root, String::new(), path, 0).or_else(nested)
}

/// Cached, since a suite reuses a few schemas and compiling one costs more than the call.
fn validator(schema: &Value) -> Result<Arc<jsonschema::Validator>, String> {
    const KEPT: usize = 1_000;
    static COMPILED: PerProcess<Mutex<HashMap<Value, Arc<jsonschema::Validator>>>> =
        PerProcess::new();
    let mut compiled = COMPILED.get(Default::default).lock();
    if let Some(known) = compiled.get(schema) {
        return Ok(known.clone());
    }
    if Size::of(schema).references > limits::SCHEMA_REFERENCES {
        return Err(format!("it uses $ref past the limit of {} times", limits::SCHEMA_REFERENCES));
    }
    let fresh = Arc::new(
        jsonschema::validator_for(&big_integers::rounded(schema.clone()))
            .map_err(|error| error.to_string())?,
    );
    if compiled.len() == KEPT {
        compiled.clear();
    }
    compiled.insert(schema.clone(), fresh.clone());
    Ok(fresh)
}

struct Size {
    references: usize,
    widest_union: usize,
}

impl Size {
    fn of(schema: &Value) -> Self {
        let own = Self {
            references: usize::from(schema["$ref"].is_string()),
            widest_union: json::items(&schema["anyOf"]).len() + json::items(&schema["oneOf"]).len(),
        };
        json::children(schema).map(Self::of).fold(own, |all, part| Self {
            references: all.references + part.references,
            widest_union: all.widest_union.max(part.widest_union),
        })
    }
}

fn depth(value: &Value) -> u32 {
    json::children(value).map(|child| 1 + depth(child)).max().unwrap_or(0)
}
