//! Python functions and modules. Their parameters, helpers and imports follow from the names they use.

use std::collections::BTreeSet;

use crate::support::text::regex;
use crate::writer::code::{self, Code};

const HELPERS: &str = include_str!("helpers.py");

/// The names that code refers to: not its strings, attributes or keywords of arguments.
pub(super) fn names_in(code: &str) -> BTreeSet<String> {
    let tokens = regex!(
        r#"(?x) (f"(?:[^"\\]|\\.)*"|f'(?:[^'\\]|\\.)*') | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
        | \.\w+ | \w+= | (\w+)"#
    );
    let mut names = BTreeSet::new();
    for token in tokens.captures_iter(code) {
        names.extend(token.get(2).map(|name| name.as_str().to_owned()));
        let formatted = token.get(1).map_or("", |text| text.as_str());
        for field in regex!(r"\{\{|\{([^{}]*)\}").captures_iter(formatted) {
            names.extend(names_in(field.get(1).map_or("", |code| code.as_str())));
        }
    }
    names
}

/// A function with the parameters `always`, and then those of `fixtures` that its body uses.
pub(super) fn function(
    name: &str,
    always: &[&str],
    fixtures: &[&str],
    body: &str,
    indent: usize,
) -> String {
    let used = names_in(body);
    let wanted = always.iter().chain(fixtures.iter().filter(|name| used.contains(**name)));
    let parameters = wanted.map(Code::atom).collect();
    Code::Group(format!("def {name}("), parameters, "):").lines(indent) + body
}

pub(super) fn fixture(name: &str, scope: &str, fixtures: &[&str], body: &str) -> String {
    format!("@pytest.fixture(scope=\"{scope}\")\n{}", function(name, &[], fixtures, body, 0))
}

/// `route` leads from the module's folder to that of its YAML file.
pub(super) fn module(about: &str, mut blocks: Vec<String>, route: &str) -> String {
    let mut used = names_in(&blocks.concat());
    // Backwards, since a helper may use those above it.
    let helpers: Vec<&str> = regex!(r"\r?\n\r?\n\r?\n").split(HELPERS).collect();
    for helper in helpers.into_iter().rev() {
        if regex!(r"^def (\w+)").captures(helper).is_some_and(|found| used.contains(&found[1])) {
            used.extend(names_in(helper));
            blocks.insert(0, helper.trim_end().replace('\r', "") + "\n");
        }
    }
    let mut constants = String::new();
    if used.contains("TEST_DIR") {
        used.insert("os".to_owned());
        let mut folder = Code::atom("os.path.dirname(__file__)");
        if !route.is_empty() {
            folder = Code::call("os.path.join", vec![folder, Code::text(route)]);
        }
        let folder = Code::call("os.path.realpath", vec![folder]).after("TEST_DIR = ");
        constants = format!("\n{}", folder.lines(0));
    }
    let head = format!("{}\n\n{}{constants}", code::docstring(about), imports(&used));
    blocks.insert(0, head);
    blocks.join("\n\n")
}

fn imports(used: &BTreeSet<String>) -> String {
    let mut lines = String::new();
    for module in ["json", "os", "random", "re", "string", "tempfile", "time", "uuid"] {
        if used.contains(module) {
            lines += &format!("import {module}\n");
        }
    }
    if used.contains("replace") {
        lines += "from dataclasses import replace\n";
    }
    if !lines.is_empty() {
        lines.push('\n');
    }
    lines += "import pytest\n";
    let ours = "Agent ClarificationDetection ClarificationLevel CLIServer Judge MCPServer Provider \
        Wait expect";
    let ours: Vec<&str> = ours.split(' ').filter(|name| used.contains(*name)).collect();
    let flat = format!("from pytest_aitest import {}", ours.join(", "));
    match flat.len() {
        _ if ours.is_empty() => lines,
        0..=88 => format!("{lines}{flat}\n"),
        _ => format!("{lines}from pytest_aitest import (\n    {},\n)\n", ours.join(",\n    ")),
    }
}
