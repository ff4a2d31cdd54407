//! Offers the commands of a `CliServer` as tools, and runs them.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::CliServer;
use super::line::Line;
use super::shell::Shell;
use crate::record::{Call, ErrorCode, ProgramOutput, ToolInfo, ToolOutput};
use crate::support::json::{self, Object};
use crate::support::limits;
use crate::support::text::{self};
use crate::support::words;
use crate::tools::process::{Launch, ProcessEnvironment, ProcessOwner};
use crate::tools::{CallContext, Toolbox};
use crate::{BoxFuture, Error, ErrorKind, Result};

const HELP_TIMEOUT: Duration = Duration::from_secs(30);

/// A [`CliServer`] that is ready to run.
pub(crate) struct Commands {
    server: CliServer,
    launch: Launch,
    /// For the commands that need one.
    shell: Shell,
    owner: ProcessOwner,
    commands: Vec<Command>,
}

struct Command {
    info: ToolInfo,
    line: Line,
    shell: Option<Shell>,
    /// Whether the model writes all arguments, as opposed to filling a template.
    open: bool,
}

impl Commands {
    pub(crate) async fn start(
        server: &CliServer,
        environment: &ProcessEnvironment,
        owner: &ProcessOwner,
    ) -> Result<Self> {
        if server.command.as_ref().is_none_or(|command| command.trim().is_empty())
            && server.tools.is_empty()
        {
            return Err(wrong(server, "needs a command, or tools with a template each"));
        }
        if server.timeout == Some(Duration::ZERO) {
            return Err(wrong(server, "needs a timeout of more than zero"));
        }
        let launch = Launch::new(&server.name, &server.env, server.cwd.as_deref(), environment)?;
        let shell = server.shell.unwrap_or_else(|| Shell::detect(&launch));
        let mut this = Self {
            server: server.clone(),
            launch,
            shell,
            owner: owner.clone(),
            commands: Vec::new(),
        };
        if let Some(text) = &server.command {
            let mut command = this.open_command(text, environment)?;
            if server.discover_help {
                let help = this.help(&command).await?;
                command.info.description += &format!("\n\n{help}");
            }
            this.commands.push(command);
        }
        for (tool, template) in &server.tools {
            let template = template
                .as_str()
                .ok_or_else(|| wrong(server, &format!("needs text as the template of {tool}")))?;
            let command = this.template_command(tool, template, environment)?;
            this.commands.push(command);
        }
        Ok(this)
    }

    fn open_command(&self, text: &str, environment: &ProcessEnvironment) -> Result<Command> {
        let server = &self.server;
        let tool = format!("{}_execute", server.tool_prefix.as_ref().unwrap_or(&server.name));
        let line = self.read_line(text, &tool, false, environment)?;
        let arguments =
            json!({"type": "string", "description": "The arguments, as typed after the command"});
        let schema = json!({
            "type": "object",
            "properties": {"args": arguments},
            "additionalProperties": false,
        });
        let description = server
            .description
            .clone()
            .unwrap_or_else(|| format!("Run `{}` with arguments.", shown(text)));
        self.prepare(ToolInfo::new(tool, description, schema), line, true)
    }

    fn template_command(
        &self,
        tool: &str,
        template: &str,
        environment: &ProcessEnvironment,
    ) -> Result<Command> {
        let line = self.read_line(template, tool, true, environment)?;
        let properties = line.parameters();
        let required: Vec<&String> = properties.keys().collect();
        let schema = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        let description = match (&self.server.description, &self.server.command) {
            (Some(about), None) => format!("{about}\nRun `{}`.", shown(template)),
            _ => format!("Run `{}`.", shown(template)),
        };
        self.prepare(ToolInfo::new(tool, description, schema), line, false)
    }

    fn read_line(
        &self,
        text: &str,
        tool: &str,
        is_template: bool,
        environment: &ProcessEnvironment,
    ) -> Result<Line> {
        let server = &self.server;
        let expand = |variable: &str, whole: &str| -> Result<Option<String>, String> {
            if sets_variable(text, variable) {
                return Ok(None);
            }
            let written = server.env.get(variable).map_or(whole, String::as_str);
            environment.expand(written, &server.name).map(Some).map_err(|error| error.to_string())
        };
        Line::read(text, is_template, self.shell.syntax(), expand)
            .map_err(|problem| wrong(server, &format!("has a bad template for {tool}: {problem}")))
    }

    /// Chooses the shell, and finds a missing program before any model is paid to call it.
    fn prepare(&self, info: ToolInfo, mut line: Line, open: bool) -> Result<Command> {
        let name = &self.server.name;
        let wants_shell = line.needs_shell() || (open && self.server.allow_shell_syntax);
        let shell = (wants_shell || self.server.shell.is_some()).then_some(self.shell);
        if let Some(shell) = shell {
            let as_called = if open {
                line = line.into_command(shell.syntax());
                line.with_words(vec![String::new()])
            } else {
                line.clone()
            };
            as_called.check(shell).and(line.check_variables(shell)).map_err(|problem| {
                wrong(&self.server, &format!("has a bad command for {}: {problem}", info.name))
            })?;
        }
        let first_word = || {
            let words = line.words().map_err(|problem| {
                Error::config(format!("in the command of {}, {problem}", info.name))
            })?;
            Ok::<_, Error>(words.into_iter().next().unwrap_or_default())
        };
        let program = shell.map_or_else(first_word, |shell| Ok(shell.program().to_owned()))?;
        // A path may name a file that the agent has yet to make.
        if !program.contains(['\0', '/', '\\']) && self.launch.locate(&program).is_none() {
            return Err(Error::new(
                ErrorKind::ServerStart,
                format!(
                    "the CLI server {name:?} cannot start: the program {program:?} was not found. \
                         Install it, put it on PATH, or give its full path."
                ),
            ));
        }
        Ok(Command { info, line, shell, open })
    }

    async fn help(&self, command: &Command) -> Result<String> {
        let flag = self.server.help_flag.as_deref().unwrap_or("--help");
        let arguments = Object::from_iter([("args".to_owned(), json!(flag))]);
        let deadline = Instant::now() + self.server.timeout.unwrap_or(HELP_TIMEOUT);
        let help = async { self.execute(&self.invocation(command, &arguments)?, deadline).await };
        let problem = match help.await.map(|(output, _)| output) {
            Ok(ProgramOutput { exit_code: None, .. }) => "it timed out".to_owned(),
            // Many programs print their help on stderr, or exit with an error after it.
            Ok(ProgramOutput { stdout, stderr, .. }) => {
                match [stdout.trim(), stderr.trim()].into_iter().find(|t| !t.is_empty()) {
                    Some(help) => return Ok(text::cut(help, limits::HELP_CHARS).into_owned()),
                    None => "it printed nothing".to_owned(),
                }
            }
            Err(problem) => problem,
        };
        let name = &self.server.name;
        let message = format!(
            "the CLI server {name:?} got no help text from {flag}: {problem}. Set help_flag, or turn discover_help off."
        );
        Err(Error::new(ErrorKind::ServerStart, message))
    }

    async fn execute(
        &self,
        launch: &Launch,
        deadline: Instant,
    ) -> Result<(ProgramOutput, Option<ProgramOutput>), String> {
        launch
            .execute(tokio::time::sleep_until(deadline), limits::COMMAND_OUTPUT_BYTES, &self.owner)
            .await
    }

    fn invocation(&self, command: &Command, arguments: &Object) -> Result<Launch, String> {
        let written = arguments.get("args").map(json::plain).unwrap_or_default();
        let line = match command.open {
            true if self.server.allow_shell_syntax => command.line.with_syntax(&written),
            true => command.line.with_words(words::split(&written)?),
            false => command.line.clone(),
        };
        line.fill(arguments, command.shell, &self.launch)
    }

    async fn run(&self, call: &Call, context: CallContext<'_>) -> ToolOutput {
        let Some(command) = self.commands.iter().find(|command| command.info.name == call.name)
        else {
            return ToolOutput::refused(
                ErrorCode::NotFound,
                format!("no command is named {}", call.name),
            );
        };
        let launch = match self.invocation(command, &call.arguments) {
            Ok(launch) => launch,
            Err(problem) => return ToolOutput::refused(ErrorCode::InvalidArguments, problem),
        };
        launch.answer(call, context, &self.owner).await
    }
}

fn wrong(server: &CliServer, problem: &str) -> Error {
    Error::config(format!("the CLI server {:?} {problem}", server.name))
}

/// Whether the line gives the variable a value itself. `API_KEY=${KEY}` does not set `KEY`.
fn sets_variable(line: &str, variable: &str) -> bool {
    let assignments = text::regex!(r"(\w+)=|\bfor (\w+) ");
    let mut set = assignments.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2)));
    set.any(|name| name.as_str() == variable)
}

/// The command without its program's folder, which differs between machines and would spoil cassettes.
fn shown(command: &str) -> String {
    let command = command.trim();
    text::regex!(r#"^(['"]?)(?:[A-Za-z]:)?[/\\](?:[^\s'"]*[/\\])?"#)
        .replace(command, "$1")
        .into_owned()
}

impl Toolbox for Commands {
    fn name(&self) -> String {
        self.server.name.clone()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        Box::pin(async { Ok(self.commands.iter().map(|command| command.info.clone()).collect()) })
    }

    fn call<'a>(
        &'a self,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(async move { Ok(self.run(call, context).await) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_set_by_its_whole_name_only() {
        assert!(sets_variable("KEY=1; echo ${KEY}", "KEY"));
        assert!(sets_variable("for KEY in a b; do echo ${KEY}; done", "KEY"));
        assert!(!sets_variable("env API_KEY=${KEY} program", "KEY"));
    }
}
