//! Matches a JSON value against what was expected.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::support::json::{self, Object};
use crate::support::text;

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
        match (&self.0, found) {
            (Kind::Object(fields), Value::Object(given)) => {
                let inner = fields.iter().flat_map(|(key, matcher)| {
                    matcher.differences(&format!("{path}.{key}"), given.get(key))
                });
                let extra = unexpected(fields, given).into_iter().map(|(key, value)| {
                    let (key, value) = (text::brief(key, 60), text::literal(value, SHOWN));
                    format!("{path}.{key}: not expected, got {value}")
                });
                inner.chain(extra).collect()
            }
            (Kind::Array(items), Value::Array(given)) if items.len() == given.len() => {
                let pairs = items.iter().zip(given).enumerate();
                pairs
                    .flat_map(|(index, (matcher, item))| {
                        matcher.differences(&format!("{path}[{index}]"), Some(item))
                    })
                    .collect()
            }
            _ if self.accepts(found) => Vec::new(),
            (Kind::Equals(Value::Object(fields)), Value::Object(_)) => {
                Self::object(fields.iter().map(|(key, value)| (key, value.clone().into())))
                    .differences(path, Some(found))
            }
            (Kind::Equals(Value::String(expected)), Value::String(got))
                if expected.len().max(got.len()) > SHOWN =>
            {
                vec![format!("{path} differs (- expected, + got):\n{}", text::diff(expected, got))]
            }
            _ => vec![format!("{path}: expected {self}, got {}", text::literal(found, SHOWN))],
        }
    }

    /// Whether there are no [`differences`](Self::differences), without the cost of wording any.
    pub(super) fn accepts(&self, found: &Value) -> bool {
        match (&self.0, found) {
            (Kind::Equals(expected), _) => json::same(expected, found),
            (Kind::Test(_, accepts), _) => accepts(found),
            (Kind::Array(items), Value::Array(given)) => {
                items.len() == given.len()
                    && items.iter().zip(given).all(|(matcher, item)| matcher.accepts(item))
            }
            (Kind::Object(fields), Value::Object(given)) => {
                fields
                    .iter()
                    .all(|(key, matcher)| given.get(key).is_some_and(|item| matcher.accepts(item)))
                    && unexpected(fields, given).is_empty()
            }
            _ => false,
        }
    }

    /// Whether this is a user's predicate. A pattern is told from one by its `/…/` description.
    pub(super) fn is_function(&self) -> bool {
        matches!(&self.0, Kind::Test(description, _) if !description.starts_with('/'))
    }

    /// Whether `value` has the JSON type that this expects, which makes it the best one to show in a diff.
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

/// The entries of `given` that `fields` does not name.
fn unexpected<'a>(fields: &[(String, Matcher)], given: &'a Object) -> Vec<(&'a String, &'a Value)> {
    let named: HashSet<&str> = fields.iter().map(|(key, _)| key.as_str()).collect();
    given.iter().filter(|(key, _)| !named.contains(key.as_str())).collect()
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
                let fields: Vec<String> =
                    fields.iter().map(|(key, matcher)| format!("{key:?}:{matcher}")).collect();
                write!(f, "{{{}}}", fields.join(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::arbitrary::{any_json, for_all};

    /// Built part by part, as a front end does.
    fn in_parts(value: &Value) -> Matcher {
        match value {
            Value::Array(items) => Matcher::array(items.iter().map(in_parts)),
            Value::Object(fields) => {
                Matcher::object(fields.iter().map(|(key, item)| (key.clone(), in_parts(item))))
            }
            other => Matcher::from(other.clone()),
        }
    }

    #[test]
    fn a_value_is_accepted_if_it_is_equal_and_otherwise_has_a_difference_to_show() {
        for_all(256, (any_json(), any_json()), |(a, b)| {
            let expected = json!({"one": a, "many": [a, b]});
            let candidates = [
                json!({"many": [a, b], "one": a}),
                json!({"one": b, "many": [a, b]}),
                json!({"one": a, "many": [b, a]}),
                json!({"one": a, "many": [a]}),
                json!({"one": a, "many": [a, b], "more": b}),
                json!({"one": a}),
            ];
            for matcher in [Matcher::from(expected.clone()), in_parts(&expected)] {
                for found in &candidates {
                    let equal = *found == expected;
                    assert_eq!(matcher.accepts(found), equal, "{found}");
                    assert_eq!(matcher.differences("x", Some(found)).is_empty(), equal, "{found}");
                }
            }
        });
    }
}
