//! The shells, and how each is given a script.

use serde::Deserialize;

use crate::support::strings;
use crate::tools::process::Launch;

/// The shell that starts a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Shell {
    /// `sh`.
    Sh,
    /// `bash`.
    Bash,
    /// `zsh`.
    Zsh,
    /// Windows PowerShell.
    Powershell,
    /// PowerShell 7.3 or later.
    Pwsh,
    /// `cmd.exe`.
    Cmd,
}

/// The language of a shell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Posix,
    PowerShell,
    Cmd,
}

/// Left to itself, PowerShell turns every failure into exit code 1. `exit` would lose the output
/// that it still holds back for a table.
const KEEP_EXIT_CODE: &str =
    "if (-not $?) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }";

impl Shell {
    pub(super) fn detect(launch: &Launch) -> Self {
        let (preferred, always_there) =
            if cfg!(windows) { (Self::Pwsh, Self::Powershell) } else { (Self::Bash, Self::Sh) };
        if launch.locate(preferred.program()).is_some() { preferred } else { always_there }
    }

    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Sh => "sh",
            Self::Bash => "bash",
            Self::Zsh => "zsh",
            Self::Powershell => "powershell",
            Self::Pwsh => "pwsh",
            Self::Cmd => "cmd",
        }
    }

    pub(super) fn syntax(self) -> Syntax {
        match self {
            Self::Sh | Self::Bash | Self::Zsh => Syntax::Posix,
            Self::Powershell | Self::Pwsh => Syntax::PowerShell,
            Self::Cmd => Syntax::Cmd,
        }
    }

    /// What stands for an environment variable between double quotes.
    pub(super) fn reference(self, variable: &str) -> String {
        match self.syntax() {
            Syntax::Posix => format!("${{{variable}}}"),
            Syntax::PowerShell => format!("${{env:{variable}}}"),
            // Unlike `%NAME%`, this is expanded after the line has been parsed.
            Syntax::Cmd => format!("!{variable}!"),
        }
    }

    /// Refuses a value that this shell would drop, split or expand on its way to a program.
    pub(super) fn check_value(self, value: &str) -> Result<(), String> {
        let problem = match self {
            Self::Powershell | Self::Pwsh if value == "--%" => "is --%",
            Self::Powershell | Self::Cmd if value.is_empty() => "is empty",
            Self::Powershell | Self::Cmd if value.contains('"') => "holds a double quote",
            Self::Powershell if value.ends_with('\\') && value.contains(char::is_whitespace) => {
                "holds a space and ends in a backslash"
            }
            Self::Cmd if value.ends_with('\\') => "ends in a backslash",
            // A pipe or a batch file has the line parsed a second time.
            Self::Cmd if value.contains(['%', '!', '\r', '\n']) => "holds %, ! or a line break",
            _ => return Ok(()),
        };
        Err(format!(
            "an argument {problem}, which the shell {} cannot pass on intact; write it another way",
            self.program()
        ))
    }

    /// Sets `launch` to run `script`.
    pub(super) fn run(self, script: &str, launch: &mut Launch) {
        launch.words = match self.syntax() {
            Syntax::Posix => strings([self.program(), "-c", script]),
            Syntax::PowerShell => {
                // It colours its errors and tables even in a pipe.
                launch.env.entry("NO_COLOR".into()).or_insert_with(|| "1".into());
                let script = format!("{script}\n{KEEP_EXIT_CODE}");
                strings([self.program(), "-NoProfile", "-NonInteractive", "-Command", &script])
            }
            Syntax::Cmd => {
                // cmd does not know the `\"` of other programs. With /S it strips the outer quotes.
                launch.verbatim_end = Some(format!("\"{}\"", script.trim()));
                strings([self.program(), "/D", "/V:ON", "/S", "/C"])
            }
        };
    }
}
