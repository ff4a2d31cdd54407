//! The public [`Lab`].

use std::path::Path;
use std::sync::Arc;

use super::conversation::Conversation;
use super::judge::Judge;
use super::plan::RunPlan;
use super::state::TestState;
use super::trials::TrialsPlan;
use crate::agent::Agent;
use crate::model::{AnyModel, Script, ScriptLog};
use crate::record::{Call, Message, Run};
use crate::results::{Ending, Outcome};
use crate::run::{Start, UserPrompt};
use crate::settings::LabOptions;
use crate::support::progress;
use crate::{Error, ErrorKind, Result};

/// Runs agents for one test. When it ends, so do its servers and its workspace.
///
/// [`#[aitest::test]`](crate::test) makes one for you.
pub struct Lab {
    pub(crate) state: Arc<TestState>,
}

impl Lab {
    /// A lab with the settings of the `AITEST_*` variables. `name` names its cassette and snapshots.
    #[track_caller]
    pub fn new(name: impl Into<String>) -> Result<Self> {
        Self::options(name).open()
    }

    /// Like [`new`](Self::new), with settings of its own.
    #[track_caller]
    pub fn options(name: impl Into<String>) -> LabOptions {
        LabOptions::new(name.into(), std::panic::Location::caller().file())
    }

    /// Plans a run. Add options if you like, and `.await` it.
    pub fn run(&self, agent: &Agent, prompt: impl Into<UserPrompt>) -> RunPlan {
        self.plan(agent, Start::Prompt(prompt.into()))
    }

    pub(super) fn plan(&self, agent: &Agent, start: Start) -> RunPlan {
        RunPlan::new(&self.state, Ok((agent.clone(), start))).must_be_awaited()
    }

    /// Runs or denies the one call that `paused` is waiting on, and goes on.
    pub fn resume(&self, paused: &Run, approve: bool) -> RunPlan {
        RunPlan::resumed(&self.state, None, paused, approve).must_be_awaited()
    }

    /// Like [`resume`](Self::resume), from the stored messages and pending call of a run.
    pub fn resume_from(
        &self,
        agent: &Agent,
        messages: Vec<Message>,
        pending: Call,
        approve: bool,
    ) -> RunPlan {
        self.plan(agent, Start::Resume { pending, approve, paused: None }).messages(messages)
    }

    /// Plans `n` runs of one prompt at once. For options such as faults, use [`RunPlan::trials`].
    pub fn trials(&self, agent: &Agent, prompt: impl Into<UserPrompt>, n: usize) -> TrialsPlan {
        self.run(agent, prompt).trials(n)
    }

    /// Starts a conversation, whose turns share their history.
    pub fn conversation(&self, agent: &Agent) -> Conversation<'_> {
        Conversation::new(&self.state, agent.clone())
    }

    /// The suite's judge: `AITEST_JUDGE_MODEL`, else `AITEST_MODEL`, else the default model.
    pub fn judge(&self) -> Judge {
        Judge::for_rust(&self.state, None)
    }

    /// The test's own empty folder, which servers know as `${AITEST_WORKSPACE}`.
    pub fn workspace(&self) -> Result<&Path> {
        self.state.test.workspace()
    }

    /// Copies all that `folder` holds into the workspace.
    pub fn add_files(&self, folder: impl AsRef<Path>) -> Result<()> {
        crate::run::workspace::copy_into(self.workspace()?, folder.as_ref())
    }

    /// What this test has asked of `script` so far.
    pub fn script(&self, script: &Script) -> ScriptLog {
        self.state.test.script_log(script).lock().clone()
    }

    /// Ends the lab as a passed test: fails if a fault never fired or an outage went unseen, and saves a recording.
    ///
    /// A lab that is only dropped saves nothing, and says so.
    pub fn finish(self) -> Result<()> {
        let verified = self
            .state
            .verify()
            .map(|weak| weak.iter().for_each(|line| progress::print_uncaptured(line)));
        let outcome = if verified.is_ok() { Outcome::Passed } else { Outcome::Failed };
        let (record, mut warnings) = self.state.close(Ending::new(outcome, None));
        verified?;
        warnings.extend(record.unsaved);
        match warnings.is_empty() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Other, warnings.join("\n"))),
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.state.shut_down();
        if !std::thread::panicking() && self.state.is_left_open() {
            progress::print_uncaptured(&format!(
                "the lab {:?} was dropped without finish(), which checks its faults and saves its recording",
                self.state.test.info.name
            ));
        }
    }
}

impl LabOptions {
    /// Makes the lab.
    pub fn open(self) -> Result<Lab> {
        if self.trials.is_some() || self.min_pass_rate.is_some() {
            return Err(Error::config(
                "a lab that is made by hand cannot repeat its test; give trials and min_pass_rate \
                 to #[aitest::test], or use lab.trials(…)",
            ));
        }
        Ok(Lab { state: TestState::new(self.settings?, self.test)? })
    }
}

impl Judge {
    /// A judge with a model of its own. [`Lab::judge`] gives the suite's.
    pub fn new(lab: &Lab, model: impl Into<AnyModel>) -> Self {
        Self::for_rust(&lab.state, Some(model.into()))
    }
}
