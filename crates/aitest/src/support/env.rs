//! Environment variables and `${VAR}`.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::text::regex;
use crate::{Error, Result};

/// For each variable and value that points at a gateway, what the variable held before.
static SHADOWED: Mutex<BTreeMap<(String, String), Option<String>>> = Mutex::new(BTreeMap::new());

/// A test may set a gateway's variables for its agent. While this lives, we still read what they held before.
#[cfg(feature = "gateway")]
pub(crate) struct Shadow((String, String));

#[cfg(feature = "gateway")]
impl Shadow {
    pub(crate) fn new(name: &str, value: &str) -> Self {
        let (key, before) = ((name.to_owned(), value.to_owned()), own(name));
        SHADOWED.lock().insert(key.clone(), before);
        Self(key)
    }
}

#[cfg(feature = "gateway")]
impl Drop for Shadow {
    fn drop(&mut self) {
        SHADOWED.lock().remove(&self.0);
    }
}

fn own(name: &str) -> Option<String> {
    let key = (name.to_owned(), std::env::var(name).ok()?);
    SHADOWED.lock().get(&key).cloned().unwrap_or(Some(key.1))
}

/// The variable's value. CI systems set a missing secret to the empty string, so that counts as unset.
pub(crate) fn var(name: &str) -> Option<String> {
    own(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn first(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| var(name))
}

pub(crate) fn is_on(name: &str) -> bool {
    var(name).is_some_and(|value| !["0", "false", "no", "off"].contains(&&*value.to_lowercase()))
}

/// Expands `${VAR}` and `${VAR:-default}`; `$${` stands for a literal `${`.
pub(crate) fn expand(text: &str, place: &str) -> Result<String> {
    expand_with(text, place, |name| Ok(own(name)))
}

pub(crate) fn expand_with(
    text: &str,
    place: &str,
    lookup: impl Fn(&str) -> Result<Option<String>>,
) -> Result<String> {
    let mut expanded = String::new();
    let mut copied = 0;
    for found in regex!(r"\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}").captures_iter(text) {
        let whole = found.get_match();
        expanded.push_str(&text[copied..whole.start()]);
        copied = whole.end();
        let Some(name) = found.get(1).map(|name| name.as_str()) else {
            expanded.push_str("${");
            continue;
        };
        match (lookup(name)?, found.get(2)) {
            (Some(value), default) if !value.is_empty() || default.is_none() => expanded += &value,
            (_, Some(default)) => expanded += default.as_str(),
            (_, None) => {
                return Err(Error::config(format!(
                    "{place} uses ${{{name}}}, but the environment variable {name} is not set. \
                     Set it, or give a default with ${{{name}:-value}}."
                )));
            }
        }
    }
    Ok(expanded + &text[copied..])
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::support::arbitrary::{any_text, for_all};

    #[test]
    fn each_reference_is_expanded_once_and_the_rest_is_kept() {
        let pieces = vec(("[aé {}:-]{0,4}", 0..7_usize, "[a ${:-]{0,4}"), 0..5);
        for_all(256, (pieces, any_text()), |(pieces, value)| {
            let value = format!("{value}${{UNSET}}");
            let (mut written, mut expected) = (String::new(), String::new());
            for (literal, form, default) in &pieces {
                let forms = [
                    ("${SET}".to_owned(), value.as_str()),
                    ("${env:SET}".to_owned(), value.as_str()),
                    ("${EMPTY}".to_owned(), ""),
                    ("$${SET}".to_owned(), "${SET}"),
                    (format!("${{SET:-{default}}}"), value.as_str()),
                    (format!("${{EMPTY:-{default}}}"), default.as_str()),
                    (format!("${{UNSET:-{default}}}"), default.as_str()),
                ];
                let (reference, meaning) = &forms[*form];
                written += &format!("{literal}{reference}");
                expected += &format!("{literal}{meaning}");
            }
            let expand = |text: &str| {
                expand_with(text, "the test", |name| match name {
                    "SET" => Ok(Some(value.clone())),
                    "EMPTY" => Ok(Some(String::new())),
                    _ => Ok(None),
                })
            };
            assert_eq!(expand(&written).unwrap(), expected);
            assert!(expand(&format!("{written}${{UNSET}}")).is_err());
        });
    }
}
