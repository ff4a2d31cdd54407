//! Providers and servers.

use std::collections::BTreeSet;
use std::time::Duration;

use super::node::{Node, quoted};
use super::notes::{Carried, Notes};
use super::template;
use crate::support::limits;
use crate::support::text::regex;
use crate::writer::code::{Code, Part};

const VARIABLE_DEPTH: usize = 16;
/// What an expansion takes from the budget besides its length, so that empty ones end soon too.
const EXPANSION_COST: usize = 256;

pub(super) struct Setup<'a> {
    variables: Vec<&'a Node>,
    /// The variables whose values were written in their place.
    pub(super) inlined: BTreeSet<String>,
    /// How much more text may be expanded, since variables that repeat others grow exponentially.
    budget: usize,
    notes: &'a Notes,
}

/// When a variable of the environment is read.
#[derive(Clone, Copy, PartialEq)]
enum Read {
    /// As `${NAME}`, at the first live use, so that a replay does not need it.
    Late,
    /// By the fixture, so that a value of several words is several arguments.
    Early,
}

impl<'a> Setup<'a> {
    pub(super) fn new(root: &'a Node, notes: &'a Notes) -> Self {
        let variables = root.pairs("variables");
        Self { variables, inlined: BTreeSet::new(), budget: 4 * limits::TEXT_FILE_BYTES, notes }
    }

    /// `open` names the variables that are being expanded.
    fn parts(&mut self, text: &str, read: Read, open: &[&str]) -> Carried<Vec<Part>> {
        self.budget = self.budget.saturating_sub(text.len() + EXPANSION_COST);
        if self.budget == 0 || open.len() > VARIABLE_DEPTH {
            return Err("its variables expand too far. Write the value out.".to_owned());
        }
        template::expand(text, &mut |name| {
            let variable = self.variables.iter().find(|variable| variable.key == name);
            let value = variable.map(|variable| variable.as_text().unwrap_or_default());
            match value.filter(|_| !open.contains(&name)) {
                Some(value) => {
                    self.inlined.insert(name.to_owned());
                    let mut open: Vec<&str> = open.to_vec();
                    open.push(name);
                    self.parts(&value, read, &open)
                }
                // `${…}` takes no hyphen.
                None if read == Read::Late
                    && !template::is_built_in(name)
                    && !name.contains('-') =>
                {
                    self.notes.reads_environment(name);
                    Ok(vec![Part::Text(["${", name, "}"].concat())])
                }
                None => template::outside(name, self.notes),
            }
        })
    }

    pub(super) fn path(&mut self, text: &str) -> Carried<Vec<Part>> {
        self.parts(text, Read::Early, &[])
    }

    fn argument(&mut self, text: Option<String>, keyword: &str, read: Read) -> Carried<Vec<Code>> {
        let Some(text) = text else { return Ok(Vec::new()) };
        Ok(vec![Code::Text(self.parts(&text, read, &[])?).named(keyword)])
    }

    pub(super) fn provider(&mut self, node: &Node) -> Carried {
        let kind = node.text("type").unwrap_or_default();
        let prefix = match kind.to_uppercase().as_str() {
            "OPENAI" => "openai",
            "AZURE" => "azure",
            "ANTHROPIC" => "anthropic",
            "AMAZON-ANTHROPIC" => "bedrock",
            "GOOGLE" => "gemini",
            "VERTEX" => "vertex_ai",
            "GROQ" => "groq",
            _ => {
                let kind = quoted(&kind);
                return Err(format!("the provider type {kind} is unknown. Write its Provider."));
            }
        };
        let model = node.text("model").ok_or("the provider has no model. Write its Provider.")?;
        let model = self.parts(&format!("{prefix}/{model}"), Read::Late, &[])?;
        let mut arguments = vec![Code::Text(model)];
        let uses_entra = prefix == "azure" && self.uses_entra(node);
        let key = node.text("token").filter(|_| !uses_entra && prefix != "bedrock");
        arguments.extend(self.argument(key, "api_key", Read::Late)?);
        arguments.extend(self.argument(node.text("baseUrl"), "api_base", Read::Late)?);
        match prefix {
            "azure" => {
                arguments.extend(self.argument(node.text("version"), "api_version", Read::Late)?);
            }
            "bedrock" => {
                let region = node.text("location");
                arguments.extend(self.argument(region, "aws_region_name", Read::Late)?);
                self.only_in_environment(node, "token", "AWS_ACCESS_KEY_ID");
                self.only_in_environment(node, "secret", "AWS_SECRET_ACCESS_KEY");
            }
            "vertex_ai" => {
                self.only_in_environment(node, "project_id", "GOOGLE_CLOUD_PROJECT");
                self.only_in_environment(node, "location", "GOOGLE_CLOUD_LOCATION");
                self.only_in_environment(
                    node,
                    "credentials_path",
                    "GOOGLE_APPLICATION_CREDENTIALS",
                );
            }
            _ => {}
        }
        if let Some(rates) = node.table("rate_limits") {
            for key in ["rpm", "tpm"] {
                let rate = rates.number(key).filter(|rate| *rate > 0);
                arguments.extend(rate.map(|rate| Code::atom(rate).named(key)));
            }
        }
        if let Some(retry) = node.table("retry") {
            let retries = match (retry.flag("retry_on_429"), retry.number("max_retries")) {
                (Some(true), retries) => retries.filter(|retries| *retries > 0).unwrap_or(3),
                _ => 0,
            };
            arguments.push(Code::atom(retries).named("max_retries"));
        }
        Ok(Code::call("Provider", arguments))
    }

    fn uses_entra(&self, provider: &Node) -> bool {
        let kind = provider.text("auth_type").unwrap_or_default().to_lowercase();
        if !matches!(kind.as_str(), "" | "api_key" | "entra_id") {
            let note = format!(
                "the auth_type {} is unknown. Give the Provider an api_key, or none for Entra.",
                quoted(&kind)
            );
            self.notes.add(provider, note);
        }
        kind == "entra_id"
    }

    fn only_in_environment(&self, provider: &Node, key: &'static str, variable: &str) {
        let (Some(value), Some(entry)) = (provider.text(key), provider.peek(key)) else { return };
        self.notes.reads_environment(variable);
        if template::variables_in(&value) != [variable] {
            let note =
                format!("a Provider takes no {key}. Put it in the environment as {variable}.");
            self.notes.add(entry, note);
        }
    }

    pub(super) fn server(&mut self, node: &Node, tool_timeout: Option<Duration>) -> Carried {
        let kind = node.text("type").unwrap_or_default();
        let mut arguments = match kind.to_lowercase().as_str() {
            "cli" => return self.command_line(node, tool_timeout),
            "stdio" => {
                let command = node.text("command");
                let command = command.ok_or("the server has no command. Write its MCPServer.")?;
                vec![Code::Text(self.path(&command)?)]
            }
            transport @ ("sse" | "http") => self.remote(node, transport)?,
            _ => {
                let kind = quoted(&kind);
                return Err(format!("the server type {kind} is unknown. Write its MCPServer."));
            }
        };
        arguments.push(Code::text(node.name()).named("name"));
        arguments.extend(self.argument(node.text("working_dir"), "cwd", Read::Early)?);
        // agent-benchmark's `server_delay` is a time limit. Its `process_delay` is our `server_delay`.
        if let Some(limit) = node.duration("server_delay") {
            let wait = format!("Wait.ready(timeout_ms={})", limit.as_millis().max(1));
            arguments.push(Code::atom(wait).named("wait"));
        }
        let pause = node.duration("process_delay");
        arguments.extend(pause.map(|pause| seconds(pause).named("server_delay")));
        Ok(Code::call("MCPServer", arguments))
    }

    fn remote(&mut self, node: &Node, transport: &str) -> Carried<Vec<Code>> {
        let url = node.text("url").ok_or("the server has no url. Write its MCPServer.")?;
        let mut arguments = vec![Code::text(transport).named("transport")];
        arguments.extend(self.argument(Some(url), "url", Read::Late)?);
        let mut headers: Vec<(String, Code)> = Vec::new();
        for header in node.texts("headers").unwrap_or_default() {
            let found = regex!(r"(?s)^\s*([\w-]+)\s*:(.*)").captures(&header);
            let found = found.filter(|found| headers.iter().all(|(name, _)| name != &found[1]));
            let found = found
                .ok_or("a header is repeated, or is not \"Name: value\". Write the MCPServer.")?;
            let value = self.parts(found[2].trim(), Read::Late, &[])?;
            headers.push((found[1].to_owned(), Code::Text(value)));
        }
        if !headers.is_empty() {
            arguments.push(Code::dict(headers).named("headers"));
        }
        Ok(arguments)
    }

    fn command_line(&mut self, node: &Node, tool_timeout: Option<Duration>) -> Carried {
        let command = node.text("command");
        let mut tools: Vec<(String, Code)> = Vec::new();
        for tool in node.list("tools") {
            let name =
                tool.text("name").filter(|name| tools.iter().all(|(known, _)| known != name));
            let (name, line) = name.zip(tool.text("command")).ok_or(
                "each of the server's tools needs a command and a name of its own. Write its CLIServer.",
            )?;
            tools.push((name, Code::Text(self.path(&line)?)));
        }
        if command.is_none() && tools.is_empty() {
            return Err("the server has no command and no tools. Write its CLIServer.".to_owned());
        }
        let mut arguments = vec![Code::text(node.name())];
        let prefix = node.text("tool_prefix").unwrap_or_else(|| "cli".to_owned());
        if let Some(command) = &command {
            arguments.push(Code::Text(self.path(command)?).named("command"));
            arguments.extend(self.argument(Some(prefix), "tool_prefix", Read::Early)?);
            arguments.extend(self.help(node, command)?);
        }
        if !tools.is_empty() {
            arguments.push(Code::dict(tools).named("tools"));
        }
        arguments.extend(self.argument(node.text("shell"), "shell", Read::Early)?);
        arguments.extend(self.argument(node.text("working_dir"), "cwd", Read::Early)?);
        // The server's own limit would otherwise cut a longer one of the agent's short.
        arguments.extend(tool_timeout.map(|limit| seconds(limit).named("timeout")));
        if node.flag("tools_from_cli") == Some(true) {
            let note = "tools_from_cli has no counterpart. Give the CLIServer a template for each tool, in tools=.";
            self.notes.add(node.peek("tools_from_cli").unwrap_or(node), note);
        }
        Ok(Code::call("CLIServer", arguments))
    }

    fn help(&mut self, node: &Node, command: &str) -> Carried<Vec<Code>> {
        let mut asked = node.texts("help_commands").unwrap_or_default();
        asked.extend(node.text("help_command"));
        let automatic = node.flag("disable_help_auto_discovery") != Some(true);
        let start = format!("{} ", command.trim());
        let flag = asked.iter().find_map(|line| line.strip_prefix(&start)).map(str::trim);
        if asked.len() > usize::from(flag.is_some()) {
            let entry = node.peek("help_commands").or(node.peek("help_command"));
            let note = "a CLIServer asks for help once, with its own command. Put what the other \
                 help commands print in description=.";
            self.notes.add(entry.unwrap_or(node), note);
        }
        let mut arguments = Vec::new();
        if flag.is_some() || (automatic && asked.is_empty()) {
            arguments.push(Code::atom("discover_help=True"));
        }
        let flag = flag.filter(|flag| *flag != "--help").map(str::to_owned);
        arguments.extend(self.argument(flag, "help_flag", Read::Early)?);
        Ok(arguments)
    }
}

pub(super) fn seconds(duration: Duration) -> Code {
    Code::atom(duration.as_secs_f64())
}
