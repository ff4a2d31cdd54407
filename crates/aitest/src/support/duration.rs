//! Durations as users write and read them.

use serde::Deserialize;
use std::time::Duration;

use serde::Deserializer;
use serde_json::Value;

use crate::Result;

/// Longer waits would overflow the clock arithmetic, and mean "for ever" anyway.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) fn bounded(duration: Duration) -> Duration {
    duration.min(LONGEST)
}

/// Seconds as a number, or text such as `2s`, `500ms` or `1m30s`.
pub(crate) fn parse(value: &Value) -> Result<Duration, String> {
    let seconds = match value {
        Value::String(text) => text.trim().parse().ok().or_else(|| {
            text.trim().parse::<jiff::SignedDuration>().ok().map(|span| span.as_secs_f64())
        }),
        other => other.as_f64(),
    };
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).map(bounded).ok_or_else(
        || format!("{value} is not a duration; give seconds, or text such as \"2s\" or \"500ms\""),
    )
}

#[cfg(feature = "bridge")]
pub(crate) fn optional<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let value = Option::<Value>::deserialize(from)?;
    value.as_ref().map(parse).transpose().map_err(serde::de::Error::custom)
}

#[cfg(feature = "bridge")]
pub(crate) fn required<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    parse(&Value::deserialize(from)?).map_err(serde::de::Error::custom)
}

/// Seconds, or text such as `2s`.
#[cfg(test)]
#[derive(schemars::JsonSchema)]
#[serde(untagged, rename = "Duration")]
#[expect(dead_code, reason = "it only gives the schema")]
pub(crate) enum Written {
    Seconds(f64),
    Text(String),
}

pub(crate) fn optional_ms<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Duration>, D::Error> {
    let Some(ms) = Option::<f64>::deserialize(from)? else { return Ok(None) };
    match Duration::try_from_secs_f64(ms / 1000.0) {
        Ok(duration) if !duration.is_zero() => Ok(Some(bounded(duration))),
        _ => {
            Err(serde::de::Error::custom(format!("{ms} is not a positive number of milliseconds")))
        }
    }
}

pub(crate) fn to_ms(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

pub(crate) fn from_ms(ms: f64) -> Duration {
    Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default()
}

pub(crate) fn show(duration: Duration) -> String {
    match duration.as_millis() {
        ms @ 0..1000 => format!("{ms} ms"),
        ms if ms % 1000 == 0 => format!("{} s", ms / 1000),
        _ => format!("{:.1} s", duration.as_secs_f64()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::arbitrary::for_all;

    #[test]
    fn every_spelling_of_a_duration_reads_the_same() {
        for_all(256, 1..100_000_000_u64, |ms| {
            let seconds = ms as f64 / 1000.0;
            let spellings = [
                json!(seconds),
                json!(format!(" {seconds} ")),
                json!(format!("{ms}ms")),
                json!(format!("{}m{}s{}ms", ms / 60_000, ms / 1000 % 60, ms % 1000)),
            ];
            for spelling in spellings {
                assert_eq!(parse(&spelling), Ok(Duration::from_millis(ms)), "{spelling}");
            }
            assert!(parse(&json!(format!("-{ms}ms"))).is_err());
        });
    }

    #[test]
    fn a_duration_that_is_shown_reads_back_to_a_tenth_of_a_second() {
        for_all(256, 0..5_000_u64, |ms| {
            let duration = Duration::from_millis(ms);
            let read = parse(&json!(show(duration))).unwrap();
            assert!(read.abs_diff(duration) <= Duration::from_millis(50));
        });
    }
}
