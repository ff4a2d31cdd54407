//! A run as Python reads and rebuilds it.

use serde_json::{Value, json};

use super::fields::Fields;
use crate::record::{Message, Run, RunData, store, summary};
use crate::report::FORMAT;
use crate::support::json;
use crate::{Error, Result};

/// All that an `AgentResult` holds.
pub fn view(run: &Run) -> String {
    let usage = run.token_usage();
    let clarification = run.clarification().map(|(asked, level)| {
        let last_turn = asked.then(|| run.turns().len().saturating_sub(1));
        json!({
            "level": level,
            "count": usize::from(asked),
            "turn_indices": Vec::from_iter(last_turn),
            "examples": Vec::from_iter(asked.then(|| run.final_response())),
        })
    });
    let failed_calls = run
        .all_tool_calls()
        .iter()
        .filter_map(|call| Some(format!("{}: {}", call.name, call.error.as_ref()?)));
    let mut view = summary::of_run(run);
    let more = json!({
        "cached_tokens": usage.cache_read,
        "reasoning_tokens": usage.reasoning,
        "pending": run.pending().iter().map(summary::of_call).collect::<Value>(),
        "messages": run.messages().iter().map(Message::to_openai).collect::<Value>(),
        "session_context_count": run.0.history.len(),
        "available_tools": run.available_tools(),
        "skill_info": run.0.agent.skill,
        "effective_system_prompt": run.effective_system_prompt(),
        "clarification": clarification,
        "notes": run.notes(),
        "elicitations": run.elicitations(),
        "files_changed": run.files_changed(),
        "agent_path": run.agent_path(),
        "errors": failed_calls.chain(run.error().map(str::to_owned)).collect::<Value>(),
    });
    if let (Value::Object(view), Value::Object(more)) = (&mut view, more) {
        view.extend(more);
    }
    view.to_string()
}

/// The checks made on the run so far.
pub fn assertions(run: &Run) -> String {
    json::value(&run.assertions()).to_string()
}

/// The run on one line.
pub fn headline(run: &Run) -> String {
    run.headline()
}

/// The run as text that [`from_stored`] reads.
pub fn stored(run: &Run) -> String {
    store::write(run, FORMAT).to_string()
}

/// The reverse of [`stored`].
pub fn from_stored(text: &str) -> Result<Run> {
    store::parse(text)
        .and_then(|stored| store::read(stored, FORMAT))
        .map_err(|problem| Error::config(format!("the stored result cannot be read: {problem}")))
}

/// A run from the fields of an `AgentResult` that was built by hand.
pub fn from_summary(fields: &str) -> Result<Run> {
    let mut data = RunData::default();
    (data.agent.name, data.agent.model) = ("agent".into(), "built by hand".into());
    Ok(Fields::parse("AgentResult", fields)?.rest::<summary::Summary>()?.into_run(data))
}

/// How often the model asked for `tool`.
pub fn call_count(run: &Run, tool: &str) -> Result<usize> {
    run.count_calls(tool)
}

/// The places of the calls to `tool` among the finished calls.
pub fn calls_to(run: &Run, tool: &str) -> Result<Vec<usize>> {
    run.count_calls(tool)?;
    Ok(run
        .all_tool_calls()
        .iter()
        .enumerate()
        .filter(|(_, call)| call.name == tool)
        .map(|(place, _)| place)
        .collect())
}
