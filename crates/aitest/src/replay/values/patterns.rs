//! Proposes a regular expression for a value that differs between two texts.

use crate::support::text::regex;

/// The word around an offset, as what comes before it, the word, and what follows.
pub(super) fn word_at(text: &str, at: usize) -> (&str, &str, &str) {
    // Chinese and Japanese have no spaces.
    let is_edge = |character: char| {
        character.is_whitespace()
            || character.is_control()
            || character >= '\u{2e80}'
            || "\"'`,;()[]{}<>|".contains(character)
    };
    let start = text[..at].trim_end_matches(|character| !is_edge(character)).len();
    let is_colour = text[..start].ends_with("\x1b[");
    let start = start + text[start..at].find('m').filter(|_| is_colour).map_or(0, |end| end + 1);
    let end = text[at..].find(is_edge).map_or(text.len(), |length| at + length);
    let end = at.max(start + text[start..end].trim_end_matches(['.', ':', '!', '?']).len());
    (&text[..start], &text[start..end], &text[end..])
}

pub(super) fn is_day(word: &str) -> bool {
    regex!(r"(?i)^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?$").is_match(word)
}

fn escape(text: &str) -> String {
    regex::escape(text).replace(r"\-", "-").replace(r"\#", "#").replace('\x1b', r"\x1b")
}

/// For the value at these offsets, the narrowest first. None if it looks like an ordinary word.
pub(super) fn for_difference(recorded: &str, live: &str, at: (usize, usize)) -> Vec<String> {
    let ((before, old, after), (live_before, new, _)) =
        (word_at(recorded, at.0), word_at(live, at.1));
    let mut found =
        Vec::from_iter(for_shuffled_words((recorded, before.len()), (live, live_before.len())));
    let looks_made_up = regex!(r"[0-9]|[a-z][A-Z].*[a-z][A-Z]|/tmp|^[a-f]{7,}$");
    let may_be_made_up =
        looks_made_up.is_match(old) || looks_made_up.is_match(new) || (is_day(old) && is_day(new));
    if may_be_made_up && !old.is_empty() && !new.is_empty() {
        found.extend(by_form(before, [old, new]));
        found.extend(by_context(before, [old, new], after));
    }
    found
}

/// For a line such as `Labels: bug, ui`, which has the same words in another order.
fn for_shuffled_words(recorded: (&str, usize), live: (&str, usize)) -> Option<String> {
    let [old, new] = [recorded, live].map(|(text, at)| {
        let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        text[start..].lines().next().unwrap_or_default()
    });
    let [old_words, new_words] = [old, new].map(|line| {
        let mut words = Vec::from_iter(regex!(r"\w+").find_iter(line).map(|word| word.as_str()));
        words.sort_unstable();
        words
    });
    let label = regex!(r"^[^:]{1,40}: ").find(old)?.as_str();
    (old_words == new_words && old != new && new.starts_with(label))
        .then(|| format!("{}(.+)", escape(label)))
}

/// For a value that is known by its form alone.
fn by_form(before: &str, words: [&str; 2]) -> Option<String> {
    let are = |form: &regex::Regex| words.iter().all(|word| form.is_match(word));
    let hashes =
        words.map(|word| regex!(r"\b[0-9a-f]{7,}\b").find(word).map_or("", |hash| hash.as_str()));
    let has_letter = hashes.iter().any(|hash| hash.bytes().any(|byte| byte.is_ascii_lowercase()));
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(60))..];
    Some(match () {
        () if are(regex!("[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-")) => {
            "[0-9a-f]{8}-[0-9a-f-]{27}".into()
        }
        () if has_letter && hashes[0].len() == hashes[1].len() && hashes[0] != hashes[1] => {
            format!(r"\b[0-9a-f]{{{}}}\b", hashes[0].len())
        }
        () if are(regex!(r"\btmp[a-z0-9_]{8}\b")) => r"\btmp[a-z0-9_]{8}\b".into(),
        () if regex!(r"datetime\([0-9, ]*$").is_match(near) => r"datetime\(([\d, ]+)".into(),
        () if are(regex!("^[0-9]{2}:[0-9]{2}")) => r"\d\d:\d\d[\d:.]*".into(),
        () => return None,
    })
}

fn by_context(before: &str, [old, new]: [&str; 2], after: &str) -> Vec<String> {
    // What the two words start with, such as `T-` or `cursor=`, is context.
    let shared = regex!(r"^(?:\p{L}*[-_=:#/$])*").find(old).map(|start| start.as_str());
    let shared = shared.filter(|start| new.starts_with(start)).unwrap_or_default();
    let values = [old, new].map(|word| &word[shared.len()..]);
    let are = |class: &regex::Regex| values.iter().all(|value| class.is_match(value));
    let shortest = values[0].len().min(values[1].len());
    let value = match () {
        () if are(regex!("^[0-9]+$")) => r"\d+".to_owned(),
        () if are(regex!("^[0-9.]+$")) => r"[\d.]+".into(),
        () if are(regex!("^[0-9.]+[a-zµ%]{0,3}$")) => r"\d[\d.]*[a-zµ%]*".into(),
        () if values.iter().all(|value| is_day(value)) => "[A-Z][a-z]{2,8}".into(),
        // The length keeps it from matching an ordinary word, and the next token may have other signs.
        () if shortest >= 8 => format!("[A-Za-z0-9_.:+/=~%-]{{{},}}", shortest - shortest / 8),
        () => r"[\w.:+/=~%-]*\d[\w+/=~%-]*".into(),
    };
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(40))..];
    let label = regex!(r"(?:\p{L}+[^\w\n]{0,4})?\x1b\[[0-9;]*m$|\p{L}+[^\w\n]{0,4}$")
        .find(near)
        .map_or("", |label| label.as_str());
    let unit = regex!(r"^[^\w\n]{0,3}\p{L}+").find(after).map_or("", |unit| unit.as_str());
    let (is_named, is_prefix) =
        (shared.chars().any(char::is_alphabetic), !shared.ends_with(['=', ':', '/']));
    let named = match (is_named, label, unit) {
        (true, ..) if is_prefix => Some(format!("{}{value}", escape(shared))),
        (true, ..) => Some(format!("{}({value})", escape(shared))),
        (_, "", "") => None,
        (_, "", unit) => Some(format!("({value}){}", escape(unit))),
        (_, label, _) => Some(format!("{}({value})", escape(&format!("{label}{shared}")))),
    };
    let is_first = before.is_empty() || before.ends_with('\n');
    named
        .into_iter()
        .chain(is_first.then(|| format!("(?m)^\"?{}({value})", escape(shared))))
        .collect()
}
