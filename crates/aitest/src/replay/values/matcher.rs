//! Matches a recorded value with today's, as JSON.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::bindings::is_small_number;
use super::context::{Cause, Matcher, Mismatch, Side, leaf_text, lines};
use super::field::Field;
use super::json_path::Segment;
use super::made_up;
use crate::support::json::{self, Object};

/// The items of an unordered list among which the nearest to a changed one is looked for.
const NEAREST_AMONG: usize = 100;

impl Matcher<'_> {
    /// Where the two differ. The made-up values that could be paired are bound either way.
    pub(crate) fn compare(mut self, recorded: &Value, live: &Value) -> Vec<Mismatch> {
        self.values(recorded, live);
        // A pattern may span several fields of the JSON as it is written.
        let is_identity = |mismatch: &Mismatch| matches!(mismatch.cause, Cause::Identity(_));
        if self.context.rules.has_patterns()
            && !self.mismatches.is_empty()
            && !self.mismatches.iter().any(is_identity)
        {
            let [recorded, live] = [recorded, live].map(as_written);
            if self.attempt(|matcher| matcher.leaves(&recorded, &live)).is_empty() {
                self.mismatches.clear();
            }
        }
        self.mismatches
    }

    fn values(&mut self, recorded: &Value, live: &Value) {
        match (recorded, live) {
            _ if self.is_volatile() => self.volatile(recorded, live),
            (Value::Array(recorded), Value::Array(live)) => self.arrays(recorded, live),
            (Value::Object(recorded), Value::Object(live)) => self.objects(recorded, live),
            (Value::String(old), Value::String(new)) => {
                let has_nothing_to_bind = || {
                    self.bindings.all().is_empty()
                        && !self.context.rules.has_volatile()
                        && !made_up::may_be_in(old)
                };
                if old == new && has_nothing_to_bind() {
                    return;
                }
                match self.as_json(old).zip(self.as_json(new)) {
                    Some((recorded, live)) => self.values(&recorded, &live),
                    None if self.is_unordered() => self.arrays(&lines(old), &lines(new)),
                    None => self.leaves(recorded, live),
                }
            }
            (Value::Number(old), Value::Number(_)) => {
                let bound = self.bindings.all().len();
                self.leaves(recorded, if json::same(recorded, live) { recorded } else { live });
                if self.context.rules.has_volatile()
                    && recorded == live
                    && bound == self.bindings.all().len()
                    && !self.field().is_id()
                {
                    self.bindings
                        .plain_numbers
                        .extend(Some(old.to_string()).filter(|old| is_small_number(old)));
                }
            }
            _ if json::same(recorded, live) => {}
            _ => self.differs(Cause::Shape),
        }
    }

    /// Anything may differ here. What can be paired is still bound, for the model to pass on.
    fn volatile(&mut self, recorded: &Value, live: &Value) {
        match (recorded, live) {
            (Value::Array(recorded), Value::Array(live)) => {
                for (index, (recorded, live)) in recorded.iter().zip(live).enumerate() {
                    self.within(Segment::Index(index), |matcher| matcher.volatile(recorded, live));
                }
            }
            (Value::Object(recorded), Value::Object(live)) => {
                for (key, recorded) in recorded {
                    let live = live.get(key).unwrap_or(&Value::Null);
                    self.within(Segment::Key(key.clone()), |matcher| {
                        matcher.volatile(recorded, live)
                    });
                }
            }
            (Value::String(_) | Value::Number(_), Value::String(_) | Value::Number(_)) => {
                let (old, new) = (leaf_text(recorded), leaf_text(live));
                if old.contains(' ') {
                    self.attempt(|matcher| matcher.leaves(recorded, live));
                }
                if let Err(explanation) = self.bind_volatile(&old, &new, self.field()) {
                    self.differs(Cause::Identity(explanation));
                }
            }
            _ => {}
        }
    }

    fn arrays(&mut self, recorded: &[Value], live: &[Value]) {
        if recorded.len() != live.len() {
            self.differs(Cause::Length { recorded: recorded.len(), live: live.len() });
        }
        if self.is_unordered() {
            return self.in_any_order(recorded, live);
        }
        for (index, (recorded, live)) in recorded.iter().zip(live).enumerate() {
            self.items(index, recorded, live);
        }
    }

    fn items(&mut self, index: usize, recorded: &Value, live: &Value) {
        self.within(Segment::Index(index), |matcher| matcher.values(recorded, live));
    }

    fn in_any_order(&mut self, recorded: &[Value], live: &[Value]) {
        let mut masked = |items: &[Value], side| -> Vec<(String, usize)> {
            let mask = |(index, item)| {
                (self.within(Segment::Index(index), |m| m.masked(item, side)).to_string(), index)
            };
            items.iter().enumerate().map(mask).collect()
        };
        let (mut wanted, mut alike) =
            (masked(recorded, Side::Recorded), HashMap::<_, VecDeque<_>>::new());
        for (mask, index) in masked(live, Side::Live) {
            alike.entry(mask).or_default().push_back(index);
        }
        // So that ids are met in an order that does not depend on the server's.
        wanted.sort();
        let mut changed = Vec::new();
        for (mask, index) in wanted {
            let candidates = alike.entry(mask).or_default();
            let fits = |other: &usize| {
                self.attempt(|m| m.items(index, &recorded[index], &live[*other])).is_empty()
            };
            match candidates.iter().position(fits) {
                Some(place) => drop(candidates.remove(place)),
                None => changed.push(index),
            }
        }
        let mut spare: Vec<usize> = alike.into_values().flatten().collect();
        spare.sort_unstable_by(|a, b| b.cmp(a));
        for index in changed {
            let bound = self.bindings.all().len();
            let distance = |place: &usize| {
                let found =
                    self.attempt(|m| m.items(index, &recorded[index], &live[spare[*place]]));
                self.bindings.truncate(bound);
                found.len()
            };
            let Some(nearest) = (0..spare.len()).rev().take(NEAREST_AMONG).min_by_key(distance)
            else {
                return;
            };
            self.items(index, &recorded[index], &live[spare.remove(nearest)]);
        }
    }

    fn objects(&mut self, recorded: &Object, live: &Object) {
        let mut keys: Vec<&String> = recorded.keys().collect();
        keys.sort();
        let mut spare: HashMap<&str, &Value> =
            live.iter().map(|(key, item)| (&**key, item)).collect();
        let mut renamed = Vec::new();
        for key in keys {
            let rebound = self.bindings.rebound(key, Field::default);
            match spare.remove(&*rebound).or_else(|| spare.remove(&**key)) {
                Some(item) => {
                    self.within(Segment::Key(key.clone()), |m| m.values(&recorded[key], item))
                }
                None => renamed.push(key),
            }
        }
        if !renamed.is_empty() || !spare.is_empty() {
            let order: HashMap<&String, usize> = recorded.keys().zip(0..).collect();
            renamed.sort_by_key(|key| order[key]);
            let spare = live.iter().filter(|(key, _)| spare.contains_key(key.as_str())).collect();
            self.made_up_keys(renamed.into_iter().map(|key| (key, &recorded[key])), spare);
        }
    }

    /// Pairs the fields whose keys are ids.
    fn made_up_keys<'v>(
        &mut self,
        recorded: impl Iterator<Item = (&'v String, &'v Value)>,
        mut spare: VecDeque<(&String, &Value)>,
    ) {
        for (key, item) in recorded {
            let keys = |m: &mut Self, other: &String| {
                m.leaves(&key.as_str().into(), &other.as_str().into())
            };
            let whole = |(other, live): &(&String, &Value)| {
                let compare = |m: &mut Self| {
                    keys(m, other);
                    m.within(Segment::Key(key.clone()), |m| m.values(item, live));
                };
                self.attempt(compare).is_empty()
            };
            if let Some(place) = spare.iter().position(whole) {
                spare.remove(place);
                continue;
            }
            let by_key =
                |(other, _): &(&String, &Value)| self.attempt(|m| keys(m, other)).is_empty();
            let paired = spare
                .iter()
                .take(NEAREST_AMONG)
                .position(by_key)
                .and_then(|place| spare.remove(place));
            return self.within(Segment::Key(key.clone()), |m| match paired {
                Some((_, live)) if !m.attempt(|m| m.values(item, live)).is_empty() => {
                    m.values(item, live)
                }
                _ => m.differs(Cause::Shape),
            });
        }
        if let Some((key, _)) = spare.front() {
            self.within(Segment::Key((*key).clone()), |matcher| matcher.differs(Cause::Shape));
        }
    }
}

fn as_written(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    json::drop_zero_fractions(&mut value);
    if value.is_string() { value } else { json::write_pretty(&value).into() }
}
