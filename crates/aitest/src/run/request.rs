//! A run as a test asks for it, and how that becomes a [`RunSpec`].

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::context::TestContext;
use super::judging::detect_clarification;
use super::loop_kind::{ExternalLoop, LoopKind, PromptSource};
use super::resume::{ResumeClaim, open_calls, pause_key, with_every_call_answered};
use super::spec::{LineSink, Observer, Role, RunSpec};
use super::user_prompt::UserPrompt;
use super::workspace;
use crate::agent::{Agent, Budget, Opening};
use crate::fault::{Fault, FaultInjector};
use crate::record::{Audit, Call, History, Listener, Message, Origin, Run, StopReason, event_line};
use crate::replay::Snapshots;
use crate::settings::Settings;
use crate::{Error, Result};

/// A host has to start, and its prompts are long.
const HOST_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub(crate) enum Start {
    Prompt(UserPrompt),
    Resume {
        pending: Call,
        approve: bool,
        paused: Option<Run>,
    },
    #[cfg_attr(not(feature = "gateway"), expect(dead_code))]
    External(Arc<dyn ExternalLoop>),
    #[cfg_attr(not(feature = "gateway"), expect(dead_code))]
    Hosted(Arc<dyn ExternalLoop>, UserPrompt),
}

pub(crate) const HOST_CANNOT_CONVERSE: &str = "a host starts afresh for each prompt, so it cannot have a conversation, a session or messages; leave those or the host out";

/// The options of one run.
#[derive(Clone, Default)]
pub(crate) struct RunOptions {
    pub(crate) variables: Option<Value>,
    pub(crate) messages: Option<Vec<Message>>,
    /// What comes before `messages`, and leaves no call unanswered.
    pub(crate) earlier: History,
    pub(crate) files: Vec<(String, Vec<u8>)>,
    pub(crate) faults: Vec<Fault>,
    /// In place of `faults`, for those that span several runs.
    pub(crate) injector: Option<Arc<FaultInjector>>,
    pub(crate) budget: Budget,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_turns: Option<u32>,
    pub(crate) observer: Observer,
}

/// A run that has passed every check that needs no server.
pub(crate) struct ReadyRun {
    spec: RunSpec,
    loop_kind: LoopKind,
    claim: Option<ResumeClaim>,
}

/// What a run keeps of the test that made it.
struct RunOrigin {
    /// Until the run has ended, and after that only if it can be resumed.
    agent: Mutex<Option<Agent>>,
    snapshots: Arc<Snapshots>,
    audit: Arc<Audit>,
    /// Whether it was one of many trials, whose servers and script ended with it.
    is_trial: bool,
}

impl RunOrigin {
    fn of(run: &Run) -> Option<&Self> {
        (run.0.origin.as_deref()? as &dyn Any).downcast_ref()
    }
}

impl Origin for RunOrigin {
    fn compare_snapshot(&self, calls: &[Call], conversation: &[Message]) -> Result<Option<String>> {
        self.snapshots.compare(calls, conversation, &self.audit)
    }
}

impl Start {
    /// The start that resumes `paused`, and the agent to use: `agent` if given, or else the one that paused.
    pub(crate) fn resuming(
        agent: Option<Agent>,
        paused: &Run,
        approve: bool,
    ) -> Result<(Agent, Self)> {
        let pending = paused.pending().first().ok_or_else(|| {
            Error::config(format!(
                "there is nothing to resume: the run ended as {}, with no pending call",
                paused.ended_as()
            ))
        })?;
        paused.note_ending_seen(false);
        let origin = RunOrigin::of(paused);
        if origin.is_some_and(|origin| origin.is_trial) {
            return Err(Error::config(
                "a run of trials(…) cannot be resumed, since its servers and its script ended \
                 with it. Repeat the whole test instead, with the test's option trials=N.",
            ));
        }
        let agent = agent.or_else(|| origin?.agent.lock().clone()).ok_or_else(|| {
            Error::config("a stored run does not hold its agent; resume it from its messages")
        })?;
        let (pending, paused) = (pending.to_call(), Some(paused.clone()));
        Ok((agent, Self::Resume { pending, approve, paused }))
    }
}

impl ReadyRun {
    pub(crate) fn new(
        test: &TestContext,
        mut agent: Agent,
        start: Start,
        options: RunOptions,
    ) -> Result<Self> {
        let TestContext { settings, info, .. } = test;
        let is_given_conversation = options.messages.is_some() || options.variables.is_some();
        let mut history = options.messages.or_else(|| test.session_history()).unwrap_or_default();
        agent.max_turns =
            settings.max_turns_for(info, options.max_turns).unwrap_or(agent.max_turns);
        let mut agent = agent.checked(settings.model.as_deref())?;
        // A resumed run starts again from the agent as the test gave it.
        let given = agent.clone();
        let own_variants = test.vary(&mut agent);
        test.offer_decoy(&mut agent);
        options.budget.check()?;
        let faults = options.injector.map_or_else(|| test.injector(options.faults), Ok)?;
        let mut claim = None;
        let loop_kind = match start {
            Start::Prompt(prompt) => {
                history = with_every_call_answered(history);
                match prompt.into_source(test, &agent, options.variables)? {
                    PromptSource::Text(text) => {
                        LoopKind::Own(Opening::Prompt(Box::new(Message::user(text))))
                    }
                    PromptSource::Server(prompt) => LoopKind::FromServerPrompt(prompt),
                }
            }
            Start::Hosted(..) if !history.is_empty() || info.session.is_some() => {
                return Err(Error::config(HOST_CANNOT_CONVERSE));
            }
            Start::Hosted(host, prompt) => {
                host.check(&agent, test)?;
                LoopKind::External(host, Some(prompt.into_source(test, &agent, options.variables)?))
            }
            Start::Resume { pending, approve, paused } => {
                let calls = open_calls(&mut history, pending)?;
                claim = Some(ResumeClaim::take(test, &history, paused)?);
                LoopKind::Own(Opening::Resume { calls, approve })
            }
            Start::External(_) if is_given_conversation => {
                return Err(Error::config(
                    "an agent with its own loop writes its own conversation; leave messages and variables out",
                ));
            }
            Start::External(external) => {
                external.check(&agent, test)?;
                history.clear();
                LoopKind::External(external, None)
            }
        };
        if !options.files.is_empty() {
            workspace::seed(test.workspace()?, &options.files)?;
        }
        test.log.lock().latest_faults = faults.clone();

        let timeout = settings.timeout_for(info, options.timeout);
        let spec = RunSpec {
            label: test.next_label(),
            role: Role::Agent,
            origin: Some(Arc::new(RunOrigin {
                agent: Mutex::new(Some(given)),
                snapshots: test.snapshots.clone(),
                audit: test.audit.clone(),
                is_trial: info.batch.is_some(),
            })),
            timeout: timeout.unwrap_or_else(|| {
                agent
                    .model
                    .default_timeout()
                    .max(agent.host.as_ref().map_or(Duration::ZERO, |_| HOST_TIMEOUT))
            }),
            budget: options.budget,
            listener: verbose_listener(settings, &options.observer),
            observer: options.observer,
            review: Some(|test, spec, recorder, stop| {
                Box::pin(detect_clarification(test, spec, recorder, stop))
            }),
            agent,
            own_variants,
            history: match options.earlier.is_empty() {
                true => test.history_of(history),
                false => History::after(options.earlier, history),
            },
            faults,
        };
        Ok(Self { spec, loop_kind, claim })
    }

    pub(crate) fn is_scripted(&self) -> bool {
        self.spec.agent.model.is_script()
    }

    pub(crate) async fn execute(self, test: &TestContext, stop: &CancellationToken) -> Result<Run> {
        let outcome = self.spec.execute(self.loop_kind, test, stop).await;
        if let (Some(claim), Err(error)) = (self.claim, &outcome)
            && error.run().is_none_or(did_nothing)
        {
            claim.release(test);
        }
        let run = outcome?;
        if run.ended_as() == StopReason::ConfirmationRequired {
            test.log.lock().pauses.entry(pause_key(&run.messages())).or_default().0 += 1;
        } else if let Some(origin) = RunOrigin::of(&run) {
            *origin.agent.lock() = None;
        }
        test.carry_in_session(&run);
        Ok(run)
    }
}

fn verbose_listener(settings: &Settings, observer: &Observer) -> Option<Listener> {
    let to_stderr = || -> LineSink { Arc::new(|line| eprintln!("{line}")) };
    let show = observer.line.clone().or_else(|| settings.verbose.then(to_stderr))?;
    Some(Arc::new(move |agent, event| event_line(agent, event).into_iter().for_each(&*show)))
}

fn did_nothing(run: &Run) -> bool {
    run.replies().next().is_none() && run.all_tool_calls().iter().all(|call| !call.executed)
}
