//! The built-in key-value server.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Demo, Parameter, Spec, calculator, optional, reads, required, writes};
use crate::BoxFuture;
use crate::support::json::text;

/// A key-value store, with a few tools that take some reasoning to combine.
#[derive(Default)]
pub(crate) struct Store(pub(crate) Mutex<BTreeMap<String, String>>);

const KEY: Parameter = required("key", "string", "The key");

static TOOLS: [Spec; 10] = [
    reads("get", "Get the value stored under a key.", &[KEY]),
    writes("set", "Store a value under a key.", &[KEY, required("value", "string", "The value")]),
    writes("delete", "Delete a key and its value.", &[KEY]),
    reads("list_keys", "List all keys.", &[]),
    reads(
        "calculate",
        "Work out an arithmetic expression.",
        &[required("expression", "string", "Such as 2+3*4")],
    ),
    reads(
        "compare",
        "Say whether a is greater than, less than or equal to b.",
        &[required("a", "string", "The first value"), required("b", "string", "The second value")],
    ),
    reads(
        "search",
        "List the keys that match a pattern.",
        &[required("pattern", "string", "A regular expression")],
    ),
    reads(
        "transform",
        "Get a stored value in another form, without changing it.",
        &[KEY, required("operation", "string", "uppercase, lowercase, reverse or length")],
    ),
    reads("fail", "Always fail.", &[optional("message", "string", "The error message")]),
    reads(
        "slow",
        "Answer after a delay.",
        &[
            required("ms", "integer", "The delay in milliseconds"),
            optional("message", "string", "The answer"),
        ],
    ),
];

impl Store {
    fn answer(&self, tool: &str, arguments: &Value) -> Result<Value, String> {
        let mut values = self.0.lock();
        let argument = |name: &str| text(&arguments[name]);
        let key = argument("key");
        let not_found = || format!("key '{key}' not found");
        Ok(match tool {
            "get" => json!(values.get(key).ok_or_else(not_found)?),
            "set" => {
                values.insert(key.into(), argument("value").into());
                json!(format!("Set '{key}' to '{}'", argument("value")))
            }
            "delete" => values
                .remove(key)
                .map(|_| json!(format!("Deleted '{key}'")))
                .ok_or_else(not_found)?,
            "list_keys" => values.keys().cloned().collect(),
            "calculate" => json!(calculate(argument("expression"))?),
            "compare" => json!(compare(argument("a"), argument("b"))),
            "search" => {
                let pattern = regex::Regex::new(argument("pattern"))
                    .map_err(|error| format!("invalid pattern: {error}"))?;
                values.keys().filter(|key| pattern.is_match(key)).cloned().collect()
            }
            "transform" => {
                json!(transform(values.get(key).ok_or_else(not_found)?, argument("operation"))?)
            }
            "slow" => json!(arguments["message"].as_str().unwrap_or("done")),
            _ => {
                return Err(arguments["message"]
                    .as_str()
                    .unwrap_or("this tool always fails")
                    .into());
            }
        })
    }
}

fn calculate(expression: &str) -> Result<String, String> {
    let value = calculator::evaluate(expression)?;
    // Twelve digits, so that 0.1 + 0.2 reads as people expect.
    let rounded =
        if value.fract() == 0.0 { value } else { format!("{value:.11e}").parse().unwrap_or(value) };
    // Adding zero turns -0 into 0.
    Ok((rounded + 0.0).to_string())
}

/// As numbers if both are, and otherwise as text.
fn compare(a: &str, b: &str) -> &'static str {
    let numbers = a.trim().parse::<f64>().ok().zip(b.trim().parse::<f64>().ok());
    match numbers.and_then(|(a, b)| a.partial_cmp(&b)).unwrap_or_else(|| a.cmp(b)) {
        Ordering::Greater => "greater",
        Ordering::Less => "less",
        Ordering::Equal => "equal",
    }
}

fn transform(value: &str, operation: &str) -> Result<String, String> {
    match operation {
        "uppercase" => Ok(value.to_uppercase()),
        "lowercase" => Ok(value.to_lowercase()),
        "reverse" => Ok(value.chars().rev().collect()),
        "length" => Ok(value.chars().count().to_string()),
        other => {
            Err(format!("unknown operation '{other}'; use uppercase, lowercase, reverse or length"))
        }
    }
}

impl Demo for Store {
    fn name(&self) -> &'static str {
        "kv"
    }

    fn tools(&self) -> &'static [Spec] {
        &TOOLS
    }

    fn call<'a>(
        &'a self,
        tool: &'a str,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Value, String>> {
        Box::pin(async move {
            if let Some(ms) = arguments["ms"].as_f64().filter(|_| tool == "slow") {
                tokio::time::sleep(Duration::from_millis(ms as u64)).await;
            }
            self.answer(tool, arguments)
        })
    }
}
