//! What a test's cassette and its snapshots share.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format::{OwnCall, StoredResult};
use super::placeholders::PathPlaceholders;
use super::values::{Period, TestRules};
use crate::Result;
use crate::record::{Call, ToolOutput};
use crate::settings::{Settings, TestInfo};
use crate::support::{json, secrets};

/// A longer result is a listing, and not where a prompt gets an id from.
const OWN_RESULT_BYTES: usize = 64 * 1024;

pub(crate) struct ReplaySetup {
    pub(super) settings: Settings,
    pub(super) test: TestInfo,
    pub(crate) placeholders: Arc<PathPlaceholders>,
    pub(crate) rules: TestRules,
    own_calls: Mutex<(Vec<OwnCall>, HashMap<String, usize>)>,
}

impl ReplaySetup {
    pub(crate) fn new(settings: &Settings, test: &TestInfo) -> Result<Arc<Self>> {
        let placeholders = Arc::<PathPlaceholders>::default();
        for (name, folder) in &test.paths {
            placeholders.add(name, folder);
        }
        placeholders.add("root", &settings.root);
        Ok(Arc::new(Self {
            rules: TestRules::new(&test.volatile, &test.unordered)?,
            settings: settings.clone(),
            test: test.clone(),
            placeholders,
            own_calls: Mutex::default(),
        }))
    }

    /// The stored form of something: no secrets, and placeholders for folders.
    pub(super) fn hidden<T: Serialize + DeserializeOwned>(&self, item: T) -> T {
        // Most things hold neither, which their text shows more quickly.
        let text = serde_json::to_string(&item).unwrap_or_default();
        if !secrets::any_in_json(&text) && !self.placeholders.may_be_in_json(&text) {
            return item;
        }
        with_strings(item, |text| self.placeholders.hide(text))
    }

    /// The reverse, with this run's folders and secrets.
    pub(super) fn restored<T: Serialize + DeserializeOwned>(&self, item: T) -> T {
        let text = serde_json::to_string(&item).unwrap_or_default();
        if !text.contains("<aitest:") && !text.contains("[secret:") {
            return item;
        }
        with_strings(item, |text| self.placeholders.restore(text))
    }

    pub(super) fn so_far(&self) -> [Period; 1] {
        [Period::since(self.settings.started)]
    }

    /// Keeps the result of a call that the test made itself, or through a script.
    pub(crate) fn note_own_call(&self, call: &Call, output: &ToolOutput) {
        let (calls, counts) = &mut *self.own_calls.lock();
        let number = counts.entry(call.name.clone()).or_default();
        *number += 1;
        if output.as_text().len() <= OWN_RESULT_BYTES {
            // The arguments may hold a password, and are not compared.
            let stored =
                StoredResult { arguments: Default::default(), ..StoredResult::new(call, output) };
            calls.push(OwnCall { number: *number, stored });
        }
    }

    pub(super) fn own_call_count(&self) -> usize {
        self.own_calls.lock().0.len()
    }

    /// In their stored form.
    pub(super) fn own_calls(&self) -> Vec<OwnCall> {
        self.own_calls.lock().0.iter().map(|call| self.hidden(call.clone())).collect()
    }
}

pub(super) fn with_strings<T: Serialize + DeserializeOwned>(
    item: T,
    change: impl Fn(&str) -> Cow<'_, str>,
) -> T {
    let (mut value, has_changed) = (json::value(&item), Cell::new(false));
    json::map_strings(&mut value, &|text| {
        let changed = change(text);
        has_changed.set(has_changed.get() || changed != text);
        changed
    });
    if has_changed.get() { serde_json::from_value(value).unwrap_or(item) } else { item }
}
