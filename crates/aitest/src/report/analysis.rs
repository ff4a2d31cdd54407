//! Agents side by side: the leaderboard, the matrix, and whether the data names a winner.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::namesakes::{self, Entrant};
use super::tools::ToolsView;
use crate::record::{AgentInfo, Run, Source};
use crate::results::{Spend, Suite, TestRecord};
use crate::stats::{Tally, significance};
use crate::support::text;

/// One side of a two-sided 5% test.
const LEVEL: f64 = 0.025;

#[derive(Serialize)]
pub(crate) struct Analysis {
    /// Best first. The other fields refer to an agent by its index here.
    pub(crate) agents: Vec<Standing>,
    pub(crate) winner: Option<usize>,
    /// One sentence on why there is, or is not, a winner; empty for one agent.
    pub(crate) winner_note: String,
    /// One sentence, if the agents did not all run the same tests.
    pub(crate) tests_note: Option<String>,
    /// Those of `model`, `host`, `prompt`, `skill` and `variant` in which the agents differ.
    dimensions: Vec<&'static str>,
    cases: Vec<Case>,
    /// The tests of each session, as indices into the suite.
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
    /// One sentence on how it differs from the agent whose name it has with a number.
    pub(crate) difference: Option<String>,
    /// How many rows of the matrix it ran.
    cases: usize,
    model: String,
    pub(crate) prompt: String,
    skill: Option<String>,
    host: Option<String>,
    variant: Option<String>,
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

/// A sample, with the index of its test. It counts for each agent that the test is about.
struct AgentSample<'a> {
    test: usize,
    tally: Tally,
    runs: Vec<&'a Run>,
}

impl Analysis {
    pub(crate) fn of(suite: &Suite) -> Self {
        Self::new(suite, true)
    }

    /// The rules for definitions take time and memory to compile, and only reports show their findings.
    pub(super) fn new(suite: &Suite, with_findings: bool) -> Self {
        let (mut agents, seen): (Vec<Standing>, Vec<Vec<AgentSample>>) =
            ranked(suite).into_iter().unzip();
        let entrants = agents.iter().zip(&seen).map(|(agent, samples)| Entrant {
            run: samples[0].runs[0],
            params: samples.iter().map(|sample| &suite.tests[sample.test].ending.params).collect(),
            samples: agent.tally.decided(),
        });
        let names = namesakes::names(&Vec::from_iter(entrants));
        for (agent, named) in agents.iter_mut().zip(names) {
            (agent.name, agent.difference) = named;
        }
        let mut agents_of = vec![BTreeSet::new(); suite.tests.len()];
        for (agent, samples) in seen.iter().enumerate() {
            for sample in samples {
                agents_of[sample.test].insert(agent);
            }
        }
        let cases = cases(&case_names(suite, &agents_of), &seen);
        for agent in cases.iter().flat_map(|case| case.cells.keys()) {
            agents[*agent].cases += 1;
        }
        let (winner, winner_note) = winner(&agents, &cases);
        Self {
            tests_note: tests_note(agents.len(), &cases),
            dimensions: dimensions(&agents),
            sessions: sessions(suite),
            tools: ToolsView::of(suite, with_findings),
            agents,
            winner,
            winner_note,
            cases,
            agents_of,
        }
    }

    /// What a reader of the first `shown` agents' rates has to know, as sentences.
    pub(crate) fn notes(&self, shown: usize) -> Vec<&str> {
        let differences =
            self.agents.iter().take(shown).filter_map(|agent| agent.difference.as_ref());
        let winner =
            Some(&self.winner_note).filter(|note| self.compares_agents() && !note.is_empty());
        differences.chain(&self.tests_note).chain(winner).map(String::as_str).collect()
    }

    /// Whether any test was run with more than one agent.
    pub(crate) fn compares_agents(&self) -> bool {
        self.cases.iter().any(|case| case.cells.len() > 1)
    }
}

impl Standing {
    fn is_script(&self) -> bool {
        self.sources == [Source::Script]
    }
}

/// Each agent with its samples, best first. Scripts come last, as they say nothing about a model.
fn ranked(suite: &Suite) -> Vec<(Standing, Vec<AgentSample<'_>>)> {
    let (mut by_agent, reworded) = (BTreeMap::new(), tried_with_other_wording(suite));
    for (place, test) in suite.tests.iter().enumerate() {
        for sample in test.samples() {
            let mut runs_of: BTreeMap<_, Vec<&Run>> = BTreeMap::new();
            for run in Run::subjects(sample.runs.clone()) {
                let agent = &run.0.agent;
                let wording =
                    reworded.contains(&identity(agent)).then_some(&agent.tools_fingerprint);
                runs_of.entry((identity(agent), wording)).or_default().push(run);
            }
            for (key, runs) in runs_of {
                let (_, seen): &mut (_, Vec<_>) =
                    by_agent.entry(key).or_insert((&runs[0].0.agent, Vec::new()));
                seen.push(AgentSample { test: place, tally: sample.tally(), runs });
            }
        }
    }
    let mut ranked: Vec<(Standing, Vec<AgentSample>)> =
        by_agent.into_values().map(|(agent, seen)| (standing(agent, &seen), seen)).collect();
    let merit = |own: &Standing| {
        (
            !own.is_script(),
            own.pass_rate.unwrap_or(-1.0),
            own.interval.unwrap_or_default().0,
            -own.cost_per_pass.unwrap_or(f64::MAX),
        )
    };
    ranked.sort_by(|(a, _), (b, _)| {
        merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal)
    });
    ranked
}

fn identity(agent: &AgentInfo) -> (&str, &str) {
    (&agent.name, &agent.fingerprint)
}

/// The agents whose tools were described otherwise from one parameter set of a test to another.
fn tried_with_other_wording(suite: &Suite) -> HashSet<(&str, &str)> {
    let (mut first_seen, mut reworded) = (HashMap::new(), HashSet::new());
    for test in &suite.tests {
        let Some(agent) = test.subject().map(|run| &run.0.agent) else { continue };
        let wording = &agent.tools_fingerprint;
        let key = (function(test), identity(agent));
        if !wording.is_empty() && *first_seen.entry(key).or_insert(wording) != wording {
            reworded.insert(identity(agent));
        }
    }
    reworded
}

fn dimensions(agents: &[Standing]) -> Vec<&'static str> {
    let differs =
        |of: fn(&Standing) -> &str| agents.windows(2).any(|pair| of(&pair[0]) != of(&pair[1]));
    let dimensions = [
        ("model", differs(|a| &a.model)),
        ("host", differs(|a| a.host.as_deref().unwrap_or_default())),
        ("prompt", differs(|a| &a.prompt)),
        ("skill", differs(|a| a.skill.as_deref().unwrap_or_default())),
        ("variant", differs(|a| a.variant.as_deref().unwrap_or_default())),
    ];
    dimensions.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
}

fn sessions(suite: &Suite) -> BTreeMap<String, Vec<usize>> {
    let mut sessions: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (place, test) in suite.tests.iter().enumerate() {
        if let Some(name) = &test.session {
            sessions.entry(name.clone()).or_default().push(place);
        }
    }
    sessions
}

fn standing(agent: &AgentInfo, seen: &[AgentSample]) -> Standing {
    let runs = || seen.iter().flat_map(|sample| sample.runs.iter().copied());
    let tally: Tally = seen.iter().map(|sample| sample.tally).sum();
    let (tokens, cost_usd) =
        (Spend::of(runs()).usage.total(), runs().map(Run::cost_usd).sum::<Option<f64>>());
    let per_pass = |total: f64| (tally.passed > 0).then(|| total / tally.passed as f64);
    let own_prompt = agent.given_prompt.as_ref().unwrap_or(&agent.system_prompt);
    Standing {
        host: agent.host.as_ref().map(|host| host.name.clone()),
        variant: agent.variant.as_ref().map(|variant| variant.name.clone()),
        name: agent.name.clone(),
        difference: None,
        cases: 0,
        model: agent.model.clone(),
        prompt: agent.system_prompt_name.clone().unwrap_or_else(|| {
            let skill = agent.skill.as_ref().map_or("", |skill| &skill.instruction_content);
            text::brief(own_prompt.strip_prefix(skill).unwrap_or(own_prompt), 200)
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

/// The (test function, parameter) pairs that only choose the agent: several agents ran with the
/// parameter, and each agent with a single value of it.
fn agent_parameters<'a>(
    suite: &'a Suite,
    agents_of: &[BTreeSet<usize>],
) -> HashSet<(&'a str, &'a str)> {
    let mut values: HashMap<(&str, &str), HashMap<usize, BTreeSet<&str>>> = HashMap::new();
    for (test, agents) in suite.tests.iter().zip(agents_of) {
        for (name, value) in &test.ending.params {
            let by_agent = values.entry((function(test), name.as_str())).or_default();
            for agent in agents {
                by_agent.entry(*agent).or_default().insert(value.as_str());
            }
        }
    }
    values.retain(|_, by_agent| by_agent.len() > 1 && by_agent.values().all(|own| own.len() == 1));
    values.into_keys().collect()
}

/// The name of each test's row.
fn case_names(suite: &Suite, agents_of: &[BTreeSet<usize>]) -> Vec<String> {
    let left_out = agent_parameters(suite, agents_of);
    let mut names = Vec::new();
    for test in &suite.tests {
        let params = &test.ending.params;
        let rest: Vec<&str> = params
            .iter()
            .filter(|(name, _)| !left_out.contains(&(function(test), name.as_str())))
            .map(|(_, value)| value.as_str())
            .collect();
        names.push(match rest.len() {
            kept if kept == params.len() => test.name.clone(),
            0 => function(test).to_owned(),
            _ => format!("{}[{}]", function(test), rest.join("-")),
        });
    }
    names
}

fn cases(names: &[String], seen: &[Vec<AgentSample>]) -> Vec<Case> {
    let mut rows: BTreeMap<&String, BTreeMap<usize, Cell>> = BTreeMap::new();
    for (agent, samples) in seen.iter().enumerate() {
        for sample in samples {
            let cell = rows.entry(&names[sample.test]).or_default().entry(agent).or_default();
            cell.tally += sample.tally;
            if cell.tests.last() != Some(&sample.test) {
                cell.tests.push(sample.test);
            }
        }
    }
    rows.into_iter().map(|(name, cells)| Case { name: name.clone(), cells }).collect()
}

fn tests_note(agents: usize, cases: &[Case]) -> Option<String> {
    let shared = cases.iter().filter(|case| case.cells.len() == agents).count();
    (shared < cases.len()).then(|| {
        format!(
            "The agents ran different tests, so their rates are not over the same work: {} of the {} {} run by every agent.",
            if shared == 0 { "none".into() } else { text::thousands(shared as u64) },
            text::count(cases.len(), "test"),
            if shared > 1 { "were" } else { "was" }
        )
    })
}

/// The leader wins only if it beats every other agent on the tests that they share.
fn winner(agents: &[Standing], cases: &[Case]) -> (Option<usize>, String) {
    let only_scripts = agents.iter().all(Standing::is_script);
    let rivals = agents.iter().take_while(|agent| only_scripts || !agent.is_script());
    let agents = &agents[..rivals.take_while(|agent| agent.tally.decided() > 0).count()];
    if agents.len() < 2 {
        return (None, String::new());
    }
    let shared = |other: usize| {
        cases.iter().filter_map(move |case| {
            Some((case.cells.get(&0)?.tally, case.cells.get(&other)?.tally))
        })
    };
    let leader = &agents[0].name;
    // The leader was picked from the same data, so the significance level is divided among all agents.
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
