//! Carries out a run, and puts the layers in their order: fault, cassette, then the model or the tool.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::FutureExt;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::bench::{Bench, Label};
use super::cassette::Deck;
use super::inject::Armed;
use super::plan::Observer;
use super::stage::{Crew, Stage};
use super::{judging, workspace};
use crate::agent::{
    Agent, Budget, Dispatcher, Drive, Kind, Meter, Opening, SUBAGENT_CANNOT_ASK, Stop, Target,
};
use crate::model::{Asking, Request, Responder};
use crate::record::{
    Attempt, Call, Files, Listener, Message, Origin, Recorder, Run, RunData, StopReason,
    ToolOutput, ToolResult,
};
use crate::support::{duration, json, limits, text};
use crate::tools::CallContext;
use crate::tools::mcp::Pool;
use crate::{BoxFuture, Error, ErrorKind, Result};

/// A run with all of its settings worked out.
pub(super) struct Order {
    pub(super) label: Label,
    pub(super) role: Role,
    pub(super) agent: Agent,
    pub(super) history: Vec<Message>,
    pub(super) opening: Opening,
    pub(super) timeout: Duration,
    pub(super) budget: Budget,
    pub(super) faults: Arc<Armed>,
    pub(super) observer: Observer,
    pub(super) listener: Option<Listener>,
    pub(super) origin: Option<Arc<dyn Origin>>,
}

pub(super) enum Role {
    Agent,
    /// With the schema of its answer.
    Judge(Value),
}

impl Order {
    /// Gives the run, which the lab keeps whatever ends it: a limit, an error, a panic or `stop`.
    pub(super) fn carry_out<'a>(
        self,
        bench: &'a Bench,
        stop: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Run>> {
        Box::pin(async move {
            let data = RunData {
                history: self.history.clone(),
                origin: self.origin.clone(),
                ..blank_run(bench, &self.agent)
            };
            let recorder = Recorder::new(data, self.listener.clone());
            let run_pool = Arc::<Pool>::default();
            let mut files_before = None;
            let crew = Crew { bench, run_pool: &run_pool, recorder: &recorder, label: &self.label };
            let outcome = stop
                .run_until_cancelled(
                    AssertUnwindSafe(self.perform(crew, stop, &mut files_before)).catch_unwind(),
                )
                .await;
            run_pool.close().await;
            if let Some(before) = files_before {
                let after = bench
                    .existing_workspace()
                    .map(|folder| workspace::capture(folder, &before))
                    .unwrap_or_default();
                if after.len() == limits::WORKSPACE_FILES {
                    let limit = text::thousands(after.len() as u64);
                    recorder.note(format!("the workspace has reached the limit of {limit} files; those past it are not in the result"));
                }
                bench.log.lock().latest_files = after.clone();
                recorder.edit(|data| {
                    (data.files_changed, data.files) =
                        (workspace::changed(&before, &after), Some(after))
                });
            }

            let cancelled = |why: String| recorder.finish(StopReason::Cancelled, Some(why));
            let run = match &outcome {
                Some(Ok(Ok(end))) => recorder.finish(end.reason, end.error.clone()),
                Some(Ok(Err(error))) => cancelled(error.to_string()),
                Some(Err(_)) => cancelled("a closure of the test panicked".into()),
                None => cancelled("the run was interrupted".into()),
            };
            self.keep(bench, &run);
            let out_of_quota =
                matches!(&outcome, Some(Ok(Err(error))) if error.kind() == ErrorKind::RateLimit);
            match outcome {
                Some(Err(panic)) => std::panic::resume_unwind(panic),
                _ if bench.test.skip_on_rate_limit && (out_of_quota || ended_on_429(&run)) => {
                    Err(Error::new(
                        ErrorKind::Skipped,
                        format!("rate limited: {}", run.error().unwrap_or_default()),
                    )
                    .with_run(run))
                }
                Some(Ok(Err(error))) => Err(error.with_run(run)),
                _ => Ok(run),
            }
        })
    }

    fn keep(&self, bench: &Bench, run: &Run) {
        let unfinished = |run: &&Run| {
            matches!(run.stop_reason(), StopReason::Timeout | StopReason::Cancelled)
                || run.outage().is_some()
        };
        if let Some(run) = run
            .with_subagents()
            .into_iter()
            .filter(|run| run.0.agent.model != "script")
            .find(unfinished)
        {
            bench.tape.spoil(format!("a run ended as {}", run.stop_reason()));
        }
        let mut log = bench.log.lock();
        let runs =
            if matches!(self.role, Role::Agent) { &mut log.runs } else { &mut log.judge_runs };
        runs.insert(self.label.clone(), run.clone());
    }

    async fn perform(
        &self,
        crew: Crew<'_>,
        stop: &CancellationToken,
        files_before: &mut Option<Files>,
    ) -> Result<Stop> {
        let Crew { bench, recorder, .. } = crew;
        if let (Some(started), Opening::Prompt(message)) = (&self.observer.started, &self.opening) {
            started(json!({"prompt": message.content()})).await?;
        }
        let stage = Stage::set(&self.agent, crew).await?;
        recorder.edit(|data| stage.describe(data));
        if matches!(self.role, Role::Agent) {
            let stages = stage.with_subagents();
            let tools: Vec<_> = stages.iter().flat_map(|stage| stage.offer.tools.iter()).collect();
            self.faults.check_targets(
                &tools,
                &stages.iter().flat_map(|stage| &stage.servers).collect::<Vec<_>>(),
            )?;
            let mut log = bench.log.lock();
            log.faults.push(self.faults.clone());
            let latest = std::mem::take(&mut log.latest_files);
            drop(log);
            *files_before = Some(
                bench
                    .existing_workspace()
                    .map(|folder| workspace::capture(folder, &latest))
                    .unwrap_or_default(),
            );
        }
        if bench.settings.dry_run {
            let tools = &stage.offer.tools;
            let names = text::list(tools.iter().map(|tool| &tool.name));
            let ready = format!(
                "dry run: {} is ready, with {}: {names}",
                self.agent.label(),
                text::count(tools.len(), "tool")
            );
            return Err(Error::new(ErrorKind::Skipped, ready));
        }

        recorder.begin();
        let meter = Meter::new(self.timeout, self.budget);
        let scene = Scene::new(bench, self, &meter, &stage, self.label.clone());
        let mut end = tokio::select! {
            biased;
            end = scene.play(recorder, self.opening.clone()) => end?,
            () = meter.clock.expired() => {
                Stop::new(StopReason::Timeout, format!("the run timed out after {}", duration::show(self.timeout)))
            }
        };
        recorder.stop_clock();
        if end.reason == StopReason::Done {
            end.error = judging::detect_clarification(bench, self, recorder, stop).await?;
        }
        Ok(end)
    }
}

fn ended_on_429(run: &Run) -> bool {
    let last = run.attempts().next_back().and_then(|attempt| attempt.failure.as_ref());
    last.is_some_and(|failure| failure.status == Some(429))
}

fn blank_run(bench: &Bench, agent: &Agent) -> RunData {
    RunData {
        agent: agent.info(&|text| bench.places.hide(text).into_owned()),
        ..RunData::default()
    }
}

impl Stage<'_> {
    fn describe(&self, data: &mut RunData) {
        data.tools = self.offer.tools.to_vec();
        data.agent.revisions = self
            .connections
            .iter()
            .map(|(name, connection)| (name.clone(), connection.revision()))
            .collect();
    }
}

/// One agent at work within an order.
struct Scene<'a> {
    bench: &'a Bench,
    order: &'a Order,
    meter: &'a Meter,
    stage: &'a Stage<'a>,
    label: Label,
    delegations: AtomicU32,
}

/// A scene with its place in the cassette, if it has one.
struct Layers<'a> {
    scene: &'a Scene<'a>,
    deck: Option<Deck<'a>>,
}

impl<'a> Scene<'a> {
    fn new(
        bench: &'a Bench,
        order: &'a Order,
        meter: &'a Meter,
        stage: &'a Stage<'a>,
        label: Label,
    ) -> Self {
        Self { bench, order, meter, stage, label, delegations: AtomicU32::new(0) }
    }

    fn play<'s>(&'s self, recorder: &'s Recorder, opening: Opening) -> BoxFuture<'s, Result<Stop>> {
        Box::pin(async move {
            let Stage { agent, servers, offer, .. } = self.stage;
            let (mut system_prompt, history) =
                recorder.edit(|data| (data.agent.system_prompt.clone(), data.history.clone()));
            let (inherited, messages): (Vec<_>, Vec<_>) =
                history.into_iter().partition(|message| matches!(message, Message::System { .. }));
            for extra in inherited.iter().map(Message::content) {
                if !system_prompt.contains(extra) {
                    system_prompt = format!("{system_prompt}\n\n{extra}").trim_start().to_owned();
                }
            }
            recorder.edit(|data| data.agent.system_prompt = system_prompt.clone());
            let request = Request {
                system_prompt: system_prompt.into(),
                messages: messages.into_iter().map(Arc::new).collect(),
                tools: offer.tools.clone(),
                output_schema: if let Role::Judge(schema) = &self.order.role {
                    Some(schema.clone())
                } else {
                    None
                },
            };
            let deck = self.bench.tape.deck(
                &self.label,
                agent,
                &request,
                &opening,
                &self.stage.recorded,
            )?;
            let layers = Layers { scene: self, deck };
            let (responder, dispatcher) = (&layers, &layers);
            Drive {
                agent,
                servers,
                offer: offer.clone(),
                request,
                responder,
                dispatcher,
                recorder,
                meter: self.meter,
            }
            .run(opening)
            .await
        })
    }

    async fn delegate(&self, name: &str, call: &Call, recorder: &Recorder) -> Result<ToolOutput> {
        let Some(stage) = self.stage.subagents.iter().find(|stage| stage.agent.label() == name)
        else {
            return Err(Error::config(format!("there is no sub-agent named {name:?}")));
        };
        let mut data = blank_run(self.bench, stage.agent);
        stage.describe(&mut data);
        let label =
            [&self.label[..], &[self.delegations.fetch_add(1, Ordering::Relaxed) + 1]].concat();
        let task = Message::user(call.arguments.get("task").map(json::plain).unwrap_or_default());
        let scene = Scene::new(self.bench, self.order, self.meter, stage, label);
        let end = scene.play(&recorder.start_child(data), Opening::Prompt(task)).await?;
        if end.reason == StopReason::ConfirmationRequired {
            return Err(Error::config(format!("the agent {name:?} {SUBAGENT_CANNOT_ASK}")));
        }
        let run = recorder.end_child(end.reason, end.error.clone());
        Ok(match end.error {
            Some(error) => ToolOutput::error(format!(
                "the agent {name:?} did not finish ({}): {error}",
                end.reason
            )),
            None => ToolOutput::text(run.as_ref().map_or("", Run::final_response)),
        })
    }
}

impl Responder for Layers<'_> {
    fn attempt<'a>(&'a self, asking: Asking<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            let Scene { order, stage, .. } = self.scene;
            match (order.faults.model_attempt(matches!(order.role, Role::Judge(_))), &self.deck) {
                (Some(injected), _) => Ok(injected),
                (None, Some(deck)) => deck.attempt(asking, &*stage.model).await,
                (None, None) => stage.model.attempt(asking).await,
            }
        })
    }
}

impl Dispatcher for Layers<'_> {
    fn dispatch<'a>(
        &'a self,
        target: Target<'a>,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        let real = async move {
            match &self.deck {
                // A sub-agent has its own place in the cassette.
                _ if target.server.kind == Kind::Subagents => {
                    self.scene.delegate(target.tool.own_name(), call, context.recorder).await
                }
                Some(deck) => deck.call(target, call, context).await,
                None => target.invoke(call, context).await,
            }
        };
        let connection =
            self.scene.stage.connections.get(&target.server.name).map(|connection| &**connection);
        Box::pin(self.scene.order.faults.tool_output(target, connection, call, context, real))
    }

    fn finished<'a>(&'a self, call: &'a Call, result: &'a ToolResult) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(observe) = &self.scene.order.observer.tool_call else { return Ok(()) };
            observe(json!({"agent": self.scene.stage.agent.label(), "name": call.name, "arguments": call.arguments, "result": result.text})).await
        })
    }
}
