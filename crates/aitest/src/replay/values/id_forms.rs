//! Ties an id to its source where it is written otherwise, or first stood in a set with others.

use super::bindings::{Binding, Bindings, Kind, uuid_tail};
use crate::support::text::regex;

/// `id` as `form` writes a UUID: in its case, with or without dashes, or just its end.
fn written_like(form: &str, id: &str) -> Option<String> {
    let id = uuid::Uuid::try_parse(id).ok()?;
    let whole =
        if form.len() == 36 { id.hyphenated().to_string() } else { id.simple().to_string() };
    let written = &whole[whole.len().checked_sub(form.len())?..];
    Some(if form.bytes().any(|byte| byte.is_ascii_uppercase()) {
        written.to_uppercase()
    } else {
        written.into()
    })
}

impl Bindings {
    /// Binds each id in `text` that is about to be used, and is known in another form or as one of a set.
    pub(crate) fn settle_ids_in(&mut self, text: &str) {
        if self.all.is_empty() || text.len() < 12 {
            return;
        }
        for id in regex!("(?i-u)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]{12,}")
            .find_iter(text)
        {
            self.settle(id.as_str());
            self.bind_other_form(id.as_str());
        }
    }

    pub(super) fn bind_other_form(&mut self, old: &str) {
        let first = uuid_tail(old)
            .and_then(|tail| Some(self.all.get(*self.by_tail.get(&tail)?)?.old.clone()));
        let Some(first) = first.filter(|first| {
            self.of_old(old).next().is_none() && written_like(old, first).as_deref() == Some(old)
        }) else {
            return;
        };
        self.settle(&first);
        let Some(known) = self.of_old(&first).next().cloned() else { return };
        if let Some(new) = written_like(old, &known.new) {
            self.add_like(&known, old, &new, known.kind);
        }
    }

    fn add_like(&mut self, known: &Binding, old: &str, new: &str, kind: Kind) {
        self.add(old, new, kind, known.origin.clone());
        if let Some(added) = self.all.last_mut().filter(|added| added.old == old) {
            added.name = known.name.clone();
        }
    }

    /// Makes a set of the bindings at these places, whose items were alike but for them.
    pub(super) fn make_set(&mut self, places: &[usize]) {
        for place in places.iter().filter(|_| places.len() > 1) {
            self.all[*place].kind = Kind::OneOf(places[0]);
        }
    }

    /// The sets that `old` is in, if nothing has told it from the others yet.
    pub(super) fn sets_of(&self, old: &str) -> Option<Vec<Kind>> {
        let sets = self
            .of_old(old)
            .map(|binding| matches!(binding.kind, Kind::OneOf(_)).then_some(binding.kind));
        sets.collect::<Option<Vec<_>>>().filter(|sets| !sets.is_empty())
    }

    /// Gives one of a set any counterpart that is still free.
    fn settle(&mut self, old: &str) {
        let Some(known) = self.sets_of(old).and(self.of_old(old).next()).cloned() else { return };
        let is_free =
            |new: &&String| self.of_new(new).all(|other| matches!(other.kind, Kind::OneOf(_)));
        let others =
            self.all.iter().filter(|other| other.kind == known.kind).map(|other| &other.new);
        if let Some(new) = std::iter::once(&known.new).chain(others).find(is_free).cloned() {
            self.add_like(&known, old, &new, Kind::Id);
        }
    }

    pub(crate) fn settle_all(&mut self) {
        for place in 0..self.all.len() {
            self.settle(&self.all[place].old.clone());
        }
    }

    /// Each value that is now another: the old one, and the new.
    pub(crate) fn changed(&self) -> impl Iterator<Item = (&str, &str)> {
        let settled = self.all.iter().filter(|binding| !matches!(binding.kind, Kind::OneOf(_)));
        settled
            .filter(|binding| binding.old != binding.new)
            .map(|binding| (&*binding.old, &*binding.new))
    }
}
