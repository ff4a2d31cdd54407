//! Finds the recorded track that a run replays.

use serde_json::Value;

use super::compared::{self, Pair, Weight};
use super::comparison::Staleness;
use super::drift;
use super::format::{Cassette, Track};
use super::session::CassetteSession;
use super::tool_list::ToolList;
use crate::Result;
use crate::results::CassetteEvent;
use crate::settings::{Drift, Mode};
use crate::support::json;
use crate::support::text::regex;

impl CassetteSession {
    /// Claims the first unplayed track with the model, prompts and tools of `live`. Run labels break ties.
    pub(super) fn claim(&self, live: &Track) -> Result<Option<&Track>> {
        let Some(cassette) = self.require_playing()? else { return Ok(None) };
        let nearest = self.nearest(cassette, live);
        let Some((track, differing)) = nearest else {
            let held = cassette.runs.len();
            return self
                .diverge(|| {
                    format!("the test makes more runs than the {held} that the cassette holds")
                        .into()
                })
                .map(|()| None);
        };
        if differing.iter().all(|pair| pair.weight < Weight::Conversation) {
            let holds =
                self.bears(track, &live.run, (&track.offer.list, &live.offer.list), differing)?;
            return Ok(holds.then_some(track));
        }
        // A refresh would put a cassette that lacks them in place of a good one.
        let prompts =
            |track: &Track| track.history.iter().filter(|line| line.starts_with("user: ")).count();
        let is_cut_off = prompts(live) < prompts(track)
            || (live.history.is_empty() && track.history_omitted > 0);
        if self.setup.test.session.is_some() && !live.is_judges() && is_cut_off {
            let changed = self.explain(&self.setup.rules.all(), &differing).message;
            return Err(self.error(&format!(
                "{changed}\nThe earlier tests of its session have not run; run them with it."
            )));
        }
        self.diverge(|| {
            let mut staleness = self.explain(&self.setup.rules.all(), &differing);
            if live.run.contains('.') || live.is_judges() {
                staleness.message = format!("for {}, {}", live.agent, staleness.message);
            }
            staleness
        })
        .map(|()| None)
    }

    /// The unplayed track with the slightest differences. It is claimed unless its conversation differs.
    fn nearest<'c>(&self, cassette: &'c Cassette, live: &Track) -> Option<(&'c Track, Vec<Pair>)> {
        let (tracks, mut state) = (&cassette.runs, self.state.lock());
        let mut candidates: Vec<usize> =
            (0..tracks.len()).filter(|index| !state.claimed.contains(index)).collect();
        candidates.sort_by_key(|index| {
            (tracks[*index].run != live.run, top(&tracks[*index].run) != top(&live.run))
        });
        let (results, mut nearest) = (&state.results, None::<(usize, Vec<Pair>)>);
        let distance = |pairs: &[Pair]| (pairs.iter().map(|pair| pair.weight).max(), pairs.len());
        let openings = |track: &Track| {
            let mut pairs = compared::openings(track, live);
            if let Some(prompt) = pairs.last_mut().filter(|_| live.is_judges()) {
                leave_out_results(prompt, results);
            }
            pairs
        };
        let is_claimed = self.compare(cassette, &self.setup.rules.all(), |comparison| {
            if !cassette.own_calls.is_empty() {
                comparison.bind_own_calls(cassette, &self.setup.own_calls());
            }
            for index in candidates {
                let mut pairs = openings(&tracks[index]);
                pairs.extend(compared::offers(&tracks[index].offer.list, &live.offer.list));
                let differing = comparison.all_or_nothing(pairs);
                if nearest.as_ref().is_none_or(|(_, known)| distance(&differing) < distance(known))
                {
                    nearest = Some((index, differing));
                }
                if nearest.as_ref().is_some_and(|(_, differing)| differing.is_empty()) {
                    break;
                }
            }
            let Some((index, differing)) = &nearest else { return false };
            let track = &tracks[*index];
            let is_claimed =
                differing.is_empty() || comparison.all_or_nothing(openings(track)).is_empty();
            if is_claimed && !live.is_judges() {
                comparison.bindings.add_prompt(&track.system_prompt, &live.system_prompt);
                comparison.bindings.add_prompt(&track.prompt, &live.prompt);
            }
            is_claimed
        });
        let (index, differing) = nearest?;
        state.claimed.extend(is_claimed.then_some(index));
        Some((&tracks[index], differing))
    }

    /// Whether `track` is still played, though the tools on offer differ in `differing`.
    pub(super) fn bears(
        &self,
        track: &Track,
        run: &str,
        (recorded, live): (&ToolList, &ToolList),
        mut differing: Vec<Pair>,
    ) -> Result<bool> {
        differing.sort_by_key(|pair| std::cmp::Reverse(pair.weight));
        let Some(weight) = differing.first().map(|pair| pair.weight) else { return Ok(true) };
        if self.mode == Mode::Refresh && weight == Weight::Contract {
            self.state.lock().refresh.has_new_contract = true;
            return Ok(true);
        }
        let explain = || self.explain(&self.setup.rules.all(), &differing);
        let breach = drift::breach(track, recorded, live);
        if self.setup.settings.drift == Drift::Warn && breach.is_none() {
            let Staleness { cause, diff, .. } = explain();
            let (command, mut state) = (self.setup.settings.renew_command(), self.state.lock());
            state.drift.insert(top(run), cause.clone());
            state.events.push(CassetteEvent::Drifted { cause, diff, command });
            return Ok(true);
        }
        self.diverge(|| {
            let staleness = explain();
            let message = [Some(staleness.message), breach]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n");
            Staleness { message, ..staleness }
        })
        .map(|()| false)
    }

    /// Fails if a conversation that was recorded within the run `label` has not been replayed.
    #[cfg(feature = "gateway")]
    pub(crate) fn require_claimed(&self, label: &super::format::RunLabel) -> Result<()> {
        use super::format::{TrackStep, label_text};

        let Some(cassette) = self.playing().filter(|_| self.used().is_some()) else {
            return Ok(());
        };
        let within = format!("{}.", label_text(label));
        // The number 0 is reserved for the clarification judge, which runs after this check.
        let is_conversation = |track: &Track| {
            track.run.strip_prefix(&within).is_some_and(|place| !place.starts_with('0'))
                && track.steps.iter().any(TrackStep::is_reply)
        };
        let claimed = self.state.lock().claimed.clone();
        let mut unclaimed =
            cassette.runs.iter().enumerate().filter(|(place, _)| !claimed.contains(place));
        unclaimed.find(|(_, track)| is_conversation(track)).map_or(Ok(()), |(_, track)| {
            let prompt = crate::support::text::brief(&track.prompt, 100);
            self.diverge(|| {
                format!("the agent no longer has the recorded conversation on {prompt:?}").into()
            })
        })
    }
}

/// The number of the test's own run that this one is, or is nested in.
pub(super) fn top(run: &str) -> u32 {
    run.split('.').next().and_then(|number| number.parse().ok()).unwrap_or_default()
}

/// A judge is shown results as text, and cut. Takes those that were found to match out of both prompts.
fn leave_out_results(prompts: &mut Pair, results: &[(String, String)]) {
    /// Enough of a result to know it by, and less than a judge is shown.
    const START: usize = 1_000;
    let shown = |prompt: &Value, result: &str| {
        let (prompt, start) = (json::text(prompt), &result[..result.floor_char_boundary(START)]);
        let at = ["result", "error"].iter().find_map(|label| {
            Some(prompt.find(&format!("\n{label}: {start}"))? + label.len() + 3)
        })?;
        let cut = || Some(regex!(r"\n\[cut: [0-9,]+ more characters\]").find(&prompt[at..])?.end());
        let end = at + if prompt[at..].starts_with(result) { result.len() } else { cut()? };
        Some(Value::from(format!("{}(as recorded){}", &prompt[..at], &prompt[end..])))
    };
    for (old, new) in results {
        if let Some(both) = shown(&prompts.recorded, old).zip(shown(&prompts.live, new)) {
            (prompts.recorded, prompts.live) = both;
        }
    }
}
