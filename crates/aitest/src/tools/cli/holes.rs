//! Requotes a command line, so that the value put in each hole (placeholder) stays within one argument.

use super::quoting::{Open, Quoting};
use super::shell::Syntax;
use crate::support::text::regex;

/// Marks a hole in a line. No command can hold this character.
pub(super) const HOLE: char = '\0';

/// The line with its holes between double quotes, or why one of them cannot be put there.
pub(super) fn quote(line: &str, syntax: Syntax) -> Result<String, String> {
    let before_last_hole = &line[..line.rfind(HOLE).unwrap_or(0)];
    match syntax {
        Syntax::Posix if opens_here_document(before_last_hole) =>
        {
            Err("a value cannot be put in or after a here-document; pipe it from printf".into())
        }
        Syntax::PowerShell
            if regex!(r#"@['"]\s*\n|<#|--%|[‘-„]"#).is_match(before_last_hole) =>
        {
            Err("a value cannot be put after a here-string, a block comment, a curly quote or --%; \
                 use plain quotes"
                .into())
        }
        Syntax::Cmd if line.trim().contains('\n') => {
            Err("cmd would run only the first line; join the lines with &".into())
        }
        Syntax::Posix => Ok(quote_each_hole(line)),
        Syntax::PowerShell | Syntax::Cmd => quote_whole_words(line, syntax),
    }
}

fn opens_here_document(line: &str) -> bool {
    let mut quoting = Quoting::new(Syntax::Posix);
    line.char_indices().any(|(at, character)| {
        let is_syntax = !quoting.in_arithmetic()
            && matches!(quoting.innermost(), None | Some(Open::Parenthesis | Open::Backtick));
        quoting.pass(character);
        is_syntax
            && !line[..at].ends_with('<')
            && regex!(r#"\A<<-?\s*['"\\]?[A-Za-z_].*\n"#).is_match(&line[at..])
    })
}

/// A POSIX shell joins the parts of a word, however each is quoted.
fn quote_each_hole(line: &str) -> String {
    let mut quoted = String::new();
    let mut quoting = Quoting::new(Syntax::Posix);
    for character in line.chars() {
        if character == HOLE {
            // The backslash stays text, as it does without a shell.
            if quoting.is_escaping() {
                quoted.push('\\');
            }
            quoted += match quoting.innermost() {
                // Arithmetic takes no quotes, and needs none.
                Some(Open::DoubleQuote | Open::Arithmetic) => "\0",
                Some(Open::SingleQuote) => "'\"\0\"'",
                Some(Open::DollarQuote) => "'\"\0\"$'",
                _ => "\"\0\"",
            };
        } else {
            quoted.push(character);
        }
        quoting.pass(character);
    }
    quoted
}

/// PowerShell may end an argument at a closing quote. After cmd, a program reads `\"` and `""` as
/// a quote that is text. So a word with a hole gets one pair of quotes around all of it.
fn quote_whole_words(line: &str, syntax: Syntax) -> Result<String, String> {
    let mut quoted = String::new();
    let mut copied = 0;
    for word in words(line, syntax).into_iter().filter(|word| word.text().contains(HOLE)) {
        let requoted = match syntax {
            Syntax::Cmd => word.for_cmd(),
            _ => word.for_powershell(),
        };
        quoted += &line[copied..word.start];
        quoted += &requoted.ok_or_else(|| {
            format!(
                "the value in {} might not stay one argument; write its whole word between \
                 one pair of double quotes, with a space on each side",
                word.text().replace(HOLE, "{…}")
            )
        })?;
        copied = word.end;
    }
    Ok(quoted + &line[copied..])
}

/// The stretches between unquoted spaces and operators.
fn words(line: &str, syntax: Syntax) -> Vec<Word<'_>> {
    let operators = if syntax == Syntax::Cmd { "&|<>()" } else { "&|<>(){};," };
    let mut quoting = Quoting::new(syntax);
    let mut words = Vec::new();
    let mut word = Word { line, start: 0, end: line.len(), resumes: false, is_cut: false };
    for (at, character) in line.char_indices() {
        let was_quoted = quoting.in_single_quotes() || quoting.in_double_quotes();
        let is_escaped = quoting.is_escaping();
        quoting.pass(character);
        let is_text = is_escaped
            || (was_quoted && (quoting.in_single_quotes() || quoting.in_double_quotes()));
        if !is_text && (character.is_whitespace() || operators.contains(character)) {
            words.push(Word { end: at, is_cut: was_quoted, ..word });
            word.start = at + character.len_utf8();
            word.resumes = quoting.in_double_quotes();
        }
    }
    words.push(word);
    words
}

#[derive(Clone, Copy)]
struct Word<'a> {
    line: &'a str,
    start: usize,
    end: usize,
    /// Whether it goes on with a double-quoted string, after a `$(…)` in that.
    resumes: bool,
    /// Whether it ends where a `$(…)` interrupts a double-quoted string.
    is_cut: bool,
}

impl Word<'_> {
    fn text(&self) -> &str {
        &self.line[self.start..self.end]
    }

    fn for_cmd(&self) -> Option<String> {
        if regex!(r#"\^|[\\"]""#).is_match(self.text()) {
            return None;
        }
        let content = self.text().replace('"', "");
        // Backslashes count by pairs before a quote.
        let last_backslashes = &content[content.trim_end_matches('\\').len()..];
        Some(format!("\"{content}{last_backslashes}\""))
    }

    fn for_powershell(&self) -> Option<String> {
        let starts_apart = regex!(r"(^|[\s&|>({;])\z").is_match(&self.line[..self.start]);
        let ends_apart = regex!(r"\A($|[\s&|>)};]|,\s)").is_match(&self.line[self.end..]);
        if !(starts_apart || self.resumes) || !(ends_apart || self.is_cut) {
            return None;
        }
        let opening = if self.resumes { "\"" } else { "" };
        let closing = if self.is_cut { "\"" } else { "" };
        let whole = format!("{opening}{}{closing}", self.text());
        if regex!(r#"\A"([^"`]|`[^\x00]|"")*"\z"#).is_match(&whole) {
            return Some(self.text().to_owned());
        }
        if self.resumes || self.is_cut {
            return None;
        }
        let content = literal_content(&whole)?;
        Some(format!("\"{}\"", regex!(r#"[`$"“”„]"#).replace_all(&content, "`$0")))
    }
}

/// The text of a PowerShell word without its quotes, or `None` if it has a variable or an escape.
fn literal_content(word: &str) -> Option<String> {
    let parts = regex!(r#"'((?:[^']|'')*)'|"((?:[^"`$]|"")*)"|([^'"`$]+)|."#);
    let mut content = String::new();
    for part in parts.captures_iter(word) {
        content += &match (part.get(1), part.get(2)) {
            (Some(single), _) => single.as_str().replace("''", "'"),
            (_, Some(double)) => double.as_str().replace("\"\"", "\""),
            _ => part.get(3)?.as_str().to_owned(),
        };
    }
    Some(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `§` for a hole.
    fn requoted(line: &str, syntax: Syntax) -> Result<String, String> {
        quote(&line.replace('§', "\0"), syntax).map(|line| line.replace(HOLE, "§"))
    }

    #[test]
    fn powershell_gets_one_string_for_each_word_with_a_hole() {
        for (line, expected) in [
            ("p § 'a b' §|q", r#"p "§" 'a b' "§"|q"#),
            ("p -D.x=§.txt §§", r#"p "-D.x=§.txt" "§§""#),
            (r#"p 'it''s $5 "§" `'"#, r#"p "it's `$5 `"§`" ``""#),
            (r#"p --to="a §"'b'"#, r#"p "--to=a §b""#),
            (r#"p "$HOME `" §""#, r#"p "$HOME `" §""#),
            (r#"p "C:\" C:\§"#, r#"p "C:\" "C:\§""#),
            (r#"p "§ $(q § ")") §""#, r#"p "§ $(q "§" ")") §""#),
            ("[Math]::Max((§), §)", r#"[Math]::Max(("§"), "§")"#),
            ("# it's\np §", "# it's\np \"§\""),
        ] {
            assert_eq!(requoted(line, Syntax::PowerShell).unwrap(), expected);
        }
    }

    #[test]
    fn cmd_gets_one_string_for_each_word_with_a_hole() {
        for (line, expected) in [
            ("p it's §&q", r#"p it's "§"&q"#),
            (r"p C:\§ §§ §\", r#"p "C:\§" "§§" "§\\""#),
            (r#"p --to="a & §" ^" §"#, r#"p "--to=a & §" ^" "§""#),
        ] {
            assert_eq!(requoted(line, Syntax::Cmd).unwrap(), expected);
        }
    }

    #[test]
    fn a_hole_that_cannot_be_kept_whole_is_refused() {
        for (syntax, line, advice) in [
            (Syntax::PowerShell, "p $HOME/§", "$HOME/{…} might not stay one argument"),
            (Syntax::PowerShell, "p $(q)/§", "double quotes"),
            (Syntax::PowerShell, "p §,§", "double quotes"),
            (Syntax::PowerShell, "p \"`§\"", "double quotes"),
            (Syntax::PowerShell, "p \"$(q) §\".txt", "double quotes"),
            (Syntax::PowerShell, "p @'\n§\n'@", "here-string"),
            (Syntax::PowerShell, "p --% §", "--%"),
            (Syntax::Cmd, "p ^§", "double quotes"),
            (Syntax::Cmd, "p\nq", "first line"),
        ] {
            let problem = requoted(line, syntax).unwrap_err();
            assert!(problem.contains(advice), "{line}: {problem}");
        }
    }
}
