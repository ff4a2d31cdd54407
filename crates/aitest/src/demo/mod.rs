//! The built-in key-value and bank servers.

mod bank;
mod calculator;
mod kv;
mod server;
mod transport;

use serde_json::{Value, json};

use crate::BoxFuture;
use crate::support::json::Object;

pub(crate) use bank::Bank;
pub(crate) use kv::Store;
pub(crate) use transport::{Transport, serve};

/// A set of tools over some state.
pub(crate) trait Demo: Send + Sync + 'static {
    fn name(&self) -> &'static str;
    fn tools(&self) -> &'static [Spec];
    /// The arguments have been checked against the tool's [`Spec`].
    fn call<'a>(
        &'a self,
        tool: &'a str,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Value, String>>;
}

pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) parameters: &'static [Parameter],
    read_only: bool,
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) kind: &'static str,
    description: &'static str,
    required: bool,
}

const fn required(name: &'static str, kind: &'static str, description: &'static str) -> Parameter {
    Parameter { name, kind, description, required: true }
}

const fn optional(name: &'static str, kind: &'static str, description: &'static str) -> Parameter {
    Parameter { name, kind, description, required: false }
}

const fn reads(
    name: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
) -> Spec {
    Spec { name, description, parameters, read_only: true }
}

const fn writes(
    name: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
) -> Spec {
    Spec { name, description, parameters, read_only: false }
}

impl Spec {
    fn schema(&self) -> Value {
        let properties: Object = self
            .parameters
            .iter()
            .map(|p| (p.name.to_owned(), json!({"type": p.kind, "description": p.description})))
            .collect();
        let required: Vec<&str> =
            self.parameters.iter().filter(|p| p.required).map(|p| p.name).collect();
        json!({"type": "object", "properties": properties, "required": required})
    }

    pub(crate) fn check(&self, arguments: &Value) -> Result<(), String> {
        for Parameter { name, kind, required, .. } in self.parameters {
            match (&arguments[name], *kind) {
                (Value::Null, _) if *required => return Err(format!("{name} is required")),
                (Value::Null, _) | (Value::String(_), "string") | (Value::Number(_), "number") => {}
                (Value::Number(number), "integer")
                    if number.as_f64().is_some_and(|n| n >= 0.0 && n.fract() == 0.0) => {}
                (_, "integer") => return Err(format!("{name} must be a whole number, 0 or more")),
                _ => return Err(format!("{name} must be a {kind}")),
            }
        }
        Ok(())
    }
}
