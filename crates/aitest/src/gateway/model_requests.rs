//! Takes an agent's model request through the run's limits and layers, and records the reply.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::conversations::ConversationStep;
use super::session::{GatewaySession, StopOrContinue};
use super::tracked::CallStatus;
use crate::agent::{Dispatcher, Stop};
use crate::model::{ModelCall, ModelKind, PendingResponse, Responder, ResponseSink, Upstream};
use crate::record::{Attempt, Failure, Source};
use crate::run::AgentExecution;
use crate::support::{duration, text};
use crate::wire::{IncomingRequest, ResponsePart, ServedFormat, server};
use crate::{BoxFuture, Error, Result};

impl GatewaySession<'_> {
    pub(super) async fn ask(
        &self,
        mut incoming: IncomingRequest,
        sink: UnboundedSender<ResponsePart>,
    ) -> StopOrContinue {
        // A provider may know it from an earlier run, but a script has given no other.
        let unknown = self.conversations.lock().unknown_previous(&incoming);
        if let Some(id) = unknown.filter(|_| self.execution.prepared.agent.model.is_script()) {
            let problem = format!("the previous response {:?} was not found", text::brief(id, 100));
            self.root.note(format!("a request was refused with 400: {problem}"));
            server::refusal(incoming.raw.format, &Failure::refusal(400, problem))
                .into_iter()
                .for_each(|part| drop(sink.send(part)));
            return Ok(None);
        }
        if incoming.previous.is_some() {
            self.execution.test.cassette.note_skipped_state();
        }
        if let Some(reply) = self.reply_on_the_side(&incoming) {
            incoming.answer(&reply).0.into_iter().for_each(|part| drop(sink.send(part)));
            return Ok(None);
        }
        let proxied = self.catalog.lock().tools.clone();
        let mut step = self.conversations.lock().receive(&mut incoming, &proxied);
        self.follow_host(&mut step, &mut incoming);
        if step.opens {
            self.open_conversation(&step, &incoming).await?;
        }
        if let Some(stop) = self.admit(&step).await? {
            return Ok(Some(stop));
        }
        let started = Instant::now();
        let held = self.held_replies.lock().remove(&step.thread);
        let has_searched = held.is_some();
        let (mut attempt, rest) = match held {
            Some(attempt) => (attempt, PendingResponse::default()),
            None => self.attempt(&step, &incoming, &sink).await?,
        };
        let is_search = self.route_scripted(&step, &incoming, &mut attempt, has_searched)?;
        attempt.duration_ms = (duration::to_ms(started.elapsed()) - attempt.throttled_ms).max(0.0);
        self.execution.tracker.count(&attempt);
        // What the agent makes of an injected 401 is the subject of the test.
        let fatal = attempt.failure.as_ref().filter(|_| attempt.source != Source::Fault);
        let fatal = fatal.and_then(|failure| Some(Error::new(failure.fatal?, &failure.message)));
        for part in self.conclude(&step, &incoming, attempt, rest) {
            let _ = sink.send(part);
        }
        if is_search {
            self.conversations.lock().uncount_reply(step.thread);
        }
        self.progress.notify_waiters();
        fatal.map_or(Ok(None), Err)
    }

    async fn open_conversation(
        &self,
        step: &ConversationStep,
        incoming: &IncomingRequest,
    ) -> Result<()> {
        let AgentExecution { test, spec, prepared, .. } = self.execution;
        if let ModelKind::Provider(provider) = &prepared.agent.model.0 {
            let (asked, configured) =
                (provider.named_for(&incoming.model), prepared.agent.model.name());
            if asked != configured {
                step.recorder.note(format!(
                    "the agent asks for the model {asked}, not for the Provider's {configured}"
                ));
                step.recorder.edit(|data| data.agent.model = asked);
            }
        }
        let label = self.execution.next_label();
        let cursor = match self.host {
            Some(host) => self.host_cursor(host, &label, incoming)?,
            None => test.cassette.conversation_cursor(&label, prepared.agent, incoming)?,
        };
        if let Some(cursor) = cursor {
            self.cursors.lock().insert(step.thread, Arc::new(cursor));
        }
        if let (Some(started), 0) = (&spec.observer.started, step.thread) {
            let prompt = incoming.request.messages().next_back().map_or("", |last| last.content());
            started(self.host.map_or(prompt, |host| host.prompt).to_owned()).await?;
        }
        Ok(())
    }

    async fn admit(&self, step: &ConversationStep) -> StopOrContinue {
        let (agent, tracker) = (self.execution.prepared.agent, self.execution.tracker);
        let mut over_budget = None;
        for answered in
            step.answered.iter().filter(|answered| answered.open.progress == CallStatus::Asked)
        {
            self.layers.finished(&answered.open.call, &answered.shown).await?;
            if !answered.routes_calls {
                over_budget = over_budget.or(tracker.before_call()?);
            }
        }
        let out_of_turns = (step.replies >= agent.max_turns).then(|| Stop::out_of_turns(agent));
        Ok(over_budget.or(tracker.before_request()?).or(out_of_turns))
    }

    async fn attempt(
        &self,
        step: &ConversationStep,
        incoming: &IncomingRequest,
        parts: &UnboundedSender<ResponsePart>,
    ) -> Result<(Attempt, PendingResponse)> {
        let rest = Mutex::default();
        let forwarding = self.upstream.as_ref().map(|upstream| Forwarding {
            upstream,
            incoming,
            parts,
            closing: &self.closing,
            rest: &rest,
        });
        let model =
            forwarding.as_ref().map_or(&*self.execution.prepared.model, |forwarding| forwarding);
        let model_call = ModelCall {
            request: &incoming.request,
            recorder: &step.recorder,
            clock: &self.execution.tracker.clock,
        };
        let cursor = self.cursors.lock().get(&step.thread).cloned();
        let attempt = self
            .layers
            .ask_model(model_call, cursor.as_deref(), Some(&step.new_messages), model)
            .await?;
        let was_given_up = attempt.failure.as_ref().is_some_and(Failure::is_given_up);
        if was_given_up && attempt.source == Source::Cassette {
            self.closing.run_until_cancelled(parts.closed()).await;
            return Ok((attempt, PendingResponse::abandoned()));
        }
        Ok((attempt, rest.into_inner()))
    }

    /// Records the attempt, and gives what the agent has yet to be sent.
    fn conclude(
        &self,
        step: &ConversationStep,
        incoming: &IncomingRequest,
        mut attempt: Attempt,
        mut rest: PendingResponse,
    ) -> Vec<ResponsePart> {
        let (mut conversations, format) = (self.conversations.lock(), incoming.raw.format);
        let parts = match (rest.parts, &mut attempt.reply) {
            (Some(parts), _) => parts,
            (None, Some(reply)) => {
                conversations.address(step.thread, reply);
                let (parts, id) = incoming.answer(reply);
                rest.response_id = Some(id);
                parts
            }
            (None, None) => server::refusal(format, &attempt.failure.clone().unwrap_or_default()),
        };
        if let (ServedFormat::Responses, Some(id), Some(reply)) =
            (format, rest.response_id, &attempt.reply)
        {
            conversations.keep_response(id, &incoming.request, reply);
        }
        if attempt.reply.is_some() {
            self.compared.lock().remove(&step.thread);
        }
        conversations.record(step.thread, (!rest.abandoned).then_some(attempt), incoming);
        if let Some(host) = self.host {
            for open in
                conversations.open_calls(step.thread).iter_mut().filter(|open| !open.proxied)
            {
                open.skill =
                    host.skill_used_by(&open.call).map(|skill| skill.metadata.name.clone());
            }
        }
        if rest.abandoned {
            step.recorder.note("a request was given up before the model had answered it");
        }
        parts
    }
}

/// The provider, as the last layer of one request.
struct Forwarding<'a> {
    upstream: &'a Upstream,
    incoming: &'a IncomingRequest,
    parts: &'a UnboundedSender<ResponsePart>,
    closing: &'a CancellationToken,
    rest: &'a Mutex<PendingResponse>,
}

impl Responder for Forwarding<'_> {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            let Self { upstream, incoming, parts, closing, .. } = self;
            let (attempt, rest) = upstream
                .forward(
                    &incoming.raw,
                    &incoming.model,
                    model_call,
                    ResponseSink { parts, closing },
                )
                .await?;
            *self.rest.lock() = rest;
            Ok(attempt)
        })
    }
}
