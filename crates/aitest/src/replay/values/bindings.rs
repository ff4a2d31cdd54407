//! What each made-up value of a recording has become in this run, and where it came from.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::field::Field;
use super::rules::{MASK, without_overlaps};
use crate::support::text::regex;

/// So many characters of a long id are not there by chance, if they have a letter and a digit.
const SHORTEST_PREFIX: usize = 4;
const LONG_ID: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It stands for one thing, so it has one counterpart, and two of them never share one.
    Id,
    /// One of the ids that an unordered list held and that nothing has told apart yet. Holds the set's number.
    OneOf(usize),
    Time,
    Folder,
    /// Named in `volatile`, and not known to be an id.
    Volatile,
    /// An id or a time that the prompt or the model supplied.
    Data,
}

#[derive(Clone)]
pub(crate) struct Binding {
    pub(crate) old: String,
    pub(crate) new: String,
    pub(crate) kind: Kind,
    pub(crate) origin: Field,
    /// What a snapshot has in its place.
    pub(super) name: Option<String>,
}

impl Binding {
    pub(super) fn replacement(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.new)
    }
}

#[derive(Default)]
pub(crate) struct Bindings {
    pub(super) all: Vec<Binding>,
    by_old: HashMap<String, Vec<usize>>,
    by_new: HashMap<String, Vec<usize>>,
    /// By the first word of an old value: where that word starts in it, and its length.
    extents: HashMap<String, BTreeSet<(usize, usize)>>,
    by_prefix: HashMap<String, Vec<usize>>,
    /// By the last 12 digits of a UUID, in lower case.
    pub(super) by_tail: HashMap<String, usize>,
    /// For a snapshot: how many folders of each name there have been.
    folders: HashMap<String, usize>,
    /// Numbers that results and arguments have held as plain data.
    pub(super) plain_numbers: HashSet<String>,
    /// Each as recorded and as it is now.
    prompts: Vec<(String, String)>,
    /// Whether a value is rebound wherever it stands, as cassettes of the first release expect.
    pub(crate) by_looks: bool,
}

/// Whether two things can have this value by chance.
pub(super) fn is_small_number(value: &str) -> bool {
    value.len() < 10 && value.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte))
}

pub(super) fn looks_like_time(value: &str) -> bool {
    regex!(r"[0-9]:[0-9]{2}|^[0-9]{4}-[0-9]{2}-[0-9]{2}|^[12][0-9]{9}([0-9]{3})*(\.[0-9]+)?$")
        .is_match(value)
}

/// The last 12 digits of a UUID in any form, or of such digits alone, in lower case.
pub(super) fn uuid_tail(text: &str) -> Option<String> {
    let is_uuid = matches!(text.len(), 12 | 32 | 36)
        && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid.then(|| text[text.len() - 12..].to_ascii_lowercase())
}

fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words =
        text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

impl Bindings {
    pub(crate) fn by_looks() -> Self {
        Self { by_looks: true, ..Self::default() }
    }

    pub(crate) fn all(&self) -> &[Binding] {
        &self.all
    }

    pub(crate) fn add(&mut self, old: &str, new: &str, kind: Kind, origin: Field) {
        let is_known = self.of_old(old).next().is_some_and(|last| {
            last.new == new && last.origin == origin && !matches!(last.kind, Kind::OneOf(_))
        });
        let Some((start, word)) = words(old).next().filter(|_| !is_known) else { return };
        let place = self.all.len();
        self.extents.entry(word.into()).or_default().insert((start, old.len()));
        if let Some(prefix) = old.get(..SHORTEST_PREFIX).filter(|_| old.len() >= LONG_ID)
            && matches!(kind, Kind::Id | Kind::Volatile)
            && !looks_like_time(old)
        {
            self.by_prefix.entry(prefix.into()).or_default().push(place);
        }
        if let Some(tail) =
            uuid_tail(old).filter(|_| old.len() > LONG_ID && self.of_old(old).next().is_none())
        {
            let is_taken = self
                .by_tail
                .get(&tail)
                .and_then(|first| self.all.get(*first))
                .is_some_and(|first| uuid_tail(&first.old).as_ref() == Some(&tail));
            if !is_taken {
                self.by_tail.insert(tail, place);
            }
        }
        self.by_old.entry(old.into()).or_default().push(place);
        self.by_new.entry(new.into()).or_default().push(place);
        self.all.push(Binding { old: old.into(), new: new.into(), kind, origin, name: None });
    }

    /// Forgets all but the first `length`.
    pub(crate) fn truncate(&mut self, length: usize) {
        for Binding { old, new, .. } in self.all.drain(length..) {
            self.by_old.get_mut(&old).and_then(Vec::pop);
            self.by_new.get_mut(&new).and_then(Vec::pop);
        }
    }

    /// Names the values that were bound since the last call after `source`.
    pub(crate) fn name_new_values(&mut self, source: &str) {
        let (unnamed, mut ids) =
            (self.all.iter_mut().rev().take_while(|binding| binding.name.is_none()), 0);
        for binding in Vec::from_iter(unnamed).into_iter().rev() {
            let Binding { old, kind, origin, .. } = &*binding;
            binding.name = Some(match kind {
                Kind::Data => old.clone(),
                Kind::Time => "<time>".into(),
                Kind::Folder => {
                    let stem = old.trim_end_matches(|character: char| character.is_ascii_digit());
                    let number = self.folders.entry(stem.into()).or_default();
                    *number += 1;
                    format!("{stem}<{number}>")
                }
                Kind::OneOf(_) => format!("<an id from {source}>"),
                Kind::Volatile if looks_like_time(old) || origin.is_quantity() => MASK.into(),
                Kind::Id | Kind::Volatile => {
                    ids += 1;
                    format!("<id {ids} from {source}>")
                }
            });
        }
    }

    pub(crate) fn add_prompt(&mut self, recorded: &str, live: &str) {
        if !recorded.is_empty() && !self.prompts.iter().any(|(known, _)| known == recorded) {
            self.prompts.push((recorded.into(), live.into()));
        }
    }

    /// Latest first.
    pub(super) fn of_old(&self, old: &str) -> impl Iterator<Item = &Binding> + use<'_> {
        self.by_old.get(old).into_iter().flatten().rev().map(|place| &self.all[*place])
    }

    pub(super) fn of_new(&self, new: &str) -> impl Iterator<Item = &Binding> + use<'_> {
        self.by_new.get(new).into_iter().flatten().rev().map(|place| &self.all[*place])
    }

    /// Whether a prompt or a plain field is another source that the value can have come from.
    pub(super) fn is_also_data(&self, value: &str) -> bool {
        self.plain_numbers.contains(value) || self.is_in_prompt(value)
    }

    pub(super) fn is_in_prompt(&self, value: &str) -> bool {
        self.prompts.iter().any(|(recorded, live)| {
            Self::stands_in(recorded, value) && Self::stands_in(live, value)
        })
    }

    pub(crate) fn stands_in(text: &str, value: &str) -> bool {
        text.match_indices(value).any(|(at, _)| stands_alone(text, &(at..at + value.len())))
    }

    /// The binding that `old` stands for in `field`, which `after` follows in a text.
    pub(super) fn choose(&self, old: &str, field: &Field, after: &str) -> Option<&Binding> {
        if self.by_looks {
            return self.of_old(old).next();
        }
        let candidates = self.of_old(old).take(64);
        let best = candidates
            .min_by_key(|binding| std::cmp::Reverse(field.relation_to(&binding.origin)))?;
        let (is_related, is_data) = (field.relation_to(&best.origin) > 0, self.is_also_data(old));
        if !is_small_number(old) {
            return (is_related || !is_data).then_some(best);
        }
        let counts_things = regex!(r"^ ?(?:[x×%]|\p{Ll}{3,}s)(?:\W|$)").is_match(after);
        let is_quantity = field.is_quantity() || best.origin.is_quantity();
        let fits = if is_related {
            !(is_data && counts_things && !field.is_id())
        } else {
            !is_data && !is_quantity && field.may_refer()
        };
        fits.then_some(best)
    }

    /// A volatile value that the model passes back as an argument is an id.
    pub(super) fn note_passed(&mut self, old: &str, new: &str) {
        for place in self.by_old.get(old).into_iter().flatten() {
            let binding = &mut self.all[*place];
            let is_measure = looks_like_time(old) || binding.origin.is_quantity();
            let is_name = !is_small_number(old) && !old.bytes().any(|byte| byte.is_ascii_digit());
            if binding.kind == Kind::Volatile && binding.new == new && !is_measure && !is_name {
                binding.kind = Kind::Id;
            }
        }
    }

    /// The start of the new id, for the start of an old one.
    pub(super) fn of_prefix(&self, word: &str) -> Option<&str> {
        let has = |is: fn(&u8) -> bool| word.as_bytes().iter().any(is);
        let places = self.by_prefix.get(word.get(..SHORTEST_PREFIX)?).filter(|_| {
            word.len() >= 6 || (has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic))
        })?;
        let binding = places
            .iter()
            .rev()
            .take(64)
            .filter_map(|place| self.all.get(*place))
            .find(|binding| binding.old.len() >= LONG_ID && binding.old.starts_with(word))?;
        binding.name.as_deref().or(binding.new.get(..word.len()))
    }

    /// Where old values, and the starts of long ones, stand in the text as whole words.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let mut spans = Vec::new();
        for (at, word) in words(text) {
            let extents = self.extents.get(word).into_iter().flatten();
            let whole = extents.filter_map(|(offset, length)| {
                let span = at.checked_sub(*offset)?..at - offset + length;
                self.of_old(text.get(span.clone())?).next()?;
                stands_alone(text, &span).then_some(span)
            });
            spans.extend(whole.chain(self.of_prefix(word).map(|_| at..at + word.len())));
        }
        without_overlaps(spans, Clone::clone)
    }
}

/// Whether the span is no part of a longer word, a decimal, a date or a time.
fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let (before, value, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let joins = |edge: Option<char>, outward: &mut dyn Iterator<Item = char>| match outward.next() {
        Some('.') => is_number && outward.next().is_some_and(|next| next.is_ascii_digit()),
        Some('-' | ':') => {
            is_number
                && value.len() <= 2
                && outward.next().is_some_and(|next| next.is_ascii_digit())
        }
        next => [edge, next].iter().all(|side| side.is_some_and(char::is_alphanumeric)),
    };
    !joins(value.chars().next(), &mut before.chars().rev())
        && !joins(value.chars().next_back(), &mut after.chars())
}
