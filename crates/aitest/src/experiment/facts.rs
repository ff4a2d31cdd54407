//! Which values a text holds, and which of them are worth a check.

use serde_json::Value;

use crate::record::{Call, ToolInfo};
use crate::support::text::regex;
use crate::support::{json, secrets};
use crate::writer::{WORKSPACE, WrittenCheck};

const NUMBER_WORDS: [&str; 13] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve",
];
const LONGEST_FACT: usize = 60;

/// The strings and numbers in `value`, as text.
pub(super) fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        other => json::children(other).flat_map(leaves).collect(),
    }
}

pub(super) fn as_number(text: &str) -> Option<f64> {
    regex!(r"^[-$€£]*(\d[\d,]*(\.\d+)?)$").captures(text.trim())?[1].replace(',', "").parse().ok()
}

fn has_number(text: &str, number: f64) -> bool {
    let word = NUMBER_WORDS.iter().zip(0..).find(|(_, value)| f64::from(*value) == number);
    let in_digits = |found: regex::Match| {
        [found.as_str()]
            .into_iter()
            .chain(found.as_str().split([',', '.']))
            .any(|digits| as_number(digits) == Some(number))
    };
    regex!(r"\d+(,\d{3})*(\.\d+)?").find_iter(text).any(in_digits)
        || word.is_some_and(|(word, _)| {
            text.split(|c: char| !c.is_alphabetic()).any(|other| other.eq_ignore_ascii_case(word))
        })
}

/// Whether `text` says `value`, in any case, and a number in any form.
pub(super) fn says(text: &str, value: &str) -> bool {
    as_number(value).map_or_else(
        || text.to_lowercase().contains(&value.to_lowercase()),
        |number| has_number(text, number),
    )
}

/// The first value of `call` that neither `known` nor the tool's own choices could have given a model.
pub(super) fn unfounded(call: &Call, tool: &ToolInfo, known: &str) -> Option<String> {
    fn choices(schema: &Value) -> Vec<String> {
        let own = ["enum", "const", "default"]
            .into_iter()
            .filter_map(|keyword| schema.get(keyword))
            .flat_map(leaves);
        own.chain(json::children(schema).flat_map(choices)).collect()
    }
    let (choices, known) = (choices(&tool.input_schema), known.to_lowercase());
    let is_founded = |value: &String| {
        let mut words =
            regex!(r"\p{L}+|\d+").find_iter(value).map(|word| word.as_str().to_lowercase());
        choices.contains(value)
            || says(&known, value)
            || (as_number(value).is_none() && words.all(|word| known.contains(&word)))
    };
    leaves(&call.arguments.clone().into()).into_iter().find(|value| !is_founded(value))
}

/// Whether it could be another in the next run, however alike two runs in one second are.
pub(super) fn may_vary(text: &str) -> bool {
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    text.contains(&today)
        || regex!(r"\d:\d\d:\d\d|\d{9}|\b[0-9a-f]*(\d[a-f]|[a-f]\d)[0-9a-f]{5,}\b").is_match(text)
        || secrets::scrub(text) != text
}

/// A check that the answer states `fact`, unless that is too long to ask for or short enough to guess.
pub(super) fn stated(fact: &str) -> Option<WrittenCheck> {
    let fact = fact.trim();
    if let Some(number) = as_number(fact) {
        let digits = number.to_string();
        let (whole, fraction) = digits
            .split_once('.')
            .map_or((&*digits, r"(\.0+)?".to_owned()), |(whole, fraction)| {
                (whole, format!(r"\.{fraction}0*"))
            });
        let grouped = whole.char_indices().map(|(at, digit)| {
            format!("{}{digit}", if at > 0 && (whole.len() - at) % 3 == 0 { ",?" } else { "" })
        });
        return (digits.len() > 1 && whole.len() < 9).then(|| {
            WrittenCheck::ResponseMatches(format!(r"\b{}{fraction}\b", String::from_iter(grouped)))
        });
    }
    let length = fact.replace(WORKSPACE, "...").chars().count();
    if !(3..=LONGEST_FACT).contains(&length)
        || fact.contains('\n')
        || may_vary(fact)
        || regex!("(?i)^(yes|true|false|none|null|done|success(ful(ly)?)?)$").is_match(fact)
    {
        return None;
    }
    // A model may begin its sentence with it.
    Some(match regex!(r"^[a-z][a-z ]*$").is_match(fact) {
        true => WrittenCheck::ResponseMatches(format!("(?i){fact}")),
        false => WrittenCheck::ResponseContains(fact.into()),
    })
}

/// A name for a test.
pub(super) fn test_name(title: &str) -> String {
    let mut name = crate::writer::names::ascii_snake(&title.replace(WORKSPACE, ""));
    while name.len() > 45
        && let Some(last_word) = name.rfind('_')
    {
        name.truncate(last_word);
    }
    let name = name.strip_prefix("test_").unwrap_or(&name);
    // One word could be a keyword, or a helper's name.
    if name.contains('_') && name.starts_with(char::is_alphabetic) {
        name.into()
    } else {
        format!("handles_{name}")
    }
}
