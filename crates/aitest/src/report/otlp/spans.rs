//! One trace for each test, or for each of its trials: its runs, their requests and calls, and its checks.

use std::collections::HashMap;

use jiff::Timestamp;
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::attributes::{self, as_json, bounded};
use super::content;
use crate::record::{
    AgentInfo, Assertion, Attempt, Call, EventKind, Message, Run, StopReason, ToolOutput,
    ToolResult,
};
use crate::results::{Outcome, Suite, TestRecord};
use crate::support::{duration, json};

/// The spans of each trace, made one trace at a time.
pub(super) fn traces(suite: &Suite, with_content: bool) -> impl Iterator<Item = Vec<Span>> {
    let mut clock = nanoseconds(suite.timestamp);
    let attempts =
        suite.tests.iter().flat_map(TestAttempt::all).filter(|attempt| !attempt.runs.is_empty());
    attempts.map(move |attempt| {
        let started = attempt.runs[0].0.started_at.map_or(clock, nanoseconds);
        // Sending a report twice then gives the same traces, and not copies.
        let id = Sha256::digest(json!([attempt.test.name, attempt.trial, started]).to_string());
        let mut trace = Trace { id: id[..16].to_vec(), spans: Vec::new(), with_content };
        trace.add_test(&attempt, &suite.name, &mut clock);
        trace.spans
    })
}

/// A trial, or a test that has none.
struct TestAttempt<'a> {
    test: &'a TestRecord,
    /// From 1.
    trial: Option<usize>,
    outcome: Outcome,
    error: Option<&'a str>,
    runs: Vec<&'a Run>,
    judge_runs: Vec<&'a Run>,
    verdicts: Vec<&'a Assertion>,
}

impl<'a> TestAttempt<'a> {
    fn all(test: &'a TestRecord) -> Vec<Self> {
        fn chosen<'a, T>(all: &'a [T], places: Option<&Vec<usize>>) -> Vec<&'a T> {
            match places {
                Some(places) => places.iter().filter_map(|place| all.get(*place)).collect(),
                None => all.iter().collect(),
            }
        }
        let samples = test.samples().into_iter().enumerate().map(|(place, sample)| {
            let trial = test.trials.get(place);
            Self {
                test,
                trial: trial.map(|_| place + 1),
                outcome: sample.outcome,
                error: sample.error,
                runs: sample.runs,
                judge_runs: chosen(&test.judge_runs, trial.map(|trial| &trial.judge_runs)),
                verdicts: chosen(&test.verdicts, trial.map(|trial| &trial.verdicts)),
            }
        });
        samples.collect()
    }
}

/// A span is named by its index in `spans`.
struct Trace {
    id: Vec<u8>,
    spans: Vec<Span>,
    with_content: bool,
}

/// A call whose result has not come yet.
struct OpenCall<'a> {
    call: &'a Call,
    server: Option<&'a String>,
    started: Option<u64>,
}

impl Trace {
    /// `clock` places the runs that were stored with no time, each after the one before.
    fn add_test(&mut self, attempt: &TestAttempt, suite: &str, clock: &mut u64) {
        let TestAttempt { test, outcome, .. } = attempt;
        let passed = [(Outcome::Passed, true), (Outcome::Failed, false)];
        let passed = passed
            .into_iter()
            .find_map(|(decided, passed)| (decided == *outcome).then_some(passed));
        let fields = json!({
            "test.suite.name": suite,
            "test.case.name": test.name,
            "test.case.result.status": passed.map(label),
            "aitest.outcome": outcome,
            "aitest.trial": attempt.trial,
            "aitest.estimated_times": attempt.runs[0].0.started_at.is_none().then_some(true),
        });
        let root = self.add(None, test.name.clone(), SpanKind::Internal, (0, 0), fields);
        let subject = Run::subjects(attempt.runs.clone()).pop();
        let mut judged = root;
        for run in attempt.runs.iter().chain(&attempt.judge_runs) {
            let span = self.add_run(
                run,
                root,
                run.0.started_at.map_or(*clock, nanoseconds),
                test.session.as_deref(),
            );
            *clock = self.spans[span].end_time_unix_nano;
            if subject.is_some_and(|subject| std::ptr::eq(subject, *run)) {
                judged = span;
            }
        }
        let start = self.spans[1..].iter().map(|span| span.start_time_unix_nano).min();
        let end = self.spans[1..].iter().map(|span| span.end_time_unix_nano).max();
        self.spans[root].start_time_unix_nano = start.unwrap_or_default();
        self.spans[root].end_time_unix_nano = end.unwrap_or_default();
        attempt.verdicts.iter().for_each(|verdict| self.add_check(judged, verdict));
        if let Some(passed) = passed {
            self.add_evaluation(root, "test", passed, None, attempt.error);
        }
        if !matches!(outcome, Outcome::Passed | Outcome::Skipped) {
            self.fail(root, json::text(&json::value(outcome)), attempt.error);
        }
    }

    fn add_run(&mut self, run: &Run, parent: usize, start: u64, session: Option<&str>) -> usize {
        let agent = &run.0.agent;
        let fields = json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent.name,
            "gen_ai.provider.name": provider(agent),
            "gen_ai.request.model": model(agent),
            "gen_ai.conversation.id": session,
            "aitest.source": run.source(),
            "aitest.stop_reason": run.ended_as(),
            "aitest.host.name": agent.host.as_ref().map(|host| &host.name),
            "aitest.host.version": agent.host.as_ref().map(|host| &host.version),
            "aitest.variant": agent.variant.as_ref().map(|variant| &variant.name),
        });
        let times = (start, after(start, run.0.duration_ms));
        let span = self.add(
            Some(parent),
            format!("invoke_agent {}", agent.name),
            SpanKind::Internal,
            times,
            fields,
        );
        self.add_content(span, || {
            let prompt = run.prompt().map(Message::user);
            json!({
                "gen_ai.system_instructions": Some(&agent.system_prompt).filter(|words| !words.is_empty()).map(|words| as_json(content::text_parts(words).into())),
                "gen_ai.input.messages": prompt.map(|prompt| as_json(json!([content::input(&prompt)]))),
                "gen_ai.output.messages": run.replies().last().map(|reply| as_json(content::output(reply))),
            })
        });
        self.add_events(run, span, start, session);
        run.assertions().iter().for_each(|check| self.add_check(span, check));
        if !run.is_success() && run.ended_as() != StopReason::ConfirmationRequired {
            self.fail(span, &run.ended_as().to_string(), run.failure());
        }
        span
    }

    fn add_events(&mut self, run: &Run, span: usize, start: u64, session: Option<&str>) {
        let mut open: HashMap<&str, OpenCall> = HashMap::new();
        // A request carries only what is new, so that a trace grows no faster than its conversation.
        let mut unsent: Vec<Message> = Vec::new();
        let mut delegated: Vec<usize> = Vec::new();
        for event in &run.0.events {
            let (at, began) = (after(start, event.at_ms), |ms: f64| after(start, event.at_ms - ms));
            match &event.kind {
                EventKind::User { message } => unsent.push(message.clone()),
                EventKind::Model(attempt) => {
                    self.add_request(
                        &run.0.agent,
                        attempt,
                        span,
                        (began(attempt.duration_ms), at),
                        &unsent,
                    );
                    unsent.retain(|_| attempt.reply.is_none());
                    delegated.clear();
                }
                EventKind::ToolRequested { call, server, .. } => {
                    open.insert(
                        &call.id,
                        OpenCall { call, server: server.as_ref(), started: None },
                    );
                }
                EventKind::ToolStarted { id } => {
                    open.entry(id).and_modify(|call| call.started = Some(at));
                }
                EventKind::Clarification { asked, reasoning, .. } => {
                    self.add_evaluation(span, "no_clarification", !asked, None, Some(reasoning));
                }
                EventKind::Subagent { run } => {
                    delegated.push(self.add_run(run, span, began(run.0.duration_ms), session));
                }
                EventKind::ToolFinished { id, output } => {
                    let Some(call) = open.remove(id.as_str()) else { continue };
                    unsent.push(Message::Tool(ToolResult::new(call.call, output)));
                    let tool = self.add_call(run, &call, output, span, at);
                    // A sub-agent's run comes just before the result of the call that it answers.
                    for below in delegated.drain(..) {
                        self.spans[below].parent_span_id = self.spans[tool].span_id.clone();
                    }
                }
                _ => {}
            }
        }
    }

    fn add_request(
        &mut self,
        agent: &AgentInfo,
        attempt: &Attempt,
        parent: usize,
        times: (u64, u64),
        unsent: &[Message],
    ) {
        let usage = attempt
            .reply
            .as_ref()
            .map_or_else(|| attempt.failure.as_ref()?.usage, |reply| reply.usage);
        let any = |count: u64| (count > 0).then_some(count);
        let fields = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider(agent),
            "gen_ai.request.model": model(agent),
            "gen_ai.response.finish_reasons": attempt.reply.as_ref().map(|reply| [content::finish_reason(reply)]),
            "gen_ai.usage.input_tokens": usage.map(|usage| usage.prompt()),
            "gen_ai.usage.output_tokens": usage.map(|usage| usage.output),
            "gen_ai.usage.cache_read.input_tokens": usage.and_then(|usage| any(usage.cache_read)),
            "gen_ai.usage.cache_write.input_tokens": usage.and_then(|usage| any(usage.cache_write)),
            "gen_ai.usage.reasoning.output_tokens": usage.and_then(|usage| any(usage.reasoning)),
            "aitest.source": attempt.source,
            "aitest.cost_usd": attempt.cost_usd,
        });
        let span = self.add(
            Some(parent),
            format!("chat {}", model(agent)),
            SpanKind::Client,
            times,
            fields,
        );
        self.add_content(span, || {
            json!({
                "gen_ai.input.messages": as_json(unsent.iter().map(content::input).collect()),
                "gen_ai.output.messages": attempt.reply.as_ref().map(|reply| as_json(content::output(reply))),
            })
        });
        if let Some(failure) = &attempt.failure {
            let kind = failure.status.map_or("_OTHER".into(), |status| status.to_string());
            self.fail(span, &kind, Some(&failure.message));
        }
    }

    fn add_call(
        &mut self,
        run: &Run,
        open: &OpenCall,
        output: &ToolOutput,
        parent: usize,
        end: u64,
    ) -> usize {
        let OpenCall { call, server, started } = open;
        let revision = server.and_then(|server| run.0.agent.revisions.get(server));
        let tool = run.0.tools.iter().find(|tool| tool.name == call.name);
        let over_mcp =
            revision.filter(|_| !output.not_run && !tool.is_some_and(|tool| tool.built_in));
        let fields = json!({
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.type": "function",
            "mcp.method.name": over_mcp.map(|_| "tools/call"),
            "mcp.protocol.version": over_mcp.filter(|revision| !revision.is_empty()),
            "aitest.server": server,
            "aitest.source": output.source,
            "aitest.executed": !output.not_run,
        });
        let name = format!("execute_tool {}", call.name);
        let span =
            self.add(Some(parent), name, SpanKind::Internal, (started.unwrap_or(end), end), fields);
        self.add_content(span, || {
            json!({
                "gen_ai.tool.description": tool.map(|tool| bounded(&tool.description)),
                "gen_ai.tool.call.arguments": as_json(content::arguments(call)),
                "gen_ai.tool.call.result": output.error.is_none().then(|| bounded(&output.as_text()).into_owned()),
            })
        });
        if let Some(code) = output.error {
            self.fail(span, &code.to_string(), Some(&output.as_text()));
        }
        span
    }

    fn add_check(&mut self, span: usize, check: &Assertion) {
        let score = ["score", "weighted_score"].iter().find_map(|key| check.details[key].as_f64());
        self.add_evaluation(span, &check.kind, check.passed, score, Some(&check.message));
    }

    /// An explanation quotes arguments and answers, so it counts as content.
    fn add_evaluation(
        &mut self,
        span: usize,
        name: &str,
        passed: bool,
        score: Option<f64>,
        why: Option<&str>,
    ) {
        let fields = json!({
            "gen_ai.evaluation.name": name,
            "gen_ai.evaluation.score.value": score.unwrap_or(passed.into()),
            "gen_ai.evaluation.score.label": score.is_none().then(|| label(passed)),
            "gen_ai.evaluation.explanation": why.filter(|_| self.with_content).map(bounded),
        });
        let span = &mut self.spans[span];
        span.events.push(Event {
            time_unix_nano: span.end_time_unix_nano,
            name: "gen_ai.evaluation.result".into(),
            attributes: attributes::of(fields),
            ..Event::default()
        });
    }

    fn add(
        &mut self,
        parent: Option<usize>,
        name: String,
        kind: SpanKind,
        (start, end): (u64, u64),
        fields: Value,
    ) -> usize {
        let place = self.spans.len();
        let id = Sha256::new().chain_update(&self.id).chain_update(place.to_string()).finalize();
        self.spans.push(Span {
            trace_id: self.id.clone(),
            span_id: id[..8].to_vec(),
            parent_span_id: parent
                .map(|parent| self.spans[parent].span_id.clone())
                .unwrap_or_default(),
            name: bounded(&name).into_owned(),
            kind: kind.into(),
            start_time_unix_nano: start,
            end_time_unix_nano: end.max(start),
            attributes: attributes::of(fields),
            ..Span::default()
        });
        place
    }

    fn add_content(&mut self, span: usize, fields: impl FnOnce() -> Value) {
        if self.with_content {
            self.spans[span].attributes.extend(attributes::of(fields()));
        }
    }

    /// An error's message may quote a prompt or be a result, so it counts as content.
    fn fail(&mut self, span: usize, kind: &str, message: Option<&str>) {
        let message =
            bounded(message.filter(|_| self.with_content).unwrap_or_default()).into_owned();
        self.spans[span].attributes.extend(attributes::of(json!({"error.type": kind})));
        self.spans[span].status = Some(Status { message, code: StatusCode::Error.into() });
    }
}

fn label(passed: bool) -> &'static str {
    if passed { "pass" } else { "fail" }
}

/// The conventions' name, where they have one.
fn provider(agent: &AgentInfo) -> &str {
    match agent.model.split_once('/').map_or("aitest", |(prefix, _)| prefix) {
        "azure" => "azure.ai.openai",
        "bedrock" => "aws.bedrock",
        "gemini" => "gcp.gemini",
        "vertex_ai" => "gcp.vertex_ai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    }
}

fn model(agent: &AgentInfo) -> &str {
    agent.model.split_once('/').map_or(&agent.model, |(_, name)| name)
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or_default()
}

fn after(start: u64, ms: f64) -> u64 {
    start.saturating_add(duration::from_ms(ms).as_nanos().try_into().unwrap_or(u64::MAX))
}
