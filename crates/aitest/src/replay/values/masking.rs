//! A value without what may differ in it, for a diff and for finding an item in an unordered list.

use serde_json::Value;

use super::bindings::Kind;
use super::context::{Matcher, Role, Side, leaf_text, lines};
use super::made_up::Shape;
use super::rules::{MASK, splice};
use super::spans::{self, Reason};
use crate::support::json;
use crate::support::json_path::Segment;

impl Matcher<'_> {
    /// Keys are sorted, and so are unordered lists.
    pub(crate) fn masked(&mut self, value: &Value, side: Side) -> Value {
        match value {
            _ if self.is_volatile() => MASK.into(),
            Value::Array(items) => {
                let mask =
                    |(index, item)| self.within(Segment::Index(index), |m| m.masked(item, side));
                let mut items: Vec<Value> = items.iter().enumerate().map(mask).collect();
                if self.is_unordered() {
                    items.sort_by_cached_key(Value::to_string);
                }
                items.into()
            }
            Value::Object(fields) => {
                let mut masked = json::Object::new();
                for (key, item) in fields {
                    let item = self.within(Segment::Key(key.clone()), |m| m.masked(item, side));
                    masked.insert(self.masked_leaf(&key.as_str().into(), side), item);
                }
                masked.sort_keys();
                masked.into()
            }
            Value::String(text) => match self.as_json(text) {
                Some(inner) => self.masked(&inner, side),
                None if self.is_unordered() => self.masked(&lines(text).into(), side),
                None => self.masked_leaf(value, side).into(),
            },
            Value::Number(_) => {
                let masked = self.masked_leaf(value, side);
                masked.parse().map_or(Value::String(masked), Value::Number)
            }
            Value::Null | Value::Bool(_) => value.clone(),
        }
    }

    fn masked_leaf(&self, leaf: &Value, side: Side) -> String {
        let (text, bindings) = (&*leaf_text(leaf), &*self.bindings);
        let matched = self.context.rules.spans_in_field(text, leaf, &self.location);
        let bound = if side == Side::Recorded { bindings.find(text) } else { Vec::new() };
        let is_result = self.context.role != Role::Said;
        let masks = spans::of(text, matched, bound).into_iter().filter_map(|span| {
            let value = &text[span.range.clone()];
            let known = match side {
                Side::Recorded => bindings.of_old(value).next(),
                Side::Live => bindings.of_new(value).next(),
            };
            let known = known.filter(|binding| !matches!(binding.kind, Kind::OneOf(_)));
            let mask = match (&span.reason, known) {
                (Reason::Pattern, _) => MASK.into(),
                (_, Some(binding)) if binding.kind == Kind::Data => return None,
                (Reason::MadeUp(Shape::Folder(name)), _) => name.clone(),
                (Reason::MadeUp(Shape::Id(_)), Some(id)) => {
                    format!("<id {}>", &json::digest(&id.old)[..4])
                }
                (Reason::MadeUp(Shape::Id(_)), None) => is_result.then_some("<id>")?.into(),
                (Reason::MadeUp(time), known) => {
                    let is_made_up =
                        is_result && time.format_within(self.context.periods(side)).is_some();
                    (is_made_up || known.is_some()).then_some("<time>")?.into()
                }
                (Reason::Bound, _) => {
                    let field = self.field().after(&text[..span.range.start]);
                    let whole = bindings.choose(value, &field, &text[span.range.end..]);
                    whole.map(|binding| &*binding.new).or_else(|| bindings.of_prefix(value))?.into()
                }
            };
            Some((span.range, mask))
        });
        splice(text, masks)
    }
}
