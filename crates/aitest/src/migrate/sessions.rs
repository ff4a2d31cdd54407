//! A test module: a class for each session, and a method for each test.

use super::assertions::Assertions;
use super::conftest::Conftest;
use super::node::{Node, quoted};
use super::notes::{Carried, Notes};
use super::pattern;
use super::setup::seconds;
use super::source;
use super::variables::Variables;
use crate::Result;
use crate::writer::code::{self, Code};
use crate::writer::names::{self, Names};

/// A run's time limit unless it is given another.
const DEFAULT_TIMEOUT_MS: u64 = 60_000;

pub(super) fn blocks<'a>(
    file: &Node,
    declared: Vec<&'a Node>,
    conftest: &'a Conftest,
    notes: &'a Notes,
) -> Result<Vec<String>> {
    let mut writer = Writer { variables: Variables::new(declared, notes), conftest, notes };
    let (mut classes, mut markers) = (Names::default(), Names::default());
    let mut blocks = Vec::new();
    for session in file.list("sessions") {
        let (name, tests) = (session.name(), session.list("tests"));
        let allowed = session.texts("allowed_tools");
        if tests.is_empty() {
            let name = quoted(&name);
            notes.add(session, format!("the session {name} has no tests, so it has no class."));
            continue;
        }
        let mut names = Names::default();
        let methods: Vec<String> =
            tests.iter().map(|test| writer.method(test, allowed.as_deref(), &mut names)).collect();
        writer.variables.extracted.clear();
        // Sessions of one name would share their history.
        let marker = vec![Code::text(markers.unique(&name, " "))];
        let marker = Code::call("@pytest.mark.session", marker).lines(0);
        let class = classes.unique(&format!("Test{}", names::camel(&name)), "");
        blocks.push(format!("{marker}class {class}:\n{}", methods.join("\n")));
    }
    if blocks.is_empty() {
        return Err(file.error("this file has no tests. A session needs a list of tests."));
    }
    let is_used = source::names_in(&blocks.concat()).contains("variables");
    if let Some(fixture) = writer.variables.fixture(conftest, is_used) {
        blocks.insert(0, fixture);
    }
    Ok(blocks)
}

struct Writer<'a> {
    variables: Variables<'a>,
    conftest: &'a Conftest,
    notes: &'a Notes,
}

impl Writer<'_> {
    fn method(&mut self, test: &Node, allowed: Option<&[String]>, names: &mut Names) -> String {
        let title = test.name();
        let word = names::snake(&title);
        let name = format!("test_{}", word.strip_prefix("test_").unwrap_or(&word));
        // The title is repeated only where the method's name has lost some of it.
        let lost = title.to_lowercase().replace([' ', '-'], "_") != word;
        let about = [lost.then_some(title), test.text("description")];
        let about = about.into_iter().flatten().collect::<Vec<_>>().join(": ");
        let mut body = String::new();
        if !about.trim().is_empty() {
            body = format!("        {}\n", code::docstring(&about));
        }
        body += &self.body(test, allowed).unwrap_or_else(|problem| {
            let problem = format!("{problem} None of this test was written.");
            self.notes.unfinished(test, &problem).lines(8)
        });
        let always = ["self", "aitest_run", "agent"];
        source::function(&names.unique(&name, "_"), &always, &["request", "variables"], &body, 4)
    }

    fn body(&mut self, test: &Node, allowed: Option<&[String]>) -> Carried<String> {
        let mut opening = self.preparation(test, allowed)?;
        let prompt = test.text("prompt").filter(|prompt| !prompt.trim().is_empty());
        let prompt = prompt.ok_or("the test has no prompt. Give it one and migrate again.")?;
        let mut arguments = vec![Code::atom("agent")];
        arguments.extend(self.variables.prompt(&prompt)?);

        let mut extractions = Vec::new();
        let mut unfinished = Vec::new();
        for extractor in test.list("extractors") {
            match self.extraction(extractor) {
                Ok(statement) => extractions.push(statement),
                Err(problem) => unfinished.push(self.notes.unfinished(extractor, &problem)),
            }
        }
        let detects = self.conftest.agents.iter().all(|agent| agent.detects_clarification);
        let mut assertions = Assertions::new(&mut self.variables, detects);
        let mut checks = Vec::new();
        let listed = test.list("assertions");
        // A run that was cut short has called nothing forbidden, and has kept to every limit.
        if !listed.iter().any(|node| node.text("type").as_deref() == Some("no_error_messages")) {
            let whole = "require_whole_run(result)";
            let check = if listed.is_empty() { "expect(result).succeeded()" } else { whole };
            checks.push(Code::atom(check));
        }
        for assertion in listed {
            match assertions.statement(assertion) {
                Ok(statement) => checks.push(statement),
                Err(problem) => unfinished.push(self.notes.unfinished(assertion, &problem)),
            }
        }
        // A key that was not understood may be the assertions, misspelt, or make one stricter.
        let checked = if listed.is_empty() { std::slice::from_ref(test) } else { listed };
        for (key, problem) in checked.iter().flat_map(Node::leftovers) {
            unfinished.push(self.notes.unfinished(key, &problem));
        }
        // Or the run would be stopped before it could break its limit.
        if assertions.longest_ms >= DEFAULT_TIMEOUT_MS {
            arguments.push(Code::atom(assertions.longest_ms.saturating_mul(2)).named("timeout_ms"));
        }
        opening.push(Code::call("aitest_run", arguments).after("result = "));
        opening.extend(extractions);
        checks.extend(unfinished);
        Ok(format!("{}\n{}", code::block(&opening, 8), code::block(&checks, 8)))
    }

    fn preparation(&self, test: &Node, allowed: Option<&[String]>) -> Carried<Vec<Code>> {
        let mut statements = Vec::new();
        let agents = &self.conftest.agents;
        if let Some(name) = test.text("agent") {
            if agents.iter().all(|agent| agent.name != name) {
                let name = quoted(&name);
                return Err(format!(
                    "the suite has no agent named {name}. Correct it and migrate again."
                ));
            }
            if agents.len() > 1 {
                statements
                    .push(Code::call("only_for", vec![Code::atom("agent"), Code::text(name)]));
            }
        }
        let tools = match (test.texts("allowed_tools"), allowed) {
            (Some(mut own), Some(allowed)) => {
                own.retain(|tool| allowed.contains(tool));
                Some(own)
            }
            (own, allowed) => own.or(allowed.map(<[String]>::to_vec)),
        };
        if let Some(tools) = tools {
            let arguments = vec![Code::atom("agent"), Code::texts(&tools).named("allowed_tools")];
            statements.push(Code::call("replace", arguments).after("agent = "));
        }
        if let Some(delay) = test.duration("start_delay") {
            statements.push(Code::call("pause", vec![Code::atom("request"), seconds(delay)]));
        }
        Ok(statements)
    }

    fn extraction(&mut self, extractor: &Node) -> Carried {
        let needed = |key: &'static str| {
            extractor.text(key).ok_or_else(|| {
                format!("the extractor has no {key}. Give it one and migrate again.")
            })
        };
        let name = needed("variable_name")?;
        self.variables.extracted.insert(name.clone());
        let kind = needed("type")?;
        if kind != "jsonpath" {
            let kind = quoted(&kind);
            return Err(format!(
                "the extractor type {kind} is unknown. Set the variable in Python."
            ));
        }
        let arguments = vec![
            Code::atom("result"),
            Code::text(needed("tool")?),
            pattern::json_path(&needed("path")?)?,
            Code::atom("variables"),
            Code::text(name),
        ];
        Ok(Code::call("extract", arguments))
    }
}
