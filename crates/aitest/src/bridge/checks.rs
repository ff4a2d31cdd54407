//! Checks from their Python descriptions.

use std::sync::Arc;

use serde_json::Value;

use super::fields::Fields;
use crate::Result;
use crate::check::{Check, ExpectedCall, Matcher};
use crate::record::Run;
use crate::support::json::{self, Object};

/// Evaluates the Python pattern or function with this number on a value's JSON, on the caller's thread.
pub type Matchers = Arc<dyn Fn(u64, String) -> bool + Send + Sync>;

/// The answer to a predicate.
pub fn ask(run: &Run, described: &str, matchers: &Matchers) -> Result<bool> {
    check(Fields::parse("check", described)?, matchers)?.ask(run)
}

/// The failure message of an expectation, if it fails.
pub fn expect(runs: &[Run], described: &str, matchers: &Matchers) -> Result<Option<String>> {
    check(Fields::parse("expect", described)?, matchers)?.expect(runs)
}

fn check(mut given: Fields, matchers: &Matchers) -> Result<Check> {
    let one = |given: &mut Fields| call(Fields::of("call", given.raw("call")), matchers);
    let many = |given: &mut Fields| {
        given
            .list("calls", "call")?
            .into_iter()
            .map(|each| call(each, matchers))
            .collect::<Result<_>>()
    };
    Ok(match &*given.required::<String>("check")? {
        "succeeded" => Check::Succeeded,
        "stopped" => Check::Stopped(given.required("reason")?),
        "called" => Check::Called(one(&mut given)?),
        "executed" => Check::Executed(one(&mut given)?),
        "called_times" => Check::CalledTimes(given.required("tool")?, given.required("times")?),
        "never_called" => Check::NeverCalled(given.required("tool")?),
        "called_in_order" => Check::CalledInOrder(many(&mut given)?),
        "called_in_any_order" => Check::CalledInAnyOrder(many(&mut given)?),
        "called_exactly" => Check::CalledExactly(many(&mut given)?),
        "called_only" => Check::CalledOnly(given.required("tools")?),
        "tool_failed" => Check::ToolFailed(given.required("tool")?),
        "tool_returned" => {
            Check::ToolReturned(given.required("tool")?, matcher(&given.raw("value"), matchers))
        }
        "no_errors" => Check::NoErrors,
        "response_contains" => Check::ResponseContains(given.required("text")?),
        "response_matches" => Check::ResponseMatches(matcher(&given.raw("pattern"), matchers)),
        "agent_path" => Check::AgentPath(given.required("names")?),
        "file_contains" => Check::FileContains(given.required("path")?, given.required("text")?),
        "within" => Check::Within(given.rest()?),
        "matches_snapshot" => Check::MatchesSnapshot,
        other => return Err(given.wrong("check", &format!("{other:?} is unknown"))),
    })
}

fn call(mut given: Fields, matchers: &Matchers) -> Result<ExpectedCall> {
    let expected = ExpectedCall::new(given.required::<String>("tool")?);
    let arguments = given.or_default::<Object>("arguments")?;
    Ok(arguments.iter().fold(expected, |expected, (name, described)| {
        expected.arg(name, matcher(described, matchers))
    }))
}

fn matcher(described: &Value, matchers: &Matchers) -> Matcher {
    match (&described["object"], &described["array"], described["test"]["id"].as_u64()) {
        (Value::Object(fields), ..) => {
            Matcher::object(fields.iter().map(|(key, inner)| (key, matcher(inner, matchers))))
        }
        (_, Value::Array(items), _) => {
            Matcher::array(items.iter().map(|inner| matcher(inner, matchers)))
        }
        (.., Some(id)) => {
            let matchers = matchers.clone();
            Matcher::predicate(json::text(&described["test"]["description"]), move |value| {
                matchers(id, value.to_string())
            })
        }
        _ => described["equals"].clone().into(),
    }
}
