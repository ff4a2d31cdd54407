//! What can be read from a run.

use std::time::Duration;

use serde::Serialize;

use super::attempt::{Attempt, Failure};
use super::call::ToolCall;
use super::decision::ClarificationLevel;
use super::details::{Assertion, Elicitation, HostInfo};
use super::message::{Message, Reply, ToolResult};
use super::run::{Calls, EventKind, Run};
use super::source::Source;
use super::stop_reason::StopReason;
use super::tool::ToolInfo;
use crate::support::{duration, files, limits, text};
use crate::{Error, ErrorKind, Result};

/// What the user or the model said, with the calls that the model made in the same reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// `user` or `assistant`.
    pub role: &'static str,
    /// The words.
    pub content: String,
    /// The calls.
    pub tool_calls: Vec<ToolCall>,
}

/// How often a run was held up, sub-agents included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RateLimitStats {
    /// Requests that waited for `rpm` or `tpm`.
    pub throttles: usize,
    /// How long they waited, in milliseconds.
    pub throttled_ms: f64,
    /// Replies with status 429.
    pub rate_limit_hits: usize,
    /// Requests that were sent again.
    pub retries: usize,
}

impl Run {
    /// How long the run took, without the start of its servers.
    pub fn duration(&self) -> Duration {
        duration::from_ms(self.0.duration_ms)
    }

    /// The agent's name.
    pub fn agent_name(&self) -> &str {
        &self.0.agent.name
    }

    /// The coding agent that ran the loop, if one did.
    pub fn host(&self) -> Option<&HostInfo> {
        self.0.agent.host.as_ref()
    }

    /// The system prompt that the model saw, with what servers and skills added to it.
    pub fn effective_system_prompt(&self) -> &str {
        &self.0.agent.system_prompt
    }

    /// Every tool that was on offer at some time in the run.
    pub fn available_tools(&self) -> Vec<&ToolInfo> {
        let mut tools: Vec<&ToolInfo> = self.0.tools.iter().collect();
        for event in self.events() {
            if let EventKind::ToolsChanged { tools: later } = event {
                tools.retain(|tool| later.iter().all(|new| new.name != tool.name));
                tools.extend(later);
            }
        }
        tools
    }

    /// The text of the model's last reply.
    pub fn final_response(&self) -> &str {
        self.replies().last().map_or("", |reply| &reply.text)
    }

    /// The calls of this run, in order, without those that wait for confirmation.
    pub fn all_tool_calls(&self) -> &[ToolCall] {
        &self.calls().finished
    }

    /// The call that waits for [`Lab::resume`](crate::Lab::resume), if one does.
    pub fn pending(&self) -> &[ToolCall] {
        &self.calls().pending
    }

    /// The user's and the model's turns in this run.
    pub fn turns(&self) -> Vec<Turn> {
        let turns = self.borrowed_turns().into_iter().map(|(role, content, calls)| Turn {
            role,
            content: content.to_owned(),
            tool_calls: calls.to_vec(),
        });
        turns.collect()
    }

    /// The role, the words and the calls of each turn.
    pub(crate) fn borrowed_turns(&self) -> Vec<(&'static str, &str, &[ToolCall])> {
        // The role, the text and the number of calls of each turn.
        let mut turns: Vec<(&str, &str, usize)> = Vec::new();
        for event in self.events() {
            match event {
                EventKind::User { message } => turns.push(("user", message.content(), 0)),
                EventKind::Model(Attempt { reply: Some(reply), .. }) => {
                    turns.push(("assistant", &reply.text, 0));
                }
                EventKind::ToolFinished { .. } => match turns.last_mut() {
                    Some((.., calls)) => *calls += 1,
                    // A resumed run begins with the calls of a reply from the run before.
                    None => turns.push(("assistant", "", 1)),
                },
                _ => {}
            }
        }
        let mut rest = self.all_tool_calls();
        let with_calls = turns.into_iter().map(|(role, content, calls)| {
            (role, content, rest.split_off(..calls.min(rest.len())).unwrap_or_default())
        });
        with_calls.collect()
    }

    /// The whole conversation, inherited history included. Pass it to a later run to go on.
    pub fn messages(&self) -> Vec<Message> {
        self.0.history.iter().cloned().chain(self.own_messages()).collect()
    }

    /// Those that follow its history.
    pub(crate) fn own_messages(&self) -> impl Iterator<Item = Message> {
        let mut calls = self.all_tool_calls().iter();
        self.events().filter_map(move |event| match event {
            EventKind::User { message } => Some(message.clone()),
            EventKind::Model(attempt) => attempt.reply.clone().map(Message::Assistant),
            EventKind::ToolFinished { output, .. } => {
                Some(Message::Tool(ToolResult::new(&calls.next()?.to_call(), output)))
            }
            _ => None,
        })
    }

    /// The cost in dollars of this run and its sub-agents; `None` if a price is unknown.
    pub fn cost_usd(&self) -> Option<f64> {
        let attempts = self.attempts_with_subagents();
        attempts.iter().try_fold(0.0, |sum, attempt| Some(sum + attempt.cost_usd?))
    }

    /// Throttles, 429s and retries.
    pub fn rate_limit_stats(&self) -> RateLimitStats {
        let mut stats = RateLimitStats::default();
        for attempt in self.attempts_with_subagents() {
            let status = attempt.failure.as_ref().and_then(|failure| failure.status);
            stats.throttles += usize::from(attempt.throttled_ms > 0.0);
            stats.throttled_ms += attempt.throttled_ms;
            stats.rate_limit_hits += usize::from(status == Some(429));
            stats.retries += usize::from(attempt.backoff_ms.is_some());
        }
        stats
    }

    /// Whether it was replayed though the tools on offer have changed, as `AITEST_DRIFT=warn` allows.
    pub fn drifted(&self) -> bool {
        self.with_nested().iter().any(|run| run.attempts().any(|attempt| attempt.drifted))
    }

    /// Where the model's replies came from. A run that a refresh has finished with the model is live.
    pub fn source(&self) -> Source {
        let mut sources = self.attempts().rev().map(|attempt| attempt.source);
        let otherwise = if self.0.agent.is_scripted() { Source::Script } else { Source::Live };
        sources.find(|source| *source != Source::Fault).unwrap_or(otherwise)
    }

    /// The runs of the sub-agents that this agent called, in order.
    pub fn subagent_invocations(&self) -> Vec<&Run> {
        self.nested().filter(|run| !run.0.sampled).collect()
    }

    /// The names of this agent and all agents below it, in the order they started.
    pub fn agent_path(&self) -> Vec<&str> {
        self.with_subagents().into_iter().map(Run::agent_name).collect()
    }

    /// What the engine repaired, adapted or replaced on the way.
    pub fn notes(&self) -> Vec<&str> {
        let notes = self.events().filter_map(|event| match event {
            EventKind::Note { text } => Some(text.as_str()),
            _ => None,
        });
        notes.collect()
    }

    /// The questions that servers asked.
    pub fn elicitations(&self) -> Vec<&Elicitation> {
        let asked = self.events().filter_map(|event| match event {
            EventKind::Elicitation(elicitation) => Some(elicitation),
            _ => None,
        });
        asked.collect()
    }

    /// Whether the agent asked instead of acting; `None` if detection was off.
    pub fn asked_for_clarification(&self) -> Option<bool> {
        self.clarification().map(|(asked, _)| asked)
    }

    /// The checks made on this run so far.
    pub fn assertions(&self) -> Vec<Assertion> {
        self.0.assertions.lock().clone()
    }

    /// The workspace files that the run created, changed or deleted.
    pub fn files_changed(&self) -> &[String] {
        &self.0.files_changed
    }

    /// The exit status of an agent that is a program, or minus the signal that killed it. `None` if
    /// there was no program, or if aitest had to end it.
    pub fn exit_code(&self) -> Option<i32> {
        self.0.program.as_ref()?.exit_code
    }

    /// What an agent that is a program wrote to its standard output.
    pub fn stdout(&self) -> &str {
        self.0.program.as_ref().map_or("", |program| &program.stdout)
    }

    /// What it wrote to its standard error.
    pub fn stderr(&self) -> &str {
        self.0.program.as_ref().map_or("", |program| &program.stderr)
    }

    /// The text of a workspace file, as the run left it.
    pub fn file(&self, path: &str) -> Result<String> {
        let name = files::confined(path).ok_or_else(|| {
            Error::config(format!(
                "{path:?} is absolute or outside the workspace; it must be \
                 relative, and stay inside"
            ))
        })?;
        let files = self.0.files.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::NoEvidence, "a stored or rebuilt result holds no file contents")
        })?;
        let unseen = match name.split('/').find(|part| limits::WORKSPACE_IGNORED.contains(part)) {
            Some(folder) => Some(Err(format!("runs do not look into {folder}"))),
            None => (files.len() == limits::WORKSPACE_FILES)
                .then(|| Err("it is missing, or past the limit on files".to_owned())),
        };
        match files.get(&name).or(unseen.as_ref()) {
            Some(Ok(bytes)) => Ok(String::from_utf8_lossy(bytes).into_owned()),
            Some(Err(reason)) => Err(Error::new(
                ErrorKind::NoEvidence,
                format!("{name} was not kept: {reason}. Read it from the workspace folder."),
            )),
            None => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "the workspace has no file {name:?}.{} {}",
                    text::did_you_mean(&name, files.keys()),
                    if files.is_empty() {
                        "It is empty".to_owned()
                    } else {
                        format!("It has: {}", text::list(files.keys()))
                    }
                ),
            )),
        }
    }

    pub(crate) fn clarification(&self) -> Option<(bool, ClarificationLevel)> {
        self.events().find_map(|event| match event {
            EventKind::Clarification { asked, level, .. } => Some((*asked, *level)),
            _ => None,
        })
    }

    /// What to tell the user if the agent asked instead of acting, at the level `Warning`.
    pub(crate) fn clarification_warning(&self) -> Option<String> {
        (self.clarification() == Some((true, ClarificationLevel::Warning))).then(|| {
            let question = text::brief(self.final_response(), 300);
            format!("{} asked for clarification instead of acting: {question}", self.agent_name())
        })
    }

    /// How many messages came before the run, be they stored with it or not.
    pub(crate) fn earlier_messages(&self) -> usize {
        self.0.history.len() - self.0.history.omitted() + self.0.history_omitted
    }

    pub(crate) fn prompt(&self) -> Option<&str> {
        self.events().find_map(|event| match event {
            EventKind::User { message } => Some(message.content()),
            _ => None,
        })
    }

    pub(crate) fn events(&self) -> impl DoubleEndedIterator<Item = &EventKind> {
        self.0.events.iter().map(|event| &event.kind)
    }

    pub(crate) fn attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.events().filter_map(|event| match event {
            EventKind::Model(attempt) => Some(attempt),
            _ => None,
        })
    }

    pub(crate) fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.attempts().filter_map(|attempt| attempt.reply.as_ref())
    }

    /// The real failure of the provider that ended the run, as opposed to an injected one.
    pub(crate) fn outage(&self) -> Option<&Failure> {
        let last = self.attempts().next_back().filter(|attempt| attempt.source != Source::Fault)?;
        // Through the gateway, a content filter's refusal is recorded as a failure, but is not an outage.
        last.failure.as_ref().filter(|_| self.ended_as() != StopReason::Refused)
    }

    pub(crate) fn with_subagents(&self) -> Vec<&Run> {
        let below = self.subagent_invocations().into_iter().flat_map(Run::with_subagents);
        std::iter::once(self).chain(below).collect()
    }

    pub(crate) fn attempts_with_subagents(&self) -> Vec<&Attempt> {
        self.with_nested().into_iter().flat_map(Run::attempts).collect()
    }

    /// This run, and each below it that asked a model: for a sub-agent, or for a server's sampling.
    pub(crate) fn with_nested(&self) -> Vec<&Run> {
        std::iter::once(self).chain(self.nested().flat_map(Run::with_nested)).collect()
    }

    fn nested(&self) -> impl Iterator<Item = &Run> {
        self.events().filter_map(|event| match event {
            EventKind::Subagent { run } => Some(run),
            _ => None,
        })
    }

    fn calls(&self) -> &Calls {
        self.0.calls.get_or_init(|| Calls::of(&self.0))
    }
}
