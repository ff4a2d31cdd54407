//! Environment variables.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// For each variable and value that points at a gateway, what the variable held before.
static SHADOWED: Mutex<BTreeMap<(String, String), Option<String>>> = Mutex::new(BTreeMap::new());

/// While this lives, a variable that a test has pointed at a gateway reads as its previous value here.
#[cfg(feature = "gateway")]
pub(crate) struct Shadow((String, String));

#[cfg(feature = "gateway")]
impl Shadow {
    pub(crate) fn new(name: &str, value: &str) -> Self {
        let (key, before) = ((name.to_owned(), value.to_owned()), unshadowed(name));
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

pub(super) fn unshadowed(name: &str) -> Option<String> {
    let key = (name.to_owned(), std::env::var(name).ok()?);
    SHADOWED.lock().get(&key).cloned().unwrap_or(Some(key.1))
}

/// The variable's value. CI systems set a missing secret to the empty string, so that counts as unset.
pub(crate) fn var(name: &str) -> Option<String> {
    unshadowed(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn first(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| var(name))
}

pub(crate) fn is_on(name: &str) -> bool {
    var(name).is_some_and(|value| !["0", "false", "no", "off"].contains(&&*value.to_lowercase()))
}
