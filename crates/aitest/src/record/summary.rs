//! A run in the shape of Python's `AgentResult`, which is also the shape that the JSON report shows.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::attempt::Attempt;
use super::call::ToolCall;
use super::decision::ClarificationLevel;
use super::details::{Assertion, ProgramOutput, SkillInfo};
use super::message::{Call, Message, Reply};
use super::run::{Event, EventKind, Run, RunData};
use super::source::Source;
use super::stop_reason::StopReason;
use super::tool::{Content, ErrorCode, Image, ToolInfo, ToolOutput};
use super::usage::Usage;
use crate::support::duration;
use crate::support::json::{self, Object};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct CallView<'a> {
    id: &'a str,
    name: &'a str,
    server: Option<&'a str>,
    arguments: &'a Object,
    raw_arguments: Option<&'a str>,
    schema_errors: &'a [String],
    output_errors: &'a [String],
    result: Option<&'a str>,
    shown: Option<&'a str>,
    value: Option<&'a Value>,
    images: &'a [Image],
    error: Option<&'a str>,
    error_code: Option<ErrorCode>,
    executed: bool,
    duration_ms: Option<f64>,
    source: Source,
}

impl<'a> From<&'a ToolCall> for CallView<'a> {
    fn from(call: &'a ToolCall) -> Self {
        Self {
            id: &call.id,
            name: &call.name,
            server: call.server.as_deref(),
            arguments: &call.arguments,
            raw_arguments: call.raw_arguments.as_deref(),
            schema_errors: &call.schema_errors,
            output_errors: &call.output_errors,
            result: call.result.as_deref(),
            shown: call.shown.as_deref(),
            value: call.value.as_ref(),
            images: &call.images,
            error: call.error.as_deref(),
            error_code: call.error_code,
            executed: call.executed,
            duration_ms: call.duration.map(duration::to_ms),
            source: call.source,
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct TurnView<'a> {
    role: &'static str,
    content: &'a str,
    tool_calls: Vec<CallView<'a>>,
}

pub(crate) fn of_call(call: &ToolCall) -> Value {
    json::value(&CallView::from(call))
}

pub(crate) fn of_turns(run: &Run) -> Vec<TurnView<'_>> {
    let turns = run.borrowed_turns().into_iter().map(|(role, content, calls)| TurnView {
        role,
        content,
        tool_calls: calls.iter().map(CallView::from).collect(),
    });
    turns.collect()
}

pub(crate) fn of_run(run: &Run) -> Value {
    let usage = run.known_usage();
    let mut summary = json!({
        "agent_name": run.agent_name(),
        "model": run.0.agent.model,
        "source": run.source(),
        "success": run.is_success(),
        "stop_reason": run.ended_as(),
        "error": run.failure(),
        "duration_ms": run.0.duration_ms,
        "token_usage": {"prompt": usage.prompt(), "completion": usage.output},
        "cost_usd": run.cost_usd(),
        "cost_known": run.cost_usd().is_some(),
        "rate_limit_stats": run.rate_limit_stats(),
        "turns": of_turns(run),
        "final_response": run.final_response(),
        "tools_called": run.tool_names_in_order(),
    });
    if run.drifted() {
        summary["drifted"] = true.into();
    }
    if let (Value::Object(summary), Value::Object(program)) = (&mut summary, json!(run.0.program)) {
        summary.extend(program);
    }
    summary
}

impl Run {
    pub(crate) fn tool_names_in_order(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.all_tool_calls()
            .iter()
            .map(|call| &*call.name)
            .filter(|name| seen.insert(*name))
            .collect()
    }
}

/// A result that was not made by the engine: built by hand, or stored by pytest-aitest 0.5.7.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct Summary {
    turns: Option<Vec<SummaryTurn>>,
    pending: Option<Vec<SummaryCall>>,
    success: Option<bool>,
    stop_reason: Option<StopReason>,
    error: Option<String>,
    duration_ms: Option<f64>,
    token_usage: Option<Object>,
    cost_usd: Option<f64>,
    cost_known: Option<bool>,
    available_tools: Option<Vec<ToolInfo>>,
    skill_info: Option<SkillInfo>,
    effective_system_prompt: Option<String>,
    assertions: Option<Vec<Assertion>>,
    clarification_stats: Option<Object>,
    #[serde(flatten)]
    program: ProgramOutput,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
struct SummaryTurn {
    role: Option<String>,
    content: Option<String>,
    tool_calls: Option<Vec<SummaryCall>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct SummaryCall {
    id: Option<String>,
    name: Option<String>,
    server: Option<String>,
    arguments: Option<Object>,
    result: Option<String>,
    value: Option<Value>,
    error: Option<String>,
    error_code: Option<ErrorCode>,
    schema_errors: Option<Vec<String>>,
    output_errors: Option<Vec<String>>,
    executed: Option<bool>,
    duration_ms: Option<f64>,
    image_content: Option<String>,
    image_media_type: Option<String>,
}

impl SummaryCall {
    pub(crate) fn call(&self) -> Call {
        Call {
            id: self.id.clone().unwrap_or_default(),
            name: self.name.clone().unwrap_or_default(),
            arguments: self.arguments.clone().unwrap_or_default(),
            malformed: None,
        }
    }

    fn output(self) -> ToolOutput {
        let error = self.error_code.or(self.error.as_ref().map(|_| ErrorCode::ToolError));
        let error_summary = self.error.clone().filter(|_| self.result.is_some());
        let media_type = self.image_media_type.as_deref().unwrap_or("image/png");
        let image = self.image_content.and_then(|data| Image::from_base64(&data, media_type));
        let mut output = ToolOutput::text(self.result.or(self.error).unwrap_or_default());
        output.content.extend(image.map(Content::Image));
        ToolOutput {
            error,
            error_summary,
            value: self.value,
            output_errors: self.output_errors.unwrap_or_default(),
            not_run: self.executed == Some(false),
            ..output
        }
    }
}

impl Summary {
    pub(crate) fn into_run(self, mut data: RunData) -> Run {
        let tokens = |key| self.token_usage.as_ref()?.get(key)?.as_f64().map(|count| count as u64);
        let usage = Usage::new(tokens("prompt").unwrap_or(0), tokens("completion").unwrap_or(0));
        // 0.5.7 wrote zero for a price that it did not know.
        let unpriced = self.cost_usd.unwrap_or(0.0) == 0.0 && usage.total() > 0;
        let cost = self.cost_known.unwrap_or(!unpriced).then_some(self.cost_usd.unwrap_or(0.0));
        // Only the totals are known, so the first reply carries them.
        let mut totals = Some((usage, cost));
        let mut at_ms = 0.0;
        let requested = |given: &SummaryCall, call| EventKind::ToolRequested {
            call,
            server: given.server.clone(),
            schema_errors: given.schema_errors.clone().unwrap_or_default(),
        };
        for (index, turn) in self.turns.unwrap_or_default().into_iter().enumerate() {
            let words = turn.content.unwrap_or_default();
            let mut push = |at_ms, kind| data.events.push(Event { at_ms, kind });
            match turn.role.as_deref() {
                Some("user") => push(at_ms, EventKind::User { message: Message::user(words) }),
                Some("system" | "tool") => {}
                _ => {
                    let given = turn.tool_calls.unwrap_or_default();
                    let mut calls: Vec<Call> = given.iter().map(SummaryCall::call).collect();
                    for (place, call) in
                        calls.iter_mut().enumerate().filter(|(_, c)| c.id.is_empty())
                    {
                        call.id = format!("call_{index}_{place}");
                    }
                    let (usage, cost) = totals.take().unwrap_or((Usage::default(), Some(0.0)));
                    let reply = Reply { calls: calls.clone(), ..Reply::new(words).usage(usage) };
                    push(at_ms, EventKind::Model(Attempt::replied(Source::Live, reply, cost)));
                    for (given, call) in given.into_iter().zip(calls) {
                        let id = call.id.clone();
                        push(at_ms, requested(&given, call));
                        if let Some(took) = given.duration_ms {
                            push(at_ms, EventKind::ToolStarted { id: id.clone() });
                            at_ms += took;
                        }
                        push(at_ms, EventKind::ToolFinished { id, output: given.output() });
                    }
                }
            }
        }
        for given in self.pending.unwrap_or_default() {
            data.events.push(Event { at_ms, kind: requested(&given, given.call()) });
        }
        if let Some(stats) = self.clarification_stats {
            let asked = stats.get("count").and_then(Value::as_f64).is_some_and(|count| count > 0.0);
            let kind = EventKind::Clarification {
                asked,
                level: ClarificationLevel::Info,
                reasoning: String::new(),
            };
            data.events.push(Event { at_ms, kind });
        }
        data.assertions = self.assertions.unwrap_or_default().into();
        let success = self.success.unwrap_or(self.error.is_none());
        let otherwise = if success { StopReason::Done } else { StopReason::ModelError };
        data.stop_reason = self.stop_reason.filter(|_| !success).unwrap_or(otherwise);
        data.error = (!success).then(|| self.error.unwrap_or_else(|| "the run failed".into()));
        data.duration_ms = self.duration_ms.unwrap_or(0.0);
        data.program = Some(self.program).filter(|program| *program != ProgramOutput::default());
        data.tools = self.available_tools.unwrap_or_default().into();
        data.agent.system_prompt = self.effective_system_prompt.unwrap_or_default();
        data.agent.skill = self.skill_info.or(data.agent.skill);
        Run(std::sync::Arc::new(data))
    }
}
