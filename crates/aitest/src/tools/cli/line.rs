//! A user's command line with holes for the model's values.
//!
//! A value never becomes a part of the text that a shell parses. It travels in an environment variable,
//! and the line holds a quoted reference to that.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::json::{self, Object};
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
    holes: Vec<Hole>,
}

#[derive(Clone)]
enum Hole {
    /// For an argument of the model's, with its JSON type.
    Argument(String, Value),
    /// For a value that is known already: a variable's, or a word of the model's.
    Filled(String),
}

/// Which quotes are open at a place in a line. `$(…)` and backticks start afresh.
#[derive(Default)]
struct Quoting {
    /// What closes each open quote or substitution; `=` stands for the end of arithmetic.
    open: Vec<char>,
    before: char,
    escaped: bool,
}

impl Quoting {
    fn quote(&self) -> Option<char> {
        self.open.last().copied().filter(|closer| matches!(closer, '\'' | '"'))
    }

    fn pass(&mut self, character: char) {
        match (self.open.last().copied(), character) {
            _ if self.escaped => {}
            (Some(closer @ ('\'' | '"' | '`')), _) if closer == character => drop(self.open.pop()),
            (Some(')' | '='), ')') => drop(self.open.pop()),
            (Some('\''), _) => {}
            (_, '(') if self.before == '(' && self.quote().is_none() => self.open.push('='),
            (_, '(') if self.before == '$' || self.quote().is_none() => self.open.push(')'),
            (_, '`') => self.open.push('`'),
            (_, '\'' | '"') if self.quote().is_none() => self.open.push(character),
            _ => {}
        }
        self.escaped = character == '\\' && !self.escaped && self.quote() != Some('\'');
        self.before = character;
    }
}

impl Line {
    /// Reads a user's line. `expand` gives the value of a `${VAR}`, or `None` to leave it to the shell.
    /// A template also has `{name}` and `{name:type}`, and `{{name}}` for `{name}` itself.
    pub(super) fn read(
        line: &str,
        is_template: bool,
        expand: impl Fn(&str, &str) -> Result<Option<String>, String>,
    ) -> Result<Self, String> {
        let pieces = regex!(
            r"(?s)\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}|\$\{[^}]*\}|\{(\{[A-Za-z_]\w*(?::\w+)?\})\}|\{([A-Za-z_]\w*)(?::(\w+))?\}|."
        );
        let (mut read, mut quoting) =
            (Self { text: String::new(), holes: Vec::new() }, Quoting::default());
        for piece in pieces.captures_iter(&line.replace(HOLE, "")) {
            let hole = match (piece.get(1), piece.get(3)) {
                (Some(variable), _) if quoting.quote() != Some('\'') => {
                    expand(variable.as_str(), &piece[0])?.map(Hole::Filled)
                }
                (_, Some(name)) if is_template => {
                    let kind = json_type(piece.get(4).map(|kind| kind.as_str()))?;
                    if quoting.open.contains(&'=') && kind != "integer" && kind != "number" {
                        return Err(format!(
                            "the shell would evaluate {} there; give it the type int",
                            &piece[0]
                        ));
                    }
                    Some(Hole::Argument(name.as_str().to_owned(), kind))
                }
                _ => None,
            };
            let literal =
                piece.get(2).filter(|_| is_template).map_or(&piece[0], |inner| inner.as_str());
            let text = if hole.is_some() { "\0" } else { literal };
            text.chars().for_each(|character| quoting.pass(character));
            read.text += text;
            read.holes.extend(hole);
        }
        Ok(read)
    }

    /// The schema of each argument, by name.
    pub(super) fn parameters(&self) -> Object {
        let named = self.holes.iter().filter_map(|hole| match hole {
            Hole::Argument(name, kind) => Some((name.clone(), json!({"type": kind}))),
            Hole::Filled(_) => None,
        });
        named.collect()
    }

    /// The line with these words after it.
    pub(super) fn with_words(&self, words: Vec<String>) -> Self {
        let text = self.text.trim_end().to_owned() + &format!(" {HOLE}").repeat(words.len());
        Self {
            text,
            holes: self.holes.iter().cloned().chain(words.into_iter().map(Hole::Filled)).collect(),
        }
    }

    /// The line with shell syntax of the model's after it.
    pub(super) fn with_syntax(&self, syntax: &str) -> Self {
        Self {
            text: format!("{} {}", self.text, syntax.replace(HOLE, "")),
            holes: self.holes.clone(),
        }
    }

    pub(super) fn needs_shell(&self) -> bool {
        regex!(r"[|&;<>()$`*?~\n]|^\s*(\w+=|(cd|exit|export|exec|source|\.)(\s|$))")
            .is_match(&self.text)
    }

    pub(super) fn words(&self) -> Result<Vec<String>, String> {
        words::split(&self.text)
    }

    /// `launch`, set to run this line with `arguments` in its holes.
    pub(super) fn fill(
        &self,
        arguments: &Object,
        shell: Option<Shell>,
        launch: &Launch,
    ) -> Result<Launch, String> {
        let mut launch = launch.clone();
        let values = self.holes.iter().map(|hole| match hole {
            Hole::Argument(name, kind) => {
                let mut value = arguments.get(name).cloned().unwrap_or_default();
                if kind != "number" {
                    json::drop_zero_fractions(&mut value);
                }
                json::plain(&value)
            }
            Hole::Filled(value) => value.clone(),
        });
        if values.clone().any(|value| value.contains('\0')) {
            return Err("an argument holds a NUL character, which no program can be given".into());
        }
        let mut values = values.zip(1..);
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
        let (mut script, mut quoting) = (String::new(), Quoting::default());
        for character in self.text.chars() {
            if character == HOLE {
                let (value, number) = values.next().unwrap_or_default();
                let variable = format!("AITEST_ARG_{number}");
                // Arithmetic takes no quotes, and needs none.
                let quote =
                    if quoting.open.last() == Some(&'=') { Some('"') } else { quoting.quote() };
                script += &shell.reference(&variable, quote);
                launch.env.insert(variable, value);
            } else {
                script.push(character);
            }
            quoting.pass(character);
        }
        launch.words =
            shell.invocation().iter().map(|word| (*word).to_owned()).chain([script]).collect();
        Ok(launch)
    }
}

fn json_type(written: Option<&str>) -> Result<Value, String> {
    Ok(match written {
        None => json!(["string", "number"]),
        Some("str" | "string") => json!("string"),
        Some("int" | "integer") => json!("integer"),
        Some("float" | "number") => json!("number"),
        Some("bool" | "boolean") => json!("boolean"),
        Some(other) => {
            return Err(format!("the type {other:?} is unknown; use str, int, float or bool"));
        }
    })
}
