//! Go's regular expressions and JSON paths, in the form that Python takes.

use regex::{Captures, Regex};

use super::node::quoted;
use super::notes::Carried;
use crate::support::text::regex;
use crate::writer::code::Code;

/// Refuses what Go's regular expressions have and Python's lack or read otherwise.
pub(super) fn regular_expression(pattern: &str) -> Carried<String> {
    let bare = regex!(r"(?s)\{\{.*?\}\}|\\[^pPQx]").replace_all(pattern, "a");
    let foreign = regex!(
        r"(?sx)
        \\[pPQ] | \\x\{ | \[:\^?[a-z]+:\] | \(\?< | \{,\d*\}
        # Python takes a flag for the rest of the pattern only at its start, and only to turn it on.
        | \(\?[ims]*U | .\(\?[ims-]+\) | ^\(\?[ims]*-[ims]+\)"
    );
    // Go and Python both take a brace that counts nothing as itself.
    let is_valid = Regex::new(&bare.replace(['{', '}'], "a")).is_ok();
    if !is_valid || foreign.is_match(&bare) {
        return Err(format!(
            "the pattern {} is not valid, or means something else in Python. Write it for the re module.",
            quoted(pattern)
        ));
    }
    // Python's `$` would also match before a last line break.
    let is_multiline = regex!(r"\(\?[is]*m").is_match(&bare);
    let tokens = regex!(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\$");
    let rewritten = tokens.replace_all(pattern, |token: &Captures| match &token[0] {
        r"\z" => r"\Z".to_owned(),
        "$" if !is_multiline => r"\Z".to_owned(),
        other => other.to_owned(),
    });
    Ok(rewritten.into_owned())
}

/// A path of keys and indices, as the list of them.
pub(super) fn json_path(path: &str) -> Carried {
    let refused = || {
        format!(
            "the path {} is more than keys and indices after a $. Look into the result in Python.",
            quoted(path)
        )
    };
    let step = regex!(r#"^(?:\.([\w-]+)|\['([^'\\]*)'\]|\["([^"\\]*)"\]|\[(-?[0-9]+)\])"#);
    let mut rest = path.trim().strip_prefix('$').ok_or_else(refused)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let found = step.captures(rest).ok_or_else(refused)?;
        steps.push(match found.get(1).or(found.get(2)).or(found.get(3)) {
            Some(key) => Code::text(key.as_str()),
            None => Code::atom(found[4].parse::<i64>().map_err(|_| refused())?),
        });
        rest = &rest[found.get_match().end()..];
    }
    Ok(Code::list(steps))
}
