//! Finds the values that need no pattern: random ids, timestamps and numbered temporary folders.

use std::ops::Range;

use super::rules::without_overlaps;
use super::times::{self, Period, Time};
use crate::support::text::regex;

pub(super) struct Candidate {
    pub(super) span: Range<usize>,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    /// With what two ids of one kind have in common.
    Id(String),
    /// With its name, less the number that pytest gives it.
    Folder(String),
    /// With each way to read it.
    Time(Vec<Time>),
}

impl Shape {
    /// The format of a time that lies in one of the periods.
    pub(super) fn format_within(&self, periods: &[Period]) -> Option<&str> {
        let Self::Time(readings) = self else { return None };
        let is_within = |time: &&Time| periods.iter().any(|period| period.holds(time));
        readings.iter().find(is_within).map(|time| time.format.as_str())
    }
}

/// False for most text, and much quicker than [`find`].
pub(super) fn may_be_in(text: &str) -> bool {
    // A time has a year, and an id a long word with a digit.
    let is_telling = |word: &[u8]| {
        let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
        digits >= 4 || (digits > 0 && word.len() >= 26)
    };
    text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'-').any(is_telling)
        || text.contains("basetemp>")
}

/// In order, and apart.
pub(super) fn find(text: &str) -> Vec<Candidate> {
    if !may_be_in(text) {
        return Vec::new();
    }
    // UUIDs of versions 1, 4, 6 and 7, which are random or time-based, and ULIDs.
    let ids = regex!(
        r"(?i-u)[0-9a-f]{8}-[0-9a-f]{4}-[1467][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}|[0-9a-z]{26,}"
    );
    let ids = ids.find_iter(text).filter_map(|id| {
        Some(Candidate { span: id.range(), shape: Shape::Id(kind_of_id(id.as_str())?) })
    });
    let folders = regex!(r"(?-u)(<aitest:(?:json:)?basetemp>[/\\]+[\w.-]*?)[0-9]+\b");
    let folders = folders.captures_iter(text).map(|found| Candidate {
        span: found.get_match().range(),
        shape: Shape::Folder(found[1].to_owned()),
    });
    let mut all: Vec<Candidate> = ids.chain(folders).collect();
    let mut times = times::find(text);
    times.sort_by_key(|(span, _)| (span.start, span.end));
    for (span, time) in times {
        match all.last_mut() {
            Some(Candidate { span: same, shape: Shape::Time(readings) }) if *same == span => {
                readings.push(time);
            }
            _ => all.push(Candidate { span, shape: Shape::Time(vec![time]) }),
        }
    }
    without_overlaps(all, |candidate| candidate.span.clone())
}

fn kind_of_id(id: &str) -> Option<String> {
    let kind = match id.len() {
        36 if id.contains('-') => &id[14..15],
        32 if regex!("(?i-u)^[0-9a-f]{12}[47][0-9a-f]{3}[89ab][0-9a-f]{15}$").is_match(id) => {
            &id[12..13]
        }
        26 if regex!("^01([0-9A-HJKMNP-TV-Z]+|[0-9a-hjkmnp-tv-z]+)$").is_match(id) => "ulid",
        _ => return None,
    };
    let is_ulid_of_digits = id.len() == 26 && id.bytes().all(|byte| byte.is_ascii_digit());
    let is_upper = id.bytes().any(|byte| byte.is_ascii_uppercase());
    (!is_ulid_of_digits).then(|| format!("{kind} {} {is_upper}", id.len()))
}
