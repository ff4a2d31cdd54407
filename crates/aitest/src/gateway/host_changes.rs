//! Compares what a server gave with what a host showed its model. Each difference is a clause.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::record::{Content, ToolInfo, ToolOutput, ToolResult};
use crate::support::{json, text};
use crate::wire::IN_CODE;

/// A shorter start of a text is in many another by chance.
const TELLING_BYTES: usize = 40;
/// The keywords whose loss tells a model less.
const KEYWORDS: [&str; 18] = [
    "default",
    "enum",
    "examples",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "uniqueItems",
    "patternProperties",
];

/// Every string in `value`, with those in strings that hold JSON.
pub(super) fn strings_of(value: &Value) -> String {
    match value {
        Value::String(text) => with_unescaped(text),
        _ => Vec::from_iter(json::children(value).map(strings_of)).join("\n"),
    }
}

/// Hosts show some texts as JSON, whole or cut short.
fn with_unescaped(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    let unescaped = text::regex!(r#"\\(["\\/ntr])"#).replace_all(
        text,
        |found: &regex::Captures| match &found[1] {
            "n" => "\n".to_owned(),
            "t" => "\t".to_owned(),
            "r" => "\r".to_owned(),
            other => other.to_owned(),
        },
    );
    format!("{text}\n{unescaped}")
}

/// How many bytes from the start of `given` are in `shown`. Spaces do not count, as hosts indent and trim.
pub(super) fn kept(given: &str, shown: &str) -> usize {
    let squeezed = |text: &str| String::from_iter(text.split_whitespace());
    let shown = squeezed(shown);
    let is_in =
        |bytes: usize| shown.contains(&squeezed(&given[..given.floor_char_boundary(bytes)]));
    if is_in(given.len()) {
        return given.len();
    }
    let (mut low, mut high) = (0, given.len());
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if is_in(middle) { &mut low } else { &mut high }) = middle;
    }
    if low < TELLING_BYTES { 0 } else { given[..given.floor_char_boundary(low)].trim_end().len() }
}

pub(super) fn loss(what: &str, given: &str, kept: usize) -> Option<String> {
    let count = |text: &str| text::thousands(text.chars().count() as u64);
    match given.get(..kept)? {
        whole if whole.len() == given.len() => None,
        "" => Some(format!("dropped {what}")),
        start => Some(format!("cut {what} after {} of {} characters", count(start), count(given))),
    }
}

pub(super) fn of_definition(given: &ToolInfo, shown: &ToolInfo) -> Vec<String> {
    let mut changes = Vec::from_iter(
        shown.name.contains("...").then(|| format!("cut its name to {}", shown.name)),
    );
    changes.extend(loss(
        "its description",
        &given.description,
        kept(&given.description, &shown.description),
    ));
    let (mut before, mut after) = (SchemaParts::default(), SchemaParts::default());
    before.gather(&given.input_schema);
    after.gather(&shown.input_schema);
    // TypeScript keeps an enum as a union, and a description as a comment.
    let is_code = shown.annotations["type"] == IN_CODE;
    let lost = before
        .keywords
        .difference(&after.keywords)
        .filter(|keyword| !(is_code && **keyword == "enum"));
    let lost: Vec<_> = lost.collect();
    if !lost.is_empty() {
        changes.push(format!("dropped these keywords of its schema: {}", text::list(lost)));
    }
    let words =
        if is_code { shown.description.replace("// ", "") } else { after.descriptions.join("\n") };
    let undescribed =
        before.descriptions.iter().filter(|given| kept(given, &words) < given.len()).count();
    if undescribed > 0 {
        changes.push(format!("dropped {} in its schema", text::count(undescribed, "description")));
    }
    changes
}

#[derive(Default)]
struct SchemaParts<'s> {
    keywords: BTreeSet<&'s str>,
    descriptions: Vec<&'s str>,
}

impl<'s> SchemaParts<'s> {
    fn gather(&mut self, schema: &'s Value) {
        json::items(schema).iter().for_each(|inner| self.gather(inner));
        for (key, value) in schema.as_object().into_iter().flatten() {
            match &**key {
                "properties" | "$defs" | "definitions" => {
                    json::children(value).for_each(|inner| self.gather(inner))
                }
                "description" => self.descriptions.extend(value.as_str()),
                key if KEYWORDS.contains(&key) => {
                    self.keywords.extend((!value.is_null()).then_some(key))
                }
                _ => self.gather(value),
            }
        }
    }
}

/// The JSON that starts at the first brace, since a host may put words around it.
fn json_in(shown: &str) -> Value {
    let from_brace = &shown[shown.find('{').unwrap_or_default()..];
    let mut values = serde_json::Deserializer::from_str(from_brace).into_iter();
    values.next().and_then(Result::ok).unwrap_or_default()
}

fn holds(outer: &Value, value: &Value) -> bool {
    json::same(outer, value) || json::children(outer).any(|inner| holds(inner, value))
}

/// With `is_chosen`, the model's own code said what to print, so that only a cut is the host's doing.
pub(super) fn of_result(
    given: &ToolOutput,
    shown: &ToolResult,
    names_file: bool,
    is_chosen: bool,
) -> Vec<String> {
    let said = with_unescaped(&shown.text);
    // `content` has words of ours in place of audio and the like.
    let words = match &given.original {
        Some(original) => Vec::from_iter(
            json::items(&original["content"]).iter().filter_map(|block| block["text"].as_str()),
        ),
        None => Vec::from_iter(given.content.iter().filter_map(Content::as_text)),
    };
    let structured = given.value.as_ref().map(json::plain);
    let as_json = json_in(&shown.text);
    let has_structured = given.value.as_ref().is_some_and(|value| holds(&as_json, value))
        || structured.as_ref().is_some_and(|value| kept(value, &said) == value.len());
    let repeats = |words: &str| {
        json::parse(words).ok().zip(given.value.as_ref()).is_some_and(|(read, value)| {
            json::same(&read, value) || json::same(&read, &value["result"])
        })
    };
    let is_repeated = words.iter().any(|words| {
        repeats(words)
            || given
                .value
                .as_ref()
                .is_some_and(|value| *value == *words || value["result"] == *words)
    });
    let mut changes = Vec::new();
    let lost_words =
        words.iter().find_map(|words| loss("the text of a result", words, kept(words, &said)));
    let has_words = !words.is_empty() && lost_words.is_none();
    if names_file && !has_words && !has_structured {
        return vec!["moved a result to a file".into()];
    }
    changes.extend(lost_words.filter(|_| !(has_structured && is_repeated)));
    if let Some(value) =
        structured.filter(|_| given.error.is_none() && !is_repeated && !has_structured)
    {
        changes.extend(loss("the structured content of a result", &value, kept(&value, &said)));
    }
    if is_chosen {
        changes.retain(|change| change.starts_with("cut") && shown.text.contains("truncated"));
        return changes;
    }
    // JavaScript rounds large integers, for one.
    if as_json.is_object() && changes.iter().any(|change| change.starts_with("cut")) {
        changes = vec!["changed a value in a result".into()];
    }
    let blocks = given
        .original
        .as_ref()
        .map(|original| json::items(&original["content"]))
        .unwrap_or_default();
    for block in blocks {
        let lacks = |part: &Value| part.as_str().is_some_and(|part| kept(part, &said) < part.len());
        let lost = match json::text(&block["type"]) {
            "image" if shown.images.is_empty() && !lacks(&block["data"]) => {
                Some("showed an image as its base64 text")
            }
            "image" if shown.images.is_empty() => Some("dropped an image"),
            "audio" => Some("did not give the model a result's audio"),
            "resource_link" if lacks(&block["uri"]) => Some("dropped a link to a resource"),
            "resource_link" if lacks(&block["description"]) => {
                Some("dropped the description of a link")
            }
            "resource" if lacks(&block["resource"]["text"]) => Some("dropped an embedded resource"),
            _ => None,
        };
        changes.extend(lost.map(str::to_owned));
    }
    changes
}
