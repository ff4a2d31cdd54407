//! A test's figures, as the properties of its entry in a runner's JUnit report.

use std::collections::BTreeSet;

use crate::record::{Run, Usage};
use crate::results::TestRecord;
use crate::support::text;

pub(crate) fn junit_properties(test: &TestRecord) -> Vec<(String, String)> {
    let Some(last) = test.subject() else { return Vec::new() };
    let usage: Usage = test.runs.iter().map(Run::known_usage).sum();
    let cost: Option<f64> = test.runs.iter().map(Run::cost_usd).sum();
    let called: BTreeSet<&str> = test.runs.iter().flat_map(Run::tool_names_in_order).collect();
    let turns: usize = test.runs.iter().map(|run| run.borrowed_turns().len()).sum();
    let properties = [
        ("agent.name", last.agent_name().to_owned()),
        ("model", last.0.agent.model.clone()),
        ("tokens.input", usage.prompt().to_string()),
        ("tokens.output", usage.output.to_string()),
        ("tokens.total", usage.total().to_string()),
        ("cost_usd", cost.map_or("unknown".to_owned(), |cost| format!("{cost:.6}"))),
        ("turns", turns.to_string()),
        ("tools.called", Vec::from_iter(called).join(",")),
        ("success", test.runs.iter().all(Run::is_success).to_string()),
    ];
    let property = |(name, value): (_, String)| {
        (format!("aitest.{name}"), text::brief(&value, 2_000).to_string())
    };
    properties.into_iter().map(property).collect()
}
