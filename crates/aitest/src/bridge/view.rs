//! Runs and model requests as a front end shows them to its user.

use serde::Serialize;
use serde_json::Value;

use super::handle::{Handles, Ref};
use super::readings::Reading;
use crate::record::summary::{self, CallView, TurnView};
use crate::record::{
    Assertion, Elicitation, HostInfo, Message, ProgramOutput, RateLimitStats, Request, Run,
    SkillInfo, Source, StopReason, ToolInfo,
};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RunView<'a> {
    turns: Vec<TurnView<'a>>,
    success: bool,
    error: Option<&'a str>,
    duration_ms: f64,
    token_usage: TokenUsage,
    cost_usd: f64,
    cost_known: bool,
    /// Whether its messages, which have to be asked for, are too many to keep a copy of for each turn.
    is_long: bool,
    /// The engine is to be told when the test reads one of these.
    watched: Vec<Reading>,
    session_context_count: usize,
    assertions: Vec<Assertion>,
    available_tools: Vec<&'a ToolInfo>,
    skill_info: Option<&'a SkillInfo>,
    effective_system_prompt: &'a str,
    clarification_stats: Option<ClarificationStats<'a>>,
    stop_reason: StopReason,
    source: Source,
    drifted: bool,
    pending: Vec<CallView<'a>>,
    subagent_invocations: Vec<SubagentInvocation<'a>>,
    agent_path: Vec<&'a str>,
    skills_used: Vec<&'a str>,
    injections: Vec<crate::record::Injection>,
    host: Option<&'a HostInfo>,
    files_changed: &'a [String],
    elicitations: Vec<&'a Elicitation>,
    rate_limit_stats: RateLimitStats,
    notes: Vec<&'a str>,
    #[serde(flatten)]
    program: Option<&'a ProgramOutput>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TokenUsage {
    prompt: u64,
    completion: u64,
    cached_tokens: u64,
    reasoning_tokens: u64,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ClarificationStats<'a> {
    count: usize,
    turn_indices: Vec<usize>,
    examples: Vec<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct SubagentInvocation<'a> {
    name: &'a str,
    status: &'static str,
    duration_ms: f64,
    run: Ref,
}

pub(super) fn of_run<'a>(run: &'a Run, handles: &mut Handles) -> RunView<'a> {
    let (turns, usage, cost) = (summary::of_turns(run), run.known_usage(), run.cost_usd());
    let clarification_stats = run.asked_for_clarification().map(|asked| match asked {
        true => ClarificationStats {
            count: 1,
            turn_indices: vec![turns.len().saturating_sub(1)],
            examples: vec![run.final_response()],
        },
        false => ClarificationStats::default(),
    });
    let invocations = run.subagent_invocations().into_iter().map(|below| SubagentInvocation {
        name: below.agent_name(),
        status: if below.is_success() { "completed" } else { "failed" },
        duration_ms: below.0.duration_ms,
        run: handles.add(below.clone()),
    });
    RunView {
        turns,
        success: run.is_success(),
        error: run.failure(),
        duration_ms: run.0.duration_ms,
        token_usage: TokenUsage {
            prompt: usage.prompt(),
            completion: usage.output,
            cached_tokens: usage.cache_read,
            reasoning_tokens: usage.reasoning,
        },
        cost_usd: cost.unwrap_or(0.0),
        cost_known: cost.is_some(),
        is_long: run.0.history.omitted() > 0,
        watched: Reading::ALL.into_iter().filter(|reading| reading.matters_for(run)).collect(),
        session_context_count: run.earlier_messages(),
        assertions: run.assertions(),
        available_tools: run.available_tools(),
        skill_info: run.0.agent.skill.as_ref(),
        effective_system_prompt: run.effective_system_prompt(),
        clarification_stats,
        stop_reason: run.ended_as(),
        source: run.source(),
        drifted: run.drifted(),
        pending: run.pending().iter().map(CallView::from).collect(),
        subagent_invocations: invocations.collect(),
        agent_path: run.agent_path(),
        skills_used: run.skills_used(),
        injections: run.injections(),
        host: run.host(),
        files_changed: run.files_changed(),
        elicitations: run.elicitations(),
        rate_limit_stats: run.rate_limit_stats(),
        notes: run.notes(),
        program: run.0.program.as_ref(),
    }
}

pub(super) fn messages(run: &Run) -> Vec<Value> {
    run.messages().iter().map(Message::to_openai).collect()
}

pub(super) fn errors(run: &Run) -> Vec<String> {
    run.note_ending_seen(true);
    let of_calls = run
        .all_tool_calls()
        .iter()
        .filter_map(|call| Some(format!("{}: {}", call.name, call.error.as_ref()?)));
    of_calls.chain(run.failure().map(str::to_owned)).collect()
}

/// What a script is asked.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RequestView {
    system_prompt: String,
    /// In the format of OpenAI's Chat Completions.
    messages: Vec<Value>,
    tools: Vec<ToolInfo>,
    output_schema: Option<Value>,
}

impl From<&Request> for RequestView {
    fn from(request: &Request) -> Self {
        Self {
            system_prompt: request.system_prompt().to_owned(),
            messages: request.messages().map(Message::to_openai).collect(),
            tools: request.tools().to_vec(),
            output_schema: request.output_schema().cloned(),
        }
    }
}
