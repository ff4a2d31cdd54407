//! Writes tests for vitest.

use std::path::Path;

use serde_json::Value;

use super::code::{Code, block};
use super::files::route;
use super::suite::{Setup, WORKSPACE, WrittenCheck, WrittenTest};
use crate::Result;
use crate::record::Call;
use crate::support::json;
use crate::support::text::regex;
use crate::tools::McpServer;

pub(super) fn title(name: &str) -> String {
    name.replace('_', " ")
}

pub(super) fn module(setup: &Setup, tests: &[WrittenTest]) -> Result<String> {
    let folder = setup.file.parent().unwrap_or(Path::new("."));
    let beside = |path: &Path| {
        route(folder, path).map(|route| {
            Code::call("resolve", vec![Code::atom("import.meta.dirname"), literal(route)])
        })
    };
    let server = setup.source.without_secrets();
    let server = match &setup.source.config {
        Some(config) => Code::atom(format!(
            "MCPServer.fromConfig({})[{}]",
            beside(config)?.flat(),
            literal(server.label()).flat()
        )),
        None => server_settings(
            &server,
            setup.source.needs_this_folder().then(|| beside(Path::new("."))).transpose()?,
        ),
    };
    let mut constants = statement(server.after("const server = "), 0);
    let mut options =
        vec![literal(&setup.model).after("provider: "), Code::atom("mcpServers: [server]")];
    options.extend(setup.host.iter().map(|host| literal(host).after("host: ")));
    if let Some(names) = &setup.allowed {
        constants += &statement(
            Code::list(names.iter().map(literal).collect()).after("const readOnly = "),
            0,
        );
        options.push(Code::atom(
            "policy: ({ name }) => (readOnly.includes(name) ? \"allow\" : \"deny\")",
        ));
    }
    constants += &statement(Code::Group("const agent = new Agent({ ".into(), options, " })"), 0);
    let copy = setup
        .files
        .as_deref()
        .map(beside)
        .transpose()?
        .map(|folder| Code::call("aitest.addFiles", vec![folder]));
    let functions =
        Vec::from_iter(tests.iter().map(|test| function(test, copy.clone()))).join("\n");
    let has_paths =
        copy.is_some() || setup.source.config.is_some() || setup.source.needs_this_folder();
    Ok(format!(
        "// Tests of an agent with this server. aitest drafted them; edit them freely.\n{}\
         import {{ Agent, MCPServer }} from \"aitest\";\nimport {{ expect, test }} from \"aitest/vitest\";\nimport {{ vi }} from \"vitest\";\n\n\
         vi.setConfig({{ testTimeout: 600_000 }});\n\n{constants}\n{functions}",
        if has_paths { "import { resolve } from \"node:path\";\n" } else { "" }
    ))
}

/// With two spaces for each level, and a semicolon.
pub(super) fn statement(code: Code, indent: usize) -> String {
    let lines = block(&[code], 2 * indent);
    let tidy = |line: &str| {
        let code = line.trim_start();
        " ".repeat((line.len() - code.len()) / 2) + code.trim_end()
    };
    Vec::from_iter(lines.lines().map(tidy)).join("\n") + ";\n"
}

pub(super) fn server_settings(server: &McpServer, folder: Option<Code>) -> Code {
    let mut options = vec![match &server.url {
        Some(url) => literal(url).after("url: "),
        None => Code::list(server.command.iter().map(literal).collect()).after("command: "),
    }];
    for (name, values) in [("env: ", &server.env), ("headers: ", &server.headers)] {
        let fields = values.iter().map(|(name, value)| literal(value).after(&key(name)));
        options.extend((!values.is_empty()).then(|| object(fields.collect()).after(name)));
    }
    options.extend(folder.map(|folder| folder.after("cwd: ")));
    Code::Group("new MCPServer({ ".into(), options, " })")
}

pub(super) fn literal(text: impl AsRef<str>) -> Code {
    let quoted = json::write(&text.as_ref());
    let escaped = |found: &regex::Captures| {
        String::from_iter(found[0].chars().map(|hidden| format!("\\u{{{:x}}}", u32::from(hidden))))
    };
    Code::atom(regex!(r"[\p{C}\p{Zl}\p{Zp}]").replace_all(&quoted, escaped))
}

pub(super) fn text(text: &str) -> Code {
    let pieces = Vec::from_iter(text.split(WORKSPACE).map(|piece| literal(piece).flat()));
    let joined =
        pieces.into_iter().flat_map(|piece| ["aitest.workspace".to_owned(), piece]).skip(1);
    Code::atom(
        Vec::from_iter(joined.filter(|piece| text.is_empty() || piece != "\"\"")).join(" + "),
    )
}

fn key(name: &str) -> String {
    match name {
        // Written plainly, it would set the prototype.
        "__proto__" => "[\"__proto__\"]: ".into(),
        _ if regex!(r"\A[A-Za-z_][A-Za-z0-9_]*\z").is_match(name) => format!("{name}: "),
        _ => literal(name).flat() + ": ",
    }
}

fn object(fields: Vec<Code>) -> Code {
    if fields.is_empty() { Code::atom("{}") } else { Code::Group("{ ".into(), fields, " }") }
}

fn value(given: &Value) -> Code {
    match given {
        Value::String(words) => text(words),
        Value::Number(number)
            if !number.is_f64()
                && number.as_i64().is_none_or(|whole| whole.unsigned_abs() >= 1 << 53) =>
        {
            Code::atom(format!("{number}n"))
        }
        Value::Array(items) => Code::list(items.iter().map(value).collect()),
        Value::Object(fields) => {
            object(fields.iter().map(|(name, inner)| value(inner).after(&key(name))).collect())
        }
        other => Code::atom(other),
    }
}

fn arguments(call: &Call) -> Vec<Code> {
    let given = (!call.arguments.is_empty()).then(|| value(&call.arguments.clone().into()));
    [literal(&call.name)].into_iter().chain(given).collect()
}

fn own_call(call: &Call) -> Code {
    Code::call("await aitest.call", [vec![Code::atom("server")], arguments(call)].concat())
}

fn check(check: &WrittenCheck) -> Code {
    let (name, operands) = match check {
        WrittenCheck::Succeeded => ("Succeeded", vec![]),
        WrittenCheck::NoErrors => ("NoErrors", vec![]),
        WrittenCheck::NoCalls => ("CalledOnly", vec![]),
        WrittenCheck::Called(call) => ("Called", arguments(call)),
        WrittenCheck::NeverCalled(tool) => ("NeverCalled", vec![literal(tool)]),
        WrittenCheck::ResponseContains(fact) => ("ResponseContaining", vec![text(fact)]),
        WrittenCheck::ResponseMatches(pattern) => {
            let (pattern, flags) =
                pattern.strip_prefix("(?i)").map_or((&**pattern, None), |rest| (rest, Some("i")));
            (
                "ResponseMatching",
                vec![Code::call(
                    "new RegExp",
                    [pattern].into_iter().chain(flags).map(literal).collect(),
                )],
            )
        }
        WrittenCheck::FileContains(path, content) => {
            ("FileContaining", vec![literal(path), text(content)])
        }
    };
    Code::call(&format!("expect(result).toHave{name}"), operands)
}

fn function(test: &WrittenTest, copy: Option<Code>) -> String {
    let lists = [("volatile: ", &test.volatile), ("unordered: ", &test.unordered)]
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty());
    let lists =
        lists.map(|(name, entries)| Code::list(entries.iter().map(literal).collect()).after(name));
    let options = Vec::from_iter(
        test.known_failure.iter().map(|why| literal(why).after("knownFailure: ")).chain(lists),
    );
    let options = if options.is_empty() {
        String::new()
    } else {
        format!("{{ meta: {{ aitest: {} }} }}, ", object(options).flat())
    };

    let mut steps = Vec::from_iter(copy.into_iter().chain(test.seeds.iter().map(own_call)));
    steps.push(Code::call(
        "const result = await aitest.run",
        vec![Code::atom("agent"), text(&test.prompt)],
    ));
    let mut checks = Vec::from_iter(test.checks.iter().map(check));
    for (name, read_back) in test.named_read_backs() {
        checks.push(own_call(&read_back.call).after(&format!("const {name} = ")));
        checks.extend(read_back.expected().map(|(piece, is_there)| {
            Code::call(
                &format!(
                    "expect({name}.result ?? \"\"){}.toContain",
                    if is_there { "" } else { ".not" }
                ),
                vec![text(piece)],
            )
        }));
    }
    let [steps, checks] = [steps, checks]
        .map(|part| String::from_iter(part.into_iter().map(|code| statement(code, 2))));
    let about = if test.about.is_empty() { String::new() } else { format!("// {}\n", test.about) };
    format!(
        "{about}test({}, {options}async ({{ aitest }}) => {{\n{steps}\n{checks}}});\n",
        literal(title(&test.name)).flat()
    )
}
