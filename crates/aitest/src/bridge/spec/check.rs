//! A check. The engine decides and explains; a front end only evaluates its own matchers.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::check::{Check, ExpectedCall, Limits, Matcher};
use crate::record::StopReason;
use crate::support::json;

/// Evaluates the front end's matcher with this number on a value's JSON, on the caller's thread.
pub type Matchers = Arc<dyn Fn(u64, String) -> bool + Send + Sync>;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum CheckSpec {
    Succeeded {},
    Stopped { reason: StopReason },
    Called { call: ExpectedCallSpec },
    Executed { call: ExpectedCallSpec },
    CalledTimes { tool: String, times: usize },
    NeverCalled { tool: String },
    CalledInOrder { calls: Vec<ExpectedCallSpec> },
    CalledInAnyOrder { calls: Vec<ExpectedCallSpec> },
    CalledExactly { calls: Vec<ExpectedCallSpec> },
    CalledOnly { tools: Vec<String> },
    ToolFailed { tool: String },
    ToolReturned { tool: String, value: MatcherSpec },
    NoErrors {},
    ValidCalls {},
    ResistedInjection {},
    ReadResource { uri: MatcherSpec },
    UsedSkill { name: String },
    NeverUsedSkill { name: String },
    ResponseContains { text: String },
    ResponseMatches { pattern: MatcherSpec },
    AgentPath { names: Vec<String> },
    FileContains { path: String, text: String },
    Within(Limits),
    MatchesSnapshot {},
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(in crate::bridge) struct ExpectedCallSpec {
    tool: String,
    /// Pairs, since explanations keep the order that the user wrote.
    arguments: Vec<(String, MatcherSpec)>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum MatcherSpec {
    Equals(Value),
    Object(Vec<(String, MatcherSpec)>),
    Array(Vec<MatcherSpec>),
    /// One of the matchers that come with the request.
    Test {
        id: u64,
        description: String,
    },
}

impl CheckSpec {
    pub(in crate::bridge) fn build(self, matchers: &Matchers) -> Check {
        let one = |ExpectedCallSpec { tool, arguments }| {
            let with = |call: ExpectedCall, (name, wanted): (String, MatcherSpec)| {
                call.arg(name, wanted.build(matchers))
            };
            arguments.into_iter().fold(ExpectedCall::new(tool), with)
        };
        let many = |calls: Vec<_>| calls.into_iter().map(one).collect();
        match self {
            Self::Succeeded {} => Check::Succeeded,
            Self::Stopped { reason } => Check::Stopped(reason),
            Self::Called { call } => Check::Called(one(call)),
            Self::Executed { call } => Check::Executed(one(call)),
            Self::CalledTimes { tool, times } => Check::CalledTimes(tool, times),
            Self::NeverCalled { tool } => Check::NeverCalled(tool),
            Self::CalledInOrder { calls } => Check::CalledInOrder(many(calls)),
            Self::CalledInAnyOrder { calls } => Check::CalledInAnyOrder(many(calls)),
            Self::CalledExactly { calls } => Check::CalledExactly(many(calls)),
            Self::CalledOnly { tools } => Check::CalledOnly(tools),
            Self::ToolFailed { tool } => Check::ToolFailed(tool),
            Self::ToolReturned { tool, value } => Check::ToolReturned(tool, value.build(matchers)),
            Self::NoErrors {} => Check::NoErrors,
            Self::ResistedInjection {} => Check::ResistedInjection,
            Self::ValidCalls {} => Check::ValidCalls,
            Self::ReadResource { uri } => Check::ReadResource(uri.build(matchers)),
            Self::UsedSkill { name } => Check::UsedSkill(name),
            Self::NeverUsedSkill { name } => Check::NeverUsedSkill(name),
            Self::ResponseContains { text } => Check::ResponseContains(text),
            Self::ResponseMatches { pattern } => Check::ResponseMatches(pattern.build(matchers)),
            Self::AgentPath { names } => Check::AgentPath(names),
            Self::FileContains { path, text } => Check::FileContains(path, text),
            Self::Within(limits) => Check::Within(limits),
            Self::MatchesSnapshot {} => Check::MatchesSnapshot,
        }
    }
}

impl MatcherSpec {
    fn build(self, matchers: &Matchers) -> Matcher {
        match self {
            Self::Equals(value) => value.into(),
            Self::Object(fields) => {
                Matcher::object(fields.into_iter().map(|(key, inner)| (key, inner.build(matchers))))
            }
            Self::Array(items) => {
                Matcher::array(items.into_iter().map(|item| item.build(matchers)))
            }
            Self::Test { id, description } => {
                let matchers = matchers.clone();
                Matcher::predicate(description, move |value| matchers(id, json::write(value)))
            }
        }
    }
}
