//! One test's context: its servers, workspace, scripts, faults and cassette.

mod bench;
mod cassette;
mod conversation;
mod fault;
mod harness;
#[cfg(feature = "gateway")]
mod hosting;
mod inject;
mod judging;
mod options;
mod order;
mod paths;
mod pause;
mod plan;
mod progress;
mod scene;
mod session;
mod settings;
mod snapshot;
mod stage;
mod trials;
mod user_prompt;
mod workspace;

use std::path::Path;
use std::sync::Arc;

pub(crate) use bench::Bench;
pub use cassette::Mode;
pub use conversation::Conversation;
#[cfg(feature = "bridge")]
pub(crate) use fault::Effect;
pub use fault::Fault;
pub use harness::{TestResult, run_test};
#[cfg(feature = "bridge")]
pub(crate) use hosting::Guest;
#[cfg(feature = "gateway")]
pub use hosting::{AttachPlan, Gateway, Program};
pub use judging::Judge;
pub use options::LabOptions;
#[cfg(feature = "bridge")]
pub(crate) use plan::Observer;
pub use plan::RunPlan;
#[cfg(feature = "bridge")]
pub(crate) use progress::Show;
#[cfg(feature = "bridge")]
pub(crate) use session::close_scope;
#[cfg(feature = "cli")]
pub(crate) use settings::{FrontEnd, Settings, Test};
pub use trials::{Trials, TrialsPlan, Verdict};
pub use user_prompt::UserPrompt;

use crate::agent::Agent;
use crate::model::{Script, ScriptLog};
use crate::record::{Call, Message, Run};
use crate::report::{Ending, Outcome};
use crate::{Error, Result};

/// Runs agents for one test. When it ends, so do its servers and its workspace.
///
/// [`#[aitest::test]`](crate::test) makes one for you.
pub struct Lab {
    pub(crate) bench: Arc<Bench>,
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
        RunPlan::prompted(&self.bench, agent.clone(), prompt.into())
    }

    /// Runs or denies the one call that `paused` is waiting on, and goes on.
    pub fn resume(&self, paused: &Run, approve: bool) -> RunPlan {
        RunPlan::resumed(&self.bench, None, paused, approve)
    }

    /// Like [`resume`](Self::resume), from the stored messages and pending call of a run.
    pub fn resume_from(
        &self,
        agent: &Agent,
        messages: Vec<Message>,
        pending: Call,
        approve: bool,
    ) -> RunPlan {
        RunPlan::resumed_from(&self.bench, agent.clone(), messages, pending, approve)
    }

    /// Plans `n` runs of one prompt at once. For options such as faults, use [`RunPlan::trials`].
    pub fn trials(&self, agent: &Agent, prompt: impl Into<UserPrompt>, n: usize) -> TrialsPlan {
        self.run(agent, prompt).trials(n)
    }

    /// Starts a conversation, whose turns share their history.
    pub fn conversation(&self, agent: &Agent) -> Conversation<'_> {
        Conversation::new(self, agent.clone())
    }

    /// The suite's judge: `AITEST_JUDGE_MODEL`, else `AITEST_MODEL`, else the default model.
    pub fn judge(&self) -> Judge {
        Judge::on(&self.bench, None)
    }

    /// The test's own empty folder, which servers know as `${AITEST_WORKSPACE}`.
    pub fn workspace(&self) -> Result<&Path> {
        self.bench.workspace()
    }

    /// What this test has asked of `script` so far.
    pub fn script(&self, script: &Script) -> ScriptLog {
        self.bench.script_log(script).lock().clone()
    }

    /// Ends the lab as a passed test: fails if a fault never fired, and saves a recording.
    ///
    /// A lab that is only dropped saves nothing, and says so.
    pub fn finish(self) -> Result<()> {
        let verified = self.bench.verify();
        let outcome = if verified.is_ok() { Outcome::Passed } else { Outcome::Failed };
        let (record, mut warnings) = self.bench.close(Ending::new(outcome, None));
        verified?;
        warnings.extend(record.unsaved);
        match warnings.is_empty() {
            true => Ok(()),
            false => Err(Error::new(crate::ErrorKind::Other, warnings.join("\n"))),
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.bench.shut_down();
        let is_by_hand = self.bench.settings.front_end == settings::FrontEnd::Cargo;
        if is_by_hand && !std::thread::panicking() && self.bench.is_left_open() {
            progress::tell(&format!(
                "the lab {:?} was dropped without finish(), which checks its faults and saves its recording",
                self.bench.test.name
            ));
        }
    }
}
