//! Refuses a template that would overflow Handlebars' stack, or take it very long.

use std::io;

use crate::support::limits;
use crate::support::text::regex;
use crate::{Error, Result};

fn refuse(problem: &str) -> Result<()> {
    Err(Error::config(format!("the prompt {problem}; simplify its template")))
}

/// Handlebars recurses for each level, and counts the lines before each tag.
pub(super) fn check(template: &str) -> Result<()> {
    // Splits as Handlebars' grammar does: an escape, a raw block, a comment, or a tag.
    let tags = regex!(
        r#"(?sx) \\{2,} | \\\{\{(?:\{\{)?
        | \{\{\{\{(?<raw>.*?)\}\}\}\} .*? \{\{\{\{ [\s~]* / .*? \}\}\}\}
        | \{\{!\s*--.*?--\}\} | \{\{!.*?\}\}
        | \{\{[\s~]* (?<kind>\#\s*[*>]?|\^\s*\w|/|>|else\s*\w)?
          (?<body>(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.)*?) (?:\}\}|\z)"#
    );
    // For each open block: the levels that it and its chain of `else` take, and whether it defines a partial.
    let (mut open, mut depth): (Vec<(usize, bool)>, usize) = (Vec::new(), 0);
    for (count, tag) in
        tags.captures_iter(template).filter(|tag| tag[0].starts_with('{')).enumerate()
    {
        if count == limits::TEMPLATE_TAGS {
            return refuse(&format!("has more than the limit of {} tags", limits::TEMPLATE_TAGS));
        }
        let kind = tag.name("kind").map_or("", |kind| kind.as_str());
        if kind.ends_with('>') && open.iter().any(|(_, is_partial)| *is_partial) {
            return refuse("uses a partial within a partial, which may never end");
        }
        match (kind.chars().next(), open.last_mut()) {
            (Some('#' | '^'), _) => {
                open.push((1, kind.ends_with(['*', '>'])));
                depth += 1;
            }
            (Some('e'), Some((levels, _))) => (*levels, depth) = (*levels + 1, depth + 1),
            (Some('/'), _) => depth -= open.pop().map_or(0, |(levels, _)| levels),
            _ => {}
        }
        let expression = tag.name("body").or(tag.name("raw")).map_or("", |text| text.as_str());
        if depth + bracket_depth(expression) > limits::TEMPLATE_DEPTH {
            return refuse(&format!(
                "is nested past the limit of {} levels",
                limits::TEMPLATE_DEPTH
            ));
        }
    }
    Ok(())
}

fn bracket_depth(expression: &str) -> usize {
    let unquoted = regex!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#).replace_all(expression, "");
    let depths = unquoted.chars().scan(0_usize, |depth, character| {
        match character {
            '(' | '[' | '{' => *depth += 1,
            ')' | ']' | '}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// What a template expands to, which loops within loops can make endless.
#[derive(Default)]
pub(super) struct Expansion(pub(super) Vec<u8>);

impl io::Write for Expansion {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > limits::FRAME_BYTES {
            let limit = limits::size(limits::FRAME_BYTES);
            return Err(io::Error::other(format!("expands past the limit of {limit}")));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
