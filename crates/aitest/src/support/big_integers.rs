//! Carries integers past 64 bits exactly, where a `Value` would round them to floats.
//!
//! In a `Value` such an integer is a marked string: [`mark`] makes it of JSON that comes in, and [`unmark`]
//! undoes that in text that goes out. serde_json's `arbitrary_precision` cannot serve, since it would
//! break the floats of rmcp's untagged enums, and those of our users' crates.

use std::borrow::Cow;

use regex::Captures;
use serde_json::Value;

use super::pattern::regex;

const MARK: &str = "$aitest:int:";
/// Of -2⁶³ - 1.
const FEWEST_DIGITS: usize = 19;

/// False for nearly all JSON, and much quicker than [`mark`].
pub(crate) fn may_be_in(json: &str) -> bool {
    // A run that long holds one of every so many bytes.
    let bytes = json.as_bytes();
    let run_at = |at: usize| {
        let after =
            bytes[at..].iter().take(FEWEST_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
        let before =
            bytes[..at].iter().rev().take(FEWEST_DIGITS).take_while(|byte| byte.is_ascii_digit());
        after > 0 && after + before.count() >= FEWEST_DIGITS
    };
    (0..bytes.len()).step_by(FEWEST_DIGITS).any(run_at)
}

pub(crate) fn mark(json: &str) -> Cow<'_, str> {
    if !may_be_in(json) {
        return json.into();
    }
    let tokens = regex!(r#"(?s)"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#);
    tokens.replace_all(json, |token: &Captures| match is_big(&token[0]) {
        true => format!("\"{MARK}{}\"", &token[0]),
        false => token[0].to_owned(),
    })
}

/// Also where the JSON is quoted in other JSON, as a call's arguments are.
pub(crate) fn unmark<'t>(text: impl Into<Cow<'t, str>>) -> Cow<'t, str> {
    let text = text.into();
    if !text.contains(MARK) {
        return text;
    }
    let marked = regex!(r#"\\*"\$aitest:int:(-?[0-9]+)\\*"|\$aitest:int:"#);
    marked.replace_all(&text, "$1").into_owned().into()
}

/// The digits of a marked string.
pub(crate) fn digits(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK)
}

/// With floats in place of the marked strings, for what only needs to know that they are numbers.
pub(crate) fn rounded(mut value: Value) -> Value {
    fn round(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(round),
            Value::Object(fields) => fields.values_mut().for_each(round),
            _ => {
                if let Some(float) = digits(value).and_then(|digits| digits.parse::<f64>().ok()) {
                    *value = float.clamp(f64::MIN, f64::MAX).into();
                }
            }
        }
    }
    round(&mut value);
    value
}

/// The text with each big integer written as the float that the first release made of it.
pub(crate) fn as_first_recorded(text: &str) -> Cow<'_, str> {
    if !may_be_in(text) {
        return text.into();
    }
    let numbers = regex!(r"-?[0-9][0-9.]*");
    numbers.replace_all(text, |number: &Captures| match number[0].parse::<f64>() {
        Ok(float) if is_big(&number[0]) => Value::from(float).to_string(),
        _ => number[0].to_owned(),
    })
}

fn is_big(token: &str) -> bool {
    let digits = token.strip_prefix('-').unwrap_or(token);
    digits.len() >= FEWEST_DIGITS
        && !digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && token.parse::<i64>().is_err()
        && token.parse::<u64>().is_err()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::arbitrary::{any_json, for_all};
    use crate::support::json;

    #[test]
    fn any_integer_is_written_as_it_was_read_wherever_it_stands() {
        for_all(512, ("-?[1-9][0-9]{15,40}", " {0,20}", any_json()), |(digits, gap, other)| {
            let read = json::parse(&format!("[{gap}{digits},\"{digits}\",{other}]")).unwrap();
            let written = format!("[{digits},\"{digits}\",{other}]");

            assert_eq!(unmark(read.to_string()), written);
            assert_eq!(unmark(json!(read.to_string()).to_string()), json!(written).to_string());
            assert!(rounded(read)[0].is_number());
        });
    }
}
