//! Serves an agent's requests and calls, through the layers that our own loop uses.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::CANNOT_PAUSE;
use crate::agent::{Answering, Dispatcher, Offer, Stop};
use crate::gateway::{self, Conversations, Question, Turn, Visit};
use crate::lab::cassette::Deck;
use crate::lab::scene::{Layers, Scene};
use crate::lab::stage::Crew;
use crate::model::forward::{Format, Outlet, Piece, Rest, Upstream};
use crate::model::{Asking, ModelKind, Responder};
use crate::record::{Attempt, Call, Failure, Recorder, Source, StopReason, ToolOutput};
use crate::support::duration;
use crate::{BoxFuture, Error, Result};

/// How long a call waits for an earlier one of its reply, which the agent may never make.
const PATIENCE: Duration = Duration::from_millis(250);

/// `Some` if the run has to stop.
type Served = Result<Option<Stop>>;

pub(super) struct Desk<'a> {
    scene: &'a Scene<'a>,
    root: &'a Recorder,
    /// For the proxy's calls.
    layers: Layers<'a>,
    /// `None` unless requests go to a provider.
    upstream: Option<Upstream>,
    offer: Mutex<Offer>,
    conversations: Mutex<Conversations<'a>>,
    decks: Mutex<HashMap<usize, Arc<Deck<'a>>>>,
    progress: Notify,
    /// The calls that no reply asked for.
    own_calls: AtomicU32,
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

    async fn attend(&self, visit: Visit) -> Served {
        match visit {
            Visit::Ask(question, outlet) => return self.ask(*question, outlet).await,
            Visit::Call(call, reply) => return self.call(call, reply).await,
            Visit::List(reply) => {
                let mut offer = self.offer.lock().clone();
                offer.refresh(self.scene.stage.agent, &self.scene.stage.servers).await;
                let _ = reply.send(offer.tools.clone());
                *self.offer.lock() = offer;
            }
            Visit::TurnedAway(what) => self.root.note(what),
        }
        Ok(None)
    }

    async fn ask(&self, mut question: Question, outlet: UnboundedSender<Piece>) -> Served {
        let proxied = self.offer.lock().tools.clone();
        let turn = self.conversations.lock().receive(&mut question, &proxied);
        if turn.opens {
            self.open_conversation(&turn, &question).await?;
        }
        if let Some(stop) = self.admit(&turn).await? {
            return Ok(Some(stop));
        }
        let started = Instant::now();
        let (mut attempt, rest) = self.attempt(&turn, &question, &outlet).await?;
        attempt.duration_ms = (duration::to_ms(started.elapsed()) - attempt.throttled_ms).max(0.0);
        self.scene.meter.count(&attempt);
        // What the agent makes of an injected 401 is the subject of the test.
        let fatal = attempt.failure.as_ref().filter(|_| attempt.source != Source::Fault);
        let fatal = fatal.and_then(|failure| Some(Error::new(failure.fatal?, &failure.message)));
        for piece in self.conclude(&turn, &question, attempt, rest) {
            let _ = outlet.send(piece);
        }
        self.progress.notify_waiters();
        fatal.map_or(Ok(None), Err)
    }

    async fn open_conversation(&self, turn: &Turn, question: &Question) -> Result<()> {
        let Scene { bench, order, stage, .. } = self.scene;
        if let ModelKind::Provider(provider) = &stage.agent.model.0 {
            let (asked, configured) =
                (provider.named_for(&question.model), stage.agent.model.name());
            if asked != configured {
                turn.recorder.note(format!(
                    "the agent asks for the model {asked}, not for the Provider's {configured}"
                ));
                turn.recorder.edit(|data| data.agent.model = asked);
            }
        }
        if let Some(deck) = bench.tape.conversation_deck(
            &self.scene.next_label(),
            stage.agent,
            question,
            &stage.recorded,
        )? {
            self.decks.lock().insert(turn.thread, Arc::new(deck));
        }
        if let (Some(started), 0) = (&order.observer.started, turn.thread) {
            started(json!({"prompt": question.request.messages().next_back().map_or("", |last| last.content())})).await?;
        }
        Ok(())
    }

    async fn admit(&self, turn: &Turn) -> Served {
        let (agent, meter) = (self.scene.stage.agent, self.scene.meter);
        let mut over_budget = None;
        for (call, result) in &turn.inferred {
            self.layers.finished(call, result).await?;
            over_budget = over_budget.or(meter.before_call()?);
        }
        let out_of_turns = (turn.replies >= agent.max_turns).then(|| Stop::out_of_turns(agent));
        Ok(over_budget.or(meter.before_request()?).or(out_of_turns))
    }

    async fn attempt(
        &self,
        turn: &Turn,
        question: &Question,
        pieces: &UnboundedSender<Piece>,
    ) -> Result<(Attempt, Rest)> {
        if let Some(injected) = self.scene.order.faults.model_attempt(false) {
            return Ok((injected, Rest::default()));
        }
        let rest = Mutex::default();
        let forwarding = self.upstream.as_ref().map(|upstream| Forwarding {
            upstream,
            question,
            pieces,
            closing: &self.closing,
            rest: &rest,
        });
        let model = forwarding.as_ref().map_or(&*self.scene.stage.model, |forwarding| forwarding);
        let asking = Asking {
            request: &question.request,
            recorder: &turn.recorder,
            clock: &self.scene.meter.clock,
        };
        let deck = self.decks.lock().get(&turn.thread).cloned();
        let attempt = match deck {
            Some(deck) => deck.attempt_after(turn.news.iter(), asking, model).await?,
            None => model.attempt(asking).await?,
        };
        Ok((attempt, rest.into_inner()))
    }

    /// Records the attempt, and gives what the agent has yet to be sent.
    fn conclude(
        &self,
        turn: &Turn,
        question: &Question,
        mut attempt: Attempt,
        mut rest: Rest,
    ) -> Vec<Piece> {
        let (mut conversations, format) = (self.conversations.lock(), question.raw.format);
        let pieces = match (rest.pieces, &mut attempt.reply) {
            (Some(pieces), _) => pieces,
            (None, Some(reply)) => {
                conversations.address(turn.thread, reply);
                let (pieces, id) = question.answer(reply);
                rest.response_id = Some(id);
                pieces
            }
            (None, None) => {
                let Failure { status, message, retry_after_ms, .. } =
                    attempt.failure.clone().unwrap_or_default();
                gateway::refusal(
                    format,
                    status.filter(|status| *status >= 400).unwrap_or(502),
                    &message,
                    retry_after_ms,
                )
            }
        };
        if let (Format::Responses, Some(id), Some(reply)) =
            (format, rest.response_id, &attempt.reply)
        {
            conversations.keep_response(id, &question.request, reply);
        }
        conversations.record(turn.thread, (!rest.abandoned).then_some(attempt));
        if rest.abandoned {
            turn.recorder.note("a request was given up before the model had answered it");
        }
        pieces
    }

    async fn call(&self, mut call: Call, reply: oneshot::Sender<ToolOutput>) -> Served {
        let claim = self.claim(&call).await;
        call.id = match &claim {
            Some((thread, _, id)) => {
                self.await_turn(*thread, id).await;
                id.clone()
            }
            None => format!("own_call_{}", self.own_calls.fetch_add(1, Ordering::Relaxed) + 1),
        };
        if let Some(stop) = self.scene.meter.before_call()? {
            return Ok(Some(stop));
        }
        let (stage, offer) = (self.scene.stage, self.offer.lock().clone());
        let recorder = claim.as_ref().map_or(self.root, |(_, recorder, _)| recorder);
        let answering = Answering {
            agent: stage.agent,
            servers: &stage.servers,
            offer: &offer,
            dispatcher: &self.layers,
            recorder,
        };
        let output = answering.answer(&call, None).await?.ok_or_else(|| {
            Error::config(format!(
                "the policy asks about the call to {}, but {CANNOT_PAUSE}",
                call.name
            ))
        })?;
        let result = answering.conclude(&call, output.clone()).await?;
        if let Some((thread, ..)) = claim {
            self.conversations.lock().finish_call(thread, &call.id, result.injected);
        }
        let _ = reply.send(output);
        self.progress.notify_waiters();
        Ok(None)
    }

    /// An agent may start a call while the rest of its reply is still streaming.
    async fn claim(&self, call: &Call) -> Option<(usize, Arc<Recorder>, String)> {
        loop {
            let progress = self.progress.notified();
            let claim = self.conversations.lock().claim(call);
            if claim.is_some() || !self.conversations.lock().is_streaming() {
                return claim;
            }
            progress.await;
        }
    }

    /// The calls of one reply run in order, so that a replay finds the servers as its recording did.
    async fn await_turn(&self, thread: usize, id: &str) {
        loop {
            let progress = self.progress.notified();
            let ahead = self.conversations.lock().ahead_of(thread, id);
            match ahead {
                (false, false) => return,
                (true, _) => progress.await,
                (false, true) => {
                    let gave_up = tokio::time::timeout(PATIENCE, progress).await.is_err();
                    if gave_up && !self.conversations.lock().ahead_of(thread, id).0 {
                        return;
                    }
                }
            }
        }
    }
}

impl Drop for Desk<'_> {
    /// An interrupted run still has its own conversation in its record.
    fn drop(&mut self) {
        self.settle(Some(&Stop::new(StopReason::Cancelled, "the run was interrupted")));
    }
}

/// The provider, as the last layer of one request.
struct Forwarding<'a> {
    upstream: &'a Upstream,
    question: &'a Question,
    pieces: &'a UnboundedSender<Piece>,
    closing: &'a CancellationToken,
    rest: &'a Mutex<Rest>,
}

impl Responder for Forwarding<'_> {
    fn attempt<'a>(&'a self, asking: Asking<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            let Self { upstream, question, pieces, closing, .. } = self;
            let (attempt, rest) = upstream
                .forward(&question.raw, &question.model, asking, Outlet { pieces, closing })
                .await?;
            *self.rest.lock() = rest;
            Ok(attempt)
        })
    }
}
