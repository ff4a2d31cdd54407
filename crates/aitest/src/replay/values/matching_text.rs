//! Matches a recorded string or number with today's, and binds the made-up values in it.

use std::collections::HashMap;

use serde_json::Value;

use super::bindings::{Binding, Kind, is_small_number, looks_like_time};
use super::context::{Cause, Matcher, Role, leaf_text};
use super::field::{Field, creates};
use super::made_up::{self, Shape};
use super::spans::{self, Reason};
use crate::support::text::{brief, regex};

/// What stands in today's text where the recorded one has a span.
struct Counterpart<'t> {
    rest: &'t str,
    matched: Option<&'t str>,
    made_up: Option<(&'t str, &'t Shape)>,
}

/// The length of today's value, if it fits. An `Err` explains a wrong id.
type Fit = Result<Option<usize>, String>;

impl Matcher<'_> {
    pub(super) fn leaves(&mut self, recorded_leaf: &Value, live_leaf: &Value) {
        let (recorded, live) = (&*leaf_text(recorded_leaf), &*leaf_text(live_leaf));
        let rules = self.context.rules;
        let matched = rules.spans_in_field(recorded, recorded_leaf, &self.location);
        let spans = spans::of(recorded, matched, self.bindings.find(recorded));
        let (mut from, mut at) = (0, 0);
        if !spans.is_empty() {
            let matched = rules.spans_in_field(live, live_leaf, &self.location).into_iter();
            let matched: HashMap<_, _> = matched.map(|span| (span.start, &live[span])).collect();
            let made_up: HashMap<_, _> =
                made_up::find(live).into_iter().map(|found| (found.span.start, found)).collect();
            let around = self.field();
            for span in spans {
                if !live[at..].starts_with(&recorded[from..span.range.start]) {
                    break;
                }
                (at, from) = (at + span.range.start - from, span.range.start);
                let now = Counterpart {
                    rest: &live[at..],
                    matched: matched.get(&at).copied(),
                    made_up: made_up
                        .get(&at)
                        .map(|found| (&live[found.span.clone()], &found.shape)),
                };
                let (old, after) = (&recorded[span.range.clone()], &recorded[span.range.end..]);
                match self.fit(old, &span.reason, &now, around.after(&recorded[..from]), after) {
                    Ok(Some(length)) => (at, from) = (at + length, span.range.end),
                    Ok(None) => return self.text_differs(recorded, live, (from, at)),
                    Err(explanation) => return self.differs(Cause::Identity(explanation)),
                }
            }
        }
        if recorded[from..] != live[at..] {
            self.text_differs(recorded, live, (from, at));
        }
    }

    fn text_differs(&mut self, recorded: &str, live: &str, (from, at): (usize, usize)) {
        let pairs = recorded[from..].chars().zip(live[at..].chars());
        let same: usize =
            pairs.take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum();
        self.differs(Cause::Text {
            recorded: recorded.into(),
            live: live.into(),
            at: (from + same, at + same),
        });
    }

    fn fit(
        &mut self,
        old: &str,
        reason: &Reason,
        now: &Counterpart,
        field: Field,
        after: &str,
    ) -> Fit {
        if matches!(reason, Reason::MadeUp(Shape::Id(_))) {
            self.bindings.bind_other_form(old);
        }
        let is_new = self.bindings.of_old(old).next().is_none();
        let makes_up_ids = matches!(self.context.role, Role::Result | Role::RepeatedResult);
        let (new, kind) = match (reason, now.matched, now.made_up) {
            (Reason::Pattern, Some(new), _) => {
                return self.bind_volatile(old, new, field).map(|()| Some(new.len()));
            }
            (Reason::MadeUp(Shape::Id(kind)), _, Some((new, Shape::Id(same))))
                if is_new && makes_up_ids && kind == same && !self.is_named_in_prompt(old, new) =>
            {
                self.require_unused(old, new, &field)?;
                (new, Kind::Id)
            }
            (Reason::MadeUp(Shape::Id(_)), _, Some((new, _))) if self.are_of_one_set(old, new) => {
                self.require_unused(old, new, &field)?;
                (new, Kind::Id)
            }
            (Reason::MadeUp(Shape::Folder(name)), _, Some((new, Shape::Folder(same))))
                if is_new && name == same =>
            {
                self.require_unused(old, new, &field)?;
                (new, Kind::Folder)
            }
            (Reason::MadeUp(then), _, Some((new, shape)))
                if self.is_clock_reading(old, then, shape, &field) =>
            {
                (new, Kind::Time)
            }
            (Reason::MadeUp(_), ..) if is_new && !makes_up_ids && now.rest.starts_with(old) => {
                (old, Kind::Data)
            }
            _ => return self.fit_bound(old, now.rest, &field, after),
        };
        self.bindings.add(old, new, kind, field);
        Ok(Some(new.len()))
    }

    /// Whether a prompt gave the start of the recorded id, and today's starts otherwise.
    fn is_named_in_prompt(&self, old: &str, new: &str) -> bool {
        old[..8] != new[..8] && self.bindings.is_in_prompt(&old[..8])
    }

    fn are_of_one_set(&self, old: &str, new: &str) -> bool {
        let sets = self.bindings.sets_of(old).unwrap_or_default();
        self.bindings.of_new(new).any(|binding| sets.contains(&binding.kind))
    }

    fn is_clock_reading(&self, old: &str, then: &Shape, now: &Shape, field: &Field) -> bool {
        // A server may stamp its result in the very second that the prompt names.
        let is_supplied = |binding: &Binding| {
            binding.kind == Kind::Data && (!field.is_clock() || binding.origin.is_clock())
        };
        let format = then.format_within(self.context.recorded_during);
        self.context.role != Role::Said
            && format.is_some()
            && format == now.format_within(self.context.live_during)
            && !self.bindings.of_old(old).any(is_supplied)
    }

    /// For a value that is not made up here, and so has to be what it was bound to.
    fn fit_bound(&self, old: &str, rest: &str, field: &Field, after: &str) -> Fit {
        let (bindings, context) = (&*self.bindings, &self.context);
        let is_repeated = context.role != Role::Result || bindings.by_looks;
        // Only its name can tell that a small number in a result is an id.
        let is_named = |binding: &&Binding| {
            is_repeated || !is_small_number(old) || field.relation_to(&binding.origin) > 0
        };
        let chosen = bindings.choose(old, field, after).filter(is_named);
        let is_echo = context.rebound_arguments.iter().any(|argument| argument == old);
        let id = chosen.filter(|binding| {
            let is_certain =
                !is_small_number(old) || (field.is_id() && field.relation_to(&binding.origin) > 2);
            matches!(binding.kind, Kind::Id | Kind::OneOf(_) | Kind::Folder)
                && is_certain
                && !bindings.by_looks
        });
        let takes_any = (is_repeated && (id.is_none() || is_small_number(old)))
            || (is_echo && field.may_refer() && !field.is_quantity())
            || (chosen.is_some() && id.is_none());
        let any = bindings.of_old(old).filter(|_| takes_any).map(|binding| &*binding.new);
        let unchanged = Some(old).filter(|_| id.is_none() || (is_repeated && is_small_number(old)));
        let fitting = any
            .chain(chosen.map(|binding| &*binding.new))
            .chain(unchanged)
            .chain(bindings.of_prefix(old).filter(|_| chosen.is_none()));
        match (fitting.filter(|value| rest.starts_with(value)).map(str::len).max(), id) {
            (None, Some(id)) if context.role != Role::Said => {
                let found = regex!(r"^[\w-]*").find(rest).map_or("", |word| word.as_str());
                Err(wrong_id(id, found))
            }
            (length, _) => Ok(length),
        }
    }

    /// Binds a value that the user has named in `volatile`.
    pub(super) fn bind_volatile(
        &mut self,
        old: &str,
        new: &str,
        field: Field,
    ) -> Result<(), String> {
        let (role, tool) = (self.context.role, self.context.tool);
        if role == Role::Said || self.bindings.by_looks {
            if !self.bindings.of_old(old).any(|binding| binding.new == new)
                || self.bindings.by_looks
            {
                let is_data = old == new && !self.bindings.by_looks;
                self.bindings.add(
                    old,
                    new,
                    if is_data { Kind::Data } else { Kind::Volatile },
                    field,
                );
            }
            return Ok(());
        }
        let known: Vec<_> =
            self.bindings.of_old(old).filter(|id| is_same_id(id, old, &field)).collect();
        if let Some(id) = known.first() {
            return if known.iter().any(|id| id.new == new) {
                Ok(())
            } else {
                Err(wrong_id(id, new))
            };
        }
        let has_id_form =
            || regex!(r"^[A-Za-z]+[-_#]\w*[0-9]|^[0-9a-f]{8}-[0-9a-f]{4}-").is_match(old);
        let is_made_here = creates(tool) && !field.is_key() && has_id_form();
        let is_id = (field.identifies(tool) || is_made_here) && !looks_like_time(old);
        if is_id {
            self.require_unused(old, new, &field)?;
        }
        self.bindings.add(old, new, if is_id { Kind::Id } else { Kind::Volatile }, field);
        Ok(())
    }

    fn require_unused(&self, old: &str, new: &str, field: &Field) -> Result<(), String> {
        let is_taken = |other: &&Binding| {
            other.old != old
                && (is_same_id(other, new, field)
                    || (matches!(other.kind, Kind::Data | Kind::Folder) && !is_small_number(new)))
        };
        self.bindings.of_new(new).find(is_taken).map_or(Ok(()), |other| {
            Err(format!(
                "The recording has two different ids, {} and {}. Both are now {}.",
                brief(&other.old, 80),
                brief(old, 80),
                brief(new, 80)
            ))
        })
    }
}

/// Whether `value` in `field` is of the same series of ids as the binding. Counters overlap by chance.
fn is_same_id(binding: &Binding, value: &str, field: &Field) -> bool {
    binding.kind == Kind::Id
        && (!is_small_number(value) || (field.is_id() && field.relation_to(&binding.origin) > 2))
}

fn wrong_id(id: &Binding, found: &str) -> String {
    let [old, new, found] = [&*id.old, &id.new, found].map(|value| brief(value, 80));
    format!(
        "This is the wrong id. The recording has {old} here, which in this run is {new}; the tool gave {found:?}."
    )
}
