//! Writes calls as a snapshot holds them: a made-up value is named by the result that it came from.

use std::collections::HashMap;

use serde_json::Value;

use super::setup::ReplaySetup;
use super::values::{Bindings, Context, Location, MASK, Matcher, Role, Rules, Segment};
use crate::record::{Call, Message, whole_call};
use crate::support::json;

struct Origins<'a> {
    setup: &'a ReplaySetup,
    rules: &'a Rules,
    bindings: Bindings,
    /// How many results each tool has given.
    results: HashMap<String, usize>,
}

/// `conversation` is the one in which the calls were made.
pub(super) fn written(
    calls: &[Call],
    conversation: &[Message],
    setup: &ReplaySetup,
) -> Vec<String> {
    let rules = setup.rules.all();
    let mut origins =
        Origins { setup, rules: &rules, bindings: Bindings::default(), results: HashMap::new() };
    for call in setup.own_calls() {
        origins.read_result(&call.stored.name, &call.stored.result.as_text());
    }
    let mut lines = HashMap::<_, Vec<_>>::new();
    for message in conversation {
        match message {
            Message::Tool(result) => {
                origins.read_result(&result.name, &setup.placeholders.hide(&result.text))
            }
            Message::Assistant(reply) => {
                for call in &reply.calls {
                    lines.entry(call.id.as_str()).or_default().push((call, origins.write(call)));
                }
            }
            _ => origins.read_prompt(&setup.placeholders.hide(message.content())),
        }
    }
    // Two agents may give their calls the same ids.
    let line = |call: &Call| {
        let known =
            lines.get(call.id.as_str()).into_iter().flatten().find(|(same, _)| *same == call);
        known.map_or_else(|| origins.write(call), |(_, line)| line.clone())
    };
    calls.iter().map(line).collect()
}

/// As the first release wrote a call.
pub(super) fn masked(call: &Call, setup: &ReplaySetup) -> String {
    let line = plain(call, &call.arguments);
    let line = setup.placeholders.hide(&line);
    Rules::mask(&line, setup.rules.all().spans(&line))
}

fn plain(call: &Call, arguments: &json::Object) -> String {
    match &call.malformed {
        Some(raw) => format!("{} (malformed) {}", call.name, json::write(raw)),
        None => whole_call(&call.name, arguments),
    }
}

impl Origins<'_> {
    /// Binds each made-up value in `text` to itself.
    fn read(&mut self, text: &str, role: Role, tool: &str) {
        let (during, text) = (self.setup.so_far(), Value::from(text));
        let context = Context {
            rules: self.rules,
            role,
            tool,
            is_wrapped: true,
            rebound_arguments: &[],
            recorded_during: &during,
            live_during: &during,
        };
        Matcher::new(context, &mut self.bindings).compare(&text, &text);
    }

    fn read_prompt(&mut self, text: &str) {
        self.read(text, Role::Said, "");
        self.bindings.add_prompt(text, text);
        self.bindings.name_new_values("the prompt");
    }

    fn read_result(&mut self, tool: &str, text: &str) {
        self.read(text, Role::Result, tool);
        let number = self.results.entry(tool.into()).or_default();
        *number += 1;
        self.bindings.name_new_values(&format!("{tool} #{number}"));
    }

    fn write(&mut self, call: &Call) -> String {
        let recorded = Value::from(self.setup.hidden(call.arguments.clone()));
        let mut arguments = recorded.clone();
        self.bindings.rebind(&mut arguments, &call.name);
        self.mask(&mut arguments, &recorded, &mut Location::default());
        self.setup.placeholders.hide(&plain(call, &json::into_object(arguments))).into_owned()
    }

    /// Applies the rules to what is still as the model wrote it.
    fn mask(&self, value: &mut Value, written: &Value, at: &mut Location) {
        let children: Vec<(Segment, &mut Value, &Value)> = match &mut *value {
            same if same == written && self.rules.is_volatile(at, false) => {
                return *same = MASK.into();
            }
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .map(|(index, item)| (Segment::Index(index), item, &written[index]))
                .collect(),
            Value::Object(fields) => fields
                .iter_mut()
                .map(|(key, item)| (Segment::Key(key.clone()), item, &written[key]))
                .collect(),
            leaf => {
                let text = json::plain(leaf);
                let spans = self.rules.spans_in_field(&text, leaf, at);
                if leaf == written && !spans.is_empty() {
                    *leaf = Rules::mask(&text, spans).into();
                }
                return;
            }
        };
        for (segment, child, written) in children {
            at.0.push(segment);
            self.mask(child, written, at);
            at.0.pop();
        }
        if let Some(items) = value.as_array_mut().filter(|_| self.rules.is_unordered(at, false)) {
            items.sort_by_cached_key(Value::to_string);
        }
    }
}
