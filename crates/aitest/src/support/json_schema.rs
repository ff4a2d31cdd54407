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
