//! Follows one run through its track: records each step, or replays it and checks that it still holds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::compared::{self, ComparedTexts};
use super::format::{self, RunLabel, Track, TrackStep};
use super::server::RecordedServer;
use super::session::CassetteSession;
use super::volatile::Bindings;
use crate::agent::Target;
use crate::model::{ModelCall, Responder};
use crate::record::{
    Attempt, Call, EventKind, Failure, Message, Recorder, Request, Source, ToolInfo, ToolOutput,
    whole_call,
};
use crate::support::{json, text};
use crate::tools::CallContext;
use crate::{Error, Result};

const SMALL_ID: u16 = 1_000;
const TRY_VOLATILE: &str = "\nIf only an id or a time differs, name it in volatile.";

pub(crate) struct TrackCursor<'a> {
    cassette: &'a CassetteSession,
    label: RunLabel,
    /// The track to play; `None` while recording.
    track: Option<&'a Track>,
    recorded: &'a HashMap<String, Arc<RecordedServer>>,
    owner: LoopOwner,
    position: Mutex<CursorPosition>,
}

/// Whose loop a track records. An external agent may make its tool calls in any order.
#[derive(Clone, Copy)]
pub(super) enum LoopOwner {
    Own,
    #[cfg_attr(not(feature = "gateway"), expect(dead_code))]
    External,
}

#[derive(Default)]
struct CursorPosition {
    step: usize,
    /// How many messages of the conversation are accounted for.
    messages: usize,
    tools: Arc<[ToolInfo]>,
    /// The calls whose results are `Tool` steps.
    recorded_calls: HashSet<String>,
    /// The steps that were played out of order.
    played: HashSet<usize>,
}

impl<'a> TrackCursor<'a> {
    pub(super) fn new(
        cassette: &'a CassetteSession,
        label: RunLabel,
        track: Option<&'a Track>,
        owner: LoopOwner,
        request: &Request,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Self {
        let position = CursorPosition {
            messages: request.messages.len(),
            tools: request.tools.clone(),
            ..CursorPosition::default()
        };
        Self { cassette, label, track, recorded, owner, position: Mutex::new(position) }
    }

    /// Accounts for the prompt, which is in the track's opening and not yet in the request.
    pub(super) fn skip_prompt(&self) {
        self.position.lock().messages += 1;
    }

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
        let attempt = match self.track {
            Some(track) => match self.replay_refusal(track) {
                Some(refused) => return Ok(refused),
                None => self.replay_reply(track, told, tools, model_call.recorder)?,
            },
            None => {
                let attempt = model.attempt(model_call).await?;
                let Some(mut reply) = attempt.reply.clone() else {
                    let is_final =
                        |failure: &Failure| !failure.transient && failure.fatal.is_none();
                    if let (LoopOwner::External, Some(failure)) =
                        (self.owner, attempt.failure.clone().filter(is_final))
                    {
                        let Failure { status, message, body, .. } = failure;
                        self.record(TrackStep::Refusal { status, message, body });
                    }
                    return Ok(attempt);
                };
                reply.native = None;
                for call in &mut reply.calls {
                    call.id.clear();
                }
                self.record(TrackStep::Model { told, tools, reply, cost_usd: attempt.cost_usd });
                attempt
            }
        };
        let mut position = self.position.lock();
        position.messages = request.messages.len();
        position.tools = request.tools.clone();
        Ok(attempt)
    }

    /// What the model is told beyond the recorded results, and the tools if they have changed.
    fn changes<'m>(
        &self,
        messages: impl Iterator<Item = &'m Message>,
        request: &Request,
    ) -> (Vec<String>, Option<Vec<ToolInfo>>) {
        let position = self.position.lock();
        let told = messages.filter(|message| match message {
            Message::Assistant(_) => false,
            Message::Tool(result) => {
                result.injected || !position.recorded_calls.contains(&result.call_id)
            }
            _ => true,
        });
        let tools = (position.tools != request.tools).then(|| request.tools.to_vec());
        let placeholders = &self.cassette.placeholders;
        let told = told
            .map(|message| placeholders.hide(&format::line(message, placeholders)).into_owned());
        (told.collect(), tools.map(|tools| self.cassette.hidden(tools)))
    }

    fn replay_refusal(&self, track: &Track) -> Option<Attempt> {
        let TrackStep::Refusal { status, message, body } =
            track.steps.get(self.position.lock().step)?
        else {
            return None;
        };
        self.next_step(track);
        Some(Attempt::failed(
            Source::Cassette,
            Failure {
                status: *status,
                message: message.clone(),
                body: body.clone(),
                ..Failure::default()
            },
        ))
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn require_played(&self) -> Result<()> {
        let played = self.position.lock().step;
        match self.track.filter(|track| track.steps.iter().skip(played).any(TrackStep::is_reply)) {
            Some(track) => Err(self.cassette.error(&format!(
                "the agent now leaves its conversation on {:?} where the recording asked the model again",
                text::brief(&track.prompt, 100)
            ))),
            None => Ok(()),
        }
    }

    fn replay_reply(
        &self,
        track: &Track,
        told: Vec<String>,
        tools: Option<Vec<ToolInfo>>,
        recorder: &Recorder,
    ) -> Result<Attempt> {
        let Some(TrackStep::Model { told: was_told, tools: had_tools, reply, cost_usd }) =
            self.next_step(track)
        else {
            return Err(self.out_of_step(track, "asks the model"));
        };
        let (what, advice) = match self.owner {
            LoopOwner::Own => ("a tool result that came from a fault, a policy or a sub-agent", ""),
            LoopOwner::External => (
                "what the agent tells its model (a message, a tool result of its own, or a setting)",
                TRY_VOLATILE,
            ),
        };
        let shown = |lines: &[String]| vec![(what.to_owned(), lines.join("\n"))];
        self.require_same(&shown(was_told), &shown(&told), advice)?;
        if had_tools.is_some() || tools.is_some() {
            let unchanged = self.cassette.hidden(self.position.lock().tools.to_vec());
            let listed = |tools: &Option<Vec<ToolInfo>>| {
                compared::of_tools(tools.as_ref().unwrap_or(&unchanged))
            };
            self.require_same(&listed(had_tools), &listed(&tools), "")?;
        }
        let mut reply = reply.clone();
        let texts = [&mut reply.text, &mut reply.thinking, &mut reply.commentary];
        for text in texts.into_iter().chain(&mut reply.raw_text).filter(|text| !text.is_empty()) {
            *text = json::plain(&self.for_this_run(std::mem::take(text).into()));
        }
        for call in &mut reply.calls {
            self.note_rebound_numbers(call, recorder);
            if let Value::Object(arguments) =
                self.for_this_run(std::mem::take(&mut call.arguments).into())
            {
                call.arguments = arguments;
            }
        }
        Ok(Attempt::replied(Source::Cassette, reply, *cost_usd))
    }

    pub(crate) async fn call(
        &self,
        target: Target<'_>,
        call: &Call,
        context: CallContext<'_>,
    ) -> Result<ToolOutput> {
        let Some(track) = self.track else {
            let result = target.invoke(call, context).await?;
            if result.source != Source::Fault {
                self.position.lock().recorded_calls.insert(call.id.clone());
                self.record(TrackStep::Tool {
                    name: call.name.clone(),
                    arguments: call.arguments.clone(),
                    result: result.clone(),
                });
            }
            return Ok(result);
        };
        let live = match self.recorded.contains_key(&target.server.name) {
            true => None,
            false => Some(target.invoke(call, context).await?),
        };
        // A fault inside the tool, which the recording left out too.
        if let Some(injected) = live.as_ref().filter(|live| live.source == Source::Fault) {
            return Ok(injected.clone());
        }
        let recorded = self.recorded_result(track, call)?;
        self.position.lock().recorded_calls.insert(call.id.clone());
        let Some(live) = live else {
            let result = serde_json::from_value(self.for_this_run(json::value(recorded)))
                .unwrap_or_else(|_| recorded.clone());
            return Ok(ToolOutput { source: Source::Cassette, ..result });
        };
        let now = compared::of_result(&call.name, &self.cassette.hidden(live.clone()));
        match self.require_same(&compared::of_result(&call.name, recorded), &now, TRY_VOLATILE) {
            Ok(()) => Ok(live),
            Err(error) => {
                // The run ends here, and its record should show what the tool really returned.
                context
                    .recorder
                    .push(EventKind::ToolFinished { id: call.id.clone(), output: live });
                Err(error)
            }
        }
    }

    fn recorded_result<'t>(&self, track: &'t Track, call: &Call) -> Result<&'t ToolOutput> {
        if let LoopOwner::Own = self.owner {
            return match self.next_step(track) {
                Some(TrackStep::Tool { name, result, .. }) if *name == call.name => Ok(result),
                _ => Err(self.out_of_step(track, &format!("runs {}", call.name))),
            };
        }
        let wanted = self.cassette.hidden(whole_call(&call.name, &call.arguments));
        let (mut position, mut state) = (self.position.lock(), self.cassette.state.lock());
        let steps =
            track.steps.iter().enumerate().filter(|(place, _)| !position.played.contains(place));
        let mut unplayed = steps.filter_map(|(place, step)| match step {
            TrackStep::Tool { name, arguments, result } => {
                Some((place, whole_call(name, arguments), result))
            }
            TrackStep::Model { .. } | TrackStep::Refusal { .. } => None,
        });
        // Calls that differ only in volatile values must not swap their results.
        let same = unplayed.clone().find(|(_, made, _)| state.bindings.apply(made) == wanted);
        let alike = || {
            unplayed
                .find(|(_, made, _)| state.bindings.unify(made, &wanted, &self.cassette.volatile))
        };
        let (place, _, result) = same.or_else(alike).ok_or_else(|| {
            self.cassette.error(&format!(
                "the agent now makes a call that the recording does not have: {}",
                text::brief(&wanted, 300)
            ))
        })?;
        position.played.insert(place);
        Ok(result)
    }

    fn record(&self, step: TrackStep) {
        let step = self.cassette.hidden(step);
        self.cassette
            .state
            .lock()
            .recorded
            .entry(self.label.clone())
            .and_modify(|track| track.steps.push(step));
    }

    fn next_step<'t>(&self, track: &'t Track) -> Option<&'t TrackStep> {
        let mut position = self.position.lock();
        position.step += 1;
        if let Some(TrackStep::Model { tools: Some(tools), .. }) = track.steps.get(position.step) {
            for server in self.recorded.values() {
                server.set_tools(tools);
            }
        }
        track.steps.get(position.step - 1)
    }

    fn out_of_step(&self, track: &Track, now: &str) -> Error {
        let then = match track.steps.get(self.position.lock().step - 1) {
            Some(TrackStep::Model { .. } | TrackStep::Refusal { .. }) => {
                "asked the model".to_owned()
            }
            Some(TrackStep::Tool { name, .. }) => format!("ran {name}"),
            None => "had ended".to_owned(),
        };
        self.cassette.error(&format!(
            "the run now {now} where the recording {then}. A fault, a policy \
             or a limit has changed."
        ))
    }

    fn require_same(
        &self,
        recorded: &ComparedTexts,
        live: &ComparedTexts,
        advice: &str,
    ) -> Result<()> {
        let differences = compared::compare(
            recorded,
            live,
            &mut self.cassette.state.lock().bindings,
            &self.cassette.volatile,
            self.cassette.wording(),
        );
        differences
            .first()
            .map_or(Ok(()), |difference| Err(self.cassette.stale(difference, advice)))
    }

    /// Notes each small number that replay rebinds: it may be a quantity that only happens to equal an id,
    /// and the change would look like the model's mistake.
    fn note_rebound_numbers(&self, call: &Call, recorder: &Recorder) {
        let state = self.cassette.state.lock();
        for (name, recorded) in &call.arguments {
            let old = json::plain(recorded);
            let new = state.bindings.get(&old).filter(|new| **new != old);
            if let Some(new) = new.filter(|_| old.parse::<u16>().is_ok_and(|id| id < SMALL_ID)) {
                recorder.note(format!(
                    "replay took {name}={old} of {} for a volatile value, and gave {new} instead",
                    call.name
                ));
            }
        }
    }

    /// A recorded value with this run's volatile values, folders and secrets in it.
    fn for_this_run(&self, mut value: Value) -> Value {
        let state = self.cassette.state.lock();
        rebind_numbers(&mut value, &state.bindings);
        json::map_strings(&mut value, &|text| {
            self.cassette.placeholders.restore(&state.bindings.apply(text)).into_owned().into()
        });
        value
    }
}

fn rebind_numbers(value: &mut Value, bindings: &Bindings) {
    match value {
        Value::Number(number) => {
            if let Some(new) = bindings.get(&number.to_string()).and_then(|new| new.parse().ok()) {
                *number = new;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebind_numbers(item, bindings)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|item| rebind_numbers(item, bindings))
        }
        _ => {}
    }
}
