//! Multi-turn conversations: runs that share their history.

use std::sync::Arc;

use super::plan::RunPlan;
use super::state::{TestState, Turns};
use crate::agent::Agent;
use crate::check::Expect;
use crate::judge::ConversationEnd;
use crate::record::Run;
use crate::run::{Start, UserPrompt};
use crate::{Error, Result};

/// Runs of one agent in which each turn sees those before it.
pub struct Conversation<'a> {
    pub(crate) state: &'a Arc<TestState>,
    pub(crate) agent: Agent,
    pub(crate) results: Turns,
    pub(crate) ended: Option<ConversationEnd>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(state: &'a Arc<TestState>, agent: Agent) -> Self {
        Self { state, agent, results: state.open_conversation().1, ended: None }
    }

    /// Plans the next turn. Its options, faults included, hold for that turn only.
    pub fn turn(&self, prompt: impl Into<UserPrompt>) -> RunPlan {
        self.joined(RunPlan::new(
            self.state,
            Ok((self.agent.clone(), Start::Prompt(prompt.into()))),
        ))
    }

    /// Runs or denies the call that the last turn is waiting on.
    pub fn resume(&self, approve: bool) -> Result<RunPlan> {
        let last = self.results.lock().last().cloned();
        let last = last.ok_or_else(|| {
            Error::config("there is nothing to resume: the conversation has no turn yet")
        })?;
        Ok(self.joined(RunPlan::resumed(self.state, None, &last, approve)))
    }

    /// Why it ended, if a simulated user led it.
    pub fn ended(&self) -> Option<ConversationEnd> {
        self.ended
    }

    /// The run of each turn so far.
    pub fn results(&self) -> Vec<Run> {
        self.results.lock().clone()
    }

    /// Checks on all turns together.
    #[must_use]
    pub fn expect(&self) -> Expect {
        Expect::new(self.results())
    }

    fn joined(&self, mut plan: RunPlan) -> RunPlan {
        plan.turns = Some(self.results.clone());
        plan.must_be_awaited()
    }
}

impl TestState {
    /// Registers a new conversation. Gives its index in the test and its list of runs.
    pub(crate) fn open_conversation(&self) -> (usize, Turns) {
        let (mut all, turns) = (self.conversations.lock(), Turns::default());
        all.push(turns.clone());
        (all.len() - 1, turns)
    }

    #[cfg(feature = "bridge")]
    pub(crate) fn conversation(&self, number: usize) -> Option<Turns> {
        self.conversations.lock().get(number).cloned()
    }

    /// The number of the conversation whose last turn `run` is.
    #[cfg(feature = "bridge")]
    pub(crate) fn conversation_ending_with(&self, run: &Run) -> Option<usize> {
        let ends_so =
            |turns: &Turns| turns.lock().last().is_some_and(|last| Arc::ptr_eq(&last.0, &run.0));
        self.conversations.lock().iter().position(ends_so)
    }
}
