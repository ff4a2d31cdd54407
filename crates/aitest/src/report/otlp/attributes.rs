//! The attributes of a span, an event or a resource.

use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, any_value};
use serde_json::Value;

use crate::support::{json, limits, secrets, text};

/// Those of the object's fields that are not null.
pub(super) fn of(fields: Value) -> Vec<KeyValue> {
    let known = json::into_object(fields).into_iter().filter(|(_, value)| !value.is_null());
    known
        .map(|(key, value)| KeyValue { key, value: Some(any(&value)), ..KeyValue::default() })
        .collect()
}

fn any(value: &Value) -> AnyValue {
    let value = match value {
        Value::Bool(flag) => any_value::Value::BoolValue(*flag),
        Value::Number(number) => number.as_i64().map_or_else(
            || any_value::Value::DoubleValue(number.as_f64().unwrap_or_default()),
            any_value::Value::IntValue,
        ),
        Value::Array(items) => {
            any_value::Value::ArrayValue(ArrayValue { values: items.iter().map(any).collect() })
        }
        other => any_value::Value::StringValue(secrets::scrub(&json::plain(other)).into_owned()),
    };
    AnyValue { value: Some(value) }
}

/// Scrubbed first, since a secret that is cut in half is no longer recognised.
pub(super) fn bounded(words: &str) -> std::borrow::Cow<'_, str> {
    text::cut(&secrets::scrub(words), limits::TRACE_TEXT_CHARS).into_owned().into()
}

/// A structure as JSON text, which is how spans carry one. Its strings are cut, so that it stays JSON.
pub(super) fn as_json(mut value: Value) -> Value {
    json::map_strings(&mut value, &bounded);
    json::write(&value).into()
}
