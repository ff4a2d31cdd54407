//! Groups tests that are one task, and deals the groups into two halves.

use std::collections::HashMap;

use crate::results::TestRecord;
use crate::support::json;

/// Tests that stay on one side, and count once: those of one prompt or one session.
#[derive(Clone)]
pub(super) struct Task {
    pub(super) key: String,
    pub(super) tests: Vec<String>,
}

fn without_parameters(id: &str) -> &str {
    id.split('[').next().unwrap_or(id)
}

pub(super) fn prompt_of(test: &TestRecord) -> Option<&str> {
    test.runs
        .iter()
        .find(|run| !run.0.agent.is_scripted())?
        .0
        .for_experiment
        .as_ref()?
        .prompt
        .as_deref()
}

pub(super) fn tasks(tests: &[&TestRecord]) -> Vec<Task> {
    let mut parents = Vec::from_iter(0..tests.len());
    let root = |parents: &[usize], place: usize| {
        std::iter::successors(Some(place), |place| {
            Some(parents[*place]).filter(|parent| parent != place)
        })
        .last()
        .unwrap_or(place)
    };
    let (mut firsts, mut keys) = (HashMap::new(), Vec::new());
    for (place, test) in tests.iter().enumerate() {
        let prompt = prompt_of(test)
            .map(|prompt| Vec::from_iter(prompt.split_whitespace()).join(" ").to_lowercase());
        keys.push(prompt.unwrap_or_else(|| without_parameters(&test.name).into()));
        let session = test
            .session
            .as_deref()
            .map(|session| format!("session {}", without_parameters(session)));
        for key in [keys[place].clone()].into_iter().chain(session) {
            let (own, other) =
                (root(&parents, place), root(&parents, *firsts.entry(key).or_insert(place)));
            parents[own.max(other)] = own.min(other);
        }
    }
    let mut tasks = std::collections::BTreeMap::new();
    for (place, test) in tests.iter().enumerate() {
        let first = root(&parents, place);
        tasks
            .entry(first)
            .or_insert_with(|| Task { key: json::digest(&keys[first]), tests: Vec::new() })
            .tests
            .push(test.name.clone());
    }
    tasks.into_values().collect()
}

/// The search half and the sealed half, which has any task that is left over.
pub(super) fn halves(mut tasks: Vec<Task>, seed: u64) -> (Vec<Task>, Vec<Task>) {
    tasks.sort_by_cached_key(|task| json::digest(format!("{seed} {}", task.key)));
    let sealed = tasks.split_off(tasks.len() / 2);
    (tasks, sealed)
}
