//! Opens the track that a run records to, or replays from.

use std::sync::Arc;

use serde_json::Value;

use super::claim::top;
use super::cursor::{AgentServers, LoopOwner, TrackCursor};
use super::format::{self, Offer, RunLabel, Track};
use super::server::RecordedServer;
use super::session::CassetteSession;
use super::tool_list::ToolList;
use crate::Result;
use crate::agent::{Agent, Opening};
#[cfg(feature = "gateway")]
use crate::record::ToolInfo;
use crate::record::{Message, Request, ToolOutput, call};
use crate::settings::Mode;
use crate::tools::mcp::RequestHandlers;

/// For an external agent's conversations, whose servers are on the proxy's track.
#[cfg(feature = "gateway")]
static NO_SERVERS: std::sync::LazyLock<AgentServers> = std::sync::LazyLock::new(Default::default);

/// How a host's conversation begins, without the host's own words.
#[cfg(feature = "gateway")]
pub(crate) struct HostOpening {
    pub(crate) host: crate::record::HostInfo,
    pub(crate) model: String,
    pub(crate) settings: Value,
    pub(crate) system_prompt: String,
    pub(crate) prompt: String,
}

impl CassetteSession {
    /// The cursor of a run in our own loop; `None` if the run is neither recorded nor replayed.
    pub(crate) fn cursor<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        request: &Request,
        history_omitted: usize,
        opening: &Opening,
        servers: &'a AgentServers,
    ) -> Result<Option<TrackCursor<'a>>> {
        let owner = LoopOwner::Own { history_omitted };
        // The ids in what an earlier test of the session has stored are known only from here.
        if self.mode != Mode::Live && label == &[1] {
            for message in request.messages().take(history_omitted) {
                if let Message::Tool(result) = message {
                    self.setup.note_own_call(
                        &call(&result.name, Value::Null),
                        &ToolOutput::text(&result.text),
                    );
                }
            }
        }
        let cursor = self.load(label, agent, owner, request, servers, || {
            let prompt = match opening {
                Opening::Prompt(message) => message.in_full(),
                Opening::Resume { approve: true, .. } => "(the pending call is approved)".into(),
                Opening::Resume { approve: false, .. } => "(the pending call is denied)".into(),
            };
            Track::opened(label, agent, request, prompt, &self.setup.placeholders)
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
        servers: &'a AgentServers,
    ) -> Result<Option<TrackCursor<'a>>> {
        let request = Request { tools, ..Request::default() };
        self.load(label, agent, LoopOwner::External, &request, servers, || {
            let prompt = "(the proxy's calls)".into();
            let mut track = Track::opened(label, agent, &request, prompt, &self.setup.placeholders);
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
    ) -> Result<Option<TrackCursor<'a>>> {
        self.load(label, agent, LoopOwner::External, &incoming.request, &NO_SERVERS, || {
            let mut before = incoming.request.clone();
            let prompt = before.messages.pop().map(|last| last.in_full()).unwrap_or_default();
            let mut track = Track::opened(label, agent, &before, prompt, &self.setup.placeholders);
            track.model = incoming.model.clone();
            track.parameters = incoming.parameters.clone();
            track
        })
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn host_cursor<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        opening: HostOpening,
    ) -> Result<Option<TrackCursor<'a>>> {
        let HostOpening { host, model, settings, system_prompt, prompt } = opening;
        let request = Request { system_prompt: system_prompt.into(), ..Request::default() };
        self.load(label, agent, LoopOwner::External, &request, &NO_SERVERS, || {
            let mut track = Track::opened(label, agent, &request, prompt, &self.setup.placeholders);
            (track.model, track.parameters, track.offer.list.host) = (model, settings, Some(host));
            track
        })
    }

    fn load<'a>(
        &'a self,
        label: &RunLabel,
        agent: &Agent,
        owner: LoopOwner,
        request: &Request,
        servers: &'a AgentServers,
        opened: impl FnOnce() -> Track,
    ) -> Result<Option<TrackCursor<'a>>> {
        if self.mode == Mode::Live || agent.model.is_script() {
            return Ok(None);
        }
        let opened = opened();
        let host = opened.offer.list.host.clone();
        let mut live = self.setup.hidden(opened);
        let keeps_ids = host.is_some();
        live.offer =
            Offer::new(ToolList { host, ..self.setup.hidden(servers.list(request.catalog())) });
        let track = self.claim(&live)?;
        let mut state = self.state.lock();
        if self.mode != Mode::Replay {
            if let LoopOwner::Own { history_omitted } = owner {
                live.history = live.history.split_off(history_omitted);
                live.history_omitted = history_omitted;
            }
            if let Some(track) = track.filter(|_| state.drift.contains_key(&top(&live.run))) {
                live.offer = track.offer.clone();
            }
            state.own_calls = self.setup.own_call_count();
            state.served.extend(servers.served.iter().cloned());
            state.recorded.insert(label.clone(), live);
        }
        let mut cursor = TrackCursor::new(self, label.clone(), track, owner, request, servers);
        cursor.keeps_ids = keeps_ids;
        Ok(Some(cursor))
    }

    /// A stand-in for a server that replay does not contact, with the tools that it had.
    ///
    /// `None` if the server itself has to answer.
    pub(crate) fn recorded_server(
        &self,
        server: &str,
        agent: &str,
        label: &[u32],
        handlers: RequestHandlers,
    ) -> Result<Option<Arc<RecordedServer>>> {
        let is_possible = self.mode != Mode::Live && !self.state.lock().refresh.has_diverged;
        let Some(cassette) = is_possible.then(|| self.require_playing()).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let this_run = top(&format::label_text(label));
        let tracks = cassette.runs.iter().filter(|track| track.offer.list.has_server(server));
        let Some(track) =
            tracks.min_by_key(|track| (track.agent != agent, top(&track.run) != this_run))
        else {
            return self
                .diverge(|| format!("the cassette has no tools of the server {server:?}").into())
                .map(|()| None);
        };
        self.state.lock().refresh.has_skipped_state = true;
        Ok(Some(Arc::new(RecordedServer::new(server, &track.offer.list, handlers))))
    }
}
