//! Agents side by side: the leaderboard, the matrix, and whether the data names a winner.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::significance;
use super::stats::Tally;
use super::tools::ToolsView;
use super::{Spend, Suite, TestRecord};
use crate::record::{AgentInfo, Run, Source};

/// One side of a two-sided 5% test.
const LEVEL: f64 = 0.025;

#[derive(Serialize)]
pub(crate) struct Analysis {
    /// Best first. Everything else names an agent by its place here.
    pub(crate) agents: Vec<Standing>,
    pub(crate) winner: Option<usize>,
    /// One sentence on why there is, or is not, a winner; empty for one agent.
    pub(crate) winner_note: String,
    /// Those of `model`, `prompt` and `skill` in which the agents differ.
    dimensions: Vec<&'static str>,
    cases: Vec<Case>,
    /// The tests of each session, by their places in the suite.
    sessions: BTreeMap<String, Vec<usize>>,
    #[serde(flatten)]
    pub(crate) tools: ToolsView,
    /// The agents of each test.
    #[serde(skip)]
    pub(crate) agents_of: Vec<BTreeSet<usize>>,
}

#[derive(Default, Serialize)]
pub(crate) struct Standing {
    pub(crate) name: String,
    model: String,
    pub(crate) prompt: String,
    skill: Option<String>,
    #[serde(flatten)]
    pub(crate) tally: Tally,
    pass_rate: Option<f64>,
    interval: Option<(f64, f64)>,
    pub(crate) tokens: u64,
    /// Replayed runs count with what they cost when they were recorded.
    pub(crate) cost_usd: Option<f64>,
    pub(crate) cost_per_pass: Option<f64>,
    tokens_per_pass: Option<f64>,
    duration_ms: f64,
    sources: Vec<Source>,
}

/// A row of the matrix: one test, without the parameters that only choose the agent.
#[derive(Serialize)]
struct Case {
    name: String,
    /// By agent.
    cells: BTreeMap<usize, Cell>,
}

#[derive(Default, Serialize)]
struct Cell {
    tests: Vec<usize>,
    #[serde(flatten)]
    tally: Tally,
}

/// A sample, with the place of its test. It counts for the agent of its last run.
struct Seen<'a> {
    test: usize,
    tally: Tally,
    runs: Vec<&'a Run>,
}

impl Analysis {
    pub(crate) fn of(suite: &Suite) -> Self {
        let mut by_agent: BTreeMap<(&str, &str), (&AgentInfo, Vec<Seen>)> = BTreeMap::new();
        for (test, sample) in suite
            .tests
            .iter()
            .enumerate()
            .flat_map(|(place, test)| test.samples().into_iter().map(move |s| (place, s)))
        {
            if let Some(agent) = sample.runs.last().map(|run| &run.0.agent) {
                let seen = Seen { test, tally: sample.tally(), runs: sample.runs };
                by_agent
                    .entry((&agent.name, &agent.fingerprint))
                    .or_insert((agent, Vec::new()))
                    .1
                    .push(seen);
            }
        }
        let mut ranked: Vec<(Standing, Vec<Seen>)> =
            by_agent.into_values().map(|(agent, seen)| (standing(agent, &seen), seen)).collect();
        let merit = |own: &Standing| {
            (
                own.pass_rate.unwrap_or(-1.0),
                own.interval.unwrap_or_default().0,
                -own.cost_per_pass.unwrap_or(f64::MAX),
            )
        };
        ranked.sort_by(|(a, _), (b, _)| {
            merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal)
        });
        let (mut agents, seen): (Vec<Standing>, Vec<Vec<Seen>>) = ranked.into_iter().unzip();
        let mut namesakes: HashMap<String, usize> = HashMap::new();
        let mut most_used_first: Vec<&mut Standing> = agents.iter_mut().collect();
        most_used_first.sort_by_key(|agent| std::cmp::Reverse(agent.tally.decided()));
        for agent in most_used_first {
            let number = *namesakes.entry(agent.name.clone()).and_modify(|n| *n += 1).or_insert(1);
            if number > 1 {
                agent.name += &format!(" ({number})");
            }
        }

        let mut agents_of = vec![BTreeSet::new(); suite.tests.len()];
        for (agent, samples) in seen.iter().enumerate() {
            for sample in samples {
                agents_of[sample.test].insert(agent);
            }
        }
        let cases = cases(suite, &agents_of, &seen);
        let (winner, winner_note) = winner(&agents, &cases);
        let differs =
            |of: fn(&Standing) -> &str| agents.windows(2).any(|pair| of(&pair[0]) != of(&pair[1]));
        let dimensions = [
            ("model", differs(|a| &a.model)),
            ("prompt", differs(|a| &a.prompt)),
            ("skill", differs(|a| a.skill.as_deref().unwrap_or_default())),
        ];
        let mut sessions: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (place, test) in suite.tests.iter().enumerate() {
            test.session
                .iter()
                .for_each(|name| sessions.entry(name.clone()).or_default().push(place));
        }
        let dimensions =
            dimensions.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect();
        Self {
            agents,
            winner,
            winner_note,
            dimensions,
            cases,
            sessions,
            tools: ToolsView::of(suite),
            agents_of,
        }
    }

    /// Whether any test was run with more than one agent.
    pub(crate) fn compares_agents(&self) -> bool {
        self.cases.iter().any(|case| case.cells.len() > 1)
    }
}

fn standing(agent: &AgentInfo, seen: &[Seen]) -> Standing {
    let runs = || seen.iter().flat_map(|sample| sample.runs.iter().copied());
    let tally: Tally = seen.iter().map(|sample| sample.tally).sum();
    let (tokens, cost_usd) =
        (Spend::of(runs()).usage.total(), runs().map(Run::cost_usd).sum::<Option<f64>>());
    let per_pass = |total: f64| (tally.passed > 0).then(|| total / tally.passed as f64);
    Standing {
        name: agent.name.clone(),
        model: agent.model.clone(),
        prompt: agent.system_prompt_name.clone().unwrap_or_else(|| {
            let skill = agent.skill.as_ref().map_or("", |skill| &skill.instruction_content);
            crate::support::text::brief(
                agent.system_prompt.strip_prefix(skill).unwrap_or(&agent.system_prompt),
                200,
            )
        }),
        skill: agent.skill.as_ref().map(|skill| skill.name.clone()),
        tally,
        pass_rate: tally.rate(),
        interval: tally.interval(),
        tokens,
        cost_usd,
        cost_per_pass: cost_usd.and_then(per_pass),
        tokens_per_pass: per_pass(tokens as f64),
        duration_ms: runs().map(|run| run.0.duration_ms).sum(),
        sources: [Source::Live, Source::Cassette, Source::Script]
            .into_iter()
            .filter(|source| runs().any(|run| run.source() == *source))
            .collect(),
    }
}

fn function(test: &TestRecord) -> &str {
    test.name.split('[').next().unwrap_or_default()
}

fn cases(suite: &Suite, agents_of: &[BTreeSet<usize>], seen: &[Vec<Seen>]) -> Vec<Case> {
    // A parameter chooses the agent if several agents were run and each was seen with one value of it.
    let mut values: HashMap<(&str, &str), HashMap<usize, BTreeSet<&str>>> = HashMap::new();
    for (test, agents) in suite.tests.iter().zip(agents_of) {
        for (name, value) in &test.ending.params {
            let by_agent = values.entry((function(test), name)).or_default();
            for agent in agents {
                by_agent.entry(*agent).or_default().insert(value);
            }
        }
    }
    let case_name = |test: &TestRecord| {
        let chooses_agent = |name: &str| {
            values
                .get(&(function(test), name))
                .is_some_and(|by| by.len() > 1 && by.values().all(|v| v.len() == 1))
        };
        let rest: Vec<&str> = test
            .ending
            .params
            .iter()
            .filter(|(name, _)| !chooses_agent(name))
            .map(|(_, value)| &**value)
            .collect();
        match rest.len() {
            kept if kept == test.ending.params.len() => test.name.clone(),
            0 => function(test).to_owned(),
            _ => format!("{}[{}]", function(test), rest.join("-")),
        }
    };
    let names: Vec<String> = suite.tests.iter().map(case_name).collect();
    let mut rows: BTreeMap<&String, BTreeMap<usize, Cell>> = BTreeMap::new();
    for (agent, sample) in seen
        .iter()
        .enumerate()
        .flat_map(|(agent, samples)| samples.iter().map(move |sample| (agent, sample)))
    {
        let cell = rows.entry(&names[sample.test]).or_default().entry(agent).or_default();
        cell.tally = [cell.tally, sample.tally].into_iter().sum();
        cell.tests.push(sample.test);
        cell.tests.dedup();
    }
    rows.into_iter().map(|(name, cells)| Case { name: name.clone(), cells }).collect()
}

/// The leader wins only if it beats every other agent on the tests that they share.
fn winner(agents: &[Standing], cases: &[Case]) -> (Option<usize>, String) {
    if agents.len() < 2 {
        return (None, String::new());
    }
    let shared = |other: usize| {
        cases.iter().filter_map(move |case| {
            Some((case.cells.get(&0)?.tally, case.cells.get(&other)?.tally))
        })
    };
    let leader = &agents[0].name;
    if agents[0].sources == [Source::Script]
        && agents.iter().any(|agent| agent.sources != [Source::Script])
    {
        return (None, format!("No winner: {leader} is a script, and says nothing about a model."));
    }
    // The leader was picked by these same data, so the level is divided among all that could have led.
    let level = 2.0 * LEVEL / agents.len() as f64;
    match (1..agents.len()).find(|other| significance::chance_of_drop(shared(*other)) > level) {
        None => (
            Some(0),
            format!(
                "{leader} passes more often than every other agent, by more than chance explains."
            ),
        ),
        Some(other) if shared(other).next().is_none() => {
            (None, format!("No winner: {leader} and {} share no test.", agents[other].name))
        }
        Some(other) => (
            None,
            format!(
                "No winner: the data do not separate {leader} from {}. More trials may.",
                agents[other].name
            ),
        ),
    }
}
