//! Finds the secrets among variables, headers, addresses, command lines and settings, by their names.

use std::collections::BTreeSet;
use std::path::Path;

use parking_lot::Mutex;
use serde_json::Value;

use super::pattern::regex;
use super::secrets::register;

/// Whether the name says that its value is a secret, as `API_KEY`, `PGPASSWORD` and `clientSecret` do.
pub(crate) fn is_secret(name: &str) -> bool {
    const WORDS: [&str; 4] = ["KEY", "PAT", "PASS", "PWD"];
    /// These count at the end of a word too, so a name may run its words together.
    const ENDINGS: [&str; 18] = [
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "PASSCODE",
        "CREDENTIAL",
        "CREDENTIALS",
        "AUTHORIZATION",
        "COOKIE",
        "APIKEY",
        "ACCESSKEY",
        "SECRETKEY",
        "PRIVATEKEY",
        "LICENSEKEY",
        "AUTHKEY",
        "SIGNINGKEY",
        "ENCRYPTIONKEY",
    ];
    const ABOUT_A_SECRET: [&str; 6] = ["PATH", "FILE", "DIR", "URL", "NAME", "TYPE"];
    let upper = name.to_ascii_uppercase();
    let words: Vec<&str> = upper.split(['_', '-', '.']).filter(|word| !word.is_empty()).collect();
    match words[..] {
        // A bare `key` is far more often a dictionary key than a credential, and `PWD` is a folder.
        [] | ["KEY" | "PWD"] => false,
        [.., last] if ABOUT_A_SECRET.contains(&last) => false,
        [.., "AUTH"] => true,
        _ => words.iter().any(|word| {
            let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
            WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending))
        }),
    }
}

/// Models and protocols have keys and tokens of their own, which are no credentials.
fn is_secret_setting(name: &str) -> bool {
    is_secret(name)
        && !regex!(r"(?i)(cache|idempotency|sort|partition|[be]os|pad|stop|page)[_-]?(key|token)")
            .is_match(name)
}

/// Registers the value of a variable, header or parameter whose name says that it is a secret.
pub(crate) fn register_if_named_so(name: &str, value: &str) {
    if !is_secret(name) || (Path::new(value).is_absolute() && Path::new(value).exists()) {
        return;
    }
    let schemes = ["Bearer ", "bearer ", "Basic ", "Token "];
    register(name, schemes.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value));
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
    // Each run does this, and most of the work is to read the same names again.
    static HARMLESS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut harmless = HARMLESS.lock();
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
            match harmless.contains(name) {
                false if is_secret(name) => register_if_named_so(name, value),
                false => drop(harmless.insert(name.into())),
                true => {}
            }
            if value.contains("://") && value.contains('@') {
                register_url(value);
            }
        }
    }
}

/// The names and values of the secrets in a command that the user wrote.
pub(crate) fn in_command(words: &[String]) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut add = |name: &str, value: &str| {
        let name = name.trim_start_matches('-');
        // Where it is a flag, and has a value of that length, `key` is a credential after all.
        let name = if name == "key" && value.len() >= 16 { "api_key" } else { name };
        if is_secret_setting(name) && !value.is_empty() {
            found.push((name.to_owned(), value.to_owned()));
        }
    };
    // A word may be a whole line for a shell.
    let parts: Vec<&str> = words
        .iter()
        .flat_map(|word| word.split_whitespace())
        .map(|part| part.trim_matches(['"', '\'']))
        .collect();
    for (index, part) in parts.iter().enumerate() {
        let mut later =
            parts[index + 1..].iter().filter(|next| !["Bearer", "Basic", "Token"].contains(next));
        if let Some((name, value)) = part.split_once('=').filter(|(name, _)| !name.contains("://"))
        {
            add(name, value);
            value.split_once('=').into_iter().for_each(|(name, value)| add(name, value));
        } else if let Some(next) = later.next().filter(|next| !next.starts_with('-')) {
            match part.strip_suffix(':') {
                Some(header) => add(header, next),
                None if part.starts_with('-') => add(part, next),
                None => {}
            }
        }
    }
    found
}

pub(crate) fn register_command(words: &[String]) {
    for (name, value) in in_command(words) {
        match value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            Some(variable) => register(variable, &std::env::var(variable).unwrap_or_default()),
            None if value.contains('{') => {}
            None => register_if_named_so(&name, &value),
        }
    }
    for word in words
        .iter()
        .flat_map(|word| word.split_whitespace())
        .filter(|word| word.contains("://") && !word.contains("${"))
    {
        let after_flag = word.split_once('=').filter(|(flag, _)| !flag.contains("://"));
        register_url(after_flag.map_or(word, |(_, address)| address).trim_matches(['"', '\'']));
    }
}

/// Registers each secret that is written out in a provider's or a server's settings.
pub(crate) fn register_settings(settings: &Value) {
    match settings {
        Value::Object(fields) => {
            for (name, value) in fields {
                match value.as_str() {
                    Some(text) if text.contains("${") => {}
                    Some(text) if is_secret_setting(name) => register_if_named_so(name, text),
                    _ => register_settings(value),
                }
            }
        }
        Value::Array(items) => {
            register_command(&Vec::from_iter(
                items.iter().filter_map(Value::as_str).map(str::to_owned),
            ));
            items.iter().filter(|item| !item.is_string()).for_each(register_settings);
        }
        Value::String(line) => register_command(std::slice::from_ref(line)),
        _ => {}
    }
}

/// With a mark in place of each secret, so that settings compare alike whatever their keys are.
pub(crate) fn without_secrets(mut settings: Value) -> Value {
    fn hide(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(hide),
            Value::Object(fields) => {
                for (name, value) in fields {
                    match value.is_string() && is_secret_setting(name) {
                        true => *value = "[secret]".into(),
                        false => hide(value),
                    }
                }
            }
            _ => {}
        }
    }
    hide(&mut settings);
    settings
}
