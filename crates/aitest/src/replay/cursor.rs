//! Follows one run through its track: records each step, or replays it and checks that it still holds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::comparison::Staleness;
use super::format::{RunLabel, Track, TrackStep};
use super::server::RecordedServer;
use super::session::CassetteSession;
use super::tool_list::ToolList;
use crate::Result;
use crate::record::{Request, ToolInfo};
use crate::settings::Mode;

/// What a cassette needs to know of an agent's servers. Each goes by its name.
#[derive(Default)]
pub(crate) struct AgentServers {
    /// Those whose results a replay takes from the cassette.
    pub(crate) served: HashSet<String>,
    /// What stands in for them in this run.
    pub(crate) recorded: HashMap<String, Arc<RecordedServer>>,
    /// What is offered beside the tools, which it leaves empty.
    pub(crate) offer: ToolList,
}

impl AgentServers {
    pub(super) fn list(&self, tools: &[ToolInfo]) -> ToolList {
        ToolList { tools: tools.to_vec(), ..self.offer.clone() }
    }
}

pub(crate) struct TrackCursor<'a> {
    pub(super) cassette: &'a CassetteSession,
    pub(super) label: RunLabel,
    pub(super) servers: &'a AgentServers,
    pub(super) owner: LoopOwner,
    /// A host names files after its calls.
    pub(super) keeps_ids: bool,
    pub(super) position: Mutex<CursorPosition<'a>>,
}

/// Whose loop a track records. An external agent may make its tool calls in any order.
#[derive(Clone, Copy)]
pub(super) enum LoopOwner {
    Own {
        history_omitted: usize,
    },
    #[cfg_attr(not(feature = "gateway"), expect(dead_code))]
    External,
}

#[derive(Default)]
pub(super) struct CursorPosition<'a> {
    /// The track to play; `None` while recording, and once a refresh has left it.
    track: Option<&'a Track>,
    pub(super) step: usize,
    /// How many messages of the conversation are accounted for.
    pub(super) messages: usize,
    pub(super) tools: Arc<[ToolInfo]>,
    /// The calls whose results are `Tool` steps.
    pub(super) recorded_calls: HashSet<String>,
    /// The steps that were played out of order.
    pub(super) played: HashSet<usize>,
}

impl<'a> TrackCursor<'a> {
    pub(super) fn new(
        cassette: &'a CassetteSession,
        label: RunLabel,
        track: Option<&'a Track>,
        owner: LoopOwner,
        request: &Request,
        servers: &'a AgentServers,
    ) -> Self {
        let position = CursorPosition {
            track,
            messages: request.messages.len(),
            tools: request.catalog().clone(),
            ..CursorPosition::default()
        };
        Self { cassette, label, servers, owner, keeps_ids: false, position: Mutex::new(position) }
    }

    /// Accounts for the prompt, which is in the track's opening and not yet in the request.
    pub(super) fn skip_prompt(&self) {
        self.position.lock().messages += 1;
    }

    pub(super) fn track(&self) -> Option<&'a Track> {
        self.position.lock().track
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn recorded_host(&self) -> Option<&'a crate::record::HostInfo> {
        self.track()?.offer.list.host.as_ref()
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn has_recorded(&self, call_id: &str) -> bool {
        self.position.lock().recorded_calls.contains(call_id)
    }

    pub(super) fn stop_playing(&self) {
        self.position.lock().track = None;
    }

    /// The track no longer holds. Gives nothing in place of what was to be played, if the run may go on.
    pub(super) fn leave<T>(&self, staleness: impl FnOnce() -> Staleness) -> Result<Option<T>> {
        self.cassette.diverge(staleness)?;
        self.stop_playing();
        Ok(None)
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn require_played(&self) -> Result<()> {
        let played = self.position.lock().step;
        let unfinished =
            self.track().filter(|track| track.steps.iter().skip(played).any(TrackStep::is_reply));
        unfinished.map_or(Ok(()), |track| {
            let prompt = crate::support::text::brief(&track.prompt, 100);
            self.cassette.diverge(|| {
                format!("the agent now leaves its conversation on {prompt:?} where the recording asked the model again").into()
            })
        })
    }

    /// `step` gives it in its stored form.
    pub(super) fn record(&self, step: impl FnOnce() -> TrackStep) {
        if self.cassette.mode != Mode::Replay {
            let step = step();
            let recorded = &mut self.cassette.state.lock().recorded;
            recorded.entry(self.label.clone()).and_modify(|track| track.steps.push(step));
        }
    }

    pub(super) fn next_step(&self, track: &'a Track) -> Option<&'a TrackStep> {
        let mut position = self.position.lock();
        position.step += 1;
        if let Some(TrackStep::Model { offer, .. }) = track.steps.get(position.step)
            && offer.is_change
        {
            for server in self.servers.recorded.values() {
                server.set_tools(&offer.list.tools);
            }
        }
        track.steps.get(position.step - 1)
    }

    pub(super) fn out_of_step<T>(&self, track: &Track, now: &str) -> Result<Option<T>> {
        let then = match track.steps.get(self.position.lock().step - 1) {
            Some(TrackStep::Model { .. } | TrackStep::Refusal { .. }) => {
                "asked the model".to_owned()
            }
            Some(TrackStep::Tool(stored)) => format!("ran {}", stored.name),
            None => "had ended".to_owned(),
        };
        self.leave(|| {
            format!("the run now {now} where the recording {then}. A fault, a policy or a limit has changed.").into()
        })
    }
}
