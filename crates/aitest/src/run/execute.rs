//! Executes a run: starts its servers, runs its loop, and keeps the record whatever ends it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::context::{RunContext, TestContext};
use super::execution::{AgentExecution, blank_run};
use super::loop_kind::{LoopKind, PromptSource};
use super::prepare::PreparedAgent;
use super::spec::{Role, RunSpec};
use super::workspace;
use crate::agent::{BudgetTracker, Opening, Stop};
use crate::record::{Files, Message, Recorder, Run, RunData, StopReason};
use crate::results::RATE_LIMITED;
use crate::support::panic::panic_message;
use crate::support::{limits, text};
use crate::tools::mcp::Pool;
use crate::{BoxFuture, Error, ErrorKind, Result};

impl RunSpec {
    /// Executes the run. Its record goes into the test's log even after a limit, an error, a panic or `stop`.
    pub(super) fn execute<'a>(
        self,
        loop_kind: LoopKind,
        test: &'a TestContext,
        stop: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Run>> {
        Box::pin(async move {
            let data = RunData {
                history: self.history.clone(),
                history_omitted: self.history.omitted(),
                origin: self.origin.clone(),
                ..blank_run(test, &self.agent)
            };
            let recorder = Recorder::new(data, self.listener.clone());
            let run_pool = Arc::<Pool>::default();
            let mut files_before = None;
            let context =
                RunContext { test, run_pool: &run_pool, recorder: &recorder, label: &self.label };
            let outcome = stop
                .run_until_cancelled(
                    AssertUnwindSafe(self.perform(&loop_kind, context, stop, &mut files_before))
                        .catch_unwind(),
                )
                .await;
            run_pool.close().await;
            if let Some(before) = files_before {
                let after = test
                    .existing_workspace()
                    .map(|folder| workspace::capture(folder, &before))
                    .unwrap_or_default();
                if after.len() == limits::WORKSPACE_FILES {
                    let limit = text::thousands(after.len() as u64);
                    recorder.note(format!(
                        "the workspace has reached the limit of {limit} files; \
                         those past it are not in the result"
                    ));
                }
                test.log.lock().latest_files = after.clone();
                recorder.edit(|data| {
                    data.files_changed = workspace::changed(&before, &after);
                    data.files = Some(after);
                });
            }

            let cancelled = |why: String| recorder.finish(StopReason::Cancelled, Some(why));
            let run = match &outcome {
                Some(Ok(Ok(end))) => recorder.finish(end.reason, end.error.clone()),
                Some(Ok(Err(error))) => cancelled(error.to_string()),
                Some(Err(panic)) => cancelled(format!(
                    "a closure of the test panicked: {}",
                    panic_message(&**panic)
                )),
                None => cancelled("the run was interrupted".into()),
            };
            self.keep(test, &run);
            let out_of_quota =
                matches!(&outcome, Some(Ok(Err(error))) if error.kind() == ErrorKind::RateLimit);
            match outcome {
                Some(Err(panic)) => std::panic::resume_unwind(panic),
                _ if test.info.skip_on_rate_limit && (out_of_quota || ended_on_429(&run)) => {
                    Err(Error::new(
                        ErrorKind::Skipped,
                        format!("{RATE_LIMITED}{}", run.failure().unwrap_or_default()),
                    )
                    .with_run(run))
                }
                Some(Ok(Err(error))) => Err(error.with_run(run)),
                _ => Ok(run),
            }
        })
    }

    fn keep(&self, test: &TestContext, run: &Run) {
        let unfinished = |run: &&Run| match run.outage() {
            // The cassette holds an inferred sub-agent's refused or abandoned request, so that is complete.
            outage if run.0.inferred => outage.is_some_and(|failure| failure.transient),
            Some(_) => true,
            None => matches!(run.ended_as(), StopReason::Timeout | StopReason::Cancelled),
        };
        if let Some(run) =
            run.with_nested().into_iter().filter(|run| !run.0.agent.is_scripted()).find(unfinished)
        {
            test.cassette.invalidate(format!("a run ended as {}", run.ended_as()));
        }
        let mut log = test.log.lock();
        let runs = match self.role {
            Role::Agent => &mut log.runs,
            Role::Judge(_) => &mut log.judge_runs,
            Role::DirectCall => return,
        };
        runs.insert(self.label.clone(), run.clone());
    }

    async fn perform(
        &self,
        loop_kind: &LoopKind,
        context: RunContext<'_>,
        stop: &CancellationToken,
        files_before: &mut Option<Files>,
    ) -> Result<Stop> {
        let RunContext { test, recorder, .. } = context;
        if let (Some(started), LoopKind::Own(Opening::Prompt(message))) =
            (&self.observer.started, loop_kind)
        {
            started(message.content().to_owned()).await?;
        }
        if !self.agent.model.is_script() {
            let prompt = match loop_kind {
                LoopKind::Own(Opening::Prompt(message)) => Some(message.as_ref()),
                _ => None,
            };
            test.cassette.adopt(&self.agent, prompt);
        }
        let prepared = PreparedAgent::start(&self.agent, context)
            .await
            .map_err(|error| loop_kind.explain(error))?;
        recorder.edit(|data| prepared.describe(test, data));
        if matches!(self.role, Role::Agent) {
            prepared.check_variants(&self.own_variants, recorder)?;
            let agents = prepared.with_subagents();
            let tools: Vec<_> =
                agents.iter().flat_map(|prepared| prepared.catalog.tools.iter()).collect();
            self.faults
                .check_targets(
                    &tools,
                    &agents.iter().flat_map(|prepared| &prepared.servers).collect::<Vec<_>>(),
                )
                .map_err(|error| loop_kind.explain(error))?;
            // An agent with its own loop has tools that are not listed yet.
            if !matches!(loop_kind, LoopKind::External(..)) {
                self.faults.check_goals(&tools)?;
            }
            recorder.edit(|data| data.injections = self.faults.injections());
            let mut log = test.log.lock();
            if !log.faults.iter().any(|earlier| Arc::ptr_eq(earlier, &self.faults)) {
                log.faults.push(self.faults.clone());
            }
            let latest = std::mem::take(&mut log.latest_files);
            drop(log);
            *files_before = Some(
                test.existing_workspace()
                    .map(|folder| workspace::capture(folder, &latest))
                    .unwrap_or_default(),
            );
        }
        if test.settings.plan.is_some() {
            prepared.report_to_experiment(
                loop_kind.prompt().as_deref(),
                matches!(self.role, Role::DirectCall),
                recorder,
            )?;
        }
        if test.settings.dry_run {
            let tools = &prepared.catalog.tools;
            let names = text::list(tools.iter().map(|tool| &tool.name));
            let ready = format!(
                "dry run: {} is ready, with {}: {names}",
                self.agent.label(),
                text::count(tools.len(), "tool")
            );
            return Err(Error::new(ErrorKind::Skipped, ready));
        }

        recorder.begin();
        let tracker = BudgetTracker::new(self.timeout, self.budget);
        let execution = AgentExecution::new(test, self, &tracker, &prepared, self.label.clone());
        let mut end = match loop_kind {
            LoopKind::Own(opening) => tokio::select! {
                biased;
                end = execution.run(recorder, opening.clone()) => end?,
                end = tracker.out_of_time() => end,
            },
            LoopKind::FromServerPrompt(prompt) => tokio::select! {
                biased;
                end = Box::pin(execution.run_from(prompt, recorder)) => end?,
                end = tracker.out_of_time() => end,
            },
            LoopKind::External(external, prompt) => {
                let prompt = match prompt {
                    Some(PromptSource::Text(text)) => Some(text.clone()),
                    Some(PromptSource::Server(prompt)) => {
                        let messages = Box::pin(execution.fetch(prompt, recorder)).await?;
                        Some(Vec::from_iter(messages.iter().map(Message::content)).join("\n\n"))
                    }
                    None => None,
                };
                external.run(&execution, context, prompt).await?
            }
        };
        recorder.stop_clock();
        if end.reason == StopReason::Timeout {
            test.cassette.require_no_open_call(&self.label)?;
        }
        if let (Some(review), StopReason::Done, None) = (self.review, end.reason, &end.error) {
            end.error = review(test, self, recorder, stop).await?;
        }
        Ok(end)
    }
}

fn ended_on_429(run: &Run) -> bool {
    let last = run.attempts().next_back().and_then(|attempt| attempt.failure.as_ref());
    last.is_some_and(|failure| failure.status == Some(429))
}
