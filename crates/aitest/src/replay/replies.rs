//! Records and replays a run's model requests.

use super::compared;
use super::cursor::{LoopOwner, TrackCursor};
use super::format::{self, Offer, Track, TrackStep};
use super::tool_list::ToolList;
use super::values::{Bindings, Field};
use crate::Result;
use crate::model::{ModelCall, Responder};
use crate::record::{Attempt, Failure, Message, Recorder, Reply, Request, Source};
use crate::support::json;

impl Bindings {
    /// A recorded reply with this run's values. Gives a note for each argument that was in doubt.
    pub(super) fn rebind_reply(&mut self, reply: &mut Reply) -> Vec<String> {
        let mut notes = Vec::new();
        for call in &mut reply.calls {
            let mut arguments = call.arguments.clone().into();
            self.rebind(&mut arguments, &call.name);
            notes.extend(
                call.arguments
                    .iter()
                    .filter_map(|(name, old)| self.doubt(&call.name, name, old, &arguments[name])),
            );
            call.arguments = json::into_object(arguments);
        }
        let texts = [&mut reply.text, &mut reply.thinking, &mut reply.commentary];
        for text in texts.into_iter().chain(&mut reply.raw_text) {
            self.settle_ids_in(text);
            *text = self.rebound(text, Field::default);
        }
        notes
    }
}

impl<'a> TrackCursor<'a> {
    /// Records or replays one model request. `new_messages` defaults to those added since the previous one.
    pub(crate) async fn attempt(
        &self,
        model_call: ModelCall<'_>,
        new_messages: Option<&[Message]>,
        model: &dyn Responder,
    ) -> Result<Attempt> {
        let (request, seen) = (model_call.request, self.position.lock().messages);
        let (told, tools) = match new_messages {
            Some(messages) => self.changes(messages.iter(), request),
            None => self.changes(request.messages().skip(seen), request),
        };
        // A host's replies depend on the results, which the proxy's track has.
        if self.keeps_ids && self.cassette.state.lock().refresh.has_diverged {
            self.stop_playing();
        }
        let replayed = self
            .track()
            .map(|track| self.replay(track, &told, tools.as_ref(), model_call.recorder));
        let attempt = match replayed.transpose()?.flatten() {
            Some(attempt) => attempt,
            None => model.attempt(model_call).await?,
        };
        let setup = &self.cassette.setup;
        let Some(reply) = &attempt.reply else {
            let is_final = |failure: &Failure| !failure.transient && failure.fatal.is_none();
            if let (LoopOwner::External, Some(failure)) =
                (self.owner, attempt.failure.clone().filter(is_final))
            {
                let Failure { status, message, body, .. } = failure;
                self.record(|| setup.hidden(TrackStep::Refusal { status, message, body }));
            }
            return Ok(attempt);
        };
        self.record(|| {
            let mut reply = Reply { native: None, ..reply.clone() };
            for call in reply.calls.iter_mut().filter(|_| !self.keeps_ids) {
                call.id.clear();
            }
            let offer = tools.map(Offer::changed).unwrap_or_default();
            TrackStep::Model { told, offer, reply: setup.hidden(reply), cost_usd: attempt.cost_usd }
        });
        let mut position = self.position.lock();
        position.messages = request.messages.len();
        position.tools = request.catalog().clone();
        Ok(attempt)
    }

    /// What the model is told beyond the recorded results, and the tools if they have changed.
    fn changes<'m>(
        &self,
        messages: impl Iterator<Item = &'m Message>,
        request: &Request,
    ) -> (Vec<String>, Option<ToolList>) {
        let (position, setup) = (self.position.lock(), &self.cassette.setup);
        let told = messages.filter(|message| match message {
            Message::Assistant(_) => false,
            Message::Tool(result) => {
                result.injected || !position.recorded_calls.contains(&result.call_id)
            }
            _ => true,
        });
        let placeholders = &setup.placeholders;
        let told = told
            .map(|message| placeholders.hide(&format::line(message, placeholders)).into_owned());
        let tools = (position.tools != *request.catalog())
            .then(|| setup.hidden(self.servers.list(request.catalog())));
        (told.collect(), tools)
    }

    fn replay(
        &self,
        track: &'a Track,
        told: &[String],
        tools: Option<&ToolList>,
        recorder: &Recorder,
    ) -> Result<Option<Attempt>> {
        let (was_told, offer, reply, cost_usd) = match self.next_step(track) {
            Some(TrackStep::Model { told, offer, reply, cost_usd }) => {
                (told, offer, reply, cost_usd)
            }
            Some(TrackStep::Refusal { status, message, body }) => {
                let failure = Failure {
                    status: *status,
                    message: message.clone(),
                    body: body.clone(),
                    ..Failure::default()
                };
                return Ok(Some(Attempt::failed(Source::Cassette, failure)));
            }
            _ => return self.out_of_step(track, "asks the model"),
        };
        let what = match self.owner {
            LoopOwner::Own { .. } => {
                "a tool result that came from a fault, a policy or a sub-agent"
            }
            LoopOwner::External => {
                "what the agent tells its model (a message, a tool result of its own, or a setting)"
            }
        };
        let (cassette, rules) = (self.cassette, self.cassette.setup.rules.all());
        let differing = cassette.differing(&rules, compared::messages(what, was_told, told));
        if !differing.is_empty() {
            return self.leave(|| cassette.explain(&rules, &differing));
        }
        if offer.is_change || tools.is_some() {
            let unchanged = cassette.setup.hidden(self.servers.list(&self.position.lock().tools));
            let lists = (
                if offer.is_change { &offer.list } else { &unchanged },
                tools.unwrap_or(&unchanged),
            );
            let differing = cassette.differing(&rules, compared::offers(lists.0, lists.1));
            if !cassette.bears(track, &format::label_text(&self.label), lists, differing)? {
                self.stop_playing();
                return Ok(None);
            }
        }
        let mut reply = reply.clone();
        let mut notes = cassette.bindings.lock().rebind_reply(&mut reply);
        let drift =
            self.label.first().and_then(|run| cassette.state.lock().drift.get(run).cloned());
        notes.extend(
            drift
                .iter()
                .map(|cause| format!("this replay has drifted: {cause} since the recording")),
        );
        notes.into_iter().for_each(|note| recorder.note(note));
        let attempt = Attempt::replied(Source::Cassette, cassette.setup.restored(reply), *cost_usd);
        Ok(Some(Attempt { drifted: drift.is_some(), ..attempt }))
    }
}
