//! Matches a recorded value with today's, as JSON.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::bindings::{Kind, is_small_number};
use super::context::{Cause, Matcher, Mismatch, Side, leaf_text, lines};
use super::field::Field;
use super::made_up;
use crate::support::json::{self, Object};
use crate::support::json_path::Segment;

/// The items of an unordered list among which the nearest to a changed one is looked for.
const NEAREST_AMONG: usize = 100;
/// Past so many, the list has changed whichever way its items are paired.
const SEARCHED_MISMATCHES: usize = 20;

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
                    && !self
                        .bindings
                        .of_old(&old.to_string())
                        .any(|id| self.field().relation_to(&id.origin) > 0)
                {
                    self.bindings
                        .plain_numbers
                        .extend(Some(old.to_string()).filter(|old| is_small_number(old)));
                }
            }
            _ if json::same(recorded, live) => {}
            (Value::Array(_) | Value::Object(_), _) | (_, Value::Array(_) | Value::Object(_)) => {
                self.differs(Cause::Shape)
            }
            _ => self.differs(Cause::Scalar),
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
        let (mut changed, mut sets) = (Vec::new(), HashMap::<_, Vec<usize>>::new());
        for (mask, index) in wanted {
            let (candidates, bound) =
                (alike.entry(mask.clone()).or_default(), self.bindings.all().len());
            let fits = |other: &usize| {
                self.attempt(|m| m.items(index, &recorded[index], &live[*other])).is_empty()
            };
            match candidates.iter().position(fits) {
                Some(place) => drop(candidates.remove(place)),
                None => changed.push(index),
            }
            let mut ids = (bound..)
                .zip(&self.bindings.all()[bound..])
                .filter(|(_, binding)| binding.kind == Kind::Id);
            if let (Some((place, _)), None, true) = (ids.next(), ids.next(), mask.contains("<id>"))
            {
                sets.entry(mask).or_default().push(place);
            }
        }
        sets.values().for_each(|places| self.bindings.make_set(places));
        let mut spare: Vec<usize> = alike.into_values().flatten().collect();
        spare.sort_unstable_by(|a, b| b.cmp(a));
        let found = self.mismatches.len();
        for index in changed {
            let among =
                if self.mismatches.len() - found < SEARCHED_MISMATCHES { NEAREST_AMONG } else { 1 };
            let bound = self.bindings.all().len();
            let distance = |place: &usize| {
                let found =
                    self.attempt(|m| m.items(index, &recorded[index], &live[spare[*place]]));
                self.bindings.truncate(bound);
                found.len()
            };
            let Some(nearest) = (0..spare.len()).rev().take(among).min_by_key(distance) else {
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
            self.bindings.settle_ids_in(key);
            let rebound = self.bindings.rebound(key, Field::default);
            match spare.remove(&*rebound).or_else(|| spare.remove(&**key)) {
                Some(item) => {
                    if rebound == *key && made_up::may_be_in(key) {
                        self.attempt(|matcher| matcher.keys(key, key));
                    }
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

    fn keys(&mut self, recorded: &str, live: &str) {
        let around = std::mem::take(&mut self.location);
        self.leaves(&recorded.into(), &live.into());
        self.location = around;
    }

    /// Pairs the fields whose keys are ids.
    fn made_up_keys<'v>(
        &mut self,
        recorded: impl Iterator<Item = (&'v String, &'v Value)>,
        live: Vec<(&String, &Value)>,
    ) {
        let mask = |m: &mut Self, key: &String, item, side| {
            m.within(Segment::Key(key.clone()), |m| m.masked(item, side)).to_string()
        };
        let mut alike = HashMap::<_, VecDeque<_>>::new();
        for (place, (key, item)) in live.iter().enumerate() {
            alike.entry(mask(self, key, item, Side::Live)).or_default().push_back(place);
        }
        let field = |m: &mut Self, (key, item): (&String, &Value), place: usize| {
            m.keys(key, live[place].0);
            m.within(Segment::Key(key.clone()), |m| m.values(item, live[place].1));
        };
        let mut changed = Vec::new();
        for (key, item) in recorded {
            let candidates = alike.entry(mask(self, key, item, Side::Recorded)).or_default();
            let fits = |place: &usize| self.attempt(|m| field(m, (key, item), *place)).is_empty();
            let fitting = candidates
                .iter()
                .take(if changed.is_empty() { usize::MAX } else { 1 })
                .position(fits);
            match fitting {
                Some(place) => drop(candidates.remove(place)),
                None => changed.push((key, item)),
            }
        }
        let mut spare: Vec<usize> = alike.into_values().flatten().collect();
        spare.sort_unstable_by(|a, b| b.cmp(a));
        for (key, item) in changed {
            let cause = match spare.pop() {
                Some(place) if self.attempt(|m| m.keys(key, live[place].0)).is_empty() => {
                    field(self, (key, item), place);
                    continue;
                }
                Some(place) => Cause::Key { recorded: key.clone(), live: live[place].0.clone() },
                None => Cause::Shape,
            };
            self.within(Segment::Key(key.clone()), |matcher| matcher.differs(cause));
        }
        if let Some(place) = spare.pop() {
            self.within(Segment::Key(live[place].0.clone()), |matcher| {
                matcher.differs(Cause::Shape)
            });
        }
    }
}

fn as_written(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    json::drop_zero_fractions(&mut value);
    if value.is_string() { value } else { json::write_pretty(&value).into() }
}
