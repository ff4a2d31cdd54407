//! A run that has been asked for, and starts when it is awaited.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::state::{TestState, Turns};
use crate::agent::{Agent, Budget};
use crate::fault::Fault;
use crate::record::{Message, Run, Unawaited};
use crate::run::{ReadyRun, RunOptions, Start};
use crate::support::secret_names;
use crate::{BoxFuture, Result};

/// A run that starts when it is awaited. A setting given here wins over the test's, the suite's and the agent's.
#[must_use = "a run starts only when it is awaited"]
pub struct RunPlan {
    pub(super) state: Arc<TestState>,
    subject: Result<(Agent, Start)>,
    pub(crate) options: RunOptions,
    /// The conversation that supplies this run's history, and to which the run is appended.
    pub(crate) turns: Option<Turns>,
    pub(super) unawaited: Unawaited,
}

impl RunPlan {
    pub(crate) fn new(state: &Arc<TestState>, subject: Result<(Agent, Start)>) -> Self {
        Self {
            state: state.clone(),
            subject,
            options: RunOptions::default(),
            turns: None,
            unawaited: Unawaited::NOTHING,
        }
    }

    /// For a plan that is handed to a Rust test.
    pub(super) fn must_be_awaited(self) -> Self {
        Self { unawaited: Unawaited::new(&self.state.test.audit, "a run"), ..self }
    }

    pub(crate) fn resumed(
        state: &Arc<TestState>,
        agent: Option<Agent>,
        paused: &Run,
        approve: bool,
    ) -> Self {
        Self::new(state, Start::resuming(agent, paused, approve)).messages(paused.messages())
    }

    /// The same plan, for one of its trials.
    pub(super) fn copy_for(&self, trial: &Arc<TestState>) -> Self {
        let mut options = self.options.clone();
        options.go_on_from(self.turns.as_ref());
        options.messages = options.messages.or_else(|| self.state.test.session_history());
        Self { options, ..Self::new(trial, self.subject.clone()) }
    }

    pub(super) fn has_host(&self) -> bool {
        self.subject.as_ref().is_ok_and(|(agent, _)| agent.host.is_some())
    }

    /// A JSON object of values for the prompt's `{{variables}}`.
    pub fn variables(mut self, variables: Value) -> Self {
        self.options.variables = Some(variables);
        self
    }

    /// The conversation so far, such as an earlier run's [`messages`](Run::messages).
    pub fn messages(mut self, messages: Vec<Message>) -> Self {
        self.options.messages = Some(messages);
        self
    }

    /// What the run may use.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.options.budget = budget;
        self
    }

    /// The time limit, without the start of servers. The default is 60 s, 180 s with a host, and 300 s with Ollama.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// The most replies.
    pub fn max_turns(mut self, max_turns: u32) -> Self {
        self.options.max_turns = Some(max_turns);
        self
    }

    /// Writes these files into the workspace first.
    pub fn files(
        mut self,
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Self {
        let files = files.into_iter().map(|(path, content)| (path.into(), content.into()));
        self.options.files.extend(files);
        self
    }

    /// Injects these faults.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.options.faults.extend(faults);
        self
    }
}

impl RunOptions {
    /// Takes the messages of the conversation's last turn, unless others were given.
    pub(crate) fn go_on_from(&mut self, turns: Option<&Turns>) {
        let (None, Some(turns)) = (&self.messages, turns.map(|turns| turns.lock())) else { return };
        let Some(last) = turns.last() else { return };
        let own = Vec::from_iter(last.own_messages());
        // Copying them all for each turn would take time in the square of the turns. A first turn's
        // history came from elsewhere, though, and a resumed turn answers calls that its history makes.
        if turns.len() > 1 && matches!(own.first(), Some(Message::User { .. })) {
            (self.earlier, self.messages) = (last.0.history.clone(), Some(own));
        } else {
            self.messages = Some(last.messages());
        }
    }
}

impl IntoFuture for RunPlan {
    type Output = Result<Run>;
    type IntoFuture = BoxFuture<'static, Result<Run>>;

    fn into_future(mut self) -> Self::IntoFuture {
        secret_names::register_environment();
        self.options.go_on_from(self.turns.as_ref());
        let Self { state, subject, options, turns, unawaited } = self;
        unawaited.awaited();
        #[cfg(feature = "gateway")]
        let subject = subject.and_then(|(agent, start)| {
            crate::host::start(&agent, start, turns.is_some()).map(|start| (agent, start))
        });
        let ready =
            subject.and_then(|(agent, start)| ReadyRun::new(&state.test, agent, start, options));
        let ready = match state.test.audit.watch(ready) {
            Ok(ready) => ready,
            Err(error) => return Box::pin(std::future::ready(Err(error))),
        };
        let (shared, is_scripted) = (state.clone(), ready.is_scripted());
        let running = state.spawn(|stop| async move {
            let run = ready.execute(&shared.test, &stop).await?;
            if let Some(turns) = turns {
                turns.lock().push(run.clone());
            }
            Ok(run)
        });
        // This thread would otherwise idle while the servers list their tools.
        if !is_scripted {
            state.test.cassette.read_ahead();
        }
        running
    }
}
