//! Resolves a user's command and its environment, and spawns the child process.

use super::system;
use crate::support::secret_names;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use process_wrap::tokio::CommandWrap;

use super::{Child, Pipes, ProcessOwner};
use crate::support::expansion;
use crate::{Error, Result};

pub(crate) const WORKSPACE: &str = "AITEST_WORKSPACE";

/// What a test gives the programs that it starts.
#[derive(Clone, Default)]
pub(crate) struct ProcessEnvironment {
    /// `None` for a server that outlives its test.
    pub(crate) workspace: Option<PathBuf>,
    /// Searched after `PATH`: the test's own virtual environment, or cargo's output folder.
    pub(crate) program_dirs: Vec<PathBuf>,
    /// The variables of our environment that a child must not get.
    pub(crate) withheld: Vec<String>,
}

impl ProcessEnvironment {
    pub(crate) fn expand(&self, text: &str, server: &str) -> Result<String> {
        expansion::expand_with(text, &format!("the server {server:?}"), |name| {
            match &self.workspace {
                _ if name != WORKSPACE => Ok(std::env::var(name).ok()),
                Some(folder) => Ok(Some(folder.to_string_lossy().into_owned())),
                None => Err(Error::config(format!(
                    "the server {server:?} uses ${{{WORKSPACE}}}, but it outlives the test, and a workspace \
                 belongs to one test. Give it the scope \"function\", or a folder of its own."
                ))),
            }
        })
    }
}

/// A program with its environment, ready to start.
#[derive(Clone)]
pub(crate) struct Launch {
    pub(crate) words: Vec<String>,
    /// A last argument after `words`. On Windows it is added to the command line without quoting.
    pub(crate) verbatim_end: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// The file that [`Self::execute`] gives it to read.
    pub(crate) input: Option<PathBuf>,
    cwd: Option<PathBuf>,
    environment: ProcessEnvironment,
}

impl Launch {
    /// Expands `${VAR}` in `env` and `cwd`.
    pub(crate) fn new(
        server: &str,
        env: &BTreeMap<String, String>,
        cwd: Option<&Path>,
        environment: &ProcessEnvironment,
    ) -> Result<Self> {
        let mut expanded = BTreeMap::new();
        for (name, value) in env {
            let value = environment.expand(value, server)?;
            secret_names::register_if_named_so(name, &value);
            secret_names::register_url(&value);
            expanded.insert(name.clone(), value);
        }
        let cwd = cwd.map(|cwd| environment.expand(&cwd.to_string_lossy(), server)).transpose()?;
        if let Some(missing) = cwd.as_ref().filter(|cwd| !Path::new(cwd).is_dir()) {
            return Err(Error::config(format!(
                "the server {server:?} has the working directory (cwd) {missing}, which is not a folder. \
                 Create it, or correct the path."
            )));
        }
        Ok(Self { env: expanded, ..Self::bare(cwd.map(PathBuf::from), environment.clone()) })
    }

    /// With no words and no variables yet.
    pub(crate) fn bare(cwd: Option<PathBuf>, environment: ProcessEnvironment) -> Self {
        Self {
            words: Vec::new(),
            verbatim_end: None,
            env: BTreeMap::new(),
            input: None,
            cwd,
            environment,
        }
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn within(self, folder: &Path) -> Self {
        Self { cwd: Some(folder.to_owned()), ..self }
    }

    /// Starts the program. The error is a sentence with the cause and the fix.
    pub(crate) fn spawn(
        &self,
        stdin: Stdio,
        owner: &ProcessOwner,
    ) -> Result<(Child, Pipes), String> {
        let (program, arguments) = self.words.split_first().ok_or("the command is empty")?;
        let mut command =
            tokio::process::Command::new(self.locate(program).unwrap_or_else(|| program.into()));
        command.args(arguments).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(end) = &self.verbatim_end {
            system::append_verbatim(&mut command, end);
        }
        for name in &self.environment.withheld {
            command.env_remove(name);
        }
        match &self.environment.workspace {
            Some(folder) => command.env(WORKSPACE, folder),
            None => command.env_remove(WORKSPACE),
        };
        command.envs(&self.env);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        let mut command = CommandWrap::from(command);
        system::isolate(&mut command);
        let process = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound if program == "cd" || program.contains('=') => format!(
                "the program {program:?} was not found. No shell reads the command: set its folder with cwd, and its variables with env."
            ),
            ErrorKind::NotFound if program.contains(' ') => format!(
                "the program {program:?} was not found. In a list, give each argument as an item of its own."
            ),
            ErrorKind::NotFound => {
                format!("the program {program:?} was not found. Install it, put it on PATH, or give its full path.")
            }
            ErrorKind::PermissionDenied if cfg!(unix) => {
                format!("the program {program:?} is not executable. Run chmod +x on it, or name its interpreter first.")
            }
            _ => format!("the program {program:?} could not be started: {error}"),
        })?;
        Ok(Child::supervised(process, owner))
    }

    /// The file that a bare program name stands for.
    pub(crate) fn locate(&self, program: &str) -> Option<PathBuf> {
        // Windows ignores the case of a variable's name, and itself writes `Path`.
        let is_path =
            |name: &str| name == "PATH" || (cfg!(windows) && name.eq_ignore_ascii_case("PATH"));
        let given = self.env.iter().rfind(|(name, _)| is_path(name)).map(|(_, path)| path.into());
        let path = given.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        let folders =
            std::env::split_paths(&path).chain(self.environment.program_dirs.iter().cloned());
        let here = std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new("."))).ok()?;
        which::which_in(program, Some(std::env::join_paths(folders).ok()?), here).ok()
    }
}
