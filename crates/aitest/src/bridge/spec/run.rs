//! A run, or the trials of one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::agent::AgentSpec;
use super::fault::FaultSpec;
use super::server::{CommandSpec, McpSpec};
use crate::agent::{Agent, Budget};
use crate::bridge::handle::{Handles, Ref};
use crate::bridge::job::{Finished, Work};
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::{Argument, FunctionId};
use crate::gateway::{ExternalAgent, Program};
use crate::lab::{RunPlan, TestState};
use crate::prompt::Prompt;
use crate::record::summary::SummaryCall;
use crate::record::{History, Message};
use crate::run::{Observer, RunOptions, Start};
use crate::support::duration;
use crate::{Error, Result};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(in crate::bridge) struct RunSpec {
    pub(in crate::bridge) lab: Ref,
    agent: AgentSpec,
    start: StartSpec,
    /// The conversation that it goes on from and joins.
    conversation: Option<usize>,
    /// In the format of OpenAI's Chat Completions.
    messages: Option<Vec<Value>>,
    variables: Option<Value>,
    #[serde(default)]
    files: BTreeMap<String, FileSpec>,
    faults: Vec<FaultSpec>,
    #[serde(default)]
    budget: Budget,
    #[serde(default, rename = "timeout_ms", deserialize_with = "duration::optional_ms")]
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    timeout: Option<Duration>,
    max_turns: Option<u32>,
    /// The test's temporary folders so far, by the name of their placeholder.
    paths: BTreeMap<String, PathBuf>,
    observer: ObserverSpec,
    trials: Option<TrialsSpec>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StartSpec {
    Prompt(String),
    Template(Prompt),
    ServerPrompt {
        server: Box<McpSpec>,
        name: String,
        arguments: Value,
    },
    /// Runs or denies the call that a paused run waits on. It joins that run's conversation.
    Resume {
        run: Ref,
        approve: bool,
    },
    /// The same, from a run's stored `messages`.
    ResumeStored {
        pending: SummaryCall,
        approve: bool,
    },
    /// Has a simulated user lead the `conversation`, speaking at most `max_turns` times.
    Simulation(Box<UserSpec>),
    /// Opens a gateway, and calls the function with its address.
    Attach {
        function: FunctionId,
    },
    Program {
        command: CommandSpec<String>,
        env: BTreeMap<String, String>,
    },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "give text or bytes for each path")]
enum FileSpec {
    Text(String),
    Bytes { base64: String },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ObserverSpec {
    line: Option<FunctionId>,
    started: Option<FunctionId>,
    tool_call: Option<FunctionId>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct TrialsSpec {
    n: usize,
    concurrency: Option<usize>,
    progress: Option<FunctionId>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct UserSpec {
    goal: String,
    facts: Value,
    persona: Option<String>,
    provider: Option<super::model::ModelSpec>,
    max_turns: u32,
}

impl RunSpec {
    pub(in crate::bridge) fn start(
        self,
        state: &Arc<TestState>,
        mailbox: &Mailbox,
        handles: &Handles,
    ) -> Result<Work> {
        state.test.add_paths(&self.paths);
        let conversation = match self.start {
            StartSpec::Resume { run, .. } => state.conversation_ending_with(handles.get(run)?),
            _ => self.conversation,
        };
        let turns = conversation.and_then(|number| state.conversation(number));
        let mut agent = self.agent.build(mailbox)?;
        state.test.restore_script(&mut agent.model);
        let (start, simulated) = match self.start {
            StartSpec::Simulation(user) => {
                (StartSpec::Prompt(String::new()), Some((user, agent.clone())))
            }
            other => (other, None),
        };
        let mut plan = start.plan(state, agent, mailbox, handles)?;
        let messages = match plan.options.messages.take() {
            Some(of_paused_run) => Some(of_paused_run),
            None => self.messages.as_deref().map(Message::from_openai).transpose()?,
        };
        let files = self.files.into_iter().map(|(path, file)| Ok((path, file.into_bytes()?)));
        plan.options = RunOptions {
            messages,
            earlier: History::default(),
            variables: self.variables,
            files: files.collect::<Result<_>>()?,
            faults: self.faults.into_iter().map(|fault| fault.build(mailbox)).collect(),
            injector: None,
            budget: self.budget,
            timeout: self.timeout,
            max_turns: self.max_turns,
            observer: self.observer.build(mailbox),
        };
        if let Some((user, agent)) = simulated {
            let UserSpec { goal, facts, persona, provider, max_turns } = *user;
            let user = crate::judge::User {
                goal,
                facts,
                persona,
                provider: provider.map(|model| model.build(mailbox)),
            };
            let turns = turns.unwrap_or_default();
            let running = crate::simulation::Simulation::new(state, user).run(
                agent,
                plan.options,
                max_turns,
                turns.clone(),
            );
            return Ok(Box::pin(async move {
                running
                    .await
                    .map(|ended| Finished::Simulation { ended, runs: turns.lock().clone() })
            }));
        }
        if plan.options.messages.is_none() {
            plan.options.go_on_from(turns.as_ref());
            // A turn is told what the last one's `messages` show, as if the user had passed them on.
            if let Some(messages) = &mut plan.options.messages {
                *messages =
                    Message::from_openai(&Vec::from_iter(messages.iter().map(Message::to_openai)))?;
            }
        }
        plan.turns = turns;
        let Some(TrialsSpec { n, concurrency, progress }) = self.trials else {
            let running = plan.into_future();
            return Ok(Box::pin(
                async move { Ok(Finished::Run { run: running.await?, conversation }) },
            ));
        };
        let mut trials = plan.trials(n);
        trials.concurrency = concurrency;
        trials.progress = Some(progress.map_or(Arc::new(drop), |show| mailbox.line_sink(show)));
        Ok(Box::pin(async { trials.await.map(Finished::Trials) }))
    }
}

impl StartSpec {
    fn plan(
        self,
        state: &Arc<TestState>,
        agent: Agent,
        mailbox: &Mailbox,
        handles: &Handles,
    ) -> Result<RunPlan> {
        let start = match self {
            Self::Resume { run, approve } => {
                return Ok(RunPlan::resumed(state, Some(agent), handles.get(run)?, approve));
            }
            Self::ResumeStored { pending, approve } => {
                Start::Resume { pending: pending.call(), approve, paused: None }
            }
            Self::Simulation(user) => Start::Prompt(user.goal.into()),
            Self::Prompt(text) => Start::Prompt(text.into()),
            Self::Template(prompt) => Start::Prompt((&prompt).into()),
            Self::ServerPrompt { server, name, arguments } => {
                Start::Prompt(server.build(mailbox)?.prompt(name, arguments).into())
            }
            Self::Attach { function } => {
                let raised = |answer: Value| Ok(answer.as_str().map(str::to_owned));
                let opened = mailbox.callback(function, Argument::Gateway, raised);
                Start::External(Arc::new(ExternalAgent::Attached(opened)))
            }
            Self::Program { command, env } => {
                let words = command.into_words("aitest_run")?;
                Start::External(Arc::new(ExternalAgent::Program(Program { words, env })))
            }
        };
        Ok(RunPlan::new(state, Ok((agent, start))))
    }
}

impl FileSpec {
    fn into_bytes(self) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Bytes { base64 } => BASE64_STANDARD
                .decode(base64)
                .map_err(|_| Error::config("aitest_run: files: give text or bytes for each path")),
        }
    }
}

impl ObserverSpec {
    fn build(self, mailbox: &Mailbox) -> Observer {
        let ignore = |_| Ok(());
        Observer {
            line: self.line.map(|show| mailbox.line_sink(show)),
            started: self.started.map(|hook| mailbox.callback(hook, Argument::Started, ignore)),
            tool_call: self
                .tool_call
                .map(|hook| mailbox.callback(hook, Argument::FinishedCall, ignore)),
        }
    }
}
