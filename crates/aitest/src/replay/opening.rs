//! Opens the track that a run records to, or replays from.

use std::collections::HashMap;
use std::sync::Arc;

use super::cursor::{LoopOwner, TrackCursor};
use super::format::{RunLabel, Track};
use super::server::RecordedServer;
use super::session::CassetteSession;
use crate::Result;
use crate::agent::{Agent, Opening};
use crate::record::Request;
#[cfg(feature = "gateway")]
use crate::record::ToolInfo;
use crate::settings::Mode;

impl CassetteSession {
    /// The cursor of a run in our own loop; `None` if the run is neither recorded nor replayed.
    pub(crate) fn cursor<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        request: &Request,
        history_omitted: usize,
        opening: &Opening,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Result<Option<TrackCursor<'a>>> {
        let cursor = self.load(label, agent, LoopOwner::Own, request, recorded, || {
            let prompt = match opening {
                Opening::Prompt(message) => message.in_full(),
                Opening::Resume { approve: true, .. } => "(the pending call is approved)".into(),
                Opening::Resume { approve: false, .. } => "(the pending call is denied)".into(),
            };
            let mut track = Track::opened(label, agent, request, prompt, &self.placeholders);
            // A replay leaves out what its recording did.
            if !self.is_replaying() {
                track.history = track.history.split_off(history_omitted);
                track.history_omitted = history_omitted;
            }
            track
        })?;
        if let (Some(cursor), Opening::Prompt(_)) = (&cursor, opening) {
            cursor.skip_prompt();
        }
        Ok(cursor)
    }

    /// The cursor of the calls that an agent with its own loop makes through the proxy.
    #[cfg(feature = "gateway")]
    pub(crate) fn proxy_cursor<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        tools: Arc<[ToolInfo]>,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Result<Option<TrackCursor<'a>>> {
        let request = Request { tools, ..Request::default() };
        self.load(label, agent, LoopOwner::External, &request, recorded, || {
            let mut track = Track::opened(
                label,
                agent,
                &request,
                "(the proxy's calls)".into(),
                &self.placeholders,
            );
            track.parameters = serde_json::json!({});
            track
        })
    }

    /// The cursor of an external agent's conversation, whose first request is `incoming`.
    #[cfg(feature = "gateway")]
    pub(crate) fn conversation_cursor<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        incoming: &crate::wire::IncomingRequest,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Result<Option<TrackCursor<'a>>> {
        self.load(label, agent, LoopOwner::External, &incoming.request, recorded, || {
            let mut before = incoming.request.clone();
            let prompt = before.messages.pop().map(|last| last.in_full()).unwrap_or_default();
            let mut track = Track::opened(label, agent, &before, prompt, &self.placeholders);
            track.model = incoming.model.clone();
            track.parameters = incoming.parameters.clone();
            track
        })
    }

    fn load<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        owner: LoopOwner,
        request: &Request,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
        opened: impl FnOnce() -> Track,
    ) -> Result<Option<TrackCursor<'a>>> {
        if self.mode == Mode::Live || agent.model.is_script() {
            return Ok(None);
        }
        let live = self.hidden(opened());
        let track = if self.is_replaying() {
            Some(self.claim(&live)?)
        } else {
            let mut state = self.state.lock();
            state.used = true;
            state.recorded.insert(label.clone(), live);
            None
        };
        Ok(Some(TrackCursor::new(self, label.clone(), track, owner, request, recorded)))
    }
}
