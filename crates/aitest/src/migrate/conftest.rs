//! `conftest.py`: a fixture for each provider, server and agent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::node::{Node, quoted};
use super::notes::{Carried, Notes};
use super::setup::{Setup, seconds};
use super::source;
use super::suite::Suite;
use super::template;
use crate::Result;
use crate::writer::code::{Code, Part};
use crate::writer::names::{self, Names};

pub(super) struct Conftest {
    pub(super) agents: Vec<Agent>,
    /// The variables that system prompts read from a module's fixture.
    pub(super) wanted_variables: BTreeSet<String>,
    pub(super) inlined_variables: BTreeSet<String>,
    fixtures: Vec<String>,
}

pub(super) struct Agent {
    pub(super) name: String,
    pub(super) provider: String,
    pub(super) detects_clarification: bool,
}

impl Conftest {
    pub(super) fn read(suite: &Suite, notes: &Notes) -> Result<Self> {
        let root = &suite.root;
        let (agents, settings) = (root.list("agents"), root.table("settings"));
        if agents.is_empty() {
            return Err(root.error(
                "this file has no list of agents. If it is a part of a suite, migrate the suite's file.",
            ));
        }
        let declared = suite.files().flat_map(|file| file.pairs("variables"));
        let mut writer = Writer {
            setup: Setup::new(root, notes),
            declared: declared.map(|variable| variable.key.clone()).collect(),
            wanted: BTreeSet::new(),
            names: Names::default(),
            known: BTreeMap::new(),
            fixtures: Vec::new(),
            notes,
        };
        for node in root.list("providers") {
            let (name, provider) = (writer.declare("provider", node)?, writer.setup.provider(node));
            writer.add(&name, node, provider);
        }
        let every_settings = agents.iter().filter_map(|agent| agent.table("settings"));
        let longest_call = every_settings.chain(settings).filter_map(tool_timeout).max();
        for node in root.list("servers") {
            let name = writer.declare("server", node)?;
            let server = writer.setup.server(node, longest_call);
            writer.add(&name, node, server);
        }
        let mut choices = Vec::new();
        for node in agents {
            let name = writer.declare("agent", node)?;
            let agent = writer.agent(node, settings);
            writer.add(if agents.len() == 1 { "agent" } else { name.as_str() }, node, agent);
            choices.push((node.name(), Code::text(name)));
        }
        let mut fixtures = writer.fixtures;
        if agents.len() > 1 {
            fixtures.extend(choice_of_agent(choices));
        }
        fixtures.extend(settings.map(pauses).unwrap_or_default());
        let agents = agents.iter().map(|node| Agent {
            name: node.name(),
            provider: node.text("provider").unwrap_or_default(),
            detects_clarification: detection(node).is_some(),
        });
        Ok(Self {
            agents: agents.collect(),
            wanted_variables: writer.wanted,
            inlined_variables: writer.setup.inlined,
            fixtures,
        })
    }

    pub(super) fn blocks(&self, needs_run_id: bool) -> Vec<String> {
        let mut blocks = self.fixtures.clone();
        if needs_run_id || source::names_in(&blocks.concat()).contains("run_id") {
            let body = "    return str(uuid.uuid4())\n";
            blocks.insert(0, source::fixture("run_id", "session", &[], body));
        }
        blocks
    }
}

struct Writer<'a> {
    setup: Setup<'a>,
    declared: BTreeSet<String>,
    wanted: BTreeSet<String>,
    names: Names,
    /// Each fixture's name, by its kind and its name in the suite.
    known: BTreeMap<(&'static str, String), String>,
    fixtures: Vec<String>,
    notes: &'a Notes,
}

impl Writer<'_> {
    /// The kind in a fixture's name keeps it apart from keywords and from pytest's own fixtures.
    fn declare(&mut self, kind: &'static str, node: &Node) -> Result<String> {
        let word = names::snake(&node.name());
        let cannot_lead =
            word.starts_with(|c: char| c.is_ascii_digit()) || word.starts_with("pytest");
        let wanted = match word.strip_suffix(kind) {
            _ if cannot_lead => format!("{kind}_{word}"),
            Some(start) if start.ends_with('_') => word.clone(),
            _ => format!("{word}_{kind}"),
        };
        let name = self.names.unique(&wanted, "_");
        if self.known.insert((kind, node.name()), name.clone()).is_some() {
            let twice = quoted(&node.name());
            return Err(node.error(&format!("two {kind}s are named {twice}. Rename one.")));
        }
        Ok(name)
    }

    fn find(&self, kind: &'static str, name: &str) -> Carried {
        self.known.get(&(kind, name.to_owned())).map(Code::atom).ok_or_else(|| {
            format!("the suite has no {kind} named {}. Correct it and migrate again.", quoted(name))
        })
    }

    fn add(&mut self, name: &str, node: &Node, value: Carried) {
        let statement = match value {
            Ok(value) => value.after("return "),
            Err(problem) => self.notes.unfinished(node, &problem),
        };
        let body = statement.lines(4);
        let scope = if source::names_in(&body).contains("variables") { "class" } else { "session" };
        let fixtures: Vec<&str> =
            self.known.values().map(String::as_str).chain(["run_id", "variables"]).collect();
        self.fixtures.push(source::fixture(name, scope, &fixtures, &body));
    }

    fn agent(&mut self, node: &Node, shared: Option<&Node>) -> Carried {
        let settings = settings(shared, node.table("settings"));
        let provider = node.text("provider").unwrap_or_default();
        let mut arguments =
            vec![self.find("provider", &provider)?, Code::text(node.name()).named("name")];
        let mut servers = Vec::new();
        for item in node.list("servers") {
            let server = self.find("server", &item.as_text().unwrap_or_else(|| item.name()))?;
            servers.push(match item.texts("allowed_tools").filter(|tools| !tools.is_empty()) {
                Some(tools) => {
                    Code::call("replace", vec![server, Code::texts(&tools).named("allowed_tools")])
                }
                None => server,
            });
        }
        if !servers.is_empty() {
            arguments.push(Code::list(servers).named("servers"));
        }
        let skill = self.skill(node)?;
        if let Some(prompt) = node.text("system_prompt") {
            let parts = template::expand(&prompt, &mut |name| match (name, &skill) {
                ("AGENT_NAME", _) => Ok(vec![Part::Text(node.name())]),
                ("PROVIDER_NAME", _) => Ok(vec![Part::Text(provider.clone())]),
                ("SKILL_DIR", Some(path)) => Ok(path.clone()),
                _ if name == "SESSION_NAME" || self.declared.contains(name) => {
                    self.wanted.insert(name.to_owned());
                    Ok(template::variable_reference(name))
                }
                _ => template::outside(name, self.notes),
            })?;
            arguments.push(Code::Prose(parts).named("system_prompt"));
        }
        arguments.extend(skill.map(|path| Code::Text(path).named("skill")));
        arguments.extend(settings);
        arguments.extend(self.clarification(node)?);
        Ok(Code::call("Agent", arguments))
    }

    fn skill(&mut self, agent: &Node) -> Carried<Option<Vec<Part>>> {
        let Some(mut path) = agent.table("skill").and_then(|skill| skill.text("path")) else {
            return Ok(None);
        };
        if Path::new(&path).is_relative() && agent.folder().join(&path).exists() {
            path = ["{{TEST_DIR}}/", path.trim_start_matches("./")].concat();
        }
        self.setup.path(&path).map(Some)
    }

    fn clarification(&self, agent: &Node) -> Carried<Option<Code>> {
        let Some(detection) = detection(agent) else { return Ok(None) };
        let level = detection.text("level").unwrap_or_default();
        // To agent-benchmark, a question at any level but `info` is an error of the run.
        let level = if level.eq_ignore_ascii_case("info") { "INFO" } else { "ERROR" };
        let level = Code::atom(format!("ClarificationLevel.{level}")).named("level");
        let mut arguments = vec![Code::atom("enabled=True"), level];
        if let Some(judge) = detection.text("judge_provider").filter(|name| name != "$self") {
            arguments.push(self.find("provider", &judge)?.named("judge_model"));
        }
        Ok(Some(Code::call("ClarificationDetection", arguments).named("clarification_detection")))
    }
}

/// The agent's `clarification_detection`, if it is on.
fn detection(agent: &Node) -> Option<&Node> {
    let detection = agent.table("clarification_detection")?;
    // Read even when it is off, or they would be listed as unknown.
    let _ = (detection.text("level"), detection.text("judge_provider"));
    (detection.flag("enabled") == Some(true)).then_some(detection)
}

fn tool_timeout(settings: &Node) -> Option<Duration> {
    settings.duration("tool_timeout").or(settings.duration("tool_tool_timeout"))
}

/// An agent's own settings outrank the file's.
fn settings(shared: Option<&Node>, own: Option<&Node>) -> Vec<Code> {
    let (mut turns, mut timeout, mut verbose) = (None, None, None);
    for settings in shared.into_iter().chain(own) {
        turns = settings.number("max_iterations").filter(|turns| *turns > 0).or(turns);
        timeout = tool_timeout(settings).or(timeout);
        verbose = settings.flag("verbose").or(verbose);
    }
    let arguments = [
        turns.map(|turns| Code::atom(turns).named("max_turns")),
        timeout.map(|timeout| seconds(timeout).named("tool_timeout")),
        (verbose == Some(true)).then(|| Code::atom("verbose=True")),
    ];
    arguments.into_iter().flatten().collect()
}

/// Session scope makes each agent go through the whole suite before the next one starts.
fn choice_of_agent(choices: Vec<(String, Code)>) -> [String; 3] {
    let marker = "@pytest.fixture(scope=\"session\", params=list(AGENT_FIXTURES))";
    let chosen = "    return request.getfixturevalue(AGENT_FIXTURES[agent_name])\n";
    [
        Code::dict(choices).after("AGENT_FIXTURES = ").lines(0),
        format!("{marker}\ndef agent_name(request):\n    return request.param\n"),
        source::fixture("agent", "class", &["request", "agent_name"], chosen),
    ]
}

fn pauses(settings: &Node) -> Vec<String> {
    let kinds = [
        ("test_delay", "autouse=True", "pause_after_test(request)"),
        ("session_delay", "scope=\"class\", autouse=True", "pause_after_session(request, agent)"),
    ];
    let fixtures = kinds.into_iter().filter_map(|(key, options, signature)| {
        let seconds = settings.duration(key)?.as_secs_f64();
        Some(format!(
            "@pytest.fixture({options})\ndef {signature}:\n    yield\n    pause(request, {seconds})\n"
        ))
    });
    fixtures.collect()
}
