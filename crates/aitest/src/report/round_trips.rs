//! Whatever is written to a journal or a JSON report is read back the same.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::analysis::Analysis;
use crate::record::{
    AgentInfo, Attempt, Call, Decision, Event, EventKind, Failure, Image, Message, Reply, Run,
    RunData, Source, StopReason, ToolInfo, ToolOutput, Usage, call,
};
use crate::results::{Comparison, Ending, Outcome, Suite, TestRecord, journal, layout};
use crate::support::arbitrary::{any_json, any_text, for_all};

fn step(kind: u8, words: String, data: Value, number: u32) -> Vec<EventKind> {
    let image = Image::new(words.as_bytes(), "image/png");
    let output = match kind {
        0 => {
            let message = Message::User { text: words, images: vec![image] };
            return vec![EventKind::User { message }];
        }
        1 => {
            let failed = Attempt::failed(Source::Live, Failure::transient(words.clone()));
            return vec![EventKind::Model(failed), EventKind::Note { text: words }];
        }
        2 => ToolOutput::error(words.clone()),
        _ => ToolOutput::json(json!([data])).image(image),
    };
    let id = format!("call_{number}");
    let asked = Call { id: id.clone(), ..call("echo", json!({"data": data})) };
    let reply = Reply::new(words).call(asked.clone()).usage(Usage::new(u64::from(number), 7));
    vec![
        EventKind::Model(Attempt::replied(Source::Live, reply, Some(f64::from(number) / 3e9))),
        EventKind::ToolRequested { call: asked, server: None, schema_errors: Vec::new() },
        EventKind::Policy { id: id.clone(), decision: Decision::Allow },
        EventKind::ToolStarted { id: id.clone() },
        EventKind::ToolFinished { id, output },
    ]
}

fn run_of(name: String, kinds: Vec<EventKind>) -> Run {
    let events = kinds
        .into_iter()
        .enumerate()
        .map(|(index, kind)| Event { at_ms: index as f64 / 7.0, kind });
    Run(Arc::new(RunData {
        tools: vec![ToolInfo::new("echo", name.clone(), json!({"type": "object"}))].into(),
        agent: AgentInfo { name, ..AgentInfo::default() },
        events: events.collect(),
        stop_reason: StopReason::Done,
        ..RunData::default()
    }))
}

fn any_run() -> impl Strategy<Value = Run> {
    let steps = vec((0..4_u8, any_text(), any_json(), any::<u32>()), 0..4);
    (any_text(), steps, any::<bool>()).prop_map(|(name, steps, delegates)| {
        let mut kinds: Vec<EventKind> = steps
            .into_iter()
            .flat_map(|(kind, words, data, number)| step(kind, words, data, number))
            .collect();
        if delegates {
            let run = run_of(name.clone(), kinds.clone());
            kinds.push(EventKind::Subagent { run });
        }
        run_of(name, kinds)
    })
}

/// A test's outcome, its words, its runs, and whether it has trials.
type Parts = (Outcome, String, Vec<Run>, bool);

fn any_tests() -> impl Strategy<Value = Vec<Parts>> {
    let outcomes = vec![Outcome::Passed, Outcome::Failed, Outcome::Skipped, Outcome::Error];
    vec((prop::sample::select(outcomes), any_text(), vec(any_run(), 0..3), any::<bool>()), 1..4)
}

fn suite_of(tests: Vec<Parts>) -> Suite {
    let mut suite = Suite::new("suite");
    for (index, (outcome, words, runs, has_trials)) in tests.into_iter().enumerate() {
        let mut ending = Ending::new(outcome, Some(words.clone()));
        ending.params.insert("case".to_owned(), words.clone());
        let test = TestRecord {
            name: format!("test_{index}[{words}]"),
            ending,
            judge_runs: runs.iter().take(1).cloned().collect(),
            runs,
            ..TestRecord::default()
        };
        suite.add(if has_trials { TestRecord::of_trials(vec![test; 2], 1.0) } else { test });
    }
    suite
}

fn tests_as_json(suite: &Suite) -> Value {
    crate::support::json::value(&suite.tests)
}

#[test]
fn a_journal_gives_back_its_tests() {
    for_all(48, any_tests(), |tests| {
        let (suite, root) = (suite_of(tests), tempfile::tempdir().unwrap());
        for test in &suite.tests {
            let line = test.stored();
            assert!(line.is_ascii());
            journal::append(root.path(), "id", &line).unwrap();
        }
        let journals = journal::newest_first(&root.path().join(layout::STATE_FOLDER));
        assert_eq!(tests_as_json(&Suite::read(&journals[0]).unwrap()), tests_as_json(&suite));
    });
}

#[test]
fn a_json_report_gives_back_its_tests_and_is_written_again_the_same() {
    let render = |suite: &Suite| {
        let mut written = Vec::new();
        super::json::write(suite, &Analysis::of(suite), &mut written).unwrap();
        String::from_utf8(written).unwrap()
    };
    for_all(32, any_tests(), |tests| {
        let (mut suite, folder) = (suite_of(tests), tempfile::tempdir().unwrap());
        suite.comparison = Some(Comparison::of(&suite, &suite));
        let (path, report) = (folder.path().join("report.json"), render(&suite));
        std::fs::write(&path, &report).unwrap();

        let read = Suite::read(&path).unwrap();
        assert_eq!(tests_as_json(&read), tests_as_json(&suite));
        assert_eq!(render(&read), report);
    });
}
