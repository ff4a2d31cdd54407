//! Formats a comparison with the baseline as lines of text.

use std::collections::BTreeSet;

use crate::results::{Change, ChangeVerdict, Comparison, Side};
use crate::support::text;

impl Comparison {
    /// The verdict, then each test in which anything changed, regressions first.
    pub(crate) fn lines(&self) -> Vec<String> {
        let any_live = self.tests.iter().any(|test| !test.deterministic);
        let mut lines = vec![format!(
            "{} over {}: {}{}",
            self.verdict,
            text::count(self.tests.len(), "shared test"),
            movement(&self.old, &self.new),
            chance(any_live.then_some(self.p_value))
        )];
        lines.extend(self.note().map(|note| format!("  {note}")));
        let mut changed: Vec<&Change> =
            self.tests.iter().filter(|test| has_changed(test)).collect();
        changed.sort_by_key(|test| test.verdict as u8);
        for test in changed {
            lines.push(format!(
                "  {}: {}: {}{}",
                test.verdict,
                text::brief(&test.name, 200),
                movement(&test.old, &test.new),
                chance(test.adjusted_p_value)
            ));
        }
        for (heading, names) in [
            ("regressed, since added and red", &self.added_failing),
            ("added", &self.added),
            ("removed", &self.removed),
        ] {
            if !names.is_empty() {
                lines.push(format!("  {heading}: {}", text::list(names)));
            }
        }
        lines
    }

    /// Why the suite has a verdict that none of its shared tests has.
    pub(super) fn note(&self) -> Option<String> {
        let direction = match self.verdict {
            _ if self.tests.iter().any(|test| test.verdict == self.verdict) => return None,
            ChangeVerdict::Regressed if !self.added_failing.is_empty() => {
                return Some(
                    "No shared test has regressed, but a new scripted or replayed test fails."
                        .into(),
                );
            }
            ChangeVerdict::Regressed => "less",
            ChangeVerdict::Improved => "more",
            ChangeVerdict::Inconclusive | ChangeVerdict::Unchanged => return None,
        };
        Some(format!(
            "No single test has enough trials to show it, but together they pass {direction} often than chance explains."
        ))
    }
}

fn has_changed(test: &Change) -> bool {
    test.old.tally != test.new.tally
        || test.verdict == ChangeVerdict::Regressed
        || !cost_and_calls(&test.old, &test.new).is_empty()
}

fn movement(old: &Side, new: &Side) -> String {
    let mut parts = vec![format!("passed {} → {}", passes(old), passes(new))];
    parts.extend(cost_and_calls(old, new));
    parts.join("; ")
}

fn passes(side: &Side) -> String {
    let passes = format!("{}/{}", side.tally.passed, side.tally.decided());
    match side.tally.errors {
        0 => passes,
        errors => format!("{passes} and {}", text::count(errors, "error")),
    }
}

/// The differences in cost and in tool calls that are larger than rounding.
fn cost_and_calls(old: &Side, new: &Side) -> Vec<String> {
    let (before, now) = (text::dollars(old.cost_usd), text::dollars(new.cost_usd));
    let rounding =
        old.cost_usd.zip(new.cost_usd).is_some_and(|(old, new)| (old - new).abs() <= 0.01 * old);
    let cost = (before != now && !rounding).then(|| format!("cost {before} → {now}"));
    let tools: BTreeSet<&String> = old.calls.keys().chain(new.calls.keys()).collect();
    let calls = tools.into_iter().filter_map(|tool| {
        let [before, now] =
            [old, new].map(|side| (side.calls.get(tool).unwrap_or(&0.0) * 10.0).round() / 10.0);
        (before != now).then(|| format!("calls to {} {before} → {now}", text::brief(tool, 80)))
    });
    cost.into_iter().chain(calls.take(8)).collect()
}

fn chance(p_value: Option<f64>) -> String {
    match p_value {
        None => String::new(),
        Some(p) if p < 0.001 => " (p < 0.001)".to_owned(),
        Some(p) => format!(" (p = {p:.3})"),
    }
}
