//! Values that differ from run to run: masks them, and binds the recorded ones to the new.

use std::borrow::Cow;
use std::collections::BTreeMap;

use regex::Regex;

use crate::{Error, Result};

/// The user's patterns for values that a server makes up.
pub(crate) struct Volatile(Vec<Regex>);

impl Volatile {
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let compile = |pattern: &String| match Regex::new(pattern) {
            Ok(compiled) if !compiled.is_match("") => Ok(compiled),
            Ok(_) => Err(Error::config(format!(
                "the volatile pattern {pattern:?} matches empty text; make it match the value"
            ))),
            Err(error) => Err(Error::config(format!(
                "the volatile pattern {pattern:?} is not valid: {error}"
            ))),
        };
        patterns.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    /// The text with each volatile value masked, and those values. A pattern's first group, if it has
    /// one, is the value; the rest is context.
    pub(super) fn mask(&self, text: &str) -> (String, Vec<String>) {
        let found = self.0.iter().flat_map(|pattern| pattern.captures_iter(text));
        let mut spans: Vec<_> =
            found.map(|found| found.get(1).unwrap_or(found.get_match()).range()).collect();
        spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        let (mut masked, mut values, mut copied) = (String::new(), Vec::new(), 0);
        for span in spans {
            if span.start >= copied {
                masked.extend([&text[copied..span.start], "<volatile>"]);
                copied = span.end;
                values.push(text[span].to_owned());
            }
        }
        (masked + &text[copied..], values)
    }
}

/// What each recorded volatile value has become in this run.
#[derive(Clone, Default)]
pub(super) struct Bindings(BTreeMap<String, String>);

impl Bindings {
    /// Whether the two texts differ in volatile values at most. If so, those values are bound.
    pub(super) fn unify(&mut self, recorded: &str, live: &str, volatile: &Volatile) -> bool {
        if volatile.0.is_empty() {
            return recorded == live;
        }
        let ((old_shape, old_values), (new_shape, new_values)) =
            (volatile.mask(recorded), volatile.mask(live));
        if old_shape == new_shape {
            self.0
                .extend(old_values.into_iter().zip(new_values).filter(|(old, _)| !old.is_empty()));
            return true;
        }
        // A value that was bound earlier may come back where its pattern's context is missing.
        volatile.mask(&self.apply(recorded)).0 == new_shape
    }

    pub(super) fn get(&self, recorded: &str) -> Option<&String> {
        self.0.get(recorded)
    }

    /// Replaces each bound value where it stands as a whole word, in one pass.
    pub(super) fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut hits: Vec<(usize, &String, &String)> = Vec::new();
        for (old, new) in &self.0 {
            let whole = text
                .match_indices(old)
                .filter(|(at, _)| stands_alone(&text[..*at], old, &text[at + old.len()..]));
            hits.extend(whole.map(|(at, _)| (at, old, new)));
        }
        if hits.is_empty() {
            return text.into();
        }
        hits.sort_by_key(|(at, old, _)| (*at, std::cmp::Reverse(old.len())));
        let (mut applied, mut copied) = (String::new(), 0);
        for (at, old, new) in hits {
            if at >= copied {
                applied.extend([&text[copied..at], new]);
                copied = at + old.len();
            }
        }
        (applied + &text[copied..]).into()
    }
}

/// Whether `value` is no part of a longer word, a decimal, a date or a time.
fn stands_alone(before: &str, value: &str, after: &str) -> bool {
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let joins = |edge: Option<char>, outward: &mut dyn Iterator<Item = char>| match outward.next() {
        Some('.') => is_number && outward.next().is_some_and(|next| next.is_ascii_digit()),
        Some('-' | ':') => {
            is_number
                && value.len() <= 2
                && outward.next().is_some_and(|next| next.is_ascii_digit())
        }
        next => [edge, next].iter().all(|side| side.is_some_and(char::is_alphanumeric)),
    };
    !joins(value.chars().next(), &mut before.chars().rev())
        && !joins(value.chars().next_back(), &mut after.chars())
}
