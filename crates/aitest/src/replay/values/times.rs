//! Finds timestamps in text, and tells whether one was read from the clock during a test command.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::support::text::regex;

const MONTHS: &str = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";

/// The time from the start of a test command to a result.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Period {
    from: Timestamp,
    to: Timestamp,
    /// Of the machine's zone, for times that name none. `None` is this machine's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    utc_offset_seconds: Option<i32>,
}

impl Period {
    pub(crate) fn since(start: Timestamp) -> Self {
        let whole = |time: Timestamp| Timestamp::from_second(time.as_second()).unwrap_or(time);
        Self { from: whole(start), to: whole(Timestamp::now()), utc_offset_seconds: None }
    }

    /// The first of `periods` for each time in `text` that lies in one, as they are stored.
    pub(crate) fn needed_for(text: &str, periods: &[Self]) -> Vec<Self> {
        let first = |(_, time): &(_, Time)| periods.iter().position(|period| period.holds(time));
        let needed: BTreeSet<usize> = find(text).iter().filter_map(first).collect();
        let stored = |period: &Self| Self {
            utc_offset_seconds: Some(period.offset().seconds()),
            ..period.clone()
        };
        needed.into_iter().map(|place| stored(&periods[place])).collect()
    }

    fn offset(&self) -> Offset {
        let stored = self.utc_offset_seconds.and_then(|seconds| Offset::from_seconds(seconds).ok());
        stored.unwrap_or_else(|| TimeZone::system().to_offset(self.to))
    }

    pub(super) fn holds(&self, time: &Time) -> bool {
        // A time is cut to its last unit, or rounded.
        let first = self.from.as_second() - self.from.as_second() % time.unit.as_secs();
        let holds_at = |offset: Offset| {
            let instant = offset.to_timestamp(time.civil);
            instant.is_ok_and(|at| (first..=self.to.as_second() + 1).contains(&at.as_second()))
        };
        match time.offset {
            Some(offset) => holds_at(offset),
            None => holds_at(Offset::UTC) || holds_at(self.offset()),
        }
    }
}

pub(super) struct Time {
    civil: DateTime,
    offset: Option<Offset>,
    unit: SignedDuration,
    /// Equal for two times that are written alike, in the same zone.
    pub(super) format: String,
}

static FORMATS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let clock = r"(?<hour>\d\d?)[:-](?<minute>\d\d)(?:[:-](?<second>\d\d)(?:[.,]\d+)?)?(?:[ \u202f]?(?<half>[AP]M))?";
    let zone = r"(?<zone> ?(?:(?:GMT|UTC)?[+-]\d\d(?::?\d\d)?|Z|GMT|UTC))?";
    let (year, day) = (r"(?<year>\d{4})", r"(?<day>\d\d?)");
    let month = format!("(?<month>{MONTHS})[a-z]*");
    let weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?";
    [
        format!(r"{year}[-/](?<month>\d\d)[-/]{day}[T _]{clock}{zone}"),
        format!(r"{year}(?<month>\d\d)(?<day>\d\d)[T_-]?(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)(?<zone>Z)?"),
        format!(r"(?<month>\d\d?)/{day}/{year},? {clock}{zone}"),
        format!(r"{day}[./](?<month>\d\d?)[./]{year},? {clock}{zone}"),
        format!("{weekday}{day} {month} {year}(?:,| at)? {clock}{zone}"),
        format!("{weekday}{month} +{day},? {year}(?:,| at)? {clock}{zone}"),
        format!("{weekday}{month} +{day} {clock}(?: [A-Z]{{3,4}})? {year}{zone}"),
    ]
    .iter()
    .map(|format| Regex::new(&format.replace(r"\d", "[0-9]")).expect("a valid literal"))
    .collect()
});

/// Every reading of the text. They may overlap: 1/2/2026 has two.
pub(super) fn find(text: &str) -> Vec<(Range<usize>, Time)> {
    let mut times = Vec::new();
    if regex!("[0-9][:-][0-9]{2}|[0-9]{6}").is_match(text) && regex!("20[0-9]{2}").is_match(text) {
        let found = FORMATS.iter().flat_map(|format| format.captures_iter(text));
        times.extend(found.filter_map(|found| Some((found.get_match().range(), read(&found)?))));
    }
    let numbers = regex!(r"([0-9]{10,})(?:\.[0-9]+)?").captures_iter(text);
    times.extend(numbers.filter_map(|found| Some((found.get_match().range(), epoch(&found[1])?))));
    let is_digit = |at: Option<usize>| {
        at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_digit)
    };
    times.retain(|(span, _)| !is_digit(span.start.checked_sub(1)) && !is_digit(Some(span.end)));
    times
}

/// Seconds, milliseconds, microseconds or nanoseconds.
fn epoch(digits: &str) -> Option<Time> {
    let seconds = digits[..10].parse().ok().filter(|_| [10, 13, 16, 19].contains(&digits.len()))?;
    Some(Time {
        civil: Offset::UTC.to_datetime(Timestamp::from_second(seconds).ok()?),
        offset: Some(Offset::UTC),
        unit: SignedDuration::from_secs(1),
        format: digits.len().to_string(),
    })
}

fn read(found: &Captures) -> Option<Time> {
    let part = |name| found.name(name).map(|part| part.as_str());
    let number = |name| part(name)?.parse::<i8>().ok();
    let named = || Some(MONTHS.split('|').position(|name| Some(name) == part("month"))? as i8 + 1);
    let hour = match part("half") {
        Some(half) => number("hour")? % 12 + if half == "PM" { 12 } else { 0 },
        None => number("hour")?,
    };
    let (year, month) = (part("year")?.parse().ok()?, number("month").or_else(named)?);
    let second = number("second");
    let civil =
        DateTime::new(year, month, number("day")?, hour, number("minute")?, second.unwrap_or(0), 0);
    let zone = part("zone").unwrap_or_default();
    let written = &found[0][..found[0].len() - zone.len()];
    // Some languages trim the zeros of a fraction, so its length is no part of the format.
    let parts = regex!(" *(?:[0-9]+|[A-Z][a-z]{2,}|[AP]M)");
    Some(Time {
        civil: civil.ok()?,
        offset: if zone.is_empty() { None } else { Some(offset(zone)?) },
        unit: SignedDuration::from_secs(if second.is_some() { 1 } else { 60 }),
        format: format!("{}{zone}", parts.replace_all(written, "0")),
    })
}

fn offset(zone: &str) -> Option<Offset> {
    let Some(found) = regex!("([+-])([0-9]{2}):?([0-9]{2})?").captures(zone) else {
        return Some(Offset::UTC);
    };
    let minutes: i32 = found.get(3).map_or(Ok(0), |part| part.as_str().parse()).ok()?;
    let seconds = found[2].parse::<i32>().ok()? * 3600 + minutes * 60;
    Offset::from_seconds(if &found[1] == "-" { -seconds } else { seconds }).ok()
}
