//! Lays a new recording over the old one, so that a diff of the file shows only what has changed.

use similar::{Algorithm, DiffOp};

use super::compared;
use super::comparison::Comparison;
use super::format::{Cassette, Offer, StoredResult, Track, TrackStep};
use super::setup::with_strings;
use super::values::{Bindings, Field, Kind, Location, Role, TestRules, creates};
use crate::record::{Reply, Wording, whole_call};
use crate::support::{json, text};

/// A value that long means the same wherever it stands.
const DISTINCTIVE: usize = 12;

pub(super) struct Overlay<'a> {
    old: &'a Cassette,
    new: &'a Cassette,
    rules: &'a TestRules,
    is_served: &'a dyn Fn(&str) -> bool,
    bindings: Bindings,
    /// For each new track that has an old one: what of that still holds.
    tracks: Vec<Option<Kept<'a>>>,
    has_same_own_calls: bool,
}

struct Kept<'a> {
    old: &'a Track,
    has_same_opening: bool,
    has_same_offer: bool,
    steps: Vec<Option<&'a TrackStep>>,
}

impl<'a> Overlay<'a> {
    pub(super) fn new(
        old: &'a Cassette,
        new: &'a Cassette,
        rules: &'a TestRules,
        is_served: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let mut overlay = Self {
            old,
            new,
            rules,
            is_served,
            bindings: Bindings::default(),
            tracks: Vec::new(),
            has_same_own_calls: false,
        };
        overlay.compare(None, |comparison| {
            comparison.bind_template_values(old, &new.values);
            comparison.bind_own_calls(old, &new.own_calls);
        });
        let names = |cassette: &'a Cassette| {
            cassette.own_calls.iter().map(|call| (call.number, &call.stored.name))
        };
        overlay.has_same_own_calls = names(old).eq(names(new));
        for track in &new.runs {
            let kept = old
                .runs
                .iter()
                .find(|old| old.run == track.run)
                .map(|old| overlay.kept_of(old, track));
            overlay.tracks.push(kept);
        }
        overlay
    }

    fn compare<T>(&mut self, server: Option<&str>, with: impl FnOnce(&mut Comparison) -> T) -> T {
        with(&mut Comparison {
            rules: &server.map_or_else(|| self.rules.all(), |server| self.rules.of_server(server)),
            bindings: &mut self.bindings,
            recorded_during: &self.old.recorded_during,
            live_during: &self.new.recorded_during,
            wording: Wording::CURRENT,
        })
    }

    fn kept_of(&mut self, old: &'a Track, new: &Track) -> Kept<'a> {
        let has_same_opening = self
            .compare(None, |c| c.differing(compared::openings(old, new)).is_empty())
            && old.agent == new.agent;
        self.bindings.add_prompt(&old.system_prompt, &new.system_prompt);
        self.bindings.add_prompt(&old.prompt, &new.prompt);
        let has_same_offer = self.is_same_offer(&old.offer, &new.offer);
        let [old_kinds, new_kinds] = [old, new].map(|track| {
            let name = |step: &TrackStep| {
                if let TrackStep::Tool(stored) = step { stored.name.clone() } else { String::new() }
            };
            track.steps.iter().map(name).collect::<Vec<_>>()
        });
        let mut steps = vec![None; new.steps.len()];
        for change in similar::capture_diff_slices(Algorithm::Myers, &old_kinds, &new_kinds) {
            let DiffOp::Equal { old_index, new_index, len } = change else { continue };
            for (then, now) in old.steps[old_index..][..len].iter().zip(new_index..) {
                steps[now] = self.is_same_step(then, &new.steps[now], new).then_some(then);
            }
        }
        Kept { old, has_same_opening, has_same_offer, steps }
    }

    fn is_same_offer(&mut self, old: &Offer, new: &Offer) -> bool {
        let owners = |offer: &Offer| {
            Vec::from_iter(
                offer.list.tools.iter().map(|tool| (tool.name.clone(), tool.server_name.clone())),
            )
        };
        owners(old) == owners(new)
            && old.list.withheld_instructions == new.list.withheld_instructions
            && self
                .compare(None, |c| c.differing(compared::offers(&old.list, &new.list)).is_empty())
    }

    fn is_same_step(&mut self, old: &TrackStep, new: &TrackStep, track: &Track) -> bool {
        match (old, new) {
            (TrackStep::Tool(old), TrackStep::Tool(new)) => self.is_same_result(old, new, track),
            (
                TrackStep::Model { told, offer, reply, cost_usd },
                TrackStep::Model {
                    told: new_told,
                    offer: new_offer,
                    reply: new_reply,
                    cost_usd: new_cost,
                },
            ) => {
                let was_told_alike = self.compare(None, |c| {
                    c.differing(compared::messages("", told, new_told)).is_empty()
                });
                let mut replayed = Reply { usage: new_reply.usage, ..reply.clone() };
                self.bindings.rebind_reply(&mut replayed);
                let costs_alike =
                    match reply.usage.zip(new_reply.usage).filter(|(old, new)| old != new) {
                        // Other ids take a few tokens more or less.
                        Some((old, new)) => {
                            self.bindings.changed().next().is_some()
                                && old.total().abs_diff(new.total()) <= old.total() / 20 + 10
                        }
                        None => reply.usage == new_reply.usage && cost_usd == new_cost,
                    };
                was_told_alike
                    && replayed == *new_reply
                    && costs_alike
                    && self.is_same_offer(offer, new_offer)
            }
            _ => json::value(old) == json::value(new),
        }
    }

    fn is_same_result(&mut self, old: &StoredResult, new: &StoredResult, track: &Track) -> bool {
        let server = track.offer.list.find(&new.name).map(|tool| &*tool.server_name);
        let mut pairs = compared::results(old, new);
        // A test may know the ids of a server that replay stands in for, unless the call has just made them.
        if server.is_some_and(self.is_served) && !creates(&new.name) {
            pairs.iter_mut().for_each(|pair| pair.role = Role::ResultWithFixedIds);
        }
        let mut arguments = old.arguments.clone().into();
        self.bindings.rebind(&mut arguments, &old.name);
        self.compare(server, |comparison| comparison.differing(pairs).is_empty())
            && arguments.as_object() == Some(&new.arguments)
            && (&old.elicitations, &old.samplings, old.uncut.is_some())
                == (&new.elicitations, &new.samplings, new.uncut.is_some())
    }

    /// A diff of the calls that the models asked for, if those have changed.
    pub(super) fn other_calls(&mut self) -> Option<String> {
        let calls = |cassette: &'a Cassette| {
            cassette.runs.iter().flat_map(|track| &track.steps).flat_map(TrackStep::calls)
        };
        let old = calls(self.old).map(|call| {
            let mut arguments = call.arguments.clone().into();
            self.bindings.rebind(&mut arguments, &call.name);
            whole_call(&call.name, &json::into_object(arguments))
        });
        let old = Vec::from_iter(old).join("\n");
        let new =
            Vec::from_iter(calls(self.new).map(|call| whole_call(&call.name, &call.arguments)))
                .join("\n");
        (old != new).then(|| text::diff(&old, &new))
    }

    /// The new recording, with the old one's ids, times and steps wherever they mean the same.
    pub(super) fn into_cassette(mut self) -> Cassette {
        self.bindings.settle_all();
        let is_whole = |kept: &Option<Kept>| {
            kept.as_ref().is_some_and(|kept| {
                kept.has_same_opening
                    && kept.has_same_offer
                    && kept.steps.iter().flatten().count()
                        == kept.old.steps.len().max(kept.steps.len())
            })
        };
        let is_same_version = self.old.wording_version == self.new.wording_version;
        if is_same_version
            && self.has_same_own_calls
            && self.old.server_replies.keys().eq(self.new.server_replies.keys())
            && self.tracks.len() == self.old.runs.len()
            && self.tracks.iter().all(is_whole)
        {
            return Cassette { test: self.new.test.clone(), ..self.old.clone() };
        }
        let is_distinctive = |(old, new): &(&str, &str)| old.len().min(new.len()) >= DISTINCTIVE;
        let mut back = Bindings::by_looks();
        self.bindings
            .changed()
            .filter(is_distinctive)
            .for_each(|(old, new)| back.add(new, old, Kind::Id, Field::default()));
        // Otherwise an old step could disagree with a new one about a counter, or with a judge's prompt.
        let keeps_steps = self.bindings.changed().all(|pair| is_distinctive(&pair))
            && !self.new.runs.iter().any(Track::is_judges);
        let mut merged = with_old_values(self.new, &back);
        for (track, kept) in merged.runs.iter_mut().zip(&self.tracks) {
            let Some(kept) = kept else { continue };
            if kept.has_same_offer {
                track.offer = kept.old.offer.clone();
            }
            for (step, old) in track.steps.iter_mut().zip(&kept.steps).filter(|_| keeps_steps) {
                old.inspect(|old| *step = (*old).clone());
            }
        }
        merged.recorded_during.splice(..0, self.old.recorded_during.iter().cloned());
        merged
    }
}

fn with_old_values(new: &Cassette, back: &Bindings) -> Cassette {
    let mut value = json::value(new);
    Location::default().each_leaf(&mut value, &mut |leaf, _| {
        if let Some(number) = leaf
            .as_number()
            .and_then(|number| back.rebound(&number.to_string(), Field::default).parse().ok())
        {
            *leaf = serde_json::Value::Number(number);
        }
    });
    let value = with_strings(value, |text| back.rebound(text, Field::default).into());
    let Ok(mut merged) = serde_json::from_value::<Cassette>(value) else { return new.clone() };
    let mut new = new.clone();
    // A list of tools is no part of a track's JSON.
    for (offer, same) in merged
        .runs
        .iter_mut()
        .flat_map(Track::offers)
        .zip(new.runs.iter_mut().flat_map(Track::offers))
    {
        *offer = std::mem::take(same);
    }
    Cassette { recorded_during: new.recorded_during, ..merged }
}
