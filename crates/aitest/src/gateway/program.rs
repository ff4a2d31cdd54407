//! An agent that is a program.

use std::collections::BTreeMap;
use std::path::Path;

use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::model::ModelKind;
use crate::record::ProgramOutput;
use crate::run::RunContext;
use crate::support::secret_names;
use crate::support::text::{self, regex};
use crate::support::{limits, strings};
use crate::tools::describe_exit;
use crate::tools::process::{Launch, WORKSPACE};
use crate::{Error, Result};

/// The command line of an agent, for [`Lab::command`](crate::Lab::command). No shell reads it.
///
/// In its words and variables, `${NAME}` expands for the gateway's variables and `AITEST_WORKSPACE`.
#[derive(Clone)]
pub struct Program {
    pub(crate) words: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
}

impl<I: IntoIterator<Item: Into<String>>> From<I> for Program {
    fn from(words: I) -> Self {
        Self::new(words)
    }
}

impl Program {
    /// The program and its arguments.
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { words: strings(words), env: BTreeMap::new() }
    }

    /// Sets a variable of its environment.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.words.first() {
            Some(program) if !program.is_empty() => Ok(()),
            _ => Err(Error::config("the command is empty; name the agent's program")),
        }
    }

    pub(super) async fn run(
        &self,
        gateway: &BTreeMap<String, String>,
        agent: &Agent,
        context: RunContext<'_>,
        stopped: &CancellationToken,
    ) -> Result<Option<String>> {
        let workspace = context.test.workspace()?;
        let mut environment = context.environment(true)?;
        if let ModelKind::Provider(provider) = &agent.model.0 {
            environment.withheld.extend(provider.variables_with_key());
        }
        // Anything else in `${…}` is the program's own business, and may well be a part of a prompt.
        let expand = |given: &String| {
            let value = |found: &regex::Captures| match &found[1] {
                WORKSPACE => workspace.to_string_lossy().into_owned(),
                name => gateway.get(name).map_or(&found[0], |value| value).to_owned(),
            };
            regex!(r"\$\{(\w+)\}").replace_all(given, value).into_owned()
        };
        let mut launch = Launch::bare(Some(workspace.to_owned()), environment);
        launch.words = self.words.iter().map(expand).collect();
        secret_names::register_command(&self.words);
        launch.env = gateway.clone();
        for (name, given) in &self.env {
            if !given.contains("${") {
                secret_names::register_if_named_so(name, given);
            }
            launch.env.insert(name.clone(), expand(given));
        }
        // The test's author means the folder that the test runs in, unless the workspace has the program.
        if let Some(program) = launch.words.first_mut()
            && program.contains(std::path::is_separator)
            && !workspace.join(&*program).exists()
        {
            *program = std::path::absolute(Path::new(program))?.to_string_lossy().into_owned();
        }
        run_program(&launch, context, stopped).await
    }
}

/// Puts the program's output on the record, and gives how it failed, if it did.
pub(crate) async fn run_program(
    launch: &Launch,
    context: RunContext<'_>,
    stopped: &CancellationToken,
) -> Result<Option<String>> {
    let running =
        launch.execute(stopped.cancelled(), limits::PROGRAM_OUTPUT_BYTES, &context.run_pool.owner);
    let (output, _) = running.await.map_err(Error::config)?;
    let failure = (output.exit_code != Some(0)).then(|| describe(&output));
    context.recorder.edit(|data| data.program = Some(output));
    Ok(failure)
}

pub(super) fn describe(output: &ProgramOutput) -> String {
    let ending = output.exit_code.map_or_else(|| "was ended".to_owned(), describe_exit);
    match text::brief_end(&output.stderr, 600) {
        stderr if stderr.is_empty() => format!("the program {ending}"),
        stderr => format!("the program {ending}; stderr: {stderr}"),
    }
}

/// The words that run `aitest` from any folder and with any `PATH`.
pub(super) fn own_command(context: RunContext<'_>) -> Result<Vec<String>> {
    if let Some(words) = context.test.settings.own_command.clone().filter(|words| !words.is_empty())
    {
        return Ok(words);
    }
    let found = Launch::bare(None, context.environment(false)?).locate("aitest");
    Ok(vec![found.map_or("aitest".into(), |path| path.to_string_lossy().into_owned())])
}
