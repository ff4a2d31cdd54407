//! A run that has been asked for: from its options to its record.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use super::bench::Bench;
use super::inject::Armed;
use super::order::{Act, Order, Role};
use super::pause::{Claim, open_calls, pause_key, with_every_call_answered};
use super::progress::Show;
use super::snapshot::Snapshots;
use super::{Fault, UserPrompt, workspace};
use crate::agent::{Agent, Budget, Opening};
use crate::record::{Call, Listener, Message, Origin, Run, StopReason, event_line};
use crate::support::{Callback, secrets, setters};
use crate::{BoxFuture, Error, Result};

/// A front end's hooks into a run.
#[derive(Clone, Default)]
pub(crate) struct Observer {
    pub(crate) line: Option<Show>,
    pub(crate) started: Option<Callback<Value, ()>>,
    pub(crate) tool_call: Option<Callback<Value, ()>>,
}

#[derive(Clone)]
enum Start {
    Prompt(UserPrompt),
    Resume {
        pending: Call,
        approve: bool,
        paused: Option<Run>,
    },
    #[cfg(feature = "gateway")]
    Host(super::hosting::Guest),
}

/// What a run keeps of the test that made it.
struct Made {
    agent: Agent,
    snapshots: Arc<Snapshots>,
    /// Whether it was one of [`RunPlan::trials`], whose lab ends with it.
    is_trial: bool,
}

impl Origin for Made {
    fn compare_snapshot(&self, calls: Vec<String>) -> Result<Option<String>> {
        self.snapshots.compare(calls)
    }
}

/// A run that starts when it is awaited. A setting given here wins over the test's, the suite's and the agent's.
#[must_use = "a run starts only when it is awaited"]
pub struct RunPlan {
    pub(super) bench: Arc<Bench>,
    subject: Result<(Agent, Start)>,
    pub(crate) variables: Option<Value>,
    pub(crate) messages: Option<Vec<Message>>,
    pub(crate) files: Vec<(String, Vec<u8>)>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) budget: Budget,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_turns: Option<u32>,
    pub(crate) observer: Observer,
    /// The runs of the conversation that it goes on from and joins.
    pub(super) turns: Option<Arc<Mutex<Vec<Run>>>>,
}

impl RunPlan {
    fn new(
        bench: &Arc<Bench>,
        subject: Result<(Agent, Start)>,
        messages: Option<Vec<Message>>,
    ) -> Self {
        Self {
            bench: bench.clone(),
            subject,
            messages,
            variables: None,
            files: Vec::new(),
            faults: Vec::new(),
            budget: Budget::default(),
            timeout: None,
            max_turns: None,
            observer: Observer::default(),
            turns: None,
        }
    }

    fn history(&self) -> Option<Vec<Message>> {
        let of_conversation = || self.turns.as_ref()?.lock().last().map(Run::messages);
        self.messages.clone().or_else(of_conversation).or_else(|| self.bench.session_history())
    }

    /// The same plan, for another lab.
    pub(super) fn copy_for(&self, bench: &Arc<Bench>) -> Self {
        Self {
            variables: self.variables.clone(),
            files: self.files.clone(),
            faults: self.faults.clone(),
            budget: self.budget,
            timeout: self.timeout,
            max_turns: self.max_turns,
            observer: self.observer.clone(),
            ..Self::new(bench, self.subject.clone(), self.history())
        }
    }

    pub(crate) fn prompted(bench: &Arc<Bench>, agent: Agent, prompt: UserPrompt) -> Self {
        Self::new(bench, Ok((agent, Start::Prompt(prompt))), None)
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn hosted(bench: &Arc<Bench>, agent: Agent, guest: super::hosting::Guest) -> Self {
        Self::new(bench, Ok((agent, Start::Host(guest))), None)
    }

    pub(crate) fn resumed(
        bench: &Arc<Bench>,
        agent: Option<Agent>,
        paused: &Run,
        approve: bool,
    ) -> Self {
        let subject = || {
            let pending = paused.pending().first().ok_or_else(|| {
                Error::config(format!(
                    "there is nothing to resume: the run ended as {}, with no pending call",
                    paused.stop_reason()
                ))
            })?;
            let origin = paused
                .0
                .origin
                .as_deref()
                .and_then(|origin| (origin as &dyn Any).downcast_ref::<Made>());
            if origin.is_some_and(|origin| origin.is_trial) {
                return Err(Error::config(
                    "a run of trials(…) cannot be resumed, since its servers and its script ended \
                     with it. Repeat the whole test instead, with the test's option trials=N.",
                ));
            }
            let agent = agent.or_else(|| Some(origin?.agent.clone()));
            let agent = agent.ok_or_else(|| {
                Error::config("a stored run does not hold its agent; resume it from its messages")
            })?;
            Ok((
                agent,
                Start::Resume { pending: pending.to_call(), approve, paused: Some(paused.clone()) },
            ))
        };
        Self::new(bench, subject(), Some(paused.messages()))
    }

    pub(crate) fn resumed_from(
        bench: &Arc<Bench>,
        agent: Agent,
        messages: Vec<Message>,
        pending: Call,
        approve: bool,
    ) -> Self {
        Self::new(
            bench,
            Ok((agent, Start::Resume { pending, approve, paused: None })),
            Some(messages),
        )
    }

    setters! {
        /// A JSON object of values for the prompt's `{{variables}}`.
        variables: Value;
        /// The conversation so far, such as an earlier run's [`messages`](Run::messages).
        messages: Vec<Message>;
        /// What the run may use.
        budget: Budget;
        /// The time limit, without the start of servers. The default is 60 s, and 300 s with Ollama.
        timeout: Duration;
        /// The most replies.
        max_turns: u32;
    }

    /// Writes these files into the workspace first.
    pub fn files(
        mut self,
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Self {
        self.files.extend(files.into_iter().map(|(path, content)| (path.into(), content.into())));
        self
    }

    /// Injects these faults.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.faults.extend(faults);
        self
    }

    /// Everything that can be refused before a server starts or a file is written.
    fn into_order(self) -> Result<(Order, Option<Claim>)> {
        secrets::register_environment();
        let mut history = self.history().unwrap_or_default();
        let (bench, (mut agent, start)) = (&self.bench, self.subject?);
        let Bench { settings, test, .. } = &**bench;
        agent.max_turns =
            self.max_turns.or(test.max_turns).or(settings.max_turns).unwrap_or(agent.max_turns);
        let agent = agent.checked(settings.model.as_deref())?;
        self.budget.check()?;
        let faults = Arc::new(Armed::new(self.faults)?);
        let mut claim = None;
        let act = match start {
            Start::Prompt(prompt) => {
                history = with_every_call_answered(history);
                let prompt = Message::user(prompt.expand(bench, &agent, self.variables)?);
                Act::Drive(Opening::Prompt(prompt))
            }
            Start::Resume { pending, approve, paused } => {
                let calls = open_calls(&mut history, pending)?;
                claim = Some(Claim::take(bench, &history, paused)?);
                Act::Drive(Opening::Resume { calls, approve })
            }
            #[cfg(feature = "gateway")]
            Start::Host(guest) => {
                if self.messages.is_some() || self.variables.is_some() {
                    return Err(Error::config(
                        "an agent with its own loop writes its own conversation; leave messages and variables out",
                    ));
                }
                guest.check(&agent)?;
                history.clear();
                Act::Host(guest)
            }
        };
        if !self.files.is_empty() {
            workspace::seed(bench.workspace()?, &self.files)?;
        }
        bench.log.lock().latest_faults = faults.clone();

        let verbose = settings.verbose.then(|| -> Show { Arc::new(|line| eprintln!("{line}")) });
        let listener = self.observer.line.clone().or(verbose).map(|show| -> Listener {
            Arc::new(move |agent, event| {
                if let Some(line) = event_line(agent, event) {
                    show(line);
                }
            })
        });
        let order = Order {
            label: bench.next_label(),
            role: Role::Agent,
            origin: Some(Arc::new(Made {
                agent: agent.clone(),
                snapshots: bench.snapshots.clone(),
                is_trial: test.batch.is_some(),
            })),
            timeout: self
                .timeout
                .or(test.timeout)
                .or(settings.timeout)
                .unwrap_or(agent.model.default_timeout()),
            budget: self.budget,
            observer: self.observer,
            agent,
            history,
            act,
            faults,
            listener,
        };
        Ok((order, claim))
    }
}

impl IntoFuture for RunPlan {
    type Output = Result<Run>;
    type IntoFuture = BoxFuture<'static, Result<Run>>;

    fn into_future(self) -> Self::IntoFuture {
        let (bench, turns) = (self.bench.clone(), self.turns.clone());
        let (order, claim) = match bench.last_error.watch(self.into_order()) {
            Ok(ready) => ready,
            Err(error) => return Box::pin(std::future::ready(Err(error))),
        };
        let (here, is_scripted) = (bench.clone(), order.agent.model.is_script());
        let running = here.spawn(|stop| async move {
            let outcome = order.carry_out(&bench, &stop).await;
            if let (Some(claim), Err(error)) = (claim, &outcome)
                && error.run().is_none_or(did_nothing)
            {
                claim.give_back(&bench);
            }
            let run = outcome?;
            if run.stop_reason() == StopReason::ConfirmationRequired {
                bench.log.lock().pauses.entry(pause_key(&run.messages())).or_default().0 += 1;
            }
            bench.carry_in_session(&run);
            if let Some(turns) = turns {
                turns.lock().push(run.clone());
            }
            Ok(run)
        });
        // This thread would otherwise idle while the servers list their tools.
        if !is_scripted {
            here.tape.read_ahead();
        }
        running
    }
}

fn did_nothing(run: &Run) -> bool {
    run.replies().next().is_none() && run.all_tool_calls().iter().all(|call| !call.executed)
}
