//! Which test meets which fault, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::experiment::command::Records;
use crate::record::{Run, Source};
use crate::results::TestRecord;
use crate::settings::{FaultKind, Treatment};

#[derive(Clone, Serialize)]
pub(super) struct Case {
    pub(super) test: String,
    pub(super) tool: String,
    pub(super) fault: FaultKind,
}

pub(super) fn all_runs(test: &TestRecord) -> impl Iterator<Item = &Run> {
    test.runs.iter().flat_map(Run::with_subagents)
}

/// Those of its calls that a fault can reach.
fn tools_called(test: &TestRecord) -> BTreeSet<&str> {
    let calls = all_runs(test).flat_map(|run| {
        let is_ours = |name: &str| {
            run.available_tools().iter().any(|tool| tool.name == name && tool.built_in)
        };
        run.all_tool_calls().iter().filter(move |call| {
            call.executed && call.source != Source::Inferred && !is_ours(&call.name)
        })
    });
    calls.map(|call| &*call.name).collect()
}

/// Tests that can only run together.
fn group_of(test: &TestRecord) -> &String {
    test.session.as_ref().unwrap_or(&test.name)
}

/// Each round has a test at most once. Every tool and fault is in one before any of them comes again.
pub(super) fn rounds(passed: &[&TestRecord], kinds: &[FaultKind]) -> Vec<Vec<Case>> {
    let mut callers = BTreeMap::<_, Vec<&TestRecord>>::new();
    for test in passed {
        tools_called(test).into_iter().for_each(|tool| callers.entry(tool).or_default().push(test));
    }
    let mut rounds = Vec::new();
    for repeats in [0..1, 1..usize::MAX] {
        let mut queues = BTreeMap::<_, Vec<Case>>::new();
        for repeat in repeats.take(passed.len()) {
            for (shift, fault) in kinds.iter().enumerate() {
                for (tool, tests) in callers.iter().filter(|(_, tests)| repeat < tests.len()) {
                    let test = tests[(repeat + shift) % tests.len()];
                    queues.entry(group_of(test)).or_default().push(Case {
                        test: test.name.clone(),
                        tool: (*tool).into(),
                        fault: *fault,
                    });
                }
            }
        }
        let longest = queues.values().map(Vec::len).max().unwrap_or(0);
        rounds.extend(
            (0..longest).map(|place| {
                queues.values().filter_map(|queue| queue.get(place).cloned()).collect()
            }),
        );
    }
    rounds
}

/// With the other tests of their sessions, which run as they are.
pub(super) fn treatments(round: &[Case], baseline: &Records) -> BTreeMap<String, Treatment> {
    let sessions = BTreeSet::from_iter(
        round.iter().filter_map(|case| baseline.get(&case.test)?.session.as_ref()),
    );
    let others = baseline
        .values()
        .filter(|test| test.session.as_ref().is_some_and(|session| sessions.contains(session)));
    let faulted = round.iter().map(|case| {
        (
            case.test.clone(),
            Treatment { fault: Some((case.tool.clone(), case.fault)), ..Treatment::default() },
        )
    });
    others.map(|test| (test.name.clone(), Treatment::default())).chain(faulted).collect()
}
