//! Serves an agent's requests and calls, through the layers that our own loop uses.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use crate::Result;
use crate::agent::{Offer, Stop};
use crate::gateway::{Conversations, Visit};
use crate::lab::cassette::Deck;
use crate::lab::scene::{Layers, Scene};
use crate::lab::stage::Crew;
use crate::model::ModelKind;
use crate::model::forward::Upstream;
use crate::record::{Recorder, StopReason};

/// `Some` if the run has to stop.
pub(super) type Served = Result<Option<Stop>>;

pub(super) struct Desk<'a> {
    pub(super) scene: &'a Scene<'a>,
    pub(super) root: &'a Recorder,
    /// For the proxy's calls.
    pub(super) layers: Layers<'a>,
    /// `None` unless requests go to a provider.
    pub(super) upstream: Option<Upstream>,
    pub(super) offer: Mutex<Offer>,
    pub(super) conversations: Mutex<Conversations<'a>>,
    pub(super) decks: Mutex<HashMap<usize, Arc<Deck<'a>>>>,
    /// Wakes the calls that wait for a reply or for another call.
    pub(super) progress: Notify,
    /// The calls that no reply asked for.
    pub(super) own_calls: AtomicU32,
    pub(super) closing: CancellationToken,
}

impl<'a> Desk<'a> {
    pub(super) async fn open(scene: &'a Scene<'a>, crew: Crew<'a>) -> Result<Self> {
        let (stage, tape) = (scene.stage, &scene.bench.tape);
        let upstream = match &stage.agent.model.0 {
            ModelKind::Provider(provider) if !tape.is_replaying() => {
                Some(Upstream::open(crew.live(provider)).await?)
            }
            _ => None,
        };
        let deck = tape.proxy_deck(
            &scene.order.label,
            stage.agent,
            stage.offer.tools.clone(),
            &stage.recorded,
        )?;
        Ok(Self {
            scene,
            root: crew.recorder,
            layers: Layers { scene, deck },
            upstream,
            offer: Mutex::new(stage.offer.clone()),
            conversations: Mutex::new(Conversations::new(crew.recorder)),
            decks: Mutex::default(),
            progress: Notify::new(),
            own_calls: AtomicU32::new(0),
            closing: CancellationToken::new(),
        })
    }

    /// Serves visits, many at once, until the agent has `left` or the run has to stop.
    pub(super) async fn serve(
        &self,
        mut visits: UnboundedReceiver<Visit>,
        left: impl Future<Output = ()>,
    ) -> Served {
        let mut busy = FuturesUnordered::new();
        let (mut left, mut out_of_time) =
            (std::pin::pin!(left), std::pin::pin!(self.scene.meter.out_of_time()));
        let served = loop {
            tokio::select! {
                biased;
                stop = &mut out_of_time => break Ok(Some(stop)),
                Some(served) = busy.next() => if !matches!(served, Ok(None)) {
                    break served;
                },
                Some(visit) = visits.recv() => busy.push(self.attend(visit)),
                () = &mut left => break Ok(None),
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
        self.decks.lock().values().try_for_each(|deck| deck.require_played())?;
        self.scene.bench.tape.require_claimed(&self.scene.order.label)
    }

    async fn attend(&self, visit: Visit) -> Served {
        match visit {
            Visit::Ask(question, outlet) => return self.ask(*question, outlet).await,
            Visit::Call(call, reply) => return self.call(call, reply).await,
            Visit::List(reply) => {
                self.conversations.lock().uses_proxy = true;
                let mut offer = self.offer.lock().clone();
                offer.refresh(self.scene.stage.agent, &self.scene.stage.servers).await;
                let _ = reply.send(offer.tools.clone());
                *self.offer.lock() = offer;
            }
            Visit::TurnedAway(what) => self.root.note(what),
        }
        Ok(None)
    }
}

impl Drop for Desk<'_> {
    /// An interrupted run still has its own conversation in its record.
    fn drop(&mut self) {
        self.settle(Some(&Stop::new(StopReason::Cancelled, "the run was interrupted")));
    }
}
