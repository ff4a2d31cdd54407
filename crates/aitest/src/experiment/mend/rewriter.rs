//! What the rewriting model is shown and asked. It is given only records of the search half.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::wording::Wording;
use crate::Result;
use crate::experiment::command::{Records, verdict_of};
use crate::judge::{JudgeQuestion, data, object_of, string};
use crate::record::{ErrorCode, Run, Source};
use crate::results::TestRecord;
use crate::settings::Variant;
use crate::support::json::{self, items, text};
use crate::support::text::{brief, cut, regex};

const ROLE: &str =
    "You improve the wording of an AI agent's tools, so that a model uses them rightly.";
const TASK: &str = "Find what in the wording led the model astray, and make a few small edits that would help with any task of the kind. \
Each edit gives the whole new description of one target. Say what a tool does and when to use it in place of another. Claim nothing that \
the runs do not show. Copy no name, number or phrase from a task. Leave alone what works. In explanation, give the cause briefly.";
const FAILURES_SHOWN: usize = 12;
const PASSES_SHOWN: usize = 12;
/// Strict structured output takes no more values than this.
const MOST_TARGETS: usize = 500;

/// Why no wording can mend this failure, if none can.
pub(super) fn unmendable(test: &TestRecord) -> Option<String> {
    let calls = test.runs.iter().flat_map(Run::with_subagents).flat_map(|run| run.all_tool_calls());
    calls.filter(|call| call.source != Source::Fault && call.schema_errors.is_empty()).find_map(|call| {
        let error = call.error.as_deref().unwrap_or_default();
        let is_crash = regex!(r"(?i)traceback|panicked|internal (server )?error|\b(Attribute|Name|Runtime|Reference|ZeroDivision|Type)Error\b|cannot read properties|object has no attribute|division by zero").is_match(error);
        let what = match call.error_code {
            Some(ErrorCode::ServerExited) => "ends its server",
            Some(ErrorCode::Timeout) => "times out",
            Some(ErrorCode::ToolError) if is_crash => "crashes",
            _ if !call.output_errors.is_empty() => "breaks its output schema",
            _ => return None,
        };
        Some(format!("{} {what}: {}", brief(&call.name, 80), brief(call.output_errors.first().map_or(error, |broken| broken), 200)))
    })
}

pub(super) fn mendable(records: &Records) -> impl Iterator<Item = &TestRecord> {
    records.values().filter(|test| verdict_of(test) == Some(false) && unmendable(test).is_none())
}

/// `earlier` has a line on each candidate that was dropped. `number` picks which failures are shown.
pub(super) fn question(
    wording: &Wording,
    best: &Variant,
    records: &Records,
    earlier: &[String],
    number: usize,
) -> Result<JudgeQuestion<Value>> {
    let texts = wording.texts.iter().map(|(target, text)| {
        format!("{target}: {}", json::write(target.text_in(best).unwrap_or(text)))
    });
    let schemas = wording
        .tools
        .values()
        .map(|tool| format!("{}: {}", tool.name, cut(&json::write(&tool.input_schema), 1_500)));
    let mut message = data(
        "Each target, with its description now",
        &cut(&Vec::from_iter(texts).join("\n"), 200_000),
    )?;
    message += &data("The tools' parameters", &cut(&Vec::from_iter(schemas).join("\n"), 50_000))?;
    let failures = Vec::from_iter(mendable(records));
    let shown = failures
        .iter()
        .cycle()
        .skip((number - 1) * FAILURES_SHOWN)
        .take(FAILURES_SHOWN.min(failures.len()));
    let failure = |test: &&TestRecord| {
        let check = test
            .ending
            .error
            .as_deref()
            .unwrap_or_default()
            .split("\n\n")
            .next()
            .unwrap_or_default();
        let transcript = test.subject().map(Run::to_string).unwrap_or_default();
        format!(
            "{}\n{}",
            cut(check, 800),
            cut(transcript.split_once('\n').map_or("", |(_headline, steps)| steps), 2_500)
        )
    };
    message += &data(
        "Runs that failed, each after its failed check",
        &Vec::from_iter(shown.map(failure)).join("\n\n"),
    )?;
    let mut confusions = BTreeMap::<_, usize>::new();
    for run in failures.iter().filter_map(|test| test.subject()) {
        if let Some((expected, called)) =
            run.0.missed_tool.lock().clone().zip(run.all_tool_calls().first())
        {
            *confusions.entry((called.name.clone(), expected)).or_default() += 1;
        }
    }
    let confusions = confusions
        .iter()
        .map(|((called, expected), times)| format!("{called} in place of {expected}: {times}"));
    let passed = records
        .values()
        .filter(|test| verdict_of(test) == Some(true))
        .filter_map(|test| test.subject())
        .take(PASSES_SHOWN)
        .map(|run| {
            let calls =
                Vec::from_iter(run.all_tool_calls().iter().map(|call| call.signature())).join(", ");
            format!("{} -> {}", brief(run.prompt().unwrap_or_default(), 300), brief(&calls, 400))
        });
    let lists = [
        ("Tools that were confused", Vec::from_iter(confusions)),
        ("Runs that passed, and must not break", passed.collect()),
        ("Edits that were tried and dropped", earlier.to_vec()),
    ];
    for (title, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
        message += &data(title, &lines.join("\n"))?;
    }
    let schema = |target| {
        object_of([
            ("explanation", string()),
            (
                "edits",
                json!({"type": "array", "items": object_of([("target", target), ("description", string())])}),
            ),
        ])
    };
    let targets = Vec::from_iter(wording.texts.keys().map(ToString::to_string));
    let listed = if targets.len() > MOST_TARGETS {
        string()
    } else {
        json!({"type": "string", "enum": targets})
    };
    let mut question = JudgeQuestion::open(ROLE, message + TASK, schema(listed));
    question.accepted = Some(schema(string()));
    Ok(question)
}

/// `best` with the edits of `answer`. One that names nothing is dropped alone.
pub(super) fn candidate(answer: &Value, wording: &Wording, best: &Variant) -> Variant {
    let mut candidate = best.clone();
    for edit in items(&answer["edits"]) {
        let new = text(&edit["description"]).trim();
        let target = wording.texts.iter().find(|(target, _)| edit["target"] == target.to_string());
        if let Some((target, _)) = target
            .filter(|(target, old)| !new.is_empty() && new != target.text_in(best).unwrap_or(old))
        {
            target.set(&mut candidate, new.into());
        }
    }
    candidate
}
