//! Serves an agent's requests and calls, through the layers that our own loop uses.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::conversations::Conversations;
use super::known_host::KnownHost;
use super::request::GatewayRequest;
use crate::Result;
use crate::agent::{Stop, ToolCatalog};
use crate::model::{ModelKind, Upstream};
use crate::record::{Attempt, Message, Recorder, StopReason, ToolInfo};
use crate::replay::TrackCursor;
use crate::run::{AgentExecution, Layers, RunContext};

pub(crate) const CANNOT_PAUSE: &str = "an agent with its own loop cannot be paused for confirmation; have \
     the policy allow or deny the call";

/// Anything on this machine can send a request that is refused.
const MOST_REFUSALS: usize = 20;

/// `Some` if the run has to stop.
pub(super) type StopOrContinue = Result<Option<Stop>>;

pub(super) struct GatewaySession<'a> {
    pub(super) execution: &'a AgentExecution<'a>,
    pub(super) root: &'a Recorder,
    /// For the proxy's calls.
    pub(super) layers: Layers<'a>,
    /// `None` unless requests go to a provider.
    pub(super) upstream: Option<Upstream>,
    pub(super) catalog: Mutex<ToolCatalog>,
    pub(super) conversations: Mutex<Conversations<'a>>,
    pub(super) cursors: Mutex<HashMap<usize, Arc<TrackCursor<'a>>>>,
    /// Wakes the calls that wait for a reply or for another call.
    pub(super) progress: Notify,
    /// The calls that no reply asked for.
    pub(super) own_calls: AtomicU32,
    pub(super) closing: CancellationToken,
    pub(super) host: Option<&'a KnownHost<'a>>,
    pub(super) refusals: Mutex<HashSet<String>>,
    /// By conversation: a script's reply that waits for the search that finds its tools.
    pub(super) held_replies: Mutex<HashMap<usize, Attempt>>,
    /// By conversation of a host: what its cassette is to compare with the next request.
    pub(super) compared: Mutex<HashMap<usize, Vec<Message>>>,
    /// Of each server's instructions, the most that a host's request has held, in bytes.
    pub(super) instructions_shown: Mutex<BTreeMap<String, usize>>,
}

impl<'a> GatewaySession<'a> {
    pub(super) async fn open(
        execution: &'a AgentExecution<'a>,
        context: RunContext<'a>,
        host: Option<&'a KnownHost<'a>>,
    ) -> Result<Self> {
        let (prepared, cassette) = (execution.prepared, &execution.test.cassette);
        let upstream = match &prepared.agent.model.0 {
            ModelKind::Provider(provider) if !cassette.only_replays() => {
                // A refresh needs no key while its cassette holds.
                let opened = Upstream::open(context.client(provider)).await;
                if cassette.is_replaying() { opened.ok() } else { Some(opened?) }
            }
            _ => None,
        };
        let cursor = cassette.proxy_cursor(
            &execution.spec.label,
            prepared.agent,
            prepared.catalog.tools.clone(),
            &prepared.for_cassette,
        )?;
        Ok(Self {
            execution,
            root: context.recorder,
            layers: execution.layers(cursor),
            upstream,
            catalog: Mutex::new(prepared.catalog.clone()),
            conversations: Mutex::new(Conversations::new(
                context.recorder,
                host.map(|host| host.prompt),
            )),
            cursors: Mutex::default(),
            progress: Notify::new(),
            own_calls: AtomicU32::new(0),
            closing: CancellationToken::new(),
            host,
            refusals: Mutex::default(),
            held_replies: Mutex::default(),
            compared: Mutex::default(),
            instructions_shown: Mutex::default(),
        })
    }

    /// Serves requests, many at once, until the agent has `ended` or the run has to stop.
    pub(super) async fn serve(
        &self,
        mut requests: UnboundedReceiver<GatewayRequest>,
        ended: impl Future<Output = ()>,
    ) -> StopOrContinue {
        let mut busy = FuturesUnordered::new();
        let (mut ended, mut out_of_time) =
            (std::pin::pin!(ended), std::pin::pin!(self.execution.tracker.out_of_time()));
        let served = loop {
            tokio::select! {
                biased;
                stop = &mut out_of_time => break Ok(Some(stop)),
                Some(served) = busy.next() => if !matches!(served, Ok(None)) {
                    break served;
                },
                Some(request) = requests.recv() => busy.push(self.handle(request)),
                () = &mut ended => break Ok(None),
            }
        };
        // Streams that are under way get a last turn, in which they record what they have.
        self.closing.cancel();
        while let Some(Some(_)) = busy.next().now_or_never() {}
        served
    }

    /// Gives the end of the agent's own conversation, and whether the agent has asked for anything.
    pub(super) fn settle(&self, stopped: Option<&Stop>) -> (Option<Stop>, bool) {
        let end = self.conversations.lock().settle(stopped);
        let was_used = end.is_some() || self.own_calls.load(Ordering::Relaxed) > 0;
        (end, was_used)
    }

    /// An agent that now leaves requests out has changed as much as one that adds some.
    pub(super) fn require_all_replayed(&self) -> Result<()> {
        self.cursors.lock().values().try_for_each(|cursor| cursor.require_played())?;
        self.execution.test.cassette.require_claimed(&self.execution.spec.label)
    }

    async fn handle(&self, request: GatewayRequest) -> StopOrContinue {
        match request {
            GatewayRequest::Ask(incoming, sink) => return self.ask(*incoming, sink).await,
            GatewayRequest::Call(server, call, reply) => {
                return self.call(server, call, reply).await;
            }
            GatewayRequest::Forward(server, request, reply) => {
                drop(reply.send(self.forward(server.as_deref(), &request).await?))
            }
            GatewayRequest::List(reply) => {
                self.conversations.lock().uses_proxy = true;
                let mut catalog = self.catalog.lock().clone();
                catalog
                    .refresh(self.execution.prepared.agent, &self.execution.prepared.servers)
                    .await;
                // A client would refuse an injected result that breaks the schema, and the model would never see it.
                let listed = catalog.tools.iter().cloned().map(|tool| {
                    match self.execution.spec.faults.replaces_results_of(&tool) {
                        true => ToolInfo { output_schema: Default::default(), ..tool },
                        false => tool,
                    }
                });
                let _ = reply.send(listed.collect());
                *self.catalog.lock() = catalog;
            }
            GatewayRequest::Refused(what) => {
                let mut refusals = self.refusals.lock();
                if refusals.len() < MOST_REFUSALS && refusals.insert(what.clone()) {
                    self.root.note(what);
                }
            }
        }
        Ok(None)
    }
}

impl Drop for GatewaySession<'_> {
    /// An interrupted run still has its own conversation in its record.
    fn drop(&mut self) {
        self.settle(Some(&Stop::new(StopReason::Cancelled, "the run was interrupted")));
    }
}
