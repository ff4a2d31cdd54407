//! A user's command line with holes for the model's values.
//!
//! A value never becomes a part of the text that a shell parses. It travels in an environment variable,
//! and the line holds a quoted reference to that.

use serde::Deserialize;

use crate::support::text::regex;
use crate::tools::process::Launch;
use crate::tools::words;

/// The shell that starts a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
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
    /// PowerShell 7.
    Pwsh,
    /// `cmd.exe`.
    Cmd,
}

impl Shell {
    pub(super) fn detect(launch: &Launch) -> Self {
        match () {
            () if cfg!(windows) => Self::Powershell,
            () if launch.locate("bash").is_some() => Self::Bash,
            () => Self::Sh,
        }
    }

    pub(super) fn invocation(self) -> &'static [&'static str] {
        match self {
            Self::Sh => &["sh", "-c"],
            Self::Bash => &["bash", "-c"],
            Self::Zsh => &["zsh", "-c"],
            Self::Powershell => &["powershell", "-NoProfile", "-NonInteractive", "-Command"],
            Self::Pwsh => &["pwsh", "-NoProfile", "-NonInteractive", "-Command"],
            Self::Cmd => &["cmd", "/D", "/V:ON", "/C"],
        }
    }

    /// A reference to `variable` that stays within one word, inside the quote that is open at that place.
    fn reference(self, variable: &str, quote: Option<char>) -> String {
        let bare = match self {
            Self::Sh | Self::Bash | Self::Zsh => format!("${{{variable}}}"),
            Self::Powershell | Self::Pwsh => format!("${{env:{variable}}}"),
            Self::Cmd => format!("!{variable}!"),
        };
        match quote {
            Some('"') => bare,
            Some(_) => format!("'\"{bare}\"'"),
            None => format!("\"{bare}\""),
        }
    }
}

/// Marks a hole in a line. No command can hold this character.
const HOLE: char = '\0';

#[derive(Clone)]
pub(super) struct Line {
    text: String,
    /// The name and the JSON type of each hole, in order.
    pub(super) holes: Vec<(String, &'static str)>,
}

impl Line {
    pub(super) fn plain(text: &str) -> Self {
        Self { text: text.replace(HOLE, ""), holes: Vec::new() }
    }

    /// Reads `{name}` and `{name:type}`. `{{name}}` stands for `{name}` itself, and `${name}` is left alone.
    pub(super) fn template(template: &str) -> Result<Self, String> {
        let mut holes = Vec::new();
        let mut unknown = None;
        let template = template.replace(HOLE, "");
        let places =
            regex!(r"\$\{[^}]*\}|\{(\{[A-Za-z_]\w*(?::\w+)?\})\}|\{([A-Za-z_]\w*)(?::(\w+))?\}");
        let text = places.replace_all(&template, |found: &regex::Captures| {
            let Some(name) = found.get(2) else {
                return found.get(1).map_or(&found[0], |inner| inner.as_str()).to_owned();
            };
            let kind = match found.get(3).map_or("str", |kind| kind.as_str()) {
                "str" | "string" => "string",
                "int" | "integer" => "integer",
                "float" | "number" => "number",
                "bool" | "boolean" => "boolean",
                other => {
                    unknown =
                        Some(format!("the type {other:?} is unknown; use str, int, float or bool"));
                    "string"
                }
            };
            holes.push((name.as_str().to_owned(), kind));
            HOLE.to_string()
        });
        let text = text.into_owned();
        unknown.map_or(Ok(Self { text, holes }), Err)
    }

    /// The line with one more word for each of `count` values.
    pub(super) fn with_words(&self, count: usize) -> Self {
        Self {
            text: self.text.trim_end().to_owned() + &format!(" {HOLE}").repeat(count),
            holes: Vec::new(),
        }
    }

    /// The line with shell syntax of the model's after it.
    pub(super) fn with_syntax(&self, syntax: &str) -> Self {
        Self::plain(&format!("{} {syntax}", self.text))
    }

    pub(super) fn needs_shell(&self) -> bool {
        regex!(r"[|&;<>()$`*?~\n]|^\s*(\w+=|(cd|exit|export|exec|source|\.)(\s|$))")
            .is_match(&self.text)
    }

    pub(super) fn words(&self) -> Result<Vec<String>, String> {
        words::split(&self.text)
    }

    /// `launch`, set to run this line with `values` in its holes.
    pub(super) fn fill(
        &self,
        values: &[String],
        shell: Option<Shell>,
        launch: &Launch,
    ) -> Result<Launch, String> {
        let mut launch = launch.clone();
        let mut values = values.iter().cloned().zip(1..);
        let Some(shell) = shell else {
            for word in self.words()? {
                let mut pieces = word.split(HOLE);
                let first = pieces.next().unwrap_or_default().to_owned();
                launch.words.push(pieces.fold(first, |word, piece| {
                    word + &values.next().unwrap_or_default().0 + piece
                }));
            }
            return Ok(launch);
        };
        let mut script = String::new();
        let (mut quote, mut escaped) = (None, false);
        for character in self.text.chars() {
            match character {
                HOLE => {
                    let (value, number) = values.next().unwrap_or_default();
                    let variable = format!("AITEST_ARG_{number}");
                    script += &shell.reference(&variable, quote);
                    launch.env.insert(variable, value);
                    continue;
                }
                '\'' | '"' if !escaped && quote.is_none() => quote = Some(character),
                _ if !escaped && quote == Some(character) => quote = None,
                _ => {}
            }
            escaped = character == '\\' && !escaped && quote != Some('\'');
            script.push(character);
        }
        launch.words =
            shell.invocation().iter().map(|word| (*word).to_owned()).chain([script]).collect();
        Ok(launch)
    }
}
