//! Repairs of YAML as people write it.
//!
//! They come before parsing, since most of these slips parse well and lose text: `a #b`, `1.10`.

use std::path::Path;

use crate::support::text::regex;

/// Writes each of the `known` top-level keys in lower case, with `_` and `-` as the format has them.
pub(crate) fn fold_keys(text: &str, known: &[&str]) -> String {
    // Text that is pasted from a web page has no-break spaces where YAML needs plain ones.
    let text = regex!(r"(?m)^[ \u{a0}]*(?:- )?(?:[\w-]+:\u{a0})?")
        .replace_all(text, |start: &regex::Captures| start[0].replace('\u{a0}', " "));
    let folded =
        regex!(r"(?m)^([A-Za-z][\w -]*):").replace_all(&text, |found: &regex::Captures| {
            let spelled = found[1].trim().to_lowercase().replace(['-', ' '], "_");
            known
                .iter()
                .find(|key| **key == spelled)
                .map_or_else(|| found[0].to_owned(), |key| format!("{key}:"))
        });
    folded.into_owned()
}

/// Quotes the plain values that YAML would refuse or cut short, and gives a warning for each. With
/// `keeps_comments`, a `#` between spaces still starts a comment.
pub(crate) fn quote_plain_values(
    text: &str,
    path: &Path,
    lines_before: u64,
    keeps_comments: bool,
) -> (String, Vec<String>) {
    let mut warnings = Vec::new();
    let (mut line, mut counted) = (lines_before + 1, 0);
    let plain = regex!(
        r#"(?m)^(description|compatibility|prompt|system_prompt):[ \t]+([^'"|>\s#&*].*(?:\n[ \t]+[^\s#].*)*)"#
    );
    let mended = plain.replace_all(text, |found: &regex::Captures| {
        let comment = regex!(r"(?m)[ \t]#([ \t].*)?$");
        let value =
            if keeps_comments { comment.replace_all(&found[2], "") } else { found[2].into() };
        let Some(trap) = regex!(r":(\s|$)| #|^[\[{!%@`]").find(&value) else {
            return found[0].to_owned();
        };
        let start = found.get_match().start();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
        warnings.push(format!(
            "{}:{line}: the {} holds an unquoted {:?}, which other readers of YAML \
             refuse or cut at. It was read whole; put it in quotes.",
            path.display(),
            &found[1],
            trap.as_str()
        ));
        format!("{}: '{}'", &found[1], value.trim_end().replace('\'', "''"))
    });
    (mended.into_owned() + "\n", warnings)
}

/// Takes each one-line entry that is no YAML for plain text, as agents' hosts do: `argument-hint: [a] [b]`.
///
/// It is for a text that has failed to parse, and gives a warning for a name or a description.
pub(crate) fn quote_unreadable_entries(
    text: &str,
    path: &Path,
    lines_before: u64,
) -> (String, Vec<String>) {
    let text =
        regex!(r"(?m)^\t+").replace_all(text, |tabs: &regex::Captures| "  ".repeat(tabs[0].len()));
    let mut warnings = Vec::new();
    let (mut line, mut counted) = (lines_before + 1, 0);
    let entry = regex!(r"(?m)^([\w.-]+):[ \t]*(.*(?:\n(?:[ -].*)?$)*)");
    let mended = entry.replace_all(&text, |found: &regex::Captures| {
        let (key, value) = (&found[1], found[2].trim_end());
        let is_readable = serde_saphyr::from_str::<serde::de::IgnoredAny>(&found[0]).is_ok();
        // An open quote or bracket in these is a slip, whose meaning cannot be told.
        let is_unclosed = regex!(r#"(?s)^("[^"]*|'[^']*|\[[^\]]*|\{[^}]*)$"#).is_match(value);
        let is_shown = ["name", "description"].contains(&key);
        if is_readable || (is_unclosed && is_shown) || ["version", "license", "tags"].contains(&key)
        {
            return found[0].to_owned();
        }
        let start = found.get_match().start();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
        warnings.extend(is_shown.then(|| {
            format!(
                "{}:{line}: the {key} is not valid YAML, and was read as text. Put it in quotes.",
                path.display()
            )
        }));
        format!(
            "{key}: '{}'{}",
            value.replace('\'', "''").replace('\n', "\n "),
            &found[2][value.len()..]
        )
    });
    (mended.into_owned(), warnings)
}

/// Quotes each number that would not print as it was written, such as `1.10` and `007`.
pub(crate) fn quote_fragile_numbers(text: &str) -> String {
    let mut block_indent = None;
    let lines = text.lines().map(|line| {
        let indent = line.len() - line.trim_start().len();
        if block_indent.is_some_and(|outer| indent > outer || line.trim().is_empty()) {
            return line.to_owned();
        }
        block_indent = None;
        let Some(found) =
            regex!(r"^(\s*(?:- +)*[^\s:#][^:#]*: +|\s*(?:- +)+)(.*?)(\s+#.*|\s*)$").captures(line)
        else {
            return line.to_owned();
        };
        let value = &found[2];
        let runs_on = !value.is_empty()
            && !value.starts_with(['[', '{'])
            && !found[1].trim_start().starts_with('-');
        block_indent = (runs_on || value.starts_with(['|', '>'])).then_some(indent);
        let value = if value.starts_with(['[', '{']) {
            quote_in_flow(value)
        } else {
            quote_if_fragile(value)
        };
        format!("{}{value}{}", &found[1], &found[3])
    });
    lines.collect::<Vec<_>>().join("\n") + "\n"
}

/// For each scalar of `[…]` or `{…}`. A colon with no space after it is a part of its scalar, as in `09:30`.
fn quote_in_flow(collection: &str) -> String {
    let scalar =
        regex!(r#""(?:[^"\\]|\\.)*"|'[^']*'|[^\s,:\[\]{}'"](?:[^,:\[\]{}]|:[^\s,\[\]{}])*"#);
    let quoted = scalar
        .replace_all(collection, |item: &regex::Captures| quote_if_fragile(item[0].trim_end()));
    quoted.into_owned()
}

fn quote_if_fragile(word: &str) -> String {
    let number = regex!(r"^[-+]?(\.(?i:inf|nan)|0[xob][\da-fA-F_]+|\.?\d[\d_.]*([eE][-+]?\d+)?)$");
    let prints_back = serde_json::from_str::<serde_json::Number>(word)
        .is_ok_and(|parsed| parsed.to_string() == word);
    if number.is_match(word) && !prints_back { format!("'{word}'") } else { word.to_owned() }
}

/// Mends what is pasted from agent-benchmark's manual: no-break spaces around a key, and
/// `token: {{KEY}}`, which YAML takes for a table within a table.
#[cfg(feature = "cli")]
pub(crate) fn pasted_suite(text: &str) -> String {
    let parts = regex!(r"^( *(?:- +)*)([\w.-]+:(?: +|$))?(.*?)(\s+#.*|\s*)$");
    // Lines that are indented further than this go on with an earlier value.
    let mut outer: Option<usize> = None;
    let mut mended = String::with_capacity(text.len());
    for line in text.lines() {
        let indent = line.len() - line.trim_start_matches(' ').len();
        let goes_on = line.trim().is_empty() || outer.is_some_and(|outer| indent > outer);
        let line = match regex!(r"^[- \u{a0}]*(?:[\w.-]+:\u{a0})?").find(line) {
            Some(start) if !goes_on => start.as_str().replace('\u{a0}', " ") + &line[start.end()..],
            _ => line.to_owned(),
        };
        let Some(found) = parts.captures(&line).filter(|_| !goes_on) else {
            mended += &format!("{line}\n");
            continue;
        };
        let (start, value) = (&found[1], &found[3]);
        let key = found.get(2).map_or("", |key| key.as_str());
        let column = if key.is_empty() { start.rfind('-') } else { Some(start.len()) };
        let has_value = !regex!(r"^(#.*|&\S+)?$").is_match(value);
        outer = has_value.then(|| column.unwrap_or(indent.saturating_sub(1)));
        mended += &match column.is_some() && value.starts_with("{{") {
            true => format!("{start}{key}'{}'\n", value.replace('\'', "''")),
            false => format!("{line}\n"),
        };
    }
    mended
}
