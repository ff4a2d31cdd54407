//! The registry of secrets, which are scrubbed from every file and message.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use parking_lot::RwLock;

/// Shorter values would match ordinary words.
pub(crate) const SHORTEST: usize = 8;

struct Secret {
    value: String,
    /// As it stands in a JSON string.
    in_json: String,
    mark: String,
}

/// Longest first, so that a secret which contains another is removed whole.
static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

static LATEST: RwLock<BTreeMap<String, String>> = RwLock::new(BTreeMap::new());

pub(crate) fn register(name: &str, value: &str) {
    let value = value.trim();
    if value.len() < SHORTEST {
        return;
    }
    LATEST.write().insert(name.to_owned(), value.to_owned());
    if KNOWN.read().iter().any(|secret| secret.value == value) {
        return;
    }
    // JSON that is nested in JSON is escaped once more at each level.
    let spellings = std::iter::successors(Some(value.to_owned()), |text| Some(escaped(text)))
        .take(4)
        .chain([super::url::percent_encode(value), as_python_writes(value), as_xml_writes(value)]);
    let mut known = KNOWN.write();
    for spelling in spellings {
        if known.iter().all(|secret| secret.value != spelling) {
            let in_json = escaped(&spelling);
            known.push(Secret { value: spelling, in_json, mark: format!("[secret:{name}]") });
        }
    }
    known.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
}

fn as_python_writes(text: &str) -> String {
    text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\t', r"\t")
}

fn as_xml_writes(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

pub(crate) fn scrub(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for secret in KNOWN.read().iter() {
        if text.contains(&secret.value) {
            text = Cow::Owned(text.replace(&secret.value, &secret.mark));
        }
    }
    text
}

/// Like [`scrub`], for a runner's text, in which a secret may have been shortened, wrapped or escaped.
pub(crate) fn scrub_with_fragments(text: &str) -> String {
    /// So many bytes of a secret are not there by chance; beside an ellipsis, fewer.
    const FRAGMENT: usize = 10;
    const BESIDE_ELLIPSIS: usize = 4;
    let (text, known) = (scrub(text), KNOWN.read());
    let bytes = text.as_bytes();
    let fragments: HashMap<&[u8], &str> = known
        .iter()
        .flat_map(|secret| {
            secret.value.as_bytes().windows(FRAGMENT).map(|part| (part, &*secret.mark))
        })
        .filter(|(part, _)| !part.contains(&b' '))
        .collect();
    let mut spans: Vec<(usize, usize, &str)> = Vec::new();
    for (at, part) in bytes.windows(FRAGMENT).enumerate() {
        spans.extend(fragments.get(part).map(|mark| (at, at + FRAGMENT, *mark)));
    }
    for (at, ellipsis) in text.match_indices("...").chain(text.match_indices('…')) {
        let after = at + ellipsis.len();
        for Secret { value, mark, .. } in known.iter() {
            let (value, lengths) =
                (value.as_bytes(), || (BESIDE_ELLIPSIS..FRAGMENT.min(value.len())).rev());
            let start = lengths().find(|n| bytes[..at].ends_with(&value[..*n]));
            let end = lengths().find(|n| bytes[after..].starts_with(&value[value.len() - n..]));
            spans.extend(start.map(|n| (at - n, at, &**mark)));
            spans.extend(end.map(|n| (after, after + n, &**mark)));
        }
    }
    spans.sort_unstable();
    let (mut scrubbed, mut copied) = (String::new(), 0);
    for (index, (start, end, mark)) in spans.into_iter().enumerate() {
        let start = text.floor_char_boundary(start);
        if start > copied || index == 0 {
            scrubbed += &text[copied..start];
            scrubbed += mark;
        }
        copied = copied.max(text.ceil_char_boundary(end));
    }
    scrubbed + &text[copied..]
}

/// Whether [`scrub`] might change a string of this JSON, as serde_json writes it.
pub(crate) fn any_in_json(json: &str) -> bool {
    KNOWN.read().iter().any(|secret| json.contains(&secret.in_json))
}

/// Puts the current values back where [`scrub`] left their marks.
pub(crate) fn restore(text: &str) -> Cow<'_, str> {
    if !text.contains("[secret:") {
        return text.into();
    }
    super::pattern::regex!(r"\[secret:([\w-]+)\]").replace_all(text, |mark: &regex::Captures| {
        let latest = || LATEST.read().get(&mark[1]).cloned();
        latest().or_else(|| super::env::var(&mark[1])).unwrap_or_else(|| mark[0].to_owned())
    })
}
