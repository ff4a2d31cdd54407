//! The registry of secrets, which are scrubbed from every file and message.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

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
        .chain([super::url::percent_encode(value)]);
    let mut known = KNOWN.write();
    for spelling in spellings {
        if known.iter().all(|secret| secret.value != spelling) {
            let in_json = escaped(&spelling);
            known.push(Secret { value: spelling, in_json, mark: format!("[secret:{name}]") });
        }
    }
    known.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Registers the value of a variable, header or parameter whose name says that it is a secret.
pub(crate) fn register_if_named_so(name: &str, value: &str) {
    const WORDS: [&str; 11] = [
        "KEY",
        "APIKEY",
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PAT",
        "CREDENTIAL",
        "CREDENTIALS",
        "AUTHORIZATION",
        "COOKIE",
    ];
    const ABOUT_A_SECRET: [&str; 6] = ["PATH", "FILE", "DIR", "URL", "NAME", "TYPE"];
    let upper = name.to_ascii_uppercase();
    let words: Vec<&str> = upper.split(['_', '-']).collect();
    let named_so = words.iter().any(|word| WORDS.contains(word))
        && !words.last().is_some_and(|word| ABOUT_A_SECRET.contains(word));
    // A bare `key` is far more often a dictionary key than a credential.
    if !named_so || upper == "KEY" || (Path::new(value).is_absolute() && Path::new(value).exists())
    {
        return;
    }
    let credential = ["Bearer ", "bearer ", "Basic ", "Token "]
        .iter()
        .find_map(|scheme| value.strip_prefix(scheme));
    register(name, credential.unwrap_or(value));
}

/// Registers the password and the secret query parameters of a URL.
pub(crate) fn register_url(url: &str) {
    let Ok(url) = reqwest::Url::parse(url) else { return };
    register("password", url.password().unwrap_or_default());
    for (name, value) in url.query_pairs() {
        register_if_named_so(if name == "key" { "api_key" } else { &name }, &value);
    }
}

/// Tools inherit the environment and templates read it, so any secret in it can turn up in a run.
pub(crate) fn register_environment() {
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
            register_if_named_so(name, value);
            if value.contains("://") && value.contains('@') {
                register_url(value);
            }
        }
    }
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

/// Whether [`scrub`] might change a string of this JSON, as serde_json writes it.
pub(crate) fn any_in_json(json: &str) -> bool {
    KNOWN.read().iter().any(|secret| json.contains(&secret.in_json))
}

/// Puts the current values back where [`scrub`] left their marks.
pub(crate) fn restore(text: &str) -> Cow<'_, str> {
    if !text.contains("[secret:") {
        return text.into();
    }
    super::text::regex!(r"\[secret:([\w-]+)\]").replace_all(text, |mark: &regex::Captures| {
        let latest = || LATEST.read().get(&mark[1]).cloned();
        latest().or_else(|| super::env::var(&mark[1])).unwrap_or_else(|| mark[0].to_owned())
    })
}
