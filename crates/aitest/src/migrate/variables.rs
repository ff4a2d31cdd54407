//! A test module's `variables` fixture, and the text that reads from it.

use std::collections::BTreeSet;

use super::conftest::Conftest;
use super::node::{Node, quoted};
use super::notes::{Carried, Notes};
use super::{source, template};
use crate::support::json::Object;
use crate::writer::code::{self, Code, Part};

const OF_SESSION: [&str; 3] = ["AGENT_NAME", "PROVIDER_NAME", "SESSION_NAME"];

/// Names and values that can stand in one dict.
type Batch = Vec<(String, Code)>;

pub(super) struct Variables<'a> {
    declared: Vec<&'a Node>,
    /// Those that extractors have set so far in this session.
    pub(super) extracted: BTreeSet<String>,
    wanted: BTreeSet<String>,
    notes: &'a Notes,
}

impl<'a> Variables<'a> {
    pub(super) fn new(declared: Vec<&'a Node>, notes: &'a Notes) -> Self {
        Self { declared, extracted: BTreeSet::new(), wanted: BTreeSet::new(), notes }
    }

    fn is_declared(&self, name: &str) -> bool {
        self.declared.iter().any(|variable| variable.key == name)
    }

    fn look_up(&mut self, name: &str) -> Carried<Vec<Part>> {
        let is_built_in = template::is_built_in(name) && name != "SKILL_DIR";
        if !is_built_in && !self.is_declared(name) && !self.extracted.contains(name) {
            return template::outside(name, self.notes);
        }
        self.wanted.insert(name.to_owned());
        Ok(template::variable_reference(name))
    }

    pub(super) fn text(&mut self, text: &str) -> Carried {
        template::expand(text, &mut |name| self.look_up(name)).map(Code::Text)
    }

    /// The arguments of `aitest_run` that give it this prompt. The engine expands it if it can.
    pub(super) fn prompt(&mut self, prompt: &str) -> Carried<Vec<Code>> {
        let names = template::variables_in(prompt);
        let samples: Object = names.iter().map(|name| (name.clone(), "sample".into())).collect();
        let renders = prompt.contains("{{")
            && crate::prompt::render(prompt, samples, &|_: &str, fresh: String| fresh).is_ok();
        if !renders {
            let parts = template::expand(prompt, &mut |name| self.look_up(name))?;
            return Ok(vec![Code::Prose(parts)]);
        }
        for name in &names {
            self.look_up(name)?;
        }
        self.wanted.extend(template::mentions(prompt));
        let prompt = Code::Prose(vec![Part::Text(prompt.to_owned())]);
        Ok(vec![prompt, Code::atom("variables=variables")])
    }

    /// Made anew for each session and agent, so that none sees another's random or extracted values.
    pub(super) fn fixture(mut self, conftest: &Conftest, is_used: bool) -> Option<String> {
        self.wanted.extend(conftest.wanted_variables.iter().cloned());
        let (mut first, later) = self.batches(&conftest.inlined_variables);
        let mut statements = Vec::new();
        first.splice(0..0, self.built_ins(conftest, &mut statements));
        if first.is_empty() && !is_used && conftest.wanted_variables.is_empty() {
            return None;
        }
        if later.is_empty() {
            statements.push(Code::dict(first).after("return "));
        } else {
            statements.push(Code::dict(first).after("variables = "));
            statements
                .extend(later.into_iter().map(|batch| Code::dict(batch).after("variables |= ")));
            statements.push(Code::atom("return variables"));
        }
        let body = code::block(&statements, 4);
        let always: &[&str] = if conftest.agents.len() > 1 { &["agent_name"] } else { &[] };
        let function = source::function("variables", always, &["request", "run_id"], &body, 0);
        Some(format!("@pytest.fixture(scope=\"class\")\n{function}"))
    }

    /// The variables that use no other, and then groups that each use only earlier ones.
    fn batches(&mut self, inlined: &BTreeSet<String>) -> (Batch, Vec<Batch>) {
        let mut pending = self.needed(inlined);
        let mut made = BTreeSet::new();
        let first = self.batch(&mut pending, &mut made);
        made.extend(OF_SESSION.map(str::to_owned).into_iter().filter(|n| !self.is_declared(n)));
        let mut later = Vec::new();
        loop {
            let batch = self.batch(&mut pending, &mut made);
            if batch.is_empty() {
                break;
            }
            later.push(batch);
        }
        for variable in pending {
            let note = format!(
                "the variable {} depends on one that could not be defined. Define both in the variables fixture.",
                quoted(&variable.key)
            );
            self.notes.add(variable, note);
        }
        (first, later)
    }

    /// Takes those of `pending` that use only what is `made`.
    fn batch(&mut self, pending: &mut Vec<&'a Node>, made: &mut BTreeSet<String>) -> Batch {
        let is_ready = |variable: &mut &Node| {
            uses(variable).iter().all(|name| made.contains(name) || !self.is_in_fixture(name))
        };
        let ready: Vec<&Node> = pending.extract_if(.., is_ready).collect();
        let mut batch = Vec::new();
        for variable in ready {
            match self.value(variable) {
                Ok(value) => {
                    made.insert(variable.key.clone());
                    batch.push((variable.key.clone(), value));
                }
                Err(problem) => self.notes.add(variable, problem),
            }
        }
        batch
    }

    /// Leaves out those that only servers and providers use, so that replay needs none of their keys.
    fn needed(&self, inlined: &BTreeSet<String>) -> Vec<&'a Node> {
        let mut left_out: BTreeSet<&String> = inlined.difference(&self.wanted).collect();
        loop {
            let needed: Vec<&Node> =
                self.declared.iter().copied().filter(|v| !left_out.contains(&v.key)).collect();
            let before = left_out.len();
            for name in needed.iter().flat_map(|variable| uses(variable)) {
                left_out.remove(&name);
            }
            if left_out.len() == before {
                return needed;
            }
        }
    }

    fn is_in_fixture(&self, name: &str) -> bool {
        self.is_declared(name) || OF_SESSION.contains(&name)
    }

    fn value(&mut self, variable: &Node) -> Carried {
        let text = variable.as_text().unwrap_or_default();
        let parts = template::expand(&text, &mut |name| {
            let is_ours = name != variable.key && self.is_in_fixture(name);
            if is_ours { self.look_up(name) } else { template::outside(name, self.notes) }
        });
        parts.map(Code::Prose)
    }

    /// The built-ins that the module uses. `statements` gets what must come before them.
    fn built_ins(&self, conftest: &Conftest, statements: &mut Vec<Code>) -> Batch {
        let mut entries = Vec::new();
        for name in self.wanted.iter().filter(|name| !self.is_declared(name)) {
            let value = match (name.as_str(), conftest.agents.as_slice()) {
                ("AGENT_NAME", [only]) => Code::text(&only.name),
                ("AGENT_NAME", _) => Code::atom("agent_name"),
                ("PROVIDER_NAME", [only]) => Code::text(&only.provider),
                ("PROVIDER_NAME", agents) => {
                    let pairs = agents.iter().map(|a| (a.name.clone(), Code::text(&a.provider)));
                    statements.push(Code::dict(pairs.collect()).after("providers = "));
                    Code::atom("providers[agent_name]")
                }
                ("SESSION_NAME", _) => {
                    Code::atom("request.node.get_closest_marker(\"session\").args[0]")
                }
                ("TEST_DIR" | "TEMP_DIR" | "RUN_ID", _) => {
                    Code::Text(template::outside(name, self.notes).unwrap_or_default())
                }
                _ => continue,
            };
            entries.push((name.clone(), value));
        }
        entries
    }
}

/// Its own name in a variable's value means the environment's.
fn uses(variable: &Node) -> Vec<String> {
    let mut names = template::variables_in(&variable.as_text().unwrap_or_default());
    names.retain(|name| *name != variable.key);
    names
}
