//! Values that a prompt took from the test's own calls, which stay made up there.

use std::collections::BTreeMap;

use super::compared;
use super::comparison::Comparison;
use super::format::{Cassette, OwnCall, Track, TrackStep};
use super::values::{Bindings, Kind};
use crate::record::Message;
use crate::support::text::regex;

/// What the tracks' models were asked and what they said, which is where such a value can be used.
fn said_in(tracks: &[Track]) -> String {
    let prompts = tracks.iter().flat_map(|track| {
        [&track.system_prompt, &track.prompt].into_iter().chain(&track.history).cloned()
    });
    let replies = tracks.iter().flat_map(|track| &track.steps).filter_map(|step| match step {
        TrackStep::Model { reply, .. } => Some(Message::Assistant(reply.clone()).in_full()),
        _ => None,
    });
    Vec::from_iter(prompts.chain(replies)).join("\n")
}

/// Those that a cassette has to keep.
pub(super) fn quoted_by(tracks: &[Track], mut calls: Vec<OwnCall>) -> Vec<OwnCall> {
    let said = if calls.is_empty() { String::new() } else { said_in(tracks) };
    calls.retain(|call| {
        let text = call.stored.result.as_text();
        let words = regex!(r"(?i)(id\W{1,4}|number\W{1,4}|#|^)?([[:alpha:]]*[0-9][[:alnum:]]*)");
        // A short number is in many a prompt by chance.
        let is_telling =
            |word: &regex::Captures| word.get(1).is_some() || word[2].len() > 2 || text.len() < 40;
        words
            .captures_iter(&text)
            .filter(is_telling)
            .any(|word| Bindings::stands_in(&said, &word[2]))
    });
    calls
}

impl Comparison<'_> {
    /// Binds what the prompts of `cassette` took from its own calls. Those may otherwise differ freely.
    pub(super) fn bind_own_calls(&mut self, cassette: &Cassette, live: &[OwnCall]) {
        let said = said_in(&cassette.runs);
        for recorded in &cassette.own_calls {
            let is_same = |call: &&OwnCall| {
                (call.number, &call.stored.name) == (recorded.number, &recorded.stored.name)
            };
            let Some(live) = live.iter().find(is_same) else { continue };
            let mut found = Bindings::default();
            Comparison { bindings: &mut found, ..*self }
                .differing(compared::results(&recorded.stored, &live.stored));
            found.settle_all();
            for binding in found.all().iter().filter(|binding| {
                Bindings::stands_in(&said, &binding.old) && !matches!(binding.kind, Kind::OneOf(_))
            }) {
                self.bindings.add(&binding.old, &binding.new, binding.kind, binding.origin.clone());
            }
        }
    }

    /// Binds what the template helpers gave for another recording.
    pub(super) fn bind_template_values(
        &mut self,
        cassette: &Cassette,
        live: &BTreeMap<String, Vec<String>>,
    ) {
        for (helper, values) in live {
            for (old, new) in cassette.values.get(helper).into_iter().flatten().zip(values) {
                self.bindings.add(old, new, Kind::Volatile, Default::default());
            }
        }
    }
}
