//! Says where a value differs and why it may, and finds the `volatile` or `unordered` that would excuse it.

use super::bindings::{Bindings, Kind, is_small_number};
use super::context::{Cause, Mismatch};
use super::field::{Field, creates};
use super::patterns::{self, is_day, word_at};
use super::rules::Rules;
use crate::record::EMPTY_DATA;
use crate::support::json_path::{Location, Segment};
use crate::support::text::regex;

const MOST_PATHS: usize = 30;
const MOST_PATTERNS: usize = 4;
const STATE: &str = "This looks like state that outlived the recording. Have the server start empty, \
    for example by keeping its data under ${AITEST_WORKSPACE}, or give it replay=\"recorded\".";

/// What to add to a test's rules.
#[derive(Clone, Default)]
pub(crate) struct Advice {
    pub(crate) volatile: Vec<String>,
    pub(crate) unordered: Vec<String>,
}

impl Advice {
    /// Rules under which `compare` finds no mismatch, if there are any. Each is tried before it is kept.
    pub(crate) fn find(
        rules: &Rules,
        mut compare: impl FnMut(&Rules) -> Vec<Mismatch>,
    ) -> Option<Self> {
        let (mut advice, mut left) = (Self::default(), compare(rules));
        while let Some(first) = left.first() {
            let patterns = advice.volatile.iter().filter(|entry| !entry.starts_with('$')).count();
            if advice.volatile.len() + advice.unordered.len() >= MOST_PATHS
                || patterns > MOST_PATTERNS
            {
                return None;
            }
            (advice, left) = first.remedies().into_iter().find_map(|(is_order, entry)| {
                let mut more = advice.clone();
                let entries = if is_order { &mut more.unordered } else { &mut more.volatile };
                (!entries.contains(&entry)).then(|| entries.push(entry))?;
                let then = compare(&rules.and(&more.volatile, &more.unordered).ok()?);
                let has_moved_on = !is_order && then.first().is_none_or(|next| !next.is_at(first));
                (then.len() < left.len() || has_moved_on).then_some((more, then))
            })?;
        }
        Some(advice)
    }
}

fn date_in(word: &str) -> Option<jiff::civil::Date> {
    regex!("[0-9]{4}-[0-9]{2}-[0-9]{2}").find(word)?.as_str().parse().ok()
}

impl Mismatch {
    fn is_at(&self, other: &Self) -> bool {
        self.location == other.location
            && match (&self.cause, &other.cause) {
                (Cause::Text { recorded, at, .. }, Cause::Text { at: earlier, .. }) => {
                    at.0 <= earlier.0
                        || recorded
                            .get(earlier.0..at.0)
                            .is_some_and(|between| !between.contains([' ', '\n']))
                }
                _ => true,
            }
    }

    /// Each with whether it is for `unordered`.
    fn remedies(&self) -> Vec<(bool, String)> {
        let segments = &self.location.0;
        let lists =
            (0..segments.len()).rev().filter(|depth| matches!(segments[*depth], Segment::Index(_)));
        let mut remedies: Vec<_> = lists
            .map(|depth| (true, Location(segments[..depth].to_vec()).as_general_path()))
            .collect();
        let (own, has_key) =
            (self.location.as_general_path(), self.location.keys().next().is_some());
        let (recorded, live, at) = match &self.cause {
            Cause::Text { recorded, live, at } => (recorded, live, *at),
            Cause::Key { recorded, live } => {
                let same =
                    recorded.bytes().zip(live.bytes()).take_while(|(old, new)| old == new).count();
                let at = recorded.floor_char_boundary(same);
                let patterns = patterns::for_difference(recorded, live, (at, at));
                return patterns.into_iter().map(|pattern| (false, pattern)).collect();
            }
            other => {
                remedies
                    .extend((has_key && matches!(other, Cause::Scalar)).then_some((false, own)));
                return remedies;
            }
        };
        if recorded.trim().contains('\n') {
            remedies.push((true, own.clone()));
        }
        let is_prose = recorded.split_whitespace().nth(1).is_some()
            && date_in(recorded.get(..10).unwrap_or_default()).is_none();
        if is_prose || !has_key {
            remedies.extend(
                patterns::for_difference(recorded, live, at)
                    .into_iter()
                    .map(|pattern| (false, pattern)),
            );
        }
        // A path would hide all of a long text.
        if has_key && !recorded.trim().contains('\n') && recorded.split_whitespace().count() <= 8 {
            remedies.push((false, own));
        }
        remedies
    }

    /// Such as `$.items[0].id` or `line 2, column 7`.
    pub(crate) fn place(&self) -> Option<String> {
        let path = (!self.location.0.is_empty()).then(|| self.location.to_string());
        let Cause::Text { recorded, live, at } = &self.cause else { return path };
        let before = word_at(live, at.1).0;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let in_text = format!("line {}, column {column}", before.matches('\n').count() + 1);
        Some(match path {
            Some(path) if recorded.trim().contains('\n') => format!("{path}, {in_text}"),
            Some(path) => path,
            None => in_text,
        })
    }

    /// Why no rule should excuse it, if it is an id or a value that the tool was given.
    pub(crate) fn objection(&self, bindings: &Bindings, arguments: &str) -> Option<String> {
        let (recorded, at) = match &self.cause {
            Cause::Identity(explanation) => return Some(explanation.clone()),
            Cause::Text { live, .. } if live == EMPTY_DATA => {
                return Some("It is now empty.".into());
            }
            Cause::Text { recorded, at, .. } => (recorded, at.0),
            _ => return None,
        };
        let old = word_at(recorded, at).1;
        let is_argument =
            |key| [",", "}"].iter().any(|end| arguments.contains(&format!("\"{key}\":{old}{end}")));
        let is_supplied = match is_small_number(old) && date_in(old).is_none() {
            true => self.location.keys().next().is_some_and(is_argument),
            false => {
                bindings.of_old(old).any(|binding| binding.kind == Kind::Data)
                    || bindings.is_in_prompt(old)
                    || Bindings::stands_in(arguments, old)
            }
        };
        (is_supplied && !old.is_empty())
            .then(|| "The prompt or the model supplied the recorded value, so it is data and has to match.".into())
    }

    /// A likely cause that lies outside the test.
    pub(crate) fn suspicion(&self, tool: &str) -> Option<&'static str> {
        let (recorded, live, at) = match &self.cause {
            Cause::Length { recorded, live } => {
                return (live > recorded || (*live == 0 && creates(tool))).then_some(STATE);
            }
            Cause::Text { recorded, live, at } => (recorded, live, at),
            _ => return None,
        };
        let ((before, old, _), new) = (word_at(recorded, at.0), word_at(live, at.1).1);
        let number =
            |word: &str| regex!("^[^0-9]*([0-9]{1,9})$").captures(word)?[1].parse::<u32>().ok();
        let has_counted_on = number(old).zip(number(new)).is_some_and(|(old, new)| new > old)
            && Field::in_json(tool, &self.location).after(before).is_id();
        let exists = regex!("(?i)already (exists|taken|in use)|duplicate|unique constraint");
        let has_more_lines =
            at.0 == recorded.len() && live.lines().count() > recorded.lines().count();
        let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
        let is_near = |date: jiff::civil::Date| date.duration_since(today).as_hours().abs() <= 24;
        match date_in(old).zip(date_in(new)).filter(|(old, new)| old != new) {
            Some((_, new)) if is_near(new) => {
                Some("The new value is today's date, so this depends on the day of the run.")
            }
            Some((old, new)) if new > old => {
                Some("The new date is a later one. It may be worked out from today's date.")
            }
            _ if is_day(old) && is_day(new) => {
                Some("It is a day of the week, so this depends on today's date.")
            }
            _ if has_counted_on
                || has_more_lines
                || (exists.is_match(live) && !exists.is_match(recorded)) =>
            {
                Some(STATE)
            }
            _ => None,
        }
    }
}
