//! Formats text for messages: truncation, escaping, counts, lists and diffs.

use std::borrow::Cow;

use super::secrets;

pub(crate) use super::pattern::regex;

/// The first `limit` characters, with a mark that says how many are missing.
pub(crate) fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        None => text.into(),
        Some((end, _)) => {
            let rest = thousands(text[end..].chars().count() as u64);
            format!("{}\n[cut: {rest} more characters]", &text[..end]).into()
        }
    }
}

/// Outside text as one short line that is safe to print.
pub(crate) fn brief(text: &str, limit: usize) -> String {
    // Scrubbed first, since a secret that is cut in half is no longer recognised.
    let text = secrets::scrub(text);
    let mut characters =
        text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    printable(&line)
}

/// Like [`brief`], but keeps the end, which is where a program says what went wrong.
pub(crate) fn brief_end(text: &str, limit: usize) -> String {
    let text = secrets::scrub(text.trim_end());
    match text.char_indices().nth_back(limit) {
        Some((start, _)) => format!("…{}", brief(&text[start..], limit + 1)),
        None => brief(&text, limit),
    }
}

/// Spells out the characters that could steer a terminal or reorder a line.
pub(crate) fn printable(text: &str) -> String {
    let text = &*super::big_integers::unmark(text);
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

pub(crate) fn indent(text: &str, prefix: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}")).collect::<Vec<_>>().join("\n")
}

pub(crate) fn thousands(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `1 reply`, `2 replies`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = match noun.strip_suffix('y') {
        _ if number == 1 => noun.to_owned(),
        Some(stem) => format!("{stem}ies"),
        None => format!("{noun}s"),
    };
    format!("{} {plural}", thousands(number as u64))
}

pub(crate) fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => "cost unknown".to_owned(),
        Some(0.0) => "$0".to_owned(),
        Some(cost) if cost < 0.0001 => "<$0.0001".to_owned(),
        Some(cost) if cost < 1.0 => format!("${cost:.4}"),
        Some(cost) => format!("${cost:.2}"),
    }
}

pub(crate) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter().fuse();
    let shown: Vec<String> = names.by_ref().take(30).map(|name| brief(name.as_ref(), 80)).collect();
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// ` Did you mean "x"?` for the closest of `known`, or nothing if none is close.
pub(crate) fn did_you_mean(word: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let word = word.to_lowercase();
    let length = word.chars().count();
    known
        .into_iter()
        .filter_map(|name| {
            let lower = name.as_ref().to_lowercase();
            // The distance takes memory for each pair of characters, and a model's word can be huge.
            (length <= 2 * lower.chars().count())
                .then(|| (strsim::normalized_damerau_levenshtein(&word, &lower), name))
        })
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!(" Did you mean {:?}?", name.as_ref()))
        .unwrap_or_default()
}

/// A line diff, with `-` for `old` and `+` for `new`.
pub(crate) fn diff(old: &str, new: &str) -> String {
    let (old, new) = (format!("{}\n", secrets::scrub(old)), format!("{}\n", secrets::scrub(new)));
    let changes = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&old, &new);
    let unified = changes.unified_diff().context_radius(2).to_string();
    // A long line is shown from just before the place where the two texts part.
    let same: String =
        old.chars().zip(new.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
    let skip = same.rsplit('\n').next().map_or(0, |line| line.chars().count().saturating_sub(120));
    let mut lines = unified.lines().filter(|line| !line.starts_with("@@")).map(|line| {
        let (sign, body) = line.split_at_checked(1).unwrap_or((" ", line));
        let skip = if body.chars().nth(skip + 119).is_some() { skip } else { 0 };
        let shown: String = body.chars().skip(skip).take(300).collect();
        let before = if skip > 0 { "…" } else { "" };
        let after = if body.chars().nth(skip + 300).is_some() { "…" } else { "" };
        format!("{sign} {before}{}{after}", printable(&shown))
    });
    let mut shown: Vec<String> = lines.by_ref().take(40).collect();
    shown.extend(lines.next().map(|_| "  …".to_owned()));
    shown.join("\n")
}

/// An error and its causes, without the repetition that wrapped errors tend to have.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// `text` with every character that a tool name may not hold turned into `_`.
pub(crate) fn identifier(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

/// A value as JSON on one line, with its spaces kept, so that near misses can be told apart.
pub(crate) fn literal(value: &serde_json::Value, limit: usize) -> String {
    let json = super::big_integers::unmark(value.to_string());
    let json = secrets::scrub(&json);
    match json.char_indices().nth(limit) {
        Some((end, _)) => printable(&json[..end]) + "…",
        None => printable(&json),
    }
}

/// Words in lower case and in the singular. `getUser` and `get_user` are two each, and so is 天气.
pub(crate) fn terms(text: &str) -> Vec<String> {
    let words = regex!(r"\p{Lu}?\p{Ll}+|\p{Lu}+|[0-9]+|\p{Lo}").find_iter(text);
    let singular = |word: String| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => {
            word.strip_suffix('s').filter(|stem| stem.len() > 2).map_or(word.clone(), str::to_owned)
        }
    };
    words.map(|word| singular(word.as_str().to_lowercase())).collect()
}
