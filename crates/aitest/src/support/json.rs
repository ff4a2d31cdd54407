//! Lenient JSON parsing, and helpers for `Value`.

use serde::Deserialize;
use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::big_integers;
use super::text::regex;
use crate::Result;

pub(crate) type Object = Map<String, Value>;

/// The 128 levels that outside JSON may have, and room for a report with sub-agents around them.
const STORED_DEPTH: usize = 192;

/// Parses JSON, accepting lone surrogates (from JavaScript) and `NaN` (from Python).
pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    let text = &big_integers::mark(text);
    serde_json::from_str(text).or_else(|error| serde_json::from_str(&mend(text)).or(Err(error)))
}

/// Parses a document of our own, which holds outside JSON some levels down.
pub(crate) fn parse_stored(text: &str) -> serde_json::Result<Value> {
    parse(text).or_else(|error| {
        let mut depth = 0_usize;
        let mut depths = regex!(r#"(?s)"(?:[^"\\]|\\.)*"|[\[\]{}]"#).find_iter(text).map(|token| {
            match token.as_str() {
                "[" | "{" => depth += 1,
                "]" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth
        });
        if depths.any(|depth| depth > STORED_DEPTH) {
            return Err(error);
        }
        let text = big_integers::mark(text);
        let mut reader = serde_json::Deserializer::from_str(&text);
        reader.disable_recursion_limit();
        let value = Value::deserialize(&mut reader)?;
        reader.end().map(|()| value)
    })
}

fn mend(text: &str) -> Cow<'_, str> {
    regex!(r#"(?s)"(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).replace_all(
        text,
        |token: &regex::Captures| {
            if !token[0].starts_with('"') {
                return "null".to_owned();
            }
            let escapes = regex!(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.");
            let mended = escapes.replace_all(&token[0], |escape: &regex::Captures| {
                escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned()
            });
            mended.into_owned()
        },
    )
}

/// Whether parsing failed for the depth of the text.
pub(crate) fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("recursion limit")
}

/// The items of an array, or the values of an object.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).iter().chain(value.as_object().into_iter().flat_map(Object::values))
}

/// Converts to `T`, with an error that names the field.
pub(crate) fn read<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    read_from(value)
}

pub(crate) fn read_from<'de, T: DeserializeOwned>(
    from: impl serde::Deserializer<'de, Error = serde_json::Error>,
) -> Result<T, String> {
    serde_path_to_error::deserialize(from).map_err(|error| match error.path().to_string() {
        path if path == "." => error.inner().to_string(),
        path => format!("{path}: {}", error.inner()),
    })
}

/// Our own types have string keys and no custom failure, so converting them cannot fail.
pub(crate) fn value(of: &impl Serialize) -> Value {
    serde_json::to_value(of).unwrap_or_default()
}

/// The text of a string, and the JSON of anything else.
pub(crate) fn plain(value: &Value) -> String {
    big_integers::unmark(value.as_str().map_or_else(|| value.to_string(), str::to_owned)).into()
}

/// The JSON of a value, for anyone outside the engine.
pub(crate) fn write(value: &impl Serialize) -> String {
    big_integers::unmark(serde_json::to_string(value).unwrap_or_default()).into()
}

/// The same, with line breaks and indents.
pub(crate) fn write_pretty(value: &impl Serialize) -> String {
    big_integers::unmark(serde_json::to_string_pretty(value).unwrap_or_default()).into()
}

/// The string's text; empty for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The object's fields; none for any other value.
pub(crate) fn into_object(value: Value) -> Object {
    if let Value::Object(fields) = value { fields } else { Object::new() }
}

/// The array's items; none for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Rewrites every string, keys included.
pub(crate) fn map_strings(value: &mut Value, change: &impl Fn(&str) -> Cow<'_, str>) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(changed) = change(text) {
                *text = changed;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, change)),
        Value::Object(fields) => {
            if fields.keys().any(|key| change(key) != *key) {
                let renamed = std::mem::take(fields).into_iter();
                *fields = renamed.map(|(key, item)| (change(&key).into_owned(), item)).collect();
            }
            for item in fields.values_mut() {
                map_strings(item, change);
            }
        }
        _ => {}
    }
}

/// Lays `extra` over `base`: objects merge, and `null` removes a key.
pub(crate) fn merge(base: &mut Value, extra: &Object) {
    let Some(fields) = base.as_object_mut() else { return };
    for (key, value) in extra {
        match (fields.get_mut(key), value) {
            (_, Value::Null) => drop(fields.shift_remove(key)),
            (Some(inner @ Value::Object(_)), Value::Object(extra)) => merge(inner, extra),
            _ => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}

/// `base` with these fields laid over it.
pub(crate) fn with(base: &Value, fields: Value) -> Value {
    let mut changed = base.clone();
    if let (Value::Object(changed), Value::Object(fields)) = (&mut changed, fields) {
        changed.extend(fields);
    }
    changed
}

/// The object without its `null` fields.
pub(crate) fn compact(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Equality in which `5` and `5.0` are the same number.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        (Value::Number(float), big @ Value::String(_))
        | (big @ Value::String(_), Value::Number(float)) => {
            let whole =
                |digits| float.as_f64().is_some_and(|float| format!("{float:.0}") == digits);
            float.is_f64() && big_integers::digits(big).is_some_and(whole)
        }
        _ => a == b,
    }
}

/// Writes `5.0` as `5`, as JavaScript and `jq` do.
pub(crate) fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        _ => {
            if let Some(whole) =
                value.as_f64().filter(|n| value.is_f64() && n.fract() == 0.0 && n.abs() < 9e15)
            {
                *value = (whole as i64).into();
            }
        }
    }
}

/// Sixteen hexadecimal digits of the SHA-256 of `bytes`.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    let start =
        Sha256::digest(bytes)[..8].iter().fold(0, |start, byte| start << 8 | u64::from(*byte));
    format!("{start:016x}")
}

/// JSON text with every non-ASCII character escaped, which survives any transport and any terminal.
pub(crate) fn ascii(json: String) -> String {
    if json.is_ascii() {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::arbitrary::{any_json, for_all};

    #[test]
    fn half_an_emoji_is_replaced_and_a_whole_one_kept() {
        let parsed = parse(r#"["a\ud83d", "\ud83d\ude00", "\\ud83d", "\ude00b"]"#).unwrap();
        assert_eq!(parsed, json!(["a\u{fffd}", "😀", "\\ud83d", "\u{fffd}b"]));
    }

    #[test]
    fn nan_becomes_null_outside_strings_only() {
        assert_eq!(parse(r#"[NaN, -Infinity, "NaN"]"#).unwrap(), json!([null, null, "NaN"]));
    }

    #[test]
    fn ascii_json_reads_back_the_same() {
        let value = json!({"ü": "😀 \u{2028}"});
        assert!(ascii(value.to_string()).is_ascii());
        assert_eq!(parse(&ascii(value.to_string())).unwrap(), value);
    }

    #[test]
    fn mending_reads_escapes_as_lossy_utf16_does_and_changes_nothing_else() {
        let unit = proptest::sample::select(vec![0x5c_u16, 0x75, 0x22, 0xe9, 0xd83d, 0xde00]);
        for_all(256, (proptest::collection::vec(unit, 0..6), any_json()), |(units, other)| {
            let escaped = units.iter().map(|unit| match *unit {
                0x5c => r"\\".to_owned(),
                0x75 => "ud83d".to_owned(),
                0x22 => r#"\""#.to_owned(),
                unit => format!("\\u{unit:04x}"),
            });
            let (escaped, valid) = (escaped.collect::<String>(), ascii(other.to_string()));
            let meant = String::from_utf16_lossy(&units).replace('u', "ud83d");
            let parsed = parse(&format!("[\"{escaped}\", NaN, {valid}, {other}]")).unwrap();
            assert_eq!(parsed, json!([meant, null, other, other]));
        });
    }
}
