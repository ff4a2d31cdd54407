//! Predicates and queries on a run. If the test fails, its output explains each predicate's result.

use serde_json::Value;

use super::evidence::{Evidence, SAY_WHETHER_SUBAGENTS_COUNT};
use super::expect::expected;
use super::expected::ExpectedCall;
use super::kinds::Check;
use super::matcher::Matcher;
use crate::Result;
use crate::record::{Run, ToolCall, call};

#[track_caller]
fn or_panic<T>(answer: Result<T>) -> T {
    match answer {
        Ok(answer) => answer,
        Err(error) => panic!("{error}"),
    }
}

/// Tool predicates panic if the model never answered, so that `assert!(!…)` cannot pass in an outage.
impl Run {
    /// Whether the model asked for `tool`, whether or not the call ran.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_was_called(&self, tool: &str) -> bool {
        or_panic(Check::Called(tool.into()).ask(self))
    }

    /// How often the model asked for `tool`.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_call_count(&self, tool: &str) -> usize {
        or_panic(self.count_calls(tool))
    }

    /// The finished calls to `tool`.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_calls_for(&self, tool: &str) -> Vec<&ToolCall> {
        or_panic(self.count_calls(tool));
        self.all_tool_calls().iter().filter(|call| call.name == tool).collect()
    }

    /// An argument of the first call to `tool`.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_call_arg(&self, tool: &str, argument: &str) -> Option<&Value> {
        self.tool_calls_for(tool).first()?.arguments.get(argument)
    }

    /// Whether a call to `tool` had at least these arguments.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_param_equals(&self, tool: &str, arguments: Value) -> bool {
        or_panic(Check::Called(call(tool, arguments).into()).ask(self))
    }

    /// Whether a call to `tool` had an argument in which the regular expression is found.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_param_matches(&self, tool: &str, argument: &str, pattern: &str) -> bool {
        or_panic(
            Check::Called(ExpectedCall::new(tool).arg(argument, Matcher::pattern(pattern)))
                .ask(self),
        )
    }

    /// Whether these calls came in this order; others may lie between them.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn tool_call_order(
        &self,
        calls: impl IntoIterator<Item = impl Into<ExpectedCall>>,
    ) -> bool {
        or_panic(Check::CalledInOrder(expected(calls)).ask(self))
    }

    /// Whether the final response holds `text`.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn output_contains(&self, text: &str) -> bool {
        or_panic(Check::ResponseContains(text.into()).ask(self))
    }

    /// Whether the run succeeded, and no call failed.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    #[track_caller]
    pub fn no_errors(&self) -> bool {
        or_panic(Check::NoErrors.ask(self))
    }

    pub(crate) fn count_calls(&self, tool: &str) -> Result<usize> {
        let evidence = Evidence::of(std::slice::from_ref(self), false)?;
        self.watch(evidence.require_replies().and_then(|()| evidence.check_name(tool, false)))?;
        let count = evidence.calls_to(tool).count();
        let what = format!("the count of calls to {tool}");
        if count == 0 {
            self.note_absence_relied_on(&what);
        }
        let mut below = self.with_subagents().into_iter().skip(1).flat_map(Run::all_tool_calls);
        if let Some(hint) = evidence.never_offered(tool) {
            evidence.note_unknown_name(tool);
            self.explain(hint);
        } else if count == 0 && below.any(|call| call.name == tool) {
            self.note_weak_check(&format!(
                "{what} is 0, but a sub-agent called it. {SAY_WHETHER_SUBAGENTS_COUNT}"
            ));
        }
        Ok(count)
    }

    pub(super) fn explain(&self, explanation: String) {
        let mut explanations = self.0.explanations.lock();
        if !explanations.contains(&explanation) {
            explanations.push(explanation);
        }
    }
}
