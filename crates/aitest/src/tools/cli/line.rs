//! A user's command line, with holes (placeholders) for the model's values.
//!
//! A value never becomes a part of the text that a shell parses. It travels in an environment variable,
//! and the line holds a quoted reference to that.

use serde_json::{Value, json};

use super::holes::{self, HOLE};
use super::quoting::Quoting;
use super::shell::{Shell, Syntax};
use crate::Result;
use crate::support::json::{self, Object};
use crate::support::limits;
use crate::support::text::regex;
use crate::support::words;
use crate::tools::process::Launch;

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

impl Line {
    /// Reads a user's line. `expand` gives the value of a `${VAR}`, or `None` to leave it to the shell.
    /// A template also has `{name}` and `{name:type}`, and `{{name}}` for `{name}` itself.
    pub(super) fn read(
        line: &str,
        is_template: bool,
        syntax: Syntax,
        expand: impl Fn(&str, &str) -> Result<Option<String>, String>,
    ) -> Result<Self, String> {
        let pieces = regex!(
            r"(?s)\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}|\$\{[^}]*\}|\{(\{[A-Za-z_]\w*(?::\w+)?\})\}|\{([A-Za-z_]\w*)(?::(\w+))?\}|."
        );
        let line = line.replace(HOLE, "");
        let mut read = Self { text: String::new(), holes: Vec::new() };
        let mut quoting = Quoting::new(syntax);
        for piece in pieces.captures_iter(&line) {
            let hole = match (piece.get(1), piece.get(3)) {
                (Some(variable), _) if !quoting.in_single_quotes() => {
                    expand(variable.as_str(), &piece[0])?.map(Hole::Filled)
                }
                (_, Some(name)) if is_template => {
                    let kind = json_type(piece.get(4).map(|kind| kind.as_str()))?;
                    let is_evaluated = quoting.in_arithmetic()
                        || is_compared_as_number(&read.text, &line[piece.get_match().end()..]);
                    if is_evaluated && kind != "integer" && kind != "number" {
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
            for character in text.chars() {
                quoting.pass(character);
            }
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

    /// The line, with its first word written so that the shell runs it.
    pub(super) fn into_command(mut self, syntax: Syntax) -> Self {
        if syntax == Syntax::Posix {
            return self;
        }
        // A lone path comes in POSIX quotes.
        if self.text.starts_with('\'')
            && self.holes.is_empty()
            && let Ok([path]) = self.words().as_deref()
        {
            self = Self { text: HOLE.into(), holes: vec![Hole::Filled(path.clone())] };
        }
        // PowerShell would take a quoted word for text to print.
        if syntax == Syntax::PowerShell && regex!(r#"^\s*(['"]|[^\s$]*\x00)"#).is_match(&self.text)
        {
            self.text.insert_str(0, "& ");
        }
        self
    }

    /// Refuses a line in which `shell` could not keep each value whole.
    pub(super) fn check(&self, shell: Shell) -> Result<(), String> {
        holes::quote(&self.text, shell.syntax()).map(drop)
    }

    /// Refuses a user's variable whose value `shell` would alter, so that the model is not blamed for it.
    pub(super) fn check_variables(&self, shell: Shell) -> Result<(), String> {
        self.holes.iter().try_for_each(|hole| match hole {
            Hole::Filled(value) => shell.check_value(value),
            Hole::Argument(..) => Ok(()),
        })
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
        let is_lone_path = regex!(r"\A'[^']*'\z").is_match(&self.text);
        !is_lone_path
            && regex!(r"[|&;<>()$`*?~\n]|^\s*(\w+=|(cd|exit|export|exec|source|\.)(\s|$))")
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
        let mut bytes = 0;
        if values.clone().any(|value| {
            bytes += value.len();
            bytes > limits::FRAME_BYTES
        }) {
            let limit = limits::size(limits::FRAME_BYTES);
            return Err(format!("the arguments make a command line past the limit of {limit}"));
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
        let mut script = String::new();
        for character in holes::quote(&self.text, shell.syntax())?.chars() {
            if character == HOLE {
                let (value, number) = values.next().unwrap_or_default();
                shell.check_value(&value)?;
                let variable = format!("AITEST_ARG_{number}");
                script += &shell.reference(&variable);
                launch.env.insert(variable, value);
            } else {
                script.push(character);
            }
        }
        shell.run(&script, &mut launch);
        Ok(launch)
    }
}

/// In `[[ a -lt b ]]`, bash and zsh evaluate both sides as arithmetic.
fn is_compared_as_number(before: &str, after: &str) -> bool {
    regex!(r"\[\[\s|\s\]\]")
        .find_iter(before)
        .last()
        .is_some_and(|last| last.as_str().starts_with("[["))
        && (regex!(r"\s-(eq|ne|[lg][te])\s+\S*\z").is_match(before)
            || regex!(r"\A\S*\s+-(eq|ne|[lg][te])\s").is_match(after))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::process::ProcessEnvironment;

    fn launch(shell: Shell, command: &str, word: &str) -> Result<Launch, String> {
        let line = Line::read(command, false, shell.syntax(), |_, _| Ok(Some("set".into())))?;
        let line = line.into_command(shell.syntax()).with_words(vec![word.into()]);
        line.fill(&Object::new(), Some(shell), &Launch::bare(None, ProcessEnvironment::default()))
    }

    #[test]
    fn powershell_calls_the_program_and_keeps_its_exit_code() {
        let ending = "if (-not $?) { $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }";
        for (command, call) in [
            ("git log", r#"git log "${env:AITEST_ARG_1}""#),
            (r"'C:\my tool.exe' -v", r#"& 'C:\my tool.exe' -v "${env:AITEST_ARG_1}""#),
            (r"${BIN}\tool", r#"& "${env:AITEST_ARG_1}\tool" "${env:AITEST_ARG_2}""#),
            (r#"p "C:\" '${KEPT}'"#, r#"p "C:\" '${KEPT}' "${env:AITEST_ARG_1}""#),
        ] {
            let script = format!("{call}\n{ending}");
            let words = launch(Shell::Pwsh, command, "a").unwrap().words;
            assert_eq!(words, ["pwsh", "-NoProfile", "-NonInteractive", "-Command", &script]);
        }
    }

    #[test]
    fn cmd_gets_its_script_verbatim() {
        let launch = launch(Shell::Cmd, r"'C:\my tool.exe'", "a & b").unwrap();

        assert_eq!(launch.words, ["cmd", "/D", "/V:ON", "/S", "/C"]);
        assert_eq!(launch.verbatim_end.unwrap(), r#"""!AITEST_ARG_1!" "!AITEST_ARG_2!"""#);
        assert_eq!(Vec::from_iter(launch.env.into_values()), [r"C:\my tool.exe", "a & b"]);
    }

    #[test]
    fn a_value_is_refused_by_the_shells_that_would_change_it() {
        for (value, refusing) in [
            (r"C:\a b; $c 'd'", ""),
            ("--%", "pwsh powershell cmd"),
            ("", "powershell cmd"),
            (r#"a" "b"#, "powershell cmd"),
            (r"a b\", "powershell cmd"),
            (r"a\", "cmd"),
            ("%PATH%", "cmd"),
            ("a\nb", "cmd"),
        ] {
            let shells = [Shell::Zsh, Shell::Pwsh, Shell::Powershell, Shell::Cmd].into_iter();
            let refused = shells.filter(|shell| launch(*shell, "p", value).is_err());
            assert_eq!(Vec::from_iter(refused.map(Shell::program)).join(" "), refusing, "{value}");
        }
    }
}
