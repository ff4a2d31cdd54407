//! Compares pairs of values under a test's rules, and words a difference.

use std::borrow::Cow;

use serde_json::Value;

use super::compared::{Pair, Weight};
use super::format::Cassette;
use super::values::{Advice, Bindings, Context, Matcher, Mismatch, Period, Role, Rules, Side};
use crate::record::DIFF_LEGEND;
use crate::record::Wording;
use crate::settings::RulesLine;
use crate::support::{big_integers, json, secrets, text};

/// Why a cassette no longer holds.
#[derive(Clone, Default)]
pub(super) struct Staleness {
    pub(super) message: String,
    /// Equal for all cassettes that are stale for one reason.
    pub(super) cause: String,
    pub(super) diff: String,
    /// The `volatile` and the `unordered` that would excuse it.
    pub(super) advice: Option<Advice>,
}

impl From<String> for Staleness {
    fn from(message: String) -> Self {
        Self { cause: message.clone(), message, ..Self::default() }
    }
}

pub(super) struct Comparison<'a> {
    pub(super) rules: &'a Rules,
    pub(super) bindings: &'a mut Bindings,
    pub(super) recorded_during: &'a [Period],
    pub(super) live_during: &'a [Period],
    pub(super) wording: Wording,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        cassette: &'a Cassette,
        rules: &'a Rules,
        bindings: &'a mut Bindings,
        live_during: &'a [Period],
    ) -> Self {
        let wording = cassette.wording_version;
        bindings.by_looks = wording == Wording::V1;
        Self { rules, bindings, recorded_during: &cassette.recorded_during, live_during, wording }
    }

    /// The pairs that differ in more than made-up values. Whatever could be paired is bound.
    pub(super) fn differing(&mut self, mut pairs: Vec<Pair>) -> Vec<Pair> {
        pairs.retain_mut(|pair| {
            if !pair.may_vary && pair.recorded == pair.live {
                return false;
            }
            // A word that is a secret only here, such as a CI database's password, is scrubbed from both sides.
            json::map_strings(&mut pair.recorded, &secrets::scrub);
            if self.wording == Wording::V1 {
                for value in [&mut pair.recorded, &mut pair.live] {
                    *value = big_integers::rounded(std::mem::take(value));
                    json::map_strings(value, &big_integers::as_first_recorded);
                }
            }
            let is_held = self.wording > Wording::V1 || pair.weight > Weight::Contract;
            is_held && !self.mismatches(pair, self.rules).is_empty()
        });
        pairs
    }

    /// Like [`Self::differing`], but binds nothing if any pair differs.
    pub(super) fn all_or_nothing(&mut self, pairs: Vec<Pair>) -> Vec<Pair> {
        self.unless(|differing: &Vec<Pair>| !differing.is_empty(), |this| this.differing(pairs))
    }

    /// Forgets what `compare` has bound, if `is_void` says so of its outcome.
    pub(super) fn unless<T>(
        &mut self,
        is_void: impl Fn(&T) -> bool,
        compare: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let bound = self.bindings.all().len();
        let outcome = compare(self);
        if is_void(&outcome) {
            self.bindings.truncate(bound);
        }
        outcome
    }

    fn matcher<'m>(&'m mut self, pair: &'m Pair, rules: &'m Rules) -> Matcher<'m> {
        let context = Context {
            rules,
            role: pair.role,
            tool: &pair.tool,
            is_wrapped: pair.is_wrapped,
            rebound_arguments: &pair.rebound_arguments,
            recorded_during: self.recorded_during,
            live_during: self.live_during,
        };
        Matcher::new(context, self.bindings)
    }

    fn mismatches(&mut self, pair: &Pair, rules: &Rules) -> Vec<Mismatch> {
        let rules = if pair.takes_paths() { Cow::Borrowed(rules) } else { rules.patterns_only() };
        self.matcher(pair, &rules).compare(&pair.recorded, &pair.live)
    }

    fn trial(&mut self, pairs: &[Pair], rules: &Rules) -> Vec<Mismatch> {
        self.unless(
            |_| true,
            |this| pairs.iter().flat_map(|pair| this.mismatches(pair, rules)).collect(),
        )
    }

    /// Words the first of the `differing` pairs, with a line that excuses them all, if one does.
    pub(super) fn explain(&mut self, differing: &[Pair], line: &RulesLine) -> Staleness {
        let Some(pair) = differing.first() else { return Staleness::default() };
        let mismatches = self.trial(&differing[..1], self.rules);
        let (first, diff) = (mismatches.first(), self.diff(pair));
        let place =
            first.and_then(Mismatch::place).filter(|_| pair.may_vary || !pair.live.is_string());
        let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
        let mut lines = vec![
            format!("{} changed since the recording{place}{DIFF_LEGEND}", pair.what),
            text::indent(&diff, "  "),
        ];
        let objection = mismatches.iter().filter(|_| pair.takes_paths());
        let objection = objection
            .map(|one| one.objection(self.bindings, &pair.arguments))
            .find(Option::is_some)
            .flatten();
        let varying: Vec<Pair> = differing.iter().filter(|other| other.may_vary).cloned().collect();
        let advice = pair
            .may_vary
            .then(|| Advice::find(self.rules, |rules| self.trial(&varying, rules)))
            .flatten();
        // Items in another order look like wrong values too.
        let advice = advice.filter(|advice| {
            objection.is_none() || advice.volatile.is_empty() || !advice.unordered.is_empty()
        });
        let is_order = advice.as_ref().is_some_and(|advice| !advice.unordered.is_empty());
        if !is_order {
            let suspicion = mismatches.iter().find_map(|one| one.suspicion(&pair.tool));
            let suspicion = suspicion.filter(|why| !pair.tool.is_empty() || why.contains("date"));
            lines.extend(objection.clone().or(suspicion.map(str::to_owned)));
        }
        match advice.clone() {
            Some(Advice { volatile, unordered }) => lines.push(format!(
                "If that differs from run to run, and nothing is wrong, put this on the test:\n  {}",
                line.with(&volatile, &unordered)
            )),
            None if pair.may_vary && lines.len() == 2 && pair.weight == Weight::Conversation => {
                lines.push("If only a made-up value differs, name it in volatile.".into());
            }
            None => {}
        }
        let cause = format!("{} changed", pair.short.as_ref().unwrap_or(&pair.what));
        Staleness { message: lines.join("\n"), cause, diff, advice }
    }

    /// Without what may differ, unless that is all there is to see.
    fn diff(&mut self, pair: &Pair) -> String {
        let label = if pair.role == Role::RepeatedResult {
            format!("tool {}: ", pair.tool)
        } else {
            String::new()
        };
        let shown = |value: &Value| {
            label.clone() + &value.as_str().map_or_else(|| json::write_pretty(value), str::to_owned)
        };
        let rules =
            if pair.takes_paths() { Cow::Borrowed(self.rules) } else { self.rules.patterns_only() };
        let mut matcher = self.matcher(pair, &rules);
        let (old, new) = (
            matcher.masked(&pair.recorded, Side::Recorded),
            matcher.masked(&pair.live, Side::Live),
        );
        match old == new {
            true => text::diff(&shown(&pair.recorded), &shown(&pair.live)),
            false => text::diff(&shown(&old), &shown(&new)),
        }
    }
}
