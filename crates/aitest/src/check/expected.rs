//! A call that a check looks for.

use std::fmt;

use super::matcher::Matcher;
use crate::record::{Call, ToolCall};
use crate::support::text;

/// A call to look for: a tool's name and some of its arguments. A name or a [`call`](crate::call) converts to one.
#[derive(Clone)]
pub struct ExpectedCall {
    pub(super) tool: String,
    pub(super) arguments: Vec<(String, Matcher)>,
}

impl ExpectedCall {
    /// One that its tool's schema does not list, if that lists any.
    #[cfg(feature = "bridge")]
    pub(super) fn undeclared_argument(&self, tools: &[&crate::record::ToolInfo]) -> Option<&str> {
        let tool = tools.iter().find(|tool| tool.name == self.tool)?;
        let declared = tool.input_schema["properties"].as_object().filter(|all| !all.is_empty())?;
        self.arguments.iter().map(|(name, _)| &**name).find(|name| !declared.contains_key(*name))
    }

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

impl From<String> for ExpectedCall {
    fn from(tool: String) -> Self {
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
