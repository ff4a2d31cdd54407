//! Writes tests for `cargo test`.

use std::path::Path;

use serde_json::Value;

use super::code::{Code, block};
use super::files::route;
use super::suite::{Setup, WORKSPACE, WrittenCheck, WrittenTest};
use crate::Result;
use crate::record::Call;

pub(super) fn module(setup: &Setup, tests: &[WrittenTest]) -> Result<String> {
    // Cargo runs tests in their package's folder.
    let file = std::path::absolute(&setup.file)?;
    let package = file
        .ancestors()
        .find(|folder| folder.join("Cargo.toml").is_file())
        .unwrap_or(Path::new("."));
    let path = |path: &Path| {
        route(package, path)
            .map(|route| format!("{:?}", if route.is_empty() { "." } else { &route }))
    };
    let mut agent =
        format!("Agent::new(Provider::new({:?}))\n        .server(server.clone())", setup.model);
    agent.extend(setup.host.as_ref().map(|host| format!("\n        .host({host:?})")));
    let mut allowed = String::new();
    if let Some(names) = &setup.allowed {
        allowed =
            Code::Group("let read_only = [".into(), names.iter().map(literal).collect(), "];")
                .lines(4);
        agent += "\n        .policy(Policy::from_fn(move |call| {\n            if read_only.contains(&call.name.as_str()) { Decision::Allow } else { Decision::Deny }\n        }))";
    }
    let copy = setup
        .files
        .as_deref()
        .map(path)
        .transpose()?
        .map(|folder| format!("    lab.add_files({folder})?;\n"))
        .unwrap_or_default();
    let mut blocks = vec![
        format!("fn server() -> aitest::Result<McpServer> {{\n{}}}\n", server(setup, &path)?),
        format!("fn agent(server: &McpServer) -> Agent {{\n{allowed}    {agent}\n}}\n"),
    ];
    blocks.extend(tests.iter().map(|test| function(test, &copy)));
    let has_json = tests.iter().any(|test| {
        !test.seeds.is_empty()
            || !test.read_backs.is_empty()
            || test.checks.iter().any(
                |check| matches!(check, WrittenCheck::Called(call) if !call.arguments.is_empty()),
            )
    });
    let denies = setup.allowed.is_some();
    let names = [
        ("Agent", true),
        ("Decision", denies),
        ("Lab", true),
        ("McpServer", true),
        ("Policy", denies),
        ("Provider", true),
        ("json", has_json),
    ];
    let names =
        Vec::from_iter(names.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name))
            .join(", ");
    Ok(format!(
        "//! Tests of an agent with this server. aitest drafted them; edit them freely.\n\nuse aitest::{{{names}}};\n\n{}",
        blocks.join("\n")
    ))
}

fn server(setup: &Setup, path: &dyn Fn(&Path) -> Result<String>) -> Result<String> {
    let server = setup.source.without_secrets();
    if let Some(config) = &setup.source.config {
        return Ok(format!(
            "    Ok(McpServer::from_config({})?[{:?}].clone())\n",
            path(config)?,
            server.label()
        ));
    }
    let folder = setup.source.needs_this_folder().then(|| path(Path::new("."))).transpose()?;
    Ok(server_settings(&server, folder) + "    Ok(server)\n")
}

pub(super) fn server_settings(server: &crate::tools::McpServer, folder: Option<String>) -> String {
    let start = match &server.url {
        Some(url) => Code::call("McpServer::url", vec![literal(url)]),
        None => Code::Group(
            "McpServer::stdio([".into(),
            server.command.iter().map(literal).collect(),
            "])",
        ),
    };
    let mut lines = start.after("let server = ").lines(4).trim_end().to_owned();
    for (method, values) in [("env", &server.env), ("header", &server.headers)] {
        lines.extend(
            values.iter().map(|(name, value)| format!("\n    .{method}({name:?}, {value:?})")),
        );
    }
    lines.extend(folder.map(|folder| format!("\n    .cwd({folder})")));
    lines + ";\n"
}

fn literal(text: impl AsRef<str>) -> Code {
    Code::atom(format!("{:?}", text.as_ref()))
}

/// A `&str`, or what derefs to one.
pub(super) fn text(text: &str) -> Code {
    if !text.contains(WORKSPACE) {
        return literal(text);
    }
    let pieces = text.split(WORKSPACE).map(|piece| piece.replace('{', "{{").replace('}', "}}"));
    Code::atom(format!("&format!({:?})", Vec::from_iter(pieces).join("{workspace}")))
}

fn value(given: &Value) -> Code {
    match given {
        Value::String(words) => text(words),
        Value::Number(number)
            if number.as_i64().is_none_or(|whole| i32::try_from(whole).is_err())
                && !number.is_f64() =>
        {
            Code::atom(format!("{number}_{}", if number.is_i64() { "i64" } else { "u64" }))
        }
        Value::Array(items) => Code::list(items.iter().map(value).collect()),
        Value::Object(fields) => Code::Group(
            "{".into(),
            fields.iter().map(|(key, inner)| value(inner).after(&format!("{key:?}: "))).collect(),
            "}",
        ),
        other => Code::atom(other),
    }
}

fn arguments(call: &Call) -> Vec<Code> {
    let fields =
        call.arguments.iter().map(|(key, inner)| value(inner).after(&format!("{key:?}: ")));
    vec![literal(&call.name), Code::Group("json!({".into(), fields.collect(), "})")]
}

fn own_call(call: &Call) -> Code {
    Code::Group(
        "lab.call(".into(),
        [vec![Code::atom("server.clone()")], arguments(call)].concat(),
        ").await?;",
    )
}

fn check(check: &WrittenCheck) -> Code {
    let (name, operands) = match check {
        WrittenCheck::Succeeded => ("succeeded", vec![]),
        WrittenCheck::NoErrors => ("no_errors", vec![]),
        WrittenCheck::NoCalls => ("called_only", vec![Code::atom("Vec::<String>::new()")]),
        WrittenCheck::Called(call) if call.arguments.is_empty() => {
            ("called", vec![literal(&call.name)])
        }
        WrittenCheck::Called(call) => ("called_with", arguments(call)),
        WrittenCheck::NeverCalled(tool) => ("never_called", vec![literal(tool)]),
        WrittenCheck::ResponseContains(fact) => ("response_contains", vec![text(fact)]),
        WrittenCheck::ResponseMatches(pattern) => ("response_matches", vec![literal(pattern)]),
        WrittenCheck::FileContains(path, content) => {
            ("file_contains", vec![literal(path), text(content)])
        }
    };
    Code::Group(format!("run.expect().{name}("), operands, ");")
}

fn function(test: &WrittenTest, copy: &str) -> String {
    let lists = [("volatile", &test.volatile), ("unordered", &test.unordered)]
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty());
    let lists = lists.map(|(name, entries)| {
        Code::list(entries.iter().map(literal).collect()).after(&format!("{name} = "))
    });
    let options = Vec::from_iter(
        test.known_failure.iter().map(|why| literal(why).after("known_failure = ")).chain(lists),
    );
    let attribute = if options.is_empty() {
        Code::atom("#[aitest::test]")
    } else {
        Code::Group("#[aitest::test(".into(), options, ")]")
    };
    let seeds = block(&Vec::from_iter(test.seeds.iter().map(own_call)), 4);
    let run = Code::Group(
        "let run = lab.run(".into(),
        vec![Code::atom("&agent(&server)"), text(&test.prompt)],
        ").await?;",
    );
    let mut checks = Vec::from_iter(test.checks.iter().map(check));
    for (name, read_back) in test.named_read_backs() {
        checks.push(own_call(&read_back.call).after(&format!("let {name} = ")));
        checks.push(Code::atom(format!("let {name} = {name}.result.unwrap_or_default();")));
        checks.extend(read_back.expected().map(|(piece, is_there)| {
            Code::atom(format!(
                "assert!({}{name}.contains({}), \"{{{name}}}\");",
                if is_there { "" } else { "!" },
                text(piece).flat()
            ))
        }));
    }
    let body = format!("{seeds}\n{}\n{}", run.lines(4), block(&checks, 4));
    let workspace = if body.contains("&format!(") {
        "    let workspace = lab.workspace()?.display();\n"
    } else {
        ""
    };
    let about = if test.about.is_empty() { String::new() } else { format!("/// {}\n", test.about) };
    format!(
        "{about}{}async fn {}(lab: &Lab) -> aitest::Result<()> {{\n{copy}    let server = server()?;\n{workspace}{body}    Ok(())\n}}\n",
        attribute.lines(0),
        test.name
    )
}
