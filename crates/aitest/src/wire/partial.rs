//! A streamed reply, as far as it has come.

use serde_json::Value;

use crate::support::json::Object;

#[derive(Default)]
pub(super) struct PartialReply {
    pub(super) wants_alternatives: bool,
    pub(super) fields: Object,
    /// Chat's message, less its calls.
    pub(super) message: Object,
    /// Calls, output items or content blocks, each with the index that the stream gives it.
    pub(super) parts: Vec<(Value, Object)>,
    /// Whether the stream has said how the reply ends. Only usage and a last marker follow that.
    pub(super) concluded: bool,
    pub(super) ended: bool,
}

impl PartialReply {
    pub(super) fn end(&mut self) {
        self.concluded = true;
        self.ended = true;
    }

    pub(super) fn part(&mut self, index: &Value) -> &mut Object {
        let place = self.parts.iter().rposition(|(known, _)| known == index).unwrap_or_else(|| {
            self.parts.push((index.clone(), Object::new()));
            self.parts.len() - 1
        });
        &mut self.parts[place].1
    }
}

/// Copies the fields that are not null.
pub(super) fn overlay(onto: &mut Object, given: &Value) {
    let fields = given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    onto.extend(fields.map(|(name, value)| (name.clone(), value.clone())));
}

/// Adds a fragment to a field's text. The first one replaces a placeholder such as `{}`.
pub(super) fn append(fields: &mut Object, name: &str, fragment: &Value) {
    match (fields.get_mut(name), fragment) {
        (_, Value::Null) => {}
        (Some(Value::String(so_far)), Value::String(more)) => *so_far += more,
        _ => {
            fields.insert(name.into(), fragment.clone());
        }
    }
}
