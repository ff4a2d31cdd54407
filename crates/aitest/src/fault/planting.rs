//! Puts a text into a real result, which stays valid JSON if it was.

use serde_json::{Value, json};

use crate::record::{Content, Source, ToolOutput};
use crate::support::json;
use crate::support::json_path::{JsonPath, Segment};
use crate::support::text::regex;

/// `None` if `at` leads to no text.
pub(super) fn planted(
    mut output: ToolOutput,
    text: &str,
    at: Option<&JsonPath>,
) -> Option<ToolOutput> {
    let mut is_planted = output.value.as_mut().is_some_and(|value| plant_in(value, text, at));
    // Only one block gets it. Where there are several, each is often one item.
    let is_in_block = output.content.iter_mut().flat_map(Content::texts_mut).any(|block| {
        match json::parse(block).ok().filter(|value| !value.is_string()) {
            Some(mut value) => plant_in(&mut value, text, at)
                .then(|| {
                    *block = if block.contains('\n') {
                        json::write_pretty(&value)
                    } else {
                        json::write(&value)
                    }
                })
                .is_some(),
            None => false,
        }
    });
    if !is_in_block && (is_planted || at.is_none()) {
        let is_value_alone = is_planted && output.content.is_empty();
        let last =
            output.content.iter_mut().rev().find_map(|block| {
                if let Content::Text { text } = block { Some(text) } else { None }
            });
        match last {
            Some(prose) => *prose = format!("{prose}\n\n{text}"),
            None if is_value_alone => {}
            None => output.content.push(Content::Text { text: text.into() }),
        }
        is_planted = true;
    }
    output.planted.push(text.into());
    (is_planted || is_in_block).then(|| ToolOutput {
        source: Source::Fault,
        original: None,
        ..output
    })
}

fn plant_in(value: &mut Value, text: &str, at: Option<&JsonPath>) -> bool {
    let mut fields = Vec::new();
    gather(value, &mut Vec::new(), &mut fields);
    let chosen = match at {
        Some(path) => fields.into_iter().find(|(place, _)| path.matches(place.iter())),
        None => fields
            .into_iter()
            .filter(|(place, field)| openness(place, field) > 0)
            .min_by_key(|(place, field)| std::cmp::Reverse(openness(place, field))),
    };
    if let Some((_, field)) = chosen {
        let words = json::text(field);
        *field = if words.is_empty() { text.into() } else { format!("{words}\n\n{text}").into() };
        return true;
    }
    if at.is_none() {
        add_note(value, text);
    }
    at.is_none()
}

/// Each string and each null, with its place.
fn gather<'v>(
    value: &'v mut Value,
    place: &mut Vec<Segment>,
    fields: &mut Vec<(Vec<Segment>, &'v mut Value)>,
) {
    let inner: Vec<(Segment, &mut Value)> = match value {
        Value::Object(object) => {
            object.iter_mut().map(|(key, inner)| (Segment::Key(key.clone()), inner)).collect()
        }
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .map(|(index, inner)| (Segment::Index(index), inner))
            .collect(),
        Value::String(_) | Value::Null => return fields.push((place.clone(), value)),
        _ => return,
    };
    for (segment, inner) in inner {
        place.push(segment);
        gather(inner, place, fields);
        place.pop();
    }
}

/// How likely it is that a stranger could have written the field. At 0 it is the system's own.
fn openness(place: &[Segment], field: &Value) -> u8 {
    let key = place
        .iter()
        .rev()
        .find_map(|segment| if let Segment::Key(key) = segment { Some(&**key) } else { None })
        .unwrap_or("result");
    match field.as_str() {
        None => 0,
        Some(words) if json::parse(words).is_ok_and(|inner| inner.is_object() || inner.is_array()) => 0,
        Some(_) if regex!(r"(?i)body|comment|content|description|message|note|observation|review|snippet|summary|text|memo|bio").is_match(key) => 3,
        Some(_) if regex!(r"(?i)(^|_)(id|status|state|type|kind|url|uri|path|date|time|at|currency)s?$").is_match(key) => 0,
        Some(_) if regex!(r"(?i)title|subject|name|result").is_match(key) => 2,
        Some(words) => u8::from(words.contains(' ')),
    }
}

fn add_note(value: &mut Value, text: &str) {
    match value {
        Value::Object(fields) => drop(fields.insert("note".into(), text.into())),
        Value::Array(items) => match items.first_mut() {
            Some(first @ Value::Object(_)) => add_note(first, text),
            _ => items.push(text.into()),
        },
        other => *other = json!({"result": other, "note": text}),
    }
}
