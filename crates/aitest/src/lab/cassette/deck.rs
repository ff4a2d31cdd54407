//! One run's place on the tape.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::facets::{self, Facets};
use super::format::{self, Step, Track};
use super::{RecordedServer, Tape};
use crate::agent::Target;
use crate::lab::bench::Label;
use crate::lab::paths::Bindings;
use crate::model::{Asking, Request, Responder};
use crate::record::{
    Attempt, Call, Failure, Message, Recorder, Source, ToolInfo, ToolOutput, whole_call,
};
use crate::support::{json, text};
use crate::tools::CallContext;
use crate::{Error, Result};

const SMALL_ID: u16 = 1_000;
const TRY_VOLATILE: &str = "\nIf only an id or a time differs, name it in volatile.";

pub(in crate::lab) struct Deck<'a> {
    tape: &'a Tape,
    label: Label,
    /// The track to play; `None` while recording.
    track: Option<&'a Track>,
    recorded: &'a HashMap<String, Arc<RecordedServer>>,
    owner: Loop,
    head: Mutex<Head>,
}

/// Whose loop a track follows. An agent's own makes its calls in any order.
#[derive(Clone, Copy)]
pub(super) enum Loop {
    Ours,
    #[cfg_attr(not(feature = "gateway"), expect(dead_code))]
    Theirs,
}

#[derive(Default)]
struct Head {
    step: usize,
    /// How many messages of the conversation are accounted for.
    messages: usize,
    tools: Arc<[ToolInfo]>,
    /// The calls whose results are `Tool` steps.
    taped: HashSet<String>,
    /// The steps that were played out of order.
    played: HashSet<usize>,
}

impl<'a> Deck<'a> {
    pub(super) fn new(
        tape: &'a Tape,
        label: Label,
        track: Option<&'a Track>,
        owner: Loop,
        request: &Request,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Self {
        let head = Head {
            messages: request.messages.len(),
            tools: request.tools.clone(),
            ..Head::default()
        };
        Self { tape, label, track, recorded, owner, head: Mutex::new(head) }
    }

    /// Accounts for the prompt, which is in the track's opening and not yet in the request.
    pub(super) fn skip_prompt(&self) {
        self.head.lock().messages += 1;
    }

    pub(in crate::lab) async fn attempt(
        &self,
        asking: Asking<'_>,
        model: &dyn Responder,
    ) -> Result<Attempt> {
        let seen = self.head.lock().messages;
        self.attempt_after(asking.request.messages().skip(seen), asking, model).await
    }

    /// `news` are the messages that have joined the conversation since the last request.
    pub(in crate::lab) async fn attempt_after(
        &self,
        news: impl Iterator<Item = &Message>,
        asking: Asking<'_>,
        model: &dyn Responder,
    ) -> Result<Attempt> {
        let request = asking.request;
        let (told, tools) = self.news(news, request);
        let attempt = match self.track {
            Some(track) => match self.replay_refusal(track) {
                Some(refused) => return Ok(refused),
                None => self.replay_reply(track, told, tools, asking.recorder)?,
            },
            None => {
                let attempt = model.attempt(asking).await?;
                let Some(mut reply) = attempt.reply.clone() else {
                    let is_final =
                        |failure: &Failure| !failure.transient && failure.fatal.is_none();
                    if let (Loop::Theirs, Some(failure)) =
                        (self.owner, attempt.failure.clone().filter(is_final))
                    {
                        let Failure { status, message, body, .. } = failure;
                        self.record(Step::Refusal { status, message, body });
                    }
                    return Ok(attempt);
                };
                reply.native = None;
                for call in &mut reply.calls {
                    call.id.clear();
                }
                self.record(Step::Model { told, tools, reply, cost_usd: attempt.cost_usd });
                attempt
            }
        };
        let mut head = self.head.lock();
        head.messages = request.messages.len();
        head.tools = request.tools.clone();
        Ok(attempt)
    }

    /// What the model is told beyond the taped results, and the tools if they have changed.
    fn news<'m>(
        &self,
        messages: impl Iterator<Item = &'m Message>,
        request: &Request,
    ) -> (Vec<String>, Option<Vec<ToolInfo>>) {
        let head = self.head.lock();
        let told = messages.filter(|message| match message {
            Message::Assistant(_) => false,
            Message::Tool(result) => result.injected || !head.taped.contains(&result.call_id),
            _ => true,
        });
        let tools = (head.tools != request.tools).then(|| request.tools.to_vec());
        let places = &self.tape.places;
        let told = told.map(|message| places.hide(&format::line(message, places)).into_owned());
        (told.collect(), tools.map(|tools| self.tape.hidden(tools)))
    }

    fn replay_refusal(&self, track: &Track) -> Option<Attempt> {
        let Step::Refusal { status, message, body } = track.steps.get(self.head.lock().step)?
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
    pub(in crate::lab) fn require_played(&self) -> Result<()> {
        let played = self.head.lock().step;
        match self.track.filter(|track| track.steps.iter().skip(played).any(Step::is_reply)) {
            Some(track) => Err(self.tape.error(&format!(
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
        let Some(Step::Model { told: was_told, tools: had_tools, reply, cost_usd }) =
            self.next_step(track)
        else {
            return Err(self.off_course(track, "asks the model"));
        };
        let (what, advice) = match self.owner {
            Loop::Ours => ("a tool result that came from a fault, a policy or a sub-agent", ""),
            Loop::Theirs => (
                "what the agent tells its model (a message, a tool result of its own, or a setting)",
                TRY_VOLATILE,
            ),
        };
        let shown = |lines: &[String]| vec![(what.to_owned(), lines.join("\n"))];
        self.require_same(&shown(was_told), &shown(&told), advice)?;
        if had_tools.is_some() || tools.is_some() {
            let unchanged = self.tape.hidden(self.head.lock().tools.to_vec());
            let listed = |tools: &Option<Vec<ToolInfo>>| {
                facets::of_tools(tools.as_ref().unwrap_or(&unchanged))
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

    pub(in crate::lab) async fn call(
        &self,
        target: Target<'_>,
        call: &Call,
        context: CallContext<'_>,
    ) -> Result<ToolOutput> {
        let Some(track) = self.track else {
            let result = target.invoke(call, context).await?;
            if result.source != Source::Fault {
                self.head.lock().taped.insert(call.id.clone());
                self.record(Step::Tool {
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
        self.head.lock().taped.insert(call.id.clone());
        let Some(live) = live else {
            let result = serde_json::from_value(self.for_this_run(json::value(recorded)))
                .unwrap_or_else(|_| recorded.clone());
            return Ok(ToolOutput { source: Source::Cassette, ..result });
        };
        let now = facets::of_result(&call.name, &self.tape.hidden(live.clone()));
        match self.require_same(&facets::of_result(&call.name, recorded), &now, TRY_VOLATILE) {
            Ok(()) => Ok(live),
            Err(error) => {
                // The run ends here, and its record should show what the tool really returned.
                context.recorder.push(crate::record::EventKind::ToolFinished {
                    id: call.id.clone(),
                    output: live,
                });
                Err(error)
            }
        }
    }

    fn recorded_result<'t>(&self, track: &'t Track, call: &Call) -> Result<&'t ToolOutput> {
        if let Loop::Ours = self.owner {
            return match self.next_step(track) {
                Some(Step::Tool { name, result, .. }) if *name == call.name => Ok(result),
                _ => Err(self.off_course(track, &format!("runs {}", call.name))),
            };
        }
        let wanted = self.tape.hidden(whole_call(&call.name, &call.arguments));
        let (mut head, mut state) = (self.head.lock(), self.tape.state.lock());
        let steps =
            track.steps.iter().enumerate().filter(|(place, _)| !head.played.contains(place));
        let mut unplayed = steps.filter_map(|(place, step)| match step {
            Step::Tool { name, arguments, result } => {
                Some((place, whole_call(name, arguments), result))
            }
            Step::Model { .. } | Step::Refusal { .. } => None,
        });
        // Calls that differ only in volatile values must not swap their results.
        let same = unplayed.clone().find(|(_, made, _)| state.bindings.apply(made) == wanted);
        let alike = || {
            unplayed.find(|(_, made, _)| state.bindings.unify(made, &wanted, &self.tape.volatile))
        };
        let (place, _, result) = same.or_else(alike).ok_or_else(|| {
            self.tape.error(&format!(
                "the agent now makes a call that the recording does not have: {}",
                text::brief(&wanted, 300)
            ))
        })?;
        head.played.insert(place);
        Ok(result)
    }

    fn record(&self, step: Step) {
        let step = self.tape.hidden(step);
        self.tape
            .state
            .lock()
            .recorded
            .entry(self.label.clone())
            .and_modify(|track| track.steps.push(step));
    }

    fn next_step<'t>(&self, track: &'t Track) -> Option<&'t Step> {
        let mut head = self.head.lock();
        head.step += 1;
        if let Some(Step::Model { tools: Some(tools), .. }) = track.steps.get(head.step) {
            for server in self.recorded.values() {
                server.offer(tools);
            }
        }
        track.steps.get(head.step - 1)
    }

    fn off_course(&self, track: &Track, now: &str) -> Error {
        let then = match track.steps.get(self.head.lock().step - 1) {
            Some(Step::Model { .. } | Step::Refusal { .. }) => "asked the model".to_owned(),
            Some(Step::Tool { name, .. }) => format!("ran {name}"),
            None => "had ended".to_owned(),
        };
        self.tape.error(&format!(
            "the run now {now} where the recording {then}. A fault, a policy \
             or a limit has changed."
        ))
    }

    fn require_same(&self, recorded: &Facets, live: &Facets, advice: &str) -> Result<()> {
        let misses = facets::compare(
            recorded,
            live,
            &mut self.tape.state.lock().bindings,
            &self.tape.volatile,
        );
        misses.first().map_or(Ok(()), |miss| Err(self.tape.stale(miss, advice)))
    }

    /// A quantity may happen to equal a small id, and the change would look like the model's mistake.
    fn note_rebound_numbers(&self, call: &Call, recorder: &Recorder) {
        let state = self.tape.state.lock();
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
        let state = self.tape.state.lock();
        rebind_numbers(&mut value, &state.bindings);
        json::map_strings(&mut value, &|text| {
            self.tape.places.restore(&state.bindings.apply(text)).into_owned().into()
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
