//! Statements, laid out as `ruff format` leaves them. Texts are Python's; other languages bring their own as atoms.
//!
//! What does not fit on its line gets one item to a line and a trailing comma, which ruff keeps. So
//! text of any length may stand only within brackets, where ruff has no layout of its own for it.

use std::fmt::Display;

const WIDTH: usize = 88;

#[derive(Clone)]
pub(crate) enum Part {
    Text(String),
    /// An expression that gives a string. It holds no backslash and no single quote.
    Field(String),
}

#[derive(Clone)]
pub(crate) enum Code {
    /// Short code that holds nothing of the user's.
    Atom(String),
    Text(Vec<Part>),
    /// Text that may go on over several lines.
    Prose(Vec<Part>),
    /// Code after a keyword, a key or the like.
    After(String, Box<Code>),
    /// An opening, items and a closing.
    Group(String, Vec<Code>, &'static str),
}

impl Code {
    pub(crate) fn atom(code: impl Display) -> Self {
        Self::Atom(code.to_string())
    }

    pub(crate) fn text(text: impl AsRef<str>) -> Self {
        Self::Text(vec![Part::Text(text.as_ref().to_owned())])
    }

    pub(crate) fn call(function: &str, arguments: Vec<Code>) -> Self {
        Self::Group(format!("{function}("), arguments, ")")
    }

    pub(crate) fn list(items: Vec<Code>) -> Self {
        Self::Group("[".to_owned(), items, "]")
    }

    pub(crate) fn texts(items: &[String]) -> Self {
        Self::list(items.iter().map(Self::text).collect())
    }

    pub(crate) fn dict(entries: Vec<(String, Code)>) -> Self {
        let entries = entries
            .into_iter()
            .map(|(key, value)| value.after(&format!("{}: ", Self::text(key).flat())));
        Self::Group("{".to_owned(), entries.collect(), "}")
    }

    pub(crate) fn after(self, start: &str) -> Self {
        Self::After(start.to_owned(), Box::new(self))
    }

    pub(crate) fn named(self, keyword: &str) -> Self {
        self.after(&format!("{keyword}="))
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::After(start, inner) if start == "not " => *inner,
            Self::Atom(code) if code.contains(" == ") => Self::Atom(code.replace(" == ", " != ")),
            Self::Atom(code) if code.contains(" != ") => Self::Atom(code.replace(" != ", " == ")),
            other => other.after("not "),
        }
    }

    pub(crate) fn flat(&self) -> String {
        match self {
            Self::Atom(code) => code.clone(),
            Self::Text(parts) | Self::Prose(parts) => match parts.as_slice() {
                [Part::Field(code)] => code.clone(),
                parts => literal(parts),
            },
            Self::After(start, inner) => format!("{start}{}", inner.flat()),
            Self::Group(open, items, close) => {
                let items: Vec<String> = items.iter().map(Self::flat).collect();
                format!("{open}{}{close}", items.join(", "))
            }
        }
    }

    /// The statement's lines, each with its line end.
    pub(crate) fn lines(&self, indent: usize) -> String {
        self.lay_out(indent, "", "")
    }

    fn lay_out(&self, indent: usize, before: &str, after: &str) -> String {
        let pad = " ".repeat(indent);
        let line = |code: String| format!("{pad}{before}{code}{after}\n");
        let flat = line(self.flat());
        // Too generous for accents, which does no harm: ruff never joins what has a trailing comma.
        let width: usize = flat.trim_end().chars().map(|c| c.len_utf8().min(2)).sum();
        match self {
            _ if width <= WIDTH => flat,
            Self::After(start, inner) => inner.lay_out(indent, &format!("{before}{start}"), after),
            Self::Group(open, items, close) if !items.is_empty() => {
                let items: String =
                    items.iter().map(|item| item.lay_out(indent + 4, "", ",")).collect();
                format!("{pad}{before}{open}\n{items}{pad}{close}{after}\n")
            }
            Self::Prose(parts) => match wrap(parts, WIDTH.saturating_sub(indent + 8)).as_slice() {
                [] | [_] => line(literal(parts)),
                rows if before.is_empty() => {
                    let rows: Vec<String> = rows.iter().map(|row| literal(row)).collect();
                    line(rows.join(&format!("\n{pad}")))
                }
                rows => {
                    let rows: String =
                        rows.iter().map(|row| format!("{pad}    {}\n", literal(row))).collect();
                    format!("{pad}{before}(\n{rows}{pad}){after}\n")
                }
            },
            // ruff would break a lone field at its brackets, but not within an f-string.
            Self::Text(parts) => line(literal(parts)),
            _ => flat,
        }
    }
}

pub(crate) fn block(statements: &[Code], indent: usize) -> String {
    statements.iter().map(|statement| statement.lines(indent)).collect()
}

/// Breaks text at its line ends and between words, unless ruff might join the rows again.
fn wrap(parts: &[Part], width: usize) -> Vec<Vec<Part>> {
    let least_width = |part: &Part| match part {
        Part::Text(text) | Part::Field(text) => text.chars().filter(char::is_ascii).count(),
    };
    if parts.iter().map(least_width).sum::<usize>() <= width + 8 {
        return Vec::new();
    }
    let mut words = Vec::new();
    for part in parts {
        match part {
            Part::Text(text) => words
                .extend(text.split_inclusive([' ', '\n']).map(|word| Part::Text(word.to_owned()))),
            Part::Field(_) => words.push(part.clone()),
        }
    }
    let mut rows = Vec::new();
    let (mut row, mut used) = (Vec::new(), 0);
    for word in words {
        let length = literal(std::slice::from_ref(&word)).chars().count() - 2;
        let line_ended = matches!(row.last(), Some(Part::Text(text)) if text.ends_with('\n'));
        let is_blank_line = matches!(&word, Part::Text(text) if text == "\n");
        if !row.is_empty() && (used + length > width || (line_ended && !is_blank_line)) {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        used += length;
        row.push(word);
    }
    rows.push(row);
    rows
}

fn literal(parts: &[Part]) -> String {
    let mut plain = String::new();
    let mut has_fields = false;
    for part in parts {
        match part {
            Part::Text(text) => plain.push_str(text),
            Part::Field(_) => has_fields = true,
        }
    }
    let can_be_raw = !plain.ends_with('\\') && plain.chars().all(|c| c != '"' && is_visible(c));
    if !has_fields && can_be_raw && plain.contains('\\') {
        return format!("r\"{plain}\"");
    }
    let prefers_single = plain.matches('"').count() > plain.matches('\'').count();
    let (quote, inner_quote) = if prefers_single { ('\'', "\"") } else { ('"', "'") };
    let mut body = String::new();
    for part in parts {
        body += &match part {
            Part::Text(text) if has_fields => {
                escaped(&text.replace('{', "{{").replace('}', "}}"), quote)
            }
            Part::Text(text) => escaped(text, quote),
            Part::Field(code) => ["{", &code.replace('"', inner_quote), "}"].concat(),
        };
    }
    let prefix = if has_fields { "f" } else { "" };
    format!("{prefix}{quote}{body}{quote}")
}

fn is_visible(character: char) -> bool {
    matches!(character, ' '..='~')
        || character.is_alphanumeric()
        || character.escape_debug().len() == 1
}

fn escaped(text: &str, quote: char) -> String {
    let spelled = text.chars().map(|character| match character {
        '\n' | '\r' | '\t' | '\\' => character.escape_default().to_string(),
        _ if character == quote => format!("\\{quote}"),
        _ if is_visible(character) => character.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => format!("\\U{:08x}", u32::from(character)),
    });
    spelled.collect()
}

/// The text on one line. It must not be blank.
pub(crate) fn docstring(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let stop = if line.ends_with(['"', '\\']) { "." } else { "" };
    format!("\"\"\"{}{stop}\"\"\"", escaped(&line, '"'))
}
