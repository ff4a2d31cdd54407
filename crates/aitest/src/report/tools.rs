//! Call statistics for each tool, and static checks of its definition. No model is asked.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::lint::{Finding, Linter};
use crate::record::{ErrorCode, HostChange, INSIDE, Run, Source, ToolInfo};
use crate::results::{Outcome, Suite};
use crate::support::json::{items, text};
use crate::support::text::list;

#[derive(Default, Serialize)]
pub(crate) struct ToolsView {
    pub(crate) tools: Vec<ToolStats>,
    /// The share of the offered tools that were called.
    pub(crate) tool_coverage: Option<f64>,
    /// The names that models asked for and no server has, with their counts.
    pub(crate) unknown_tools: BTreeMap<String, usize>,
    pub(crate) confusions: Vec<Confusion>,
    /// What each host did to a server, in the order of the hosts, servers and tools.
    host_changes: BTreeSet<ChangeByHost>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct ChangeByHost {
    host: String,
    server: String,
    tool: Option<String>,
    what: String,
}

#[derive(Serialize)]
pub(crate) struct ToolStats {
    pub(crate) server: String,
    pub(crate) name: String,
    pub(crate) description: String,
    /// An estimate of what its definition adds to every request.
    pub(crate) tokens: usize,
    pub(crate) calls: usize,
    /// Without the calls that were denied; injected ones are counted apart.
    pub(crate) errors: usize,
    injected: usize,
    pub(crate) schema_violations: usize,
    /// The messages of `finding_details`.
    pub(crate) findings: Vec<String>,
    pub(crate) finding_details: Vec<Finding>,
}

/// A failed check expected one tool, which was never called, and the agent called another.
#[derive(Serialize)]
pub(crate) struct Confusion {
    pub(crate) expected: String,
    pub(crate) called: String,
    pub(crate) count: usize,
}

impl ToolStats {
    pub(crate) fn of(tool: &ToolInfo, findings: Vec<Finding>) -> Self {
        Self {
            server: tool.server_name.clone(),
            name: tool.own_name().to_owned(),
            description: tool.description.clone(),
            tokens: tool.tokens(),
            findings: findings.iter().map(|finding| finding.message.clone()).collect(),
            finding_details: findings,
            calls: 0,
            errors: 0,
            injected: 0,
            schema_violations: 0,
        }
    }
}

impl ToolsView {
    pub(crate) fn of(suite: &Suite) -> Self {
        let mut view = Self::default();
        let mut tools: BTreeMap<[&str; 3], ToolStats> = BTreeMap::new();
        for run in suite.tests.iter().flat_map(|test| &test.runs).flat_map(Run::with_subagents) {
            // A host's own tools are not under test, and what it made of the others is listed apart.
            let (of_host, offered): (Vec<_>, Vec<_>) = run
                .available_tools()
                .into_iter()
                .map(|tool| tool.original.as_deref().unwrap_or(tool))
                .partition(|tool| run.host().is_some() && tool.server_name == INSIDE);
            view.host_changes.extend(run.0.host_changes.iter().cloned().map(
                |HostChange { server, tool, what }| ChangeByHost {
                    host: run.host().map(|host| host.name.clone()).unwrap_or_default(),
                    server,
                    tool,
                    what,
                },
            ));
            let linter = std::cell::LazyCell::new(|| Linter::new(&offered));
            for tool in &offered {
                tools.entry(key(tool)).or_insert_with(|| ToolStats::of(tool, linter.of_tool(tool)));
            }
            for call in run.all_tool_calls().iter().chain(run.pending()).filter(|call| {
                of_host
                    .iter()
                    .all(|own| own.name != call.name || call.server.as_deref() != Some(INSIDE))
            }) {
                let tool = offered.iter().find(|tool| tool.name == call.name);
                let Some(stats) = tool.and_then(|tool| tools.get_mut(&key(tool))) else {
                    *view.unknown_tools.entry(call.name.clone()).or_default() += 1;
                    continue;
                };
                let injected = call.source == Source::Fault;
                stats.calls += 1;
                stats.injected += usize::from(injected);
                stats.errors += usize::from(
                    call.error_code.is_some_and(|code| code != ErrorCode::Denied) && !injected,
                );
                stats.schema_violations +=
                    usize::from(!call.schema_errors.is_empty() || call.raw_arguments.is_some());
            }
        }
        view.tools = tools.into_values().collect();
        let called = view.tools.iter().filter(|tool| tool.calls > 0).count();
        view.tool_coverage =
            (!view.tools.is_empty()).then(|| called as f64 / view.tools.len() as f64);
        view.confusions = confusions(suite);
        view
    }

    pub(crate) fn never_called(&self) -> String {
        list(self.tools.iter().filter(|tool| tool.calls == 0).map(|tool| &tool.name))
    }
}

/// Two descriptions of one tool are two rows, so that they can be compared.
fn key(tool: &ToolInfo) -> [&str; 3] {
    [&tool.server_name, tool.own_name(), &tool.description]
}

fn confusions(suite: &Suite) -> Vec<Confusion> {
    let mut counts: BTreeMap<(String, &str), usize> = BTreeMap::new();
    let samples = suite.tests.iter().flat_map(|test| test.samples());
    for (error, run) in samples
        .filter(|sample| sample.outcome == Outcome::Failed)
        .flat_map(|s| s.runs.into_iter().map(move |run| (s.error, run)))
    {
        // A passing `assert not called(…)` sets `missed_tool` too, so the failure must name the tool.
        let blamed = |tool: &String| error.is_some_and(|error| error.contains(tool));
        let Some(expected) = run.0.missed_tool.lock().clone().filter(blamed) else { continue };
        let checks = run.assertions();
        let wanted: BTreeSet<&str> =
            checks.iter().flat_map(|check| items(&check.details["tools"])).map(text).collect();
        for called in
            run.tool_names_in_order().into_iter().filter(|called| !wanted.contains(called))
        {
            *counts.entry((expected.clone(), called)).or_default() += 1;
        }
    }
    let mut all: Vec<_> = counts
        .into_iter()
        .map(|((expected, called), count)| Confusion { expected, called: called.into(), count })
        .collect();
    all.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
    all
}
