//! What a draft came to.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::kinds::Kind;
use crate::experiment::context::Spent;
use crate::record::{Call, Run};
use crate::stats::Tally;
use crate::support::text::{brief, count, list};

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    pub(crate) files: Vec<PathBuf>,
    pub(super) tests: Vec<KeptTest>,
    pub(super) drafted: usize,
    pub(super) repaired: usize,
    /// By the reason.
    pub(super) dropped: BTreeMap<&'static str, usize>,
    pub(super) model: String,
    pub(super) pass_rate: Option<f64>,
    pub(super) not_covered: Vec<String>,
    /// The tools that were not to be called.
    pub(super) denied: Vec<String>,
    /// Why it ended early.
    pub(crate) stopped: Option<String>,
    #[serde(flatten)]
    pub(super) spent: Spent,
    pub(super) next: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct KeptTest {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) prompt: String,
    pub(super) reference_calls: Vec<Call>,
    pub(super) known_failure: Option<String>,
}

/// What a model that failed did, where the reference made `calls`.
pub(super) fn what_went_wrong(run: &Run, calls: &[Call]) -> String {
    let made = run.all_tool_calls();
    let stray = made
        .iter()
        .find(|call| calls.iter().all(|wanted| wanted.name != call.name))
        .map(|call| brief(&call.name, 60));
    let missed = calls
        .iter()
        .find(|wanted| made.iter().all(|call| call.name != wanted.name))
        .map(|call| brief(&call.name, 60));
    let failed = made.iter().rfind(|call| call.error.is_some()).map(|call| brief(&call.name, 60));
    match (missed, stray, failed) {
        _ if !run.is_success() => format!("the run ends as {}", run.ended_as()),
        (Some(_), ..) if made.is_empty() => "the model calls no tool".into(),
        (Some(missed), Some(stray), _) => format!("the model calls {stray} in place of {missed}"),
        (Some(missed), None, _) => format!("the model leaves out {missed}"),
        (None, _, Some(failed)) => format!("the model's call to {failed} fails"),
        (None, Some(stray), _) => format!("the model calls {stray}, which was not asked for"),
        (None, None, None)
            if made.iter().all(|call| {
                calls.iter().any(|wanted| {
                    crate::support::json::same(
                        &wanted.arguments.clone().into(),
                        &call.arguments.clone().into(),
                    )
                })
            }) =>
        {
            "the model's answer lacks the result".into()
        }
        (None, None, None) => "the model's arguments or its answer are wrong".into(),
    }
}

impl Summary {
    pub(super) fn tally(&self) -> Tally {
        let failed = self.tests.iter().filter(|test| test.known_failure.is_some()).count();
        Tally { passed: self.tests.len() - failed, failed, errors: 0 }
    }
}

fn most_first<'a>(counts: impl IntoIterator<Item = (&'a str, usize)>) -> Vec<(&'a str, usize)> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let dropped: usize = self.dropped.values().sum();
        writeln!(
            f,
            "{}: {} kept ({} after a repair), {dropped} dropped",
            count(self.drafted, "draft"),
            self.tests.len(),
            self.repaired
        )?;
        for (reason, times) in
            most_first(self.dropped.iter().map(|(reason, times)| (*reason, *times)))
        {
            writeln!(f, "  {times} × it {reason}")?;
        }
        if let Some(why) = &self.stopped {
            writeln!(f, "Stopped early: {why}")?;
        }
        let Some(file) = self.files.first() else {
            let writes = match self.denied.is_empty() {
                true => String::new(),
                false => format!(" To test {} too, add --allow-writes.", list(&self.denied)),
            };
            return write!(
                f,
                "No draft could be verified, so nothing was written. Try a stronger --model, or give the server data with --files.{writes}\n{}",
                self.spent
            );
        };
        writeln!(
            f,
            "Wrote {} to {}, with cassettes.\n{} passes {}.",
            count(self.tests.len(), "test"),
            file.display(),
            self.model,
            self.tally()
        )?;
        let mut wrong = BTreeMap::new();
        self.tests
            .iter()
            .filter_map(|test| test.known_failure.as_deref())
            .for_each(|what| *wrong.entry(what).or_default() += 1);
        for (what, times) in most_first(wrong).into_iter().take(5) {
            writeln!(f, "  {times} × {what}")?;
        }
        if !self.not_covered.is_empty() {
            writeln!(f, "Tools not covered: {}", list(&self.not_covered))?;
        }
        if !self.denied.is_empty() {
            writeln!(
                f,
                "Denied, as they are not known to only read: {}. --allow-writes lets them run.",
                list(&self.denied)
            )?;
        }
        write!(f, "{}\n{}", self.spent, self.next.join("\n"))
    }
}
