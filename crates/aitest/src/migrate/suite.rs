//! The files of a suite, and the keys that concern all of it.

use std::path::{Path, PathBuf};

use super::node::{Node, quoted};
use super::notes::Notes;
use super::yaml;
use crate::Result;

pub(super) struct Suite {
    pub(super) root: Node,
    listed: Vec<Node>,
}

impl Suite {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let root = yaml::read(path)?;
        let mut listed = Vec::new();
        for item in root.list("test_files") {
            let name = item.as_text().ok_or_else(|| item.error("give a test file's path here."))?;
            let beside = path.parent().unwrap_or(Path::new("")).join(&name);
            let mut places = [beside, PathBuf::from(&name)].into_iter();
            let found = places.find(|place| place.exists()).ok_or_else(|| {
                item.error(&format!(
                    "the test file {} is neither beside the suite nor in the working directory. Correct its path.",
                    quoted(&name)
                ))
            })?;
            listed.push(yaml::read(&found)?);
        }
        let suite = Self { root, listed };
        if let Some(empty) = suite.test_files().iter().find(|file| file.list("sessions").is_empty())
        {
            return Err(empty.error(
                "this file has no tests. It needs a list of sessions or, if it is the suite, of test_files.",
            ));
        }
        Ok(suite)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Node> {
        std::iter::once(&self.root).chain(&self.listed)
    }

    pub(super) fn test_files(&self) -> Vec<&Node> {
        let root_is_one = self.listed.is_empty() || !self.root.list("sessions").is_empty();
        self.files().skip(usize::from(!root_is_one)).collect()
    }

    /// The variables that hold in a test file, under the suite's `variable_policy`.
    pub(super) fn variables_of<'a>(&'a self, file: &'a Node, notes: &Notes) -> Vec<&'a Node> {
        let (shared, own) = (self.root.pairs("variables"), file.pairs("variables"));
        let settings = self.root.table("settings");
        let policy = settings.and_then(|settings| settings.text("variable_policy"));
        if std::ptr::eq(file, &self.root) {
            return shared;
        }
        let policy = policy.unwrap_or_else(|| "suite-only".to_owned());
        let (mut winners, losers) = match policy.replace('_', "-").as_str() {
            "test-only" => (own, Vec::new()),
            "merge-test-priority" => (own, shared),
            "merge-suite-priority" => (shared, own),
            other => {
                if let Some(settings) = settings.filter(|_| other != "suite-only") {
                    let note = format!(
                        "the variable_policy {} is unknown, so suite-only was used. Correct it and migrate again.",
                        quoted(&policy)
                    );
                    notes.add(settings, note);
                }
                if let Some(first) = own.first() {
                    notes.add(first, "a test file's variables do not count under the \
                         variable_policy suite-only. If they should, choose another and migrate again.");
                }
                (shared, Vec::new())
            }
        };
        for variable in losers {
            if winners.iter().all(|winner| winner.key != variable.key) {
                winners.push(variable);
            }
        }
        winners
    }

    /// Comes last, when every key that has a counterpart has been read.
    pub(super) fn note_the_rest(&self, notes: &Notes) {
        self.note_flags(notes);
        for file in &self.listed {
            for key in ["providers", "servers", "agents", "settings", "criteria", "ai_summary"] {
                if let Some(ignored) = file.peek(key) {
                    ignored.dismiss();
                    let note = format!(
                        "the key \"{key}\" counts only in the suite's own file. Move it there, or \
                             migrate this file alone."
                    );
                    notes.add(ignored, note);
                }
            }
        }
        for (node, problem) in self.files().flat_map(|file| file.leftovers()) {
            notes.add(node, problem);
        }
    }

    /// These belong to pytest's command line.
    fn note_flags(&self, notes: &Notes) {
        if let Some(criteria) = self.root.table("criteria")
            && let Some(rate) = criteria.text("success_rate")
            // All tests must pass anyway.
            && rate.trim().parse() != Ok(1.0_f64)
        {
            let share = rate.trim().parse::<f64>().ok().filter(|rate| (0.0..=1.0).contains(rate));
            let percent = share.map(|share| format!("{}%", (share * 1e6).round() / 1e4));
            let percent = percent.unwrap_or_else(|| "PERCENT".to_owned());
            let note =
                format!("success_rate is a flag. Run pytest with --aitest-min-pass-rate={percent}");
            notes.add(criteria, note);
        }
        if let Some(summary) = self.root.table("ai_summary") {
            let judge = summary.text("judge_provider").filter(|name| name != "$self");
            let whose = judge.map_or("an agent".to_owned(), |name| quoted(&name));
            if summary.flag("enabled") == Some(true) {
                let note = format!(
                    "ai_summary is a flag. Run pytest with --aitest-html=PATH and \
                         --aitest-summary-model=MODEL, giving the model of {whose}."
                );
                notes.add(summary, note);
            }
        }
    }
}
