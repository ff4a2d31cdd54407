//! The key-value server's twin on the command line.

use crate::demo::Demo;
use std::io::IsTerminal;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::output::say;
use crate::demo::{Spec, Store};
use crate::support::runtime::runtime;
use crate::support::words;
use crate::support::{files, json, limits, text};
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(after_help = format!("Tools:\n{}", help()))]
pub(super) struct Arguments {
    /// A JSON file that keeps the values between commands
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// A tool and its arguments; with none, commands are read from standard input
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<String>,
}

fn usage(spec: &Spec) -> String {
    spec.parameters.iter().fold(spec.name.to_owned(), |line, parameter| {
        format!("{line} {}", parameter.name.to_uppercase())
    })
}

fn help() -> String {
    Store::default()
        .tools()
        .iter()
        .map(|spec| format!("  {:<26}{}", usage(spec), spec.description))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn run(arguments: &Arguments) -> Result<u8> {
    let state = arguments.state.as_deref();
    let store =
        Store(state.filter(|path| path.exists()).map(load).transpose()?.unwrap_or_default().into());
    let carry_out = |command: &[String]| -> Result<Result<String, String>> {
        let before = store.0.lock().clone();
        let answer = runtime()?.block_on(answer(&store, command));
        if let Some(path) = state.filter(|_| *store.0.lock() != before) {
            files::write_atomic(path, &format!("{:#}\n", json::value(&store.0)))?;
        }
        Ok(answer)
    };
    if !arguments.command.is_empty() {
        return Ok(match carry_out(&arguments.command)? {
            Ok(answer) => {
                say(answer);
                0
            }
            Err(problem) => {
                eprintln!("error: {problem}");
                1
            }
        });
    }
    loop {
        if std::io::stdin().is_terminal() {
            let _ = write!(std::io::stdout(), "> ").and_then(|()| std::io::stdout().flush());
        }
        let Some(line) = std::io::stdin().lines().next().transpose()? else { return Ok(0) };
        let answer = match words::split(&line) {
            Ok(command) if command.is_empty() => continue,
            Ok(command) if command == ["quit"] || command == ["exit"] => return Ok(0),
            Ok(command) => carry_out(&command)?,
            Err(problem) => Err(problem),
        };
        say(answer.unwrap_or_else(|problem| format!("error: {problem}")));
    }
}

fn load(path: &Path) -> Result<std::collections::BTreeMap<String, String>> {
    let content = files::read_text(path, limits::STORED_FILE_BYTES)?;
    serde_json::from_str(if content.trim().is_empty() { "{}" } else { &content }).map_err(|error| {
        Error::config(format!(
            "{} is not a JSON object of texts: {error}. Correct it, or name another file.",
            path.display()
        ))
    })
}

async fn answer(store: &Store, command: &[String]) -> Result<String, String> {
    let [tool, given @ ..] = command else { return Ok(help()) };
    let names = || store.tools().iter().map(|spec| spec.name);
    let Some(spec) = store.tools().iter().find(|spec| spec.name == tool.replace('-', "_")) else {
        let unknown = format!(
            "unknown command {tool:?}.{} The commands are: {}",
            text::did_you_mean(tool, names()),
            text::list(names())
        );
        return if tool == "help" { Ok(help()) } else { Err(unknown) };
    };
    let mut arguments = json!({});
    for (index, parameter) in spec.parameters.iter().enumerate().take(given.len()) {
        // The last parameter takes the rest of the line, so that values need no quotes.
        let word = if index + 1 == spec.parameters.len() {
            given[index..].join(" ")
        } else {
            given[index].clone()
        };
        arguments[parameter.name] = json::parse(&word)
            .ok()
            .filter(|_| parameter.kind != "string")
            .unwrap_or(Value::String(word));
    }
    spec.check(&arguments).map_err(|problem| format!("{problem}; usage: {}", usage(spec)))?;
    store.call(spec.name, &arguments).await.map(|value| json::plain(&value))
}
