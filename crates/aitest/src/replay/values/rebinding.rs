//! Puts this run's values into what a recorded model said.

use serde_json::Value;

use super::bindings::{Binding, Bindings, Kind, is_small_number};
use super::field::Field;
use super::made_up::{self, Shape};
use super::rules::splice;
use crate::support::json::{self, Object};
use crate::support::json_path::{Location, Segment};

impl Location {
    /// Visits each string and number below this place.
    pub(crate) fn each_leaf(
        &mut self,
        value: &mut Value,
        visit: &mut impl FnMut(&mut Value, &Self),
    ) {
        let children: Vec<(Segment, &mut Value)> = match value {
            Value::Array(items) => (0..).map(Segment::Index).zip(items).collect(),
            Value::Object(fields) => {
                fields.iter_mut().map(|(key, item)| (Segment::Key(key.clone()), item)).collect()
            }
            Value::String(_) | Value::Number(_) => return visit(value, self),
            Value::Null | Value::Bool(_) => return,
        };
        for (segment, child) in children {
            self.0.push(segment);
            self.each_leaf(child, visit);
            self.0.pop();
        }
    }
}

impl Bindings {
    /// `text`, which stands in `field`, with this run's values.
    pub(crate) fn rebound(&self, text: &str, field: impl FnOnce() -> Field) -> String {
        let spans = self.find(text);
        let field = if spans.is_empty() { Field::default() } else { field() };
        let replacements = spans.into_iter().filter_map(|span| {
            let (old, here) = (&text[span.clone()], field.after(&text[..span.start]));
            let whole = self.choose(old, &here, &text[span.end..]).map(Binding::replacement);
            Some((span, whole.or_else(|| self.of_prefix(old))?))
        });
        splice(text, replacements)
    }

    /// Rebinds a call's arguments, or a result that is taken from the cassette.
    ///
    /// The ids and times in it that no tool made up are data from then on.
    pub(crate) fn rebind(&mut self, value: &mut Value, tool: &str) {
        let mut claimed = Vec::new();
        Location::default().each_leaf(value, &mut |leaf, location| {
            let old = json::plain(leaf);
            if is_small_number(&old) && self.of_old(&old).next().is_some() {
                let field = Field::in_json(tool, location);
                if self.of_old(&old).any(|binding| field.relation_to(&binding.origin) > 0) {
                    claimed.push(old);
                }
            }
        });
        // Where one argument is the id, another with the same number is not.
        claimed.retain(|number| self.plain_numbers.insert(number.clone()));
        let mut kept = Vec::new();
        Location::default().each_leaf(value, &mut |leaf, location| {
            let old = leaf.as_str().map_or_else(|| leaf.to_string(), str::to_owned);
            let field = || Field::in_json(tool, location);
            self.settle_ids_in(&old);
            let new = self.rebound(&old, field);
            let is_bound =
                self.of_old(&old).next().is_some() && self.choose(&old, &field(), "").is_some();
            match is_bound {
                true => self.note_passed(&old, &new),
                false if is_small_number(&old) => kept.push(old.clone()),
                false => self.note_data(&old, field),
            }
            if new != old {
                let number = leaf.is_number().then(|| new.parse().ok()).flatten();
                *leaf = number.map_or(Value::String(new), Value::Number);
            }
        });
        for number in claimed {
            self.plain_numbers.remove(&number);
        }
        self.plain_numbers.extend(kept);
        self.rebind_keys(value);
    }

    fn rebind_keys(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.rebind_keys(item)),
            Value::Object(fields) if !self.all().is_empty() => {
                let renamed = std::mem::take(fields).into_iter().map(|(key, mut item)| {
                    self.rebind_keys(&mut item);
                    (self.rebound(&key, Field::default), item)
                });
                *fields = renamed.collect::<Object>();
            }
            _ => {}
        }
    }

    fn note_data(&mut self, text: &str, field: impl Fn() -> Field) {
        for candidate in made_up::find(text) {
            let value = &text[candidate.span];
            if self.of_old(value).next().is_none() && !matches!(candidate.shape, Shape::Folder(_)) {
                self.add(value, value, Kind::Data, field());
            }
        }
    }

    /// What is to be said of an argument that is a small number, and could be an id or not.
    pub(crate) fn doubt(
        &self,
        tool: &str,
        name: &str,
        recorded: &Value,
        now: &Value,
    ) -> Option<String> {
        let old = json::plain(recorded);
        let id = self
            .of_old(&old)
            .find(|binding| binding.new != old)
            .filter(|_| old.len() <= 3 && is_small_number(&old))?;
        let field = Field::in_json(tool, &Location(vec![Segment::Key(name.into())]));
        match recorded == now {
            false => Some(format!(
                "replay took {name}={old} of {tool} for a volatile value, and gave {} instead",
                json::plain(now)
            )),
            true if field.is_quantity() => None,
            true => Some(format!(
                "replay took {name}={old} of {tool} for data, and not for the volatile value that is now {}",
                id.new
            )),
        }
    }
}
