//! Runs our own loop for one agent of a run, for each sub-agent that it calls, and for its servers' sampling.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use super::context::TestContext;
use super::layers::{Layers, NestedRuns};
use super::prepare::PreparedAgent;
use super::spec::{Role, RunSpec};
use crate::agent::{Agent, AgentLoop, BudgetTracker, Opening, SUBAGENT_CANNOT_ASK, Stop};
use crate::model::AnyModel;
use crate::record::{
    Call, Message, Recorder, Request, Run, RunData, SamplingRequest, StopReason, ToolInfo,
    ToolOutput,
};
use crate::replay::{RunLabel, TrackCursor};
use crate::support::json;
use crate::{BoxFuture, Error, Result};

pub(super) fn blank_run(test: &TestContext, agent: &Agent) -> RunData {
    RunData {
        agent: agent.info(&|text| test.placeholders.hide(text).into_owned()),
        audit: Some(test.audit.clone()),
        ..RunData::default()
    }
}

impl PreparedAgent<'_> {
    pub(super) fn describe(&self, test: &TestContext, data: &mut RunData) {
        data.tools = self.catalog.tools.clone();
        let below =
            self.with_subagents().into_iter().skip(1).flat_map(|below| below.catalog.tools.iter());
        data.tools_of_subagents = below.map(|tool| tool.name.clone()).collect();
        data.agent.tools_fingerprint =
            wording_fingerprint(&data.tools, self.for_cassette.offer.instructions.values(), test);
        data.agent.revisions = self
            .connections
            .iter()
            .map(|(name, connection)| (name.clone(), connection.revision()))
            .collect();
    }
}

/// Equal for tools that are described alike, in whatever folder and order.
fn wording_fingerprint<'a>(
    tools: &[ToolInfo],
    instructions: impl Iterator<Item = &'a String>,
    test: &TestContext,
) -> String {
    fn descriptions<'s>(schema: &'s Value, found: &mut Vec<&'s str>) {
        found.extend(schema["description"].as_str());
        let inner = schema.as_object().into_iter().flat_map(|fields| fields.values());
        inner.chain(json::items(schema)).for_each(|inner| descriptions(inner, found));
    }
    let of_tool = |tool: &ToolInfo| {
        let mut words = Vec::new();
        descriptions(&tool.input_schema, &mut words);
        words.sort_unstable();
        format!("{}\n{}\n{}", tool.name, tool.description, words.join("\n"))
    };
    let mut all: Vec<String> = tools.iter().map(of_tool).chain(instructions.cloned()).collect();
    all.sort_unstable();
    json::digest(&*test.placeholders.hide(&all.join("\n")))
}

/// One agent or sub-agent during a run. All of them share the run's budget.
pub(crate) struct AgentExecution<'a> {
    pub(crate) test: &'a TestContext,
    pub(crate) spec: &'a RunSpec,
    pub(crate) tracker: &'a BudgetTracker,
    pub(crate) prepared: &'a PreparedAgent<'a>,
    label: RunLabel,
    delegations: AtomicU32,
}

impl<'a> AgentExecution<'a> {
    pub(super) fn new(
        test: &'a TestContext,
        spec: &'a RunSpec,
        tracker: &'a BudgetTracker,
        prepared: &'a PreparedAgent<'a>,
        label: RunLabel,
    ) -> Self {
        Self { test, spec, tracker, prepared, label, delegations: AtomicU32::new(0) }
    }

    pub(crate) fn layers<'s>(&'s self, cursor: Option<TrackCursor<'s>>) -> Layers<'s> {
        Layers { test: self.test, spec: self.spec, prepared: self.prepared, nested: self, cursor }
    }

    /// The label of the next nested run.
    pub(crate) fn next_label(&self) -> RunLabel {
        [&self.label[..], &[self.delegations.fetch_add(1, Ordering::Relaxed) + 1]].concat()
    }

    pub(super) fn run<'s>(
        &'s self,
        recorder: &'s Recorder,
        opening: Opening,
    ) -> BoxFuture<'s, Result<Stop>> {
        Box::pin(async move {
            let PreparedAgent { agent, servers, catalog, .. } = self.prepared;
            let (mut system_prompt, history) =
                recorder.edit(|data| (data.agent.system_prompt.clone(), data.history.clone()));
            let (inherited, messages): (Vec<_>, Vec<_>) =
                history.shared().cloned().partition(|message| message.role() == "system");
            let omitted = history.iter().take(history.omitted());
            let omitted = omitted.filter(|message| message.role() != "system").count();
            for extra in inherited.iter().map(|message| message.content()) {
                if !system_prompt.contains(extra) {
                    system_prompt = format!("{system_prompt}\n\n{extra}").trim_start().to_owned();
                }
            }
            let whole_system_prompt = self.prepared.whole_system_prompt(&system_prompt);
            recorder.edit(|data| {
                data.agent.given_prompt =
                    (whole_system_prompt != system_prompt).then(|| system_prompt.clone());
                data.agent.system_prompt = whole_system_prompt.clone();
            });
            let mut request = Request {
                system_prompt: system_prompt.into(),
                tools: catalog.tools.clone(),
                output_schema: if let Role::Judge(schema) = &self.spec.role {
                    Some(schema.clone())
                } else {
                    None
                },
                ..Request::default()
            };
            for message in messages {
                request.push(message);
            }
            let cursor = self.test.cassette.cursor(
                &self.label,
                agent,
                &request,
                omitted,
                &opening,
                &self.prepared.for_cassette,
            )?;
            // A cassette keeps the additions with the tools, since they too are only an offer.
            request.system_prompt = whole_system_prompt.into();
            let layers = self.layers(cursor);
            let (responder, dispatcher) = (&layers, &layers);
            AgentLoop {
                agent,
                servers,
                catalog: catalog.clone(),
                request,
                responder,
                dispatcher,
                recorder,
                tracker: self.tracker,
            }
            .run(opening)
            .await
        })
    }

    /// A nested run, so that cassettes, faults and limits apply to it.
    async fn run_sampling(
        &self,
        model: &AnyModel,
        request: SamplingRequest,
        recorder: &Recorder,
    ) -> Result<Run> {
        let mut agent = Agent::new(model.clone().limited_to(request.max_tokens))
            .name(format!("{} (sampling)", request.server))
            .max_turns(1);
        agent.system_prompt = request.system_prompt.clone();
        let prepared = PreparedAgent::start(&agent, self.prepared.context).await?;
        let (earlier, prompt) = Message::split_prompt(request.messages.clone());
        let data = RunData {
            history: earlier.into(),
            sampled: true,
            sampling_request: Some(request),
            ..blank_run(self.test, &agent)
        };
        let child = recorder.start_child(data);
        let execution =
            AgentExecution::new(self.test, self.spec, self.tracker, &prepared, self.next_label());
        let end = execution.run(&child, Opening::Prompt(Box::new(prompt))).await?;
        Ok(recorder.end_child(&child, end.reason, end.error))
    }

    async fn delegate(&self, name: &str, call: &Call, recorder: &Recorder) -> Result<ToolOutput> {
        let Some(prepared) =
            self.prepared.subagents.iter().find(|prepared| prepared.agent.label() == name)
        else {
            return Err(Error::config(format!("there is no sub-agent named {name:?}")));
        };
        let mut data = blank_run(self.test, prepared.agent);
        prepared.describe(self.test, &mut data);
        let task = Message::user(call.arguments.get("task").map(json::plain).unwrap_or_default());
        let execution =
            AgentExecution::new(self.test, self.spec, self.tracker, prepared, self.next_label());
        let child = recorder.start_child(data);
        let end = execution.run(&child, Opening::Prompt(Box::new(task))).await?;
        if end.reason == StopReason::ConfirmationRequired {
            return Err(Error::config(format!("the agent {name:?} {SUBAGENT_CANNOT_ASK}")));
        }
        let run = recorder.end_child(&child, end.reason, end.error.clone());
        Ok(match end.error {
            Some(error) => ToolOutput::error(format!(
                "the agent {name:?} did not finish ({}): {error}",
                end.reason
            )),
            None => ToolOutput::text(run.final_response()),
        })
    }
}

impl NestedRuns for AgentExecution<'_> {
    fn sample<'a>(
        &'a self,
        model: &'a AnyModel,
        request: SamplingRequest,
        recorder: &'a Recorder,
    ) -> BoxFuture<'a, Result<Run>> {
        Box::pin(self.run_sampling(model, request, recorder))
    }

    fn call_subagent<'a>(
        &'a self,
        name: &'a str,
        call: &'a Call,
        recorder: &'a Recorder,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(self.delegate(name, call, recorder))
    }
}
