use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::record::{Call, ToolCall};
use crate::support::{json, text};

const SHOWN: usize = 200;

/// What an argument or a result should be: a JSON value, a pattern, or whatever a function accepts.
#[derive(Clone)]
pub struct Matcher(Kind);

#[derive(Clone)]
enum Kind {
    Equals(Value),
    Object(Vec<(String, Matcher)>),
    Array(Vec<Matcher>),
    Test(String, Arc<dyn Fn(&Value) -> bool + Send + Sync>),
}

impl Matcher {
    /// A regular expression that must be found in a string, or in the JSON of a number or a boolean.
    ///
    /// # Panics
    /// If the pattern is not valid.
    #[track_caller]
    pub fn pattern(pattern: &str) -> Self {
        let compiled = match regex::Regex::new(pattern) {
            Ok(compiled) => compiled,
            Err(error) => panic!("{pattern:?} is not a valid pattern: {error}"),
        };
        Self::predicate(format!("/{pattern}/"), move |value| {
            (value.is_string() || value.is_number() || value.is_boolean())
                && compiled.is_match(&json::plain(value))
        })
    }

    /// A function, with the words that a failure message calls it by.
    pub fn predicate(
        description: impl Into<String>,
        accepts: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self(Kind::Test(description.into(), Arc::new(accepts)))
    }

    /// An object with just these keys, whose values match.
    pub fn object(fields: impl IntoIterator<Item = (impl Into<String>, Matcher)>) -> Self {
        Self(Kind::Object(fields.into_iter().map(|(key, matcher)| (key.into(), matcher)).collect()))
    }

    /// An array of just these items, in order.
    pub fn array(items: impl IntoIterator<Item = Matcher>) -> Self {
        Self(Kind::Array(items.into_iter().collect()))
    }

    /// How `found` differs, one line for each place. `path` names it.
    pub(super) fn differences(&self, path: &str, found: Option<&Value>) -> Vec<String> {
        let Some(found) = found else {
            return vec![format!("{path}: expected {self}, but it is missing")];
        };
        let matches = match (&self.0, found) {
            (Kind::Equals(expected), _) if json::same(expected, found) => true,
            (Kind::Equals(Value::Object(fields)), Value::Object(_)) => {
                return Self::object(fields.iter().map(|(key, value)| (key, value.clone().into())))
                    .differences(path, Some(found));
            }
            (Kind::Object(fields), Value::Object(given)) => {
                let inner = fields.iter().flat_map(|(key, matcher)| {
                    matcher.differences(&format!("{path}.{key}"), given.get(key))
                });
                let extra =
                    given.iter().filter(|(key, _)| fields.iter().all(|(known, _)| known != *key));
                let extra = extra.map(|(key, value)| {
                    format!(
                        "{path}.{}: not expected, got {}",
                        text::brief(key, 60),
                        text::literal(value, SHOWN)
                    )
                });
                return inner.chain(extra).collect();
            }
            (Kind::Array(items), Value::Array(given)) if items.len() == given.len() => {
                let pairs = items.iter().zip(given).enumerate();
                return pairs
                    .flat_map(|(index, (matcher, item))| {
                        matcher.differences(&format!("{path}[{index}]"), Some(item))
                    })
                    .collect();
            }
            (Kind::Test(_, accepts), _) => accepts(found),
            _ => false,
        };
        match (&self.0, found) {
            _ if matches => Vec::new(),
            (Kind::Equals(Value::String(expected)), Value::String(got))
                if expected.len().max(got.len()) > SHOWN =>
            {
                vec![format!("{path} differs (- expected, + got):\n{}", text::diff(expected, got))]
            }
            _ => vec![format!("{path}: expected {self}, got {}", text::literal(found, SHOWN))],
        }
    }

    pub(super) fn accepts(&self, value: &Value) -> bool {
        self.differences("", Some(value)).is_empty()
    }

    /// Patterns are described as `/…/`.
    pub(super) fn is_function(&self) -> bool {
        matches!(&self.0, Kind::Test(description, _) if !description.starts_with('/'))
    }

    /// Whether `value` is of the kind that this compares with, and so the one to show a difference from.
    pub(super) fn is_like(&self, value: &Value) -> bool {
        match &self.0 {
            Kind::Equals(expected) => {
                std::mem::discriminant(expected) == std::mem::discriminant(value)
            }
            Kind::Object(_) => value.is_object(),
            Kind::Array(_) => value.is_array(),
            Kind::Test(..) => true,
        }
    }
}

impl<T: Into<Value>> From<T> for Matcher {
    fn from(value: T) -> Self {
        Self(Kind::Equals(value.into()))
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Equals(value) => f.write_str(&text::literal(value, SHOWN)),
            Kind::Test(description, _) => f.write_str(&text::brief(description, SHOWN)),
            Kind::Array(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
            Kind::Object(fields) => {
                write!(
                    f,
                    "{{{}}}",
                    fields
                        .iter()
                        .map(|(key, matcher)| format!("{key:?}:{matcher}"))
                        .collect::<Vec<_>>()
                        .join(",")
                )
            }
        }
    }
}

/// A call to look for: a tool's name and some of its arguments. A name or a [`call`](crate::call) converts to one.
#[derive(Clone)]
pub struct ExpectedCall {
    pub(super) tool: String,
    pub(super) arguments: Vec<(String, Matcher)>,
}

impl ExpectedCall {
    /// Any call to `tool`.
    pub fn new(tool: impl Into<String>) -> Self {
        Self { tool: tool.into(), arguments: Vec::new() }
    }

    /// Requires one argument. Those that are not named may be anything.
    #[must_use]
    pub fn arg(mut self, name: impl Into<String>, value: impl Into<Matcher>) -> Self {
        self.arguments.push((name.into(), value.into()));
        self
    }

    pub(super) fn matches(&self, call: &ToolCall) -> bool {
        call.name == self.tool
            && self.arguments.iter().all(|(name, matcher)| {
                call.arguments.get(name).is_some_and(|value| matcher.accepts(value))
            })
    }

    pub(super) fn differences(&self, call: &ToolCall) -> Vec<String> {
        let unnamed = || {
            call.arguments.keys().filter(|key| self.arguments.iter().all(|(name, _)| name != *key))
        };
        let each = self.arguments.iter().flat_map(|(name, matcher)| {
            let mut lines = matcher.differences(name, call.arguments.get(name));
            let hint = text::did_you_mean(name, unnamed());
            if let Some(line) =
                lines.first_mut().filter(|_| !call.arguments.contains_key(name) && !hint.is_empty())
            {
                *line += &format!(".{hint}");
            }
            lines
        });
        each.collect()
    }
}

impl From<&str> for ExpectedCall {
    fn from(tool: &str) -> Self {
        Self::new(tool)
    }
}

impl From<Call> for ExpectedCall {
    /// # Panics
    /// If the call's arguments are not a JSON object, since it would then match any call.
    #[track_caller]
    fn from(call: Call) -> Self {
        assert!(
            call.malformed.is_none(),
            "the expected arguments of {} must be a JSON object",
            call.name
        );
        call.arguments
            .into_iter()
            .fold(Self::new(call.name), |expected, (name, value)| expected.arg(name, value))
    }
}

impl fmt::Display for ExpectedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<String> =
            self.arguments.iter().map(|(name, matcher)| format!("{name}={matcher}")).collect();
        if arguments.is_empty() {
            f.write_str(&self.tool)
        } else {
            write!(f, "{}({})", self.tool, arguments.join(", "))
        }
    }
}
