//! The runs and calls that checks examine, and the errors for when they cannot support a check.

use std::borrow::Cow;

use crate::record::{EventKind, Run, ToolCall, ToolInfo, unanswered};
use crate::support::text;
use crate::{Error, ErrorKind, Result};

pub(super) const SAY_WHETHER_SUBAGENTS_COUNT: &str =
    "Use expect(result, subagents=True) to count them, or subagents=False if that is meant.";

/// One run, or all turns of a conversation.
pub(super) struct Evidence<'a> {
    pub(super) runs: &'a [Run],
    pub(super) last: &'a Run,
    /// Every call that the model asked for: executed, refused or still waiting.
    pub(super) calls: Vec<Attempted<'a>>,
    /// Whether those include the calls of sub-agents.
    has_subagents: bool,
}

pub(super) struct Attempted<'a> {
    pub(super) call: Cow<'a, ToolCall>,
    /// Where the transcript shows it: `call 2`, or `turn 2, call 1`.
    place: String,
}

impl std::fmt::Display for Attempted<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, {}", self.place, self.call.signature())
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn of(runs: &'a [Run], has_subagents: bool) -> Result<Self> {
        let last = runs.last().ok_or_else(|| {
            Error::new(
                ErrorKind::NoEvidence,
                "the conversation has no turn yet, so there is nothing to check",
            )
        })?;
        let mut calls = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let turn = if runs.len() > 1 { format!("turn {}, ", index + 1) } else { String::new() };
            gather(run, &turn, has_subagents, &mut calls);
            // A turn without a prompt resumes the one before it, and has that one's waiting calls as its own.
            let resumed = runs.get(index + 1).is_some_and(|next| next.prompt().is_none());
            if !run.pending().is_empty() && !resumed {
                calls.extend(run.waiting().into_iter().map(|call| Attempted {
                    call: Cow::Owned(call),
                    place: format!("{turn}a waiting call"),
                }));
            }
        }
        Ok(Self { runs, last, calls, has_subagents })
    }

    /// Without the calls that only find or carry other calls, unless their tool is among `named`.
    pub(super) fn without_routing(mut self, named: &[&str]) -> Self {
        let routing: Vec<String> = self
            .offered()
            .into_iter()
            .filter(|tool| tool.routes_calls && !named.contains(&&*tool.name))
            .map(|tool| tool.name.clone())
            .collect();
        self.calls.retain(|attempted| !routing.contains(&attempted.call.name));
        self
    }

    pub(super) fn calls_to<'s>(&'s self, tool: &'s str) -> impl Iterator<Item = &'s Attempted<'a>> {
        self.calls.iter().filter(move |attempted| attempted.call.name == tool)
    }

    pub(super) fn require_replies(&self) -> Result<()> {
        self.runs.iter().try_for_each(Run::require_reply)
    }

    pub(super) fn offered(&self) -> Vec<&ToolInfo> {
        self.covered().into_iter().flat_map(Run::available_tools).collect()
    }

    /// The runs whose calls these are.
    pub(super) fn covered(&self) -> Vec<&'a Run> {
        match self.has_subagents {
            true => self.runs.iter().flat_map(Run::with_subagents).collect(),
            false => self.runs.iter().collect(),
        }
    }

    /// Refuses a name that stands for several tools and, if `must_exist`, one that stands for none.
    pub(super) fn check_name(&self, tool: &str, must_exist: bool) -> Result<()> {
        let mut others =
            self.runs.iter().flat_map(Run::subagent_invocations).filter(|run| run.0.inferred);
        if self.calls_to(tool).next().is_none()
            && let Some(other) =
                others.find(|run| run.all_tool_calls().iter().any(|call| call.name == tool))
        {
            return Err(Error::config(format!(
                "{tool:?} was called only in {:?}, which the gateway took for a sub-agent; check \
                     that one's result, in subagent_invocations",
                other.agent_name()
            )));
        }
        let offered = self.offered();
        // A sub-agent may have the same tool under a server's prefix.
        let has_alias = |known: &&ToolInfo| known.name != tool && known.answers_to(tool);
        let is_plain = !(self.has_subagents && offered.iter().any(has_alias));
        if is_plain && offered.iter().any(|known| known.name == tool) {
            return Ok(());
        }
        let mut prefixed: Vec<&String> = offered
            .iter()
            .filter(|known| known.answers_to(tool))
            .map(|known| &known.name)
            .collect();
        prefixed.sort();
        prefixed.dedup();
        if !prefixed.is_empty() {
            return Err(Error::config(format!(
                "{tool:?} is ambiguous, as several servers offer it. Name one of: {}",
                text::list(prefixed)
            )));
        }
        match self.never_offered(tool).filter(|_| must_exist) {
            Some(problem) => Err(Error::config(problem)),
            None => Ok(()),
        }
    }

    /// A predicate on a tool that the agent never had is false, as one with a typo is.
    pub(super) fn note_unknown_name(&self, tool: &str) {
        if let Some(problem) = self.never_offered(tool) {
            self.last.note_weak_check(&format!(
                "{problem}\nA question about it has the same answer whatever the agent did. \
                 expect(result).never_called(…) refuses such a name."
            ));
        }
    }

    /// Says so if the agent never had this tool, and the model never asked for it.
    pub(super) fn never_offered(&self, tool: &str) -> Option<String> {
        let offered = self.offered();
        if offered.iter().any(|known| known.name == tool) || self.calls_to(tool).next().is_some() {
            return None;
        }
        if self.has_subagents
            && self.runs.iter().any(|run| run.0.tools_of_subagents.iter().any(|name| name == tool))
        {
            return None;
        }
        let mut names: Vec<&String> = offered.iter().map(|known| &known.name).collect();
        names.sort();
        names.dedup();
        let mut below = self.runs.iter().flat_map(Run::with_subagents);
        let hint =
            match below.find(|run| run.available_tools().iter().any(|known| known.name == tool)) {
                Some(run) => format!(
                    " The sub-agent {:?} has it; check that one's result, in subagent_invocations, \
                     or use expect(result, subagents=True).",
                    run.agent_name()
                ),
                None => text::did_you_mean(tool, &names),
            };
        Some(format!(
            "the agent has no tool named {tool:?}.{hint} Its tools are: {}",
            text::list(names)
        ))
    }

    /// The names of the calls that were made, in order.
    pub(super) fn sequence(&self) -> String {
        match self.calls.is_empty() {
            true => "the agent called no tool".to_owned(),
            false => format!(
                "the calls were: {}",
                text::list(self.calls.iter().map(|attempted| &attempted.call.name))
            ),
        }
    }
}

/// The run's finished calls. Those of a sub-agent follow the call that it answered.
fn gather<'a>(run: &'a Run, prefix: &str, has_subagents: bool, calls: &mut Vec<Attempted<'a>>) {
    let (mut finished, mut below) = (run.all_tool_calls().iter().zip(1..), Vec::new());
    let descend = |below: &mut Vec<&'a Run>, calls: &mut Vec<Attempted<'a>>| {
        for run in below.drain(..) {
            gather(run, &format!("{prefix}{}'s ", run.agent_name()), true, calls);
        }
    };
    for event in run.events() {
        match event {
            EventKind::Subagent { run } if has_subagents && !run.0.sampled => below.push(run),
            EventKind::ToolFinished { .. } => {
                calls.extend(finished.next().map(|(call, number)| Attempted {
                    call: Cow::Borrowed(call),
                    place: format!("{prefix}call {number}"),
                }));
                descend(&mut below, calls);
            }
            _ => {}
        }
    }
    descend(&mut below, calls);
}

impl Run {
    /// Without this, "never called delete" would pass during an outage.
    pub(crate) fn require_reply(&self) -> Result<()> {
        if self.replies().next().is_some()
            || !self.all_tool_calls().is_empty()
            || !self.pending().is_empty()
            // A content filter's refusal counts as an answer, even if it came as an error.
            || self.ended_as() == crate::StopReason::Refused
        {
            return Ok(());
        }
        let cause = self
            .failure()
            .map(|error| format!(": {}", text::brief(error, 400)))
            .unwrap_or_default();
        let message = format!(
            "the model never answered, so the run holds no evidence for this check. It ended as {}{cause}",
            self.ended_as()
        );
        Err(Error::new(ErrorKind::NoEvidence, message).with_run(self.clone()))
    }

    /// The pending call, and those behind it in the same reply.
    fn waiting(&self) -> Vec<ToolCall> {
        let behind = unanswered(&self.messages())
            .into_iter()
            .filter(|call| self.pending().iter().all(|pending| pending.id != call.id));
        self.pending()
            .iter()
            .cloned()
            .chain(behind.map(|call| ToolCall::requested(&call, None, Vec::new())))
            .collect()
    }
}
