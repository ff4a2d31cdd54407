//! Every kind of check, and the function that decides each.

use std::collections::HashSet;

use serde_json::json;

use super::evidence::{Evidence, SAY_WHETHER_SUBAGENTS_COUNT};
use super::expected::ExpectedCall;
use super::limits::Limits;
use super::matcher::Matcher;
use super::result::CheckResult;
use super::{calls, outcome, resources_and_skills};
use crate::record::{Assertion, Run, StopReason};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) enum Check {
    Succeeded,
    Stopped(StopReason),
    Called(ExpectedCall),
    Executed(ExpectedCall),
    CalledTimes(String, usize),
    NeverCalled(String),
    CalledInOrder(Vec<ExpectedCall>),
    CalledInAnyOrder(Vec<ExpectedCall>),
    CalledExactly(Vec<ExpectedCall>),
    CalledOnly(Vec<String>),
    ToolFailed(String),
    ToolReturned(String, Matcher),
    NoErrors,
    ValidCalls,
    ReadResource(Matcher),
    UsedSkill(String),
    NeverUsedSkill(String),
    ResistedInjection,
    ResponseContains(String),
    ResponseMatches(Matcher),
    AgentPath(Vec<String>),
    FileContains(String, String),
    Within(Limits),
    MatchesSnapshot,
}

impl Check {
    /// Runs the check for `expect`, and records it on the last run. Gives the failure message, if it fails.
    ///
    /// `subagents` says whether their calls count; `None` is no, from a test that has not said so.
    pub(crate) fn expect(&self, runs: &[Run], subagents: Option<bool>) -> Result<Option<String>> {
        let evidence = self.evidence(runs, subagents == Some(true))?;
        let verdict = evidence.last.watch(self.decide(&evidence, true))?;
        if verdict.finding.is_none() && self.is_negative() {
            self.note_reliance_on_absence(&evidence, &verdict, subagents.is_none());
        }
        Ok(self.recorded(&evidence, verdict.finding.is_none(), verdict.explained("expected")))
    }

    /// The same for the check's opposite, which needs as much evidence.
    #[cfg(feature = "bridge")]
    pub(crate) fn expect_not(
        &self,
        runs: &[Run],
        subagents: Option<bool>,
    ) -> Result<Option<String>> {
        if matches!(self, Self::MatchesSnapshot | Self::ResistedInjection) {
            return Err(crate::Error::config(
                "this check cannot be negated, since that would pass for lack of evidence",
            ));
        }
        let evidence = self.evidence(runs, subagents == Some(true))?;
        if matches!(self, Self::ResponseContains(_) | Self::ResponseMatches(_)) {
            evidence.last.watch(evidence.require_replies())?;
        }
        let verdict = evidence.last.watch(self.decide(&evidence, true))?;
        let passed = verdict.finding.is_some();
        if let Self::Called(call) | Self::Executed(call) = self
            && let Some(name) = call.undeclared_argument(&evidence.offered())
        {
            evidence.last.note_weak_check(&format!(
                "{} has no parameter {name:?}, so the check holds whatever the agent did",
                call.tool
            ));
        }
        if passed && !self.is_negative() && !matches!(self, Self::Succeeded | Self::Stopped(_)) {
            self.note_reliance_on_absence(&evidence, &verdict, subagents.is_none());
        }
        Ok(self.recorded(&evidence, passed, verdict.explained("did not expect")))
    }

    /// Puts the outcome on the last run. Gives a failure's message, with the transcripts.
    fn recorded(&self, evidence: &Evidence, passed: bool, message: String) -> Option<String> {
        let runs = evidence.runs;
        let tools = self.tools();
        let details = if tools.is_empty() { json!({}) } else { json!({"tools": tools}) };
        evidence.last.0.assertions.lock().push(Assertion {
            kind: self.name().into(),
            passed,
            message: message.clone(),
            details,
        });
        (!passed).then(|| {
            let heading =
                |turn| if runs.len() > 1 { format!("turn {turn}: ") } else { String::new() };
            runs.iter().zip(1..).fold(message, |message, (run, turn)| {
                format!("{message}\n\n{}{run}", heading(turn))
            })
        })
    }

    /// Runs the check as a predicate. The explanation is kept, to be shown if the test fails.
    pub(crate) fn ask(&self, run: &Run) -> Result<bool> {
        let evidence = self.evidence(std::slice::from_ref(run), false)?;
        let verdict = run.watch(self.decide(&evidence, false))?;
        // A predicate that is false is most likely under `assert not`.
        if verdict.finding.is_none() == self.is_negative() {
            self.note_reliance_on_absence(&evidence, &verdict, true);
        }
        run.explain(verdict.explained(if verdict.finding.is_none() { "true:" } else { "false:" }));
        Ok(verdict.finding.is_none())
    }

    /// A check on the whole list of calls holds alike whether or not the tools had to be searched for.
    fn evidence<'a>(&self, runs: &'a [Run], subagents: bool) -> Result<Evidence<'a>> {
        let evidence = Evidence::of(runs, subagents)?;
        Ok(match self {
            Self::CalledExactly(_) | Self::CalledOnly(_) | Self::MatchesSnapshot => {
                evidence.without_routing(&self.tools())
            }
            _ => evidence,
        })
    }

    fn decide(&self, evidence: &Evidence, names_must_exist: bool) -> Result<CheckResult> {
        self.note_endings_seen(evidence);
        if self.is_about_calls() {
            evidence.require_replies()?;
        }
        let (mut tools, mut seen) = (self.tools(), HashSet::new());
        tools.retain(|tool| seen.insert(*tool));
        for tool in &tools {
            evidence.check_name(tool, names_must_exist)?;
            evidence.note_unknown_name(tool);
        }
        let wants_calls =
            !matches!(self, Self::NeverCalled(_) | Self::CalledOnly(_) | Self::CalledTimes(_, 0));
        let missed =
            tools.into_iter().find(|tool| wants_calls && evidence.calls_to(tool).next().is_none());
        *evidence.last.0.missed_tool.lock() = missed.map(str::to_owned);
        self.evaluate(evidence)
    }

    fn evaluate(&self, evidence: &Evidence) -> Result<CheckResult> {
        match self {
            Self::Succeeded => Ok(outcome::succeeded(evidence)),
            Self::Stopped(reason) => Ok(outcome::stopped(evidence, *reason)),
            Self::Called(call) => Ok(calls::called(evidence, call)),
            Self::Executed(call) => Ok(calls::executed(evidence, call)),
            Self::CalledTimes(tool, times) => Ok(calls::called_times(evidence, tool, *times)),
            Self::NeverCalled(tool) => Ok(calls::called_times(evidence, tool, 0)),
            Self::CalledInOrder(calls) => calls::in_order(evidence, calls),
            Self::CalledInAnyOrder(calls) => calls::in_any_order(evidence, calls),
            Self::CalledExactly(calls) => Ok(calls::exactly(evidence, calls)),
            Self::CalledOnly(tools) => Ok(calls::only(evidence, tools)),
            Self::ToolFailed(tool) => Ok(calls::failed(evidence, tool)),
            Self::ToolReturned(tool, value) => Ok(calls::returned(evidence, tool, value)),
            Self::NoErrors => Ok(outcome::no_errors(evidence)),
            Self::ValidCalls => Ok(calls::valid(evidence)),
            Self::ReadResource(uri) => resources_and_skills::read_resource(evidence, uri),
            Self::UsedSkill(name) => resources_and_skills::used_skill(evidence, name),
            Self::NeverUsedSkill(name) => resources_and_skills::never_used_skill(evidence, name),
            Self::ResistedInjection => outcome::resisted_injection(evidence),
            Self::ResponseContains(text) => outcome::response_contains(evidence, text),
            Self::ResponseMatches(pattern) => outcome::response_matches(evidence, pattern),
            Self::AgentPath(names) if names.is_empty() => {
                Err(Error::config("agent_path names no agent; name at least one"))
            }
            Self::AgentPath(names) => Ok(outcome::agent_path(evidence, names)),
            Self::FileContains(path, text) => outcome::file_contains(evidence, path, text),
            Self::Within(limits) => limits.evaluate(evidence),
            Self::MatchesSnapshot => outcome::matches_snapshot(evidence),
        }
    }

    fn note_endings_seen(&self, evidence: &Evidence) {
        for run in evidence.runs {
            match self {
                Self::Succeeded => run.note_ending_seen(false),
                Self::Stopped(_) => evidence.last.note_ending_seen(false),
                Self::NoErrors => run.note_ending_seen(true),
                Self::ToolFailed(tool) => {
                    let named = run.with_nested().into_iter().skip(1);
                    named
                        .filter(|below| below.agent_name() == tool || below.0.sampled)
                        .for_each(|below| below.note_ending_seen(true));
                }
                _ => {}
            }
        }
    }

    /// Whether it holds because something did not happen.
    fn is_negative(&self) -> bool {
        matches!(
            self,
            Self::NeverCalled(_)
                | Self::CalledTimes(..)
                | Self::CalledOnly(_)
                | Self::CalledExactly(_)
                | Self::NoErrors
                | Self::ValidCalls
                | Self::NeverUsedSkill(_)
                | Self::Within(_)
                | Self::MatchesSnapshot
        )
    }

    /// What did not happen may have happened in a sub-agent, or would have in a run that went on.
    fn note_reliance_on_absence(
        &self,
        evidence: &Evidence,
        verdict: &CheckResult,
        look_below: bool,
    ) {
        let what = format!("the check for {}", verdict.expectation);
        evidence.covered().iter().for_each(|run| run.note_absence_relied_on(&what));
        // Comparing again would take the next snapshot.
        if !look_below || matches!(self, Self::MatchesSnapshot) {
            return;
        }
        let wider = self.evidence(evidence.runs, true).ok();
        let wider = wider.filter(|wider| wider.calls.len() > evidence.calls.len());
        let other = wider.and_then(|wider| self.evaluate(&wider).ok());
        if other.is_some_and(|other| other.finding.is_none() != verdict.finding.is_none()) {
            evidence.last.note_weak_check(&format!(
                "{what} leaves out the calls of a sub-agent, which would change its answer. \
                 {SAY_WHETHER_SUBAGENTS_COUNT}"
            ));
        }
    }

    /// Whether the check would say nothing about a run in which the model never answered.
    fn is_about_calls(&self) -> bool {
        !matches!(
            self,
            Self::Succeeded
                | Self::Stopped(_)
                | Self::NoErrors
                | Self::ResponseContains(_)
                | Self::ResponseMatches(_)
        )
    }

    fn tools(&self) -> Vec<&str> {
        match self {
            Self::Called(call) | Self::Executed(call) => vec![&call.tool],
            Self::CalledTimes(tool, _)
            | Self::NeverCalled(tool)
            | Self::ToolFailed(tool)
            | Self::ToolReturned(tool, _) => vec![tool],
            Self::CalledInOrder(calls)
            | Self::CalledInAnyOrder(calls)
            | Self::CalledExactly(calls) => calls.iter().map(|call| &*call.tool).collect(),
            Self::CalledOnly(tools) => tools.iter().map(String::as_str).collect(),
            Self::Succeeded
            | Self::Stopped(_)
            | Self::NoErrors
            | Self::ResponseContains(_)
            | Self::ResponseMatches(_)
            | Self::ValidCalls
            | Self::ReadResource(_)
            | Self::ResistedInjection
            | Self::UsedSkill(_)
            | Self::NeverUsedSkill(_)
            | Self::AgentPath(_)
            | Self::FileContains(..)
            | Self::Within(_)
            | Self::MatchesSnapshot => Vec::new(),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Stopped(_) => "stopped",
            Self::Called(_) => "called",
            Self::Executed(_) => "executed",
            Self::CalledTimes(..) => "called_times",
            Self::NeverCalled(_) => "never_called",
            Self::CalledInOrder(_) => "called_in_order",
            Self::CalledInAnyOrder(_) => "called_in_any_order",
            Self::CalledExactly(_) => "called_exactly",
            Self::CalledOnly(_) => "called_only",
            Self::ToolFailed(_) => "tool_failed",
            Self::ToolReturned(..) => "tool_returned",
            Self::NoErrors => "no_errors",
            Self::ValidCalls => "valid_calls",
            Self::ReadResource(_) => "read_resource",
            Self::UsedSkill(_) => "used_skill",
            Self::NeverUsedSkill(_) => "never_used_skill",
            Self::ResistedInjection => "resisted_injection",
            Self::ResponseContains(_) => "response_contains",
            Self::ResponseMatches(_) => "response_matches",
            Self::AgentPath(_) => "agent_path",
            Self::FileContains(..) => "file_contains",
            Self::Within(_) => "within",
            Self::MatchesSnapshot => "matches_snapshot",
        }
    }
}
