//! Call statistics for each tool, and static checks of its definition. No model is asked.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::lint::{Finding, Linter};
use crate::record::{ErrorCode, EventKind, HostChange, INSIDE, Run, Source, ToolCall, ToolInfo};
use crate::results::{Outcome, Suite, TestRecord};
use crate::support::json;
use crate::support::text::{self, list};

#[derive(Default, Serialize)]
pub(crate) struct ToolsView {
    pub(crate) tools: Vec<ToolStats>,
    /// The share of the offered tools that were called.
    pub(crate) tool_coverage: Option<f64>,
    /// The names that models asked for and no server has, with their counts.
    pub(crate) unknown_tools: BTreeMap<String, usize>,
    #[serde(skip)]
    unknown_in: BTreeMap<String, Places>,
    pub(crate) confusions: Vec<Confusion>,
    /// What each host did to a server, in the order of the hosts, servers and tools.
    host_changes: BTreeSet<ChangeByHost>,
    #[serde(skip)]
    with_findings: bool,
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
    /// Those that no fault answered and no policy stopped.
    real_calls: usize,
    output_violations: usize,
    /// Whether a call failed though its arguments fit the schema.
    #[serde(skip)]
    failed_by_itself: bool,
    #[serde(skip)]
    wrong_in: Places,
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
    #[serde(skip)]
    tests: Places,
}

/// The tests that show something, by their indices in the suite, each with the first such trial's.
#[derive(Default, Serialize)]
struct Places(BTreeMap<usize, usize>);

impl Places {
    fn add(&mut self, (test, trial): (usize, usize)) {
        self.0.entry(test).or_insert(trial);
    }
}

#[derive(Serialize)]
pub(super) struct Mistake<'a> {
    tool: &'a str,
    /// A clause that follows the tool's name.
    what: String,
    tests: &'a Places,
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
            real_calls: 0,
            output_violations: 0,
            failed_by_itself: false,
            wrong_in: Places::default(),
        }
    }

    fn count(&mut self, call: &ToolCall, at: (usize, usize)) {
        let is_injected = call.source == Source::Fault;
        let was_tried =
            call.executed || call.error_code.is_some_and(|code| code != ErrorCode::Denied);
        let is_real = was_tried && !is_injected;
        let failed = is_real && call.error_code.is_some_and(|code| code != ErrorCode::Denied);
        let breaks_input = !call.schema_errors.is_empty() || call.raw_arguments.is_some();
        let breaks_output = is_real && !call.output_errors.is_empty();
        self.calls += 1;
        self.real_calls += usize::from(is_real);
        self.injected += usize::from(is_injected);
        self.errors += usize::from(failed);
        self.schema_violations += usize::from(breaks_input);
        self.output_violations += usize::from(breaks_output);
        self.failed_by_itself |= failed && !breaks_input;
        if failed || breaks_input || breaks_output {
            self.wrong_in.add(at);
        }
    }

    fn mistake(&self) -> Option<Mistake<'_>> {
        let (all, real) =
            (text::count(self.calls, "call"), text::count(self.real_calls, "real call"));
        let clauses = [
            (if self.failed_by_itself { self.errors } else { 0 }, "failed", format!("its {real}")),
            (self.schema_violations, "got arguments that break its schema in", all),
            (self.output_violations, "broke its output schema in", real),
        ];
        let clauses = clauses.iter().filter(|(count, ..)| *count > 0);
        let clauses =
            Vec::from_iter(clauses.map(|(count, what, of)| {
                format!("{what} {} of {of}", text::thousands(*count as u64))
            }));
        (!clauses.is_empty()).then(|| Mistake {
            tool: &self.name,
            what: clauses.join(", and "),
            tests: &self.wrong_in,
        })
    }
}

impl ToolsView {
    pub(crate) fn of(suite: &Suite, with_findings: bool) -> Self {
        let mut view = Self { with_findings, ..Self::default() };
        let mut tools: BTreeMap<[&str; 3], ToolStats> = BTreeMap::new();
        for (place, test) in suite.tests.iter().enumerate() {
            let trials = trials_of_runs(test);
            let mut resumed = Vec::from_iter(test.runs.iter().flat_map(resumed_calls));
            for (number, run) in test.runs.iter().enumerate() {
                let at = (place, trials.get(&number).copied().unwrap_or(0));
                for run in run.with_subagents() {
                    // A call that waited for confirmation counts in the run that took it up.
                    let waiting = run.pending().iter().filter(|call| {
                        let later = resumed.iter().position(|id| **id == call.id);
                        later.map(|later| resumed.swap_remove(later)).is_none()
                    });
                    view.count(run, run.all_tool_calls().iter().chain(waiting), at, &mut tools);
                }
            }
        }
        view.tools = tools.into_values().collect();
        let called = view.tools.iter().filter(|tool| tool.calls > 0).count();
        view.tool_coverage =
            (!view.tools.is_empty()).then(|| called as f64 / view.tools.len() as f64);
        view.confusions = confusions(suite);
        view
    }

    fn count<'a>(
        &mut self,
        run: &'a Run,
        calls: impl Iterator<Item = &'a ToolCall>,
        at: (usize, usize),
        tools: &mut BTreeMap<[&'a str; 3], ToolStats>,
    ) {
        // A host's own tools are not under test, and what it made of the others is listed apart.
        let (of_host, offered): (Vec<_>, Vec<_>) = run
            .available_tools()
            .into_iter()
            .map(|tool| tool.original.as_deref().unwrap_or(tool))
            .partition(|tool| run.host().is_some() && tool.server_name == INSIDE);
        self.host_changes.extend(run.0.host_changes.iter().cloned().map(
            |HostChange { server, tool, what }| ChangeByHost {
                host: run.host().map(|host| host.name.clone()).unwrap_or_default(),
                server,
                tool,
                what,
            },
        ));
        let linter = std::cell::LazyCell::new(|| Linter::new(&offered));
        for tool in &offered {
            tools.entry(key(tool)).or_insert_with(|| {
                let findings = self.with_findings.then(|| linter.of_tool(tool));
                ToolStats::of(tool, findings.unwrap_or_default())
            });
        }
        let is_of_host = |call: &ToolCall| {
            call.server.as_deref() == Some(INSIDE)
                && of_host.iter().any(|own| own.name == call.name)
        };
        for call in calls.filter(|call| !is_of_host(call)) {
            let tool = offered.iter().find(|tool| tool.name == call.name);
            match tool.and_then(|tool| tools.get_mut(&key(tool))) {
                Some(stats) => stats.count(call, at),
                None => {
                    *self.unknown_tools.entry(call.name.clone()).or_default() += 1;
                    self.unknown_in.entry(call.name.clone()).or_default().add(at);
                }
            }
        }
    }

    /// What the runs showed to be wrong, as opposed to what a definition suggests.
    pub(super) fn mistakes(&self) -> Vec<Mistake<'_>> {
        let times = |count| if count == 1 { "once".into() } else { text::count(count, "time") };
        let confused =
            self.confusions.iter().map(|Confusion { expected, called, count, tests }| {
                let what =
                    format!("was called {} where a check expected {expected}", times(*count));
                Mistake { tool: called, what, tests }
            });
        let unknown = self.unknown_tools.iter().zip(self.unknown_in.values());
        let unknown = unknown.map(|((tool, count), tests)| {
            let what = format!("was asked for {}, and no server has it", times(*count));
            Mistake { tool, what, tests }
        });
        let mut troubled = Vec::from_iter(self.tools.iter().filter_map(ToolStats::mistake));
        troubled.sort_by_key(|mistake| std::cmp::Reverse(mistake.tests.0.len()));
        confused.chain(unknown).chain(troubled).collect()
    }

    pub(crate) fn never_called(&self) -> String {
        list(self.tools.iter().filter(|tool| tool.calls == 0).map(|tool| &tool.name))
    }
}

/// Two descriptions of one tool are two rows, so that they can be compared.
fn key(tool: &ToolInfo) -> [&str; 3] {
    [&tool.server_name, tool.own_name(), &tool.description]
}

/// By the run's index.
fn trials_of_runs(test: &TestRecord) -> BTreeMap<usize, usize> {
    let trials = test.trials.iter().enumerate();
    trials.flat_map(|(place, trial)| trial.runs.iter().map(move |run| (*run, place))).collect()
}

/// The ids of the calls that a reply of an earlier run asked for.
fn resumed_calls(run: &Run) -> impl Iterator<Item = &String> {
    let before_any_reply = run.events().take_while(|event| !matches!(event, EventKind::Model(_)));
    before_any_reply.filter_map(|event| match event {
        EventKind::ToolRequested { call, .. } => Some(&call.id),
        _ => None,
    })
}

fn confusions(suite: &Suite) -> Vec<Confusion> {
    let mut counts: BTreeMap<(String, &str), (usize, Places)> = BTreeMap::new();
    let samples = suite.tests.iter().enumerate().flat_map(|(place, test)| {
        test.samples().into_iter().enumerate().map(move |(trial, sample)| ((place, trial), sample))
    });
    for (at, error, run) in samples
        .filter(|(_, sample)| sample.outcome == Outcome::Failed)
        .flat_map(|(at, s)| s.runs.into_iter().map(move |run| (at, s.error, run)))
    {
        // A passing `assert not called(…)` sets `missed_tool` too, so the failure must name the tool.
        let blamed = |tool: &String| error.is_some_and(|error| error.contains(tool));
        let Some(expected) = run.0.missed_tool.lock().clone().filter(blamed) else { continue };
        let checks = run.assertions();
        let wanted: BTreeSet<&str> = checks
            .iter()
            .flat_map(|check| json::items(&check.details["tools"]))
            .map(json::text)
            .collect();
        for called in
            run.tool_names_in_order().into_iter().filter(|called| !wanted.contains(called))
        {
            let (count, tests) = counts.entry((expected.clone(), called)).or_default();
            *count += 1;
            tests.add(at);
        }
    }
    let mut all: Vec<_> = counts
        .into_iter()
        .map(|((expected, called), (count, tests))| Confusion {
            expected,
            called: called.into(),
            count,
            tests,
        })
        .collect();
    all.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
    all
}
