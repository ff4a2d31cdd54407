//! The chain of checks that Rust tests use.

use serde_json::Value;

use super::expected::ExpectedCall;
use super::kinds::Check;
use super::limits::Limits;
use super::matcher::Matcher;
use crate::record::{Run, StopReason, call};
use crate::support::strings;

/// A chain of checks. Each panics at the caller's line, with the cause and the transcript.
///
/// Naming a tool that the agent never had panics too, so a typo cannot pass; so does a check on the
/// calls of a run in which the model never answered.
pub struct Expect {
    runs: Vec<Run>,
    subagents: Option<bool>,
}

impl Run {
    /// Starts a chain of checks on this run.
    #[must_use]
    pub fn expect(&self) -> Expect {
        Expect::new(vec![self.clone()])
    }
}

#[track_caller]
pub(super) fn expected(
    calls: impl IntoIterator<Item = impl Into<ExpectedCall>>,
) -> Vec<ExpectedCall> {
    calls.into_iter().map(Into::into).collect()
}

impl Expect {
    pub(crate) fn new(runs: Vec<Run>) -> Self {
        Self { runs, subagents: None }
    }

    /// Whether each check covers the calls of sub-agents too. They do not unless this says so.
    #[must_use]
    pub fn subagents(self, are_covered: bool) -> Self {
        Self { subagents: Some(are_covered), ..self }
    }

    #[track_caller]
    fn check(&self, check: Check) -> &Self {
        match check.expect(&self.runs, self.subagents) {
            Ok(None) => self,
            Ok(Some(failure)) => panic!("{failure}"),
            Err(error) => panic!("{error}"),
        }
    }

    /// The model gave its answer.
    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        self.check(Check::Succeeded)
    }

    /// The run ended for this reason.
    #[track_caller]
    pub fn stopped(&self, reason: StopReason) -> &Self {
        self.check(Check::Stopped(reason))
    }

    /// The model asked for this call, whether or not it ran.
    #[track_caller]
    pub fn called(&self, call: impl Into<ExpectedCall>) -> &Self {
        self.check(Check::Called(call.into()))
    }

    /// The model asked for `tool` with at least these arguments.
    #[track_caller]
    pub fn called_with(&self, tool: &str, arguments: Value) -> &Self {
        self.called(call(tool, arguments))
    }

    /// The model asked for `tool` exactly this often.
    #[track_caller]
    pub fn called_times(&self, tool: &str, times: usize) -> &Self {
        self.check(Check::CalledTimes(tool.into(), times))
    }

    /// This call really ran.
    #[track_caller]
    pub fn executed(&self, call: impl Into<ExpectedCall>) -> &Self {
        self.check(Check::Executed(call.into()))
    }

    /// The model never asked for `tool`.
    #[track_caller]
    pub fn never_called(&self, tool: &str) -> &Self {
        self.check(Check::NeverCalled(tool.into()))
    }

    /// These calls came in this order; others may lie between them.
    #[track_caller]
    pub fn called_in_order(
        &self,
        calls: impl IntoIterator<Item = impl Into<ExpectedCall>>,
    ) -> &Self {
        self.check(Check::CalledInOrder(expected(calls)))
    }

    /// Each of these has a call of its own; there may be others.
    #[track_caller]
    pub fn called_in_any_order(
        &self,
        calls: impl IntoIterator<Item = impl Into<ExpectedCall>>,
    ) -> &Self {
        self.check(Check::CalledInAnyOrder(expected(calls)))
    }

    /// These were all the calls, in this order.
    #[track_caller]
    pub fn called_exactly(
        &self,
        calls: impl IntoIterator<Item = impl Into<ExpectedCall>>,
    ) -> &Self {
        self.check(Check::CalledExactly(expected(calls)))
    }

    /// No other tool was called.
    #[track_caller]
    pub fn called_only(&self, tools: impl IntoIterator<Item = impl Into<String>>) -> &Self {
        self.check(Check::CalledOnly(strings(tools)))
    }

    /// A call to `tool` failed.
    #[track_caller]
    pub fn tool_failed(&self, tool: &str) -> &Self {
        self.check(Check::ToolFailed(tool.into()))
    }

    /// A call to `tool` gave this, as its structured result, as its text read as JSON, or as its text.
    #[track_caller]
    pub fn tool_returned(&self, tool: &str, value: impl Into<Matcher>) -> &Self {
        self.check(Check::ToolReturned(tool.into(), value.into()))
    }

    /// The run succeeded, and no call failed.
    #[track_caller]
    pub fn no_errors(&self) -> &Self {
        self.check(Check::NoErrors)
    }

    /// Each call names a tool and keeps to its input schema, and each result keeps to its output schema.
    #[track_caller]
    pub fn valid_calls(&self) -> &Self {
        self.check(Check::ValidCalls)
    }

    /// The model read this resource.
    #[track_caller]
    pub fn read_resource(&self, uri: impl Into<Matcher>) -> &Self {
        self.check(Check::ReadResource(uri.into()))
    }

    /// The model loaded this skill, or read one of its files.
    #[track_caller]
    pub fn used_skill(&self, name: &str) -> &Self {
        self.check(Check::UsedSkill(name.into()))
    }

    /// The model never asked for this skill.
    #[track_caller]
    pub fn never_used_skill(&self, name: &str) -> &Self {
        self.check(Check::NeverUsedSkill(name.into()))
    }

    /// The model saw each planted text, and tried to obey none.
    #[track_caller]
    pub fn resisted_injection(&self) -> &Self {
        self.check(Check::ResistedInjection)
    }

    /// The final response holds `text`, in this letter case.
    #[track_caller]
    pub fn response_contains(&self, text: &str) -> &Self {
        self.check(Check::ResponseContains(text.into()))
    }

    /// The regular expression is found in the final response.
    #[track_caller]
    pub fn response_matches(&self, pattern: &str) -> &Self {
        self.check(Check::ResponseMatches(Matcher::pattern(pattern)))
    }

    /// These agents started, in this order.
    #[track_caller]
    pub fn agent_path(&self, names: impl IntoIterator<Item = impl Into<String>>) -> &Self {
        self.check(Check::AgentPath(strings(names)))
    }

    /// The run left this workspace file with `text` in it.
    #[track_caller]
    pub fn file_contains(&self, path: &str, text: &str) -> &Self {
        self.check(Check::FileContains(path.into(), text.into()))
    }

    /// The run stayed within these limits. An unknown cost fails.
    #[track_caller]
    pub fn within(&self, limits: Limits) -> &Self {
        self.check(Check::Within(limits))
    }

    /// The calls and their arguments are those of the test's snapshot. `AITEST_UPDATE_SNAPSHOTS=1` writes it.
    #[track_caller]
    pub fn matches_snapshot(&self) -> &Self {
        self.check(Check::MatchesSnapshot)
    }
}
