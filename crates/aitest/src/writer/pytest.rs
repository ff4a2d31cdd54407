//! Writes tests for pytest, as `ruff format` would leave them.

use std::path::Path;

use serde_json::Value;

use super::code::{Code, Part, block};
use super::files::route;
use super::names::can_be_keyword_argument;
use super::suite::{Setup, WORKSPACE, WrittenCheck, WrittenTest};
use crate::Result;
use crate::record::Call;
use crate::support::{big_integers, json};

pub(super) fn module(setup: &Setup, tests: &[WrittenTest]) -> Result<String> {
    let folder = setup.file.parent().unwrap_or(Path::new("."));
    let beside = |path: &Path| {
        route(folder, path).map(|route| match route.is_empty() {
            true => Code::atom("HERE"),
            false => Code::call("HERE.joinpath", vec![Code::text(route)]),
        })
    };
    let mut constants = vec![server(setup, &beside)?];
    let mut agent = vec![
        Code::call("Provider", vec![Code::text(&setup.model)]),
        Code::atom("mcp_servers=[SERVER]"),
    ];
    agent.extend(setup.host.as_ref().map(|host| Code::text(host).named("host")));
    let mut blocks = Vec::new();
    if let Some(allowed) = &setup.allowed {
        constants.push(Code::texts(allowed).after("READ_ONLY = "));
        agent.push(Code::atom("policy=deny_writes"));
        blocks.push("def deny_writes(call):\n    return \"allow\" if call.name in READ_ONLY else \"deny\"\n".to_owned());
    }
    blocks.push(Code::call("Agent", agent).after("AGENT = ").lines(0));
    if let Some(files) = &setup.files {
        let copy = Code::call("aitest_run.add_files", vec![beside(files)?]);
        blocks.push(format!(
            "@pytest.fixture(autouse=True)\ndef files(aitest_run):\n{}",
            copy.lines(4)
        ));
    }
    let has_paths =
        setup.files.is_some() || setup.source.config.is_some() || setup.source.needs_this_folder();
    let has_markers = setup.files.is_some() || tests.iter().any(|test| marker(test).is_some());
    let head = [
        (
            true,
            "\"\"\"Tests of an agent with this server. aitest drafted them; edit them freely.\"\"\"\n\n",
        ),
        (has_paths, "from pathlib import Path\n\n"),
        (has_markers, "import pytest\n"),
        (true, "from pytest_aitest import Agent, MCPServer, Provider, expect\n\n"),
        (has_paths, "HERE = Path(__file__).parent\n"),
    ];
    let head: String =
        head.iter().filter(|(is_needed, _)| *is_needed).map(|(_, line)| *line).collect();
    let gap = if setup.allowed.is_some() { "\n\n" } else { "" };
    blocks.extend(tests.iter().map(function));
    Ok(format!("{head}{}{gap}{}", block(&constants, 0), blocks.join("\n\n")))
}

fn server(setup: &Setup, beside: &dyn Fn(&Path) -> Result<Code>) -> Result<Code> {
    let server = setup.source.without_secrets();
    if let Some(config) = &setup.source.config {
        let all = Code::call("MCPServer.from_config", vec![beside(config)?]).after("SERVERS = ");
        return Ok(Code::atom(format!(
            "{}SERVER = SERVERS[{}]",
            all.lines(0),
            Code::text(server.label()).flat()
        )));
    }
    let folder = setup.source.needs_this_folder().then(|| beside(Path::new("."))).transpose()?;
    Ok(server_settings(&server, folder).after("SERVER = "))
}

pub(super) fn server_settings(server: &crate::tools::McpServer, folder: Option<Code>) -> Code {
    let mut settings = vec![match &server.url {
        Some(url) => Code::text(url).named("url"),
        None => Code::texts(&server.command),
    }];
    for (name, values) in [("env", &server.env), ("headers", &server.headers)] {
        let entries =
            Vec::from_iter(values.iter().map(|(key, value)| (key.clone(), Code::text(value))));
        settings.extend((!entries.is_empty()).then(|| Code::dict(entries).named(name)));
    }
    settings.extend(folder.map(|folder| folder.named("cwd")));
    Code::call("MCPServer", settings)
}

fn parts(text: &str) -> Vec<Part> {
    let pieces = text
        .split(WORKSPACE)
        .flat_map(|piece| [Part::Field("aitest_workspace".into()), Part::Text(piece.into())]);
    pieces.skip(1).collect()
}

pub(super) fn text(text: &str) -> Code {
    if text == WORKSPACE { Code::atom("str(aitest_workspace)") } else { Code::Text(parts(text)) }
}

fn value(given: &Value) -> Code {
    match given {
        Value::Null => Code::atom("None"),
        Value::Bool(truth) => Code::atom(if *truth { "True" } else { "False" }),
        Value::String(words) if big_integers::unmark(json::write(given)).starts_with('"') => {
            text(words)
        }
        Value::Number(_) | Value::String(_) => {
            Code::atom(big_integers::unmark(json::write(given)).replace("e+", "e"))
        }
        Value::Array(items) => Code::list(items.iter().map(value).collect()),
        Value::Object(fields) => {
            Code::dict(fields.iter().map(|(key, inner)| (key.clone(), value(inner))).collect())
        }
    }
}

/// The tool's name, and its arguments as keywords.
fn arguments(call: &Call) -> Vec<Code> {
    let (plain, odd): (Vec<_>, Vec<_>) =
        call.arguments.iter().partition(|(name, _)| can_be_keyword_argument(name));
    let odd = (!odd.is_empty()).then(|| {
        Code::dict(odd.into_iter().map(|(name, given)| (name.clone(), value(given))).collect())
            .after("**")
    });
    [Code::text(&call.name)]
        .into_iter()
        .chain(plain.into_iter().map(|(name, given)| value(given).named(name)))
        .chain(odd)
        .collect()
}

fn own_call(call: &Call) -> Code {
    Code::call("aitest_run.call", [vec![Code::atom("SERVER")], arguments(call)].concat())
}

fn marker(test: &WrittenTest) -> Option<Code> {
    let lists = [("volatile", &test.volatile), ("unordered", &test.unordered)];
    let lists = lists
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty())
        .map(|(name, entries)| Code::texts(entries).named(name));
    let options = Vec::from_iter(
        test.known_failure.iter().map(|why| Code::text(why).named("known_failure")).chain(lists),
    );
    (!options.is_empty()).then(|| Code::call("@pytest.mark.aitest", options))
}

fn check(check: &WrittenCheck) -> Code {
    let (name, operands) = match check {
        WrittenCheck::Succeeded => ("succeeded", vec![]),
        WrittenCheck::NoErrors => ("no_errors", vec![]),
        WrittenCheck::NoCalls => ("called_only", vec![]),
        WrittenCheck::Called(call) => ("called", arguments(call)),
        WrittenCheck::NeverCalled(tool) => ("never_called", vec![Code::text(tool)]),
        WrittenCheck::ResponseContains(fact) => ("response_contains", vec![text(fact)]),
        WrittenCheck::ResponseMatches(pattern) => ("response_matches", vec![Code::text(pattern)]),
        WrittenCheck::FileContains(path, content) => {
            ("file_contains", vec![Code::text(path), text(content)])
        }
    };
    Code::call(&format!("expect(result).{name}"), operands)
}

fn function(test: &WrittenTest) -> String {
    let seeds = block(&Vec::from_iter(test.seeds.iter().map(own_call)), 4);
    let run = Code::call("aitest_run", vec![Code::atom("AGENT"), Code::Prose(parts(&test.prompt))])
        .after("result = ");
    let mut checks = Vec::from_iter(test.checks.iter().map(check));
    for (name, read_back) in test.named_read_backs() {
        checks.push(own_call(&read_back.call).after(&format!("{name} = ")));
        checks.extend(read_back.expected().map(|(piece, is_there)| {
            Code::atom(format!(
                "assert {} {}in ({name}.result or \"\")",
                text(piece).flat(),
                if is_there { "" } else { "not " }
            ))
        }));
    }
    let body = Vec::from_iter(
        [seeds, run.lines(4), block(&checks, 4)].into_iter().filter(|part| !part.is_empty()),
    )
    .join("\n");
    let fixtures = ["aitest_run", "aitest_workspace"]
        .into_iter()
        .filter(|name| body.contains(name))
        .map(Code::atom);
    let head = Code::Group(format!("def test_{}(", test.name), fixtures.collect(), "):");
    let about = if test.about.is_empty() {
        String::new()
    } else {
        format!("    \"\"\"{}\"\"\"\n", test.about)
    };
    format!(
        "{}{}{about}{body}",
        marker(test).map(|marker| marker.lines(0)).unwrap_or_default(),
        head.lines(0)
    )
}
