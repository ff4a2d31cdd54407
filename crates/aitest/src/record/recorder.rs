//! Collects the events of a run while it happens.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::attempt::Attempt;
use super::message::{Call, unanswered};
use super::run::{Event, EventKind, Run, RunData};
use super::stop_reason::StopReason;
use super::tool::{ErrorCode, ToolOutput};
use crate::support::{duration, secrets};

/// Collects a run while it happens. It lives outside the run's future, so whatever ends that future,
/// the record is whole.
pub(crate) struct Recorder {
    state: Mutex<State>,
    listener: Option<Listener>,
}

/// Told of each event, with the name of its agent.
pub(crate) type Listener = Arc<dyn Fn(&str, &EventKind) + Send + Sync>;

struct State {
    started: Instant,
    data: RunData,
    /// Calls that the model asked for and that have no result yet.
    open: Vec<(Call, CallStage)>,
    /// The sub-agents that are running now.
    children: Vec<Arc<Recorder>>,
}

#[derive(Clone, Copy, PartialEq)]
enum CallStage {
    Queued,
    Requested,
    Started,
}

impl Recorder {
    pub(crate) fn new(mut data: RunData, listener: Option<Listener>) -> Arc<Self> {
        data.started_at = Some(jiff::Timestamp::now());
        let history: Vec<_> = data.history.iter().collect();
        let last_reply = history.iter().rposition(|message| message.role() == "assistant");
        let latest: Vec<_> = history[last_reply.unwrap_or(0)..].iter().copied().cloned().collect();
        let open = unanswered(&latest).into_iter().map(|call| (call, CallStage::Queued)).collect();
        let state = State { started: Instant::now(), data, open, children: Vec::new() };
        Arc::new(Self { state: Mutex::new(state), listener })
    }

    /// Sets the run's clock to zero, once its servers are up.
    pub(crate) fn begin(&self) {
        let mut state = self.state.lock();
        state.started = Instant::now();
        state.data.started_at = Some(jiff::Timestamp::now());
        for event in &mut state.data.events {
            event.at_ms = 0.0;
        }
    }

    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut RunData) -> T) -> T {
        change(&mut self.state.lock().data)
    }

    pub(crate) fn push(&self, kind: EventKind) {
        let mut state = self.state.lock();
        let place = |id: &str| state.open.iter().position(|(call, _)| call.id == id);
        match &kind {
            EventKind::ToolRequested { call, .. } => match place(&call.id) {
                Some(place) => state.open[place].1 = CallStage::Requested,
                None => state.open.push((call.clone(), CallStage::Requested)),
            },
            EventKind::ToolStarted { id } => {
                if let Some(place) = place(id) {
                    state.open[place].1 = CallStage::Started;
                }
            }
            EventKind::ToolFinished { id, .. } => state.open.retain(|(call, _)| call.id != *id),
            EventKind::Model(Attempt { reply: Some(reply), .. }) => {
                state.open.extend(reply.calls.iter().map(|call| (call.clone(), CallStage::Queued)));
            }
            _ => {}
        }
        if let Some(listener) = &self.listener {
            listener(&state.data.agent.name, &kind);
        }
        let at_ms = duration::to_ms(state.started.elapsed());
        state.data.events.push(Event { at_ms, kind });
    }

    /// Records `text`, unless the run has that note already.
    pub(crate) fn note(&self, text: impl AsRef<str>) {
        let text = secrets::scrub(text.as_ref()).into_owned();
        let same =
            |event: &Event| matches!(&event.kind, EventKind::Note { text: old } if *old == text);
        if !self.edit(|data| data.events.iter().any(same)) {
            self.push(EventKind::Note { text });
        }
    }

    /// Starts the record of a sub-agent. [`Self::end_child`] or [`Self::finish`] adds it to this run.
    pub(crate) fn start_child(&self, data: RunData) -> Arc<Self> {
        let child = Self::new(data, self.listener.clone());
        self.state.lock().children.push(child.clone());
        child
    }

    /// Finishes a sub-agent's record, and inserts it among the events at the time when it ended.
    pub(crate) fn end_child(&self, child: &Self, reason: StopReason, error: Option<String>) -> Run {
        let run = child.finish(reason, error);
        let mut state = self.state.lock();
        let at_ms = state.release(child) + run.0.duration_ms;
        let place = state.data.events.partition_point(|event| event.at_ms <= at_ms);
        state
            .data
            .events
            .insert(place, Event { at_ms, kind: EventKind::Subagent { run: run.clone() } });
        run
    }

    /// Merges a child's events into this run's own, instead of nesting them as a sub-agent.
    #[cfg(feature = "gateway")]
    pub(crate) fn absorb(&self, child: &Self) {
        if let Some(faulted) = child.edit(|data| data.for_experiment.take()?.faulted_call) {
            self.edit(|data| {
                data.for_experiment.get_or_insert_default().faulted_call = Some(faulted)
            });
        }
        let mut state = self.state.lock();
        let began_ms = state.release(child);
        let mut taken = child.state.lock();
        let events = taken.data.events.drain(..);
        state
            .data
            .events
            .extend(events.map(|event| Event { at_ms: began_ms + event.at_ms, ..event }));
        state.data.events.sort_by(|a, b| a.at_ms.total_cmp(&b.at_ms));
        state.open.append(&mut taken.open);
        state.children.append(&mut taken.children);
    }

    pub(crate) fn finish(&self, reason: StopReason, error: Option<String>) -> Run {
        let children = self.state.lock().children.clone();
        for child in children {
            self.end_child(&child, reason, error.clone());
        }
        if reason != StopReason::ConfirmationRequired {
            self.close_open_calls(reason);
        }
        let mut state = self.state.lock();
        let mut data = std::mem::take(&mut state.data);
        if data.duration_ms == 0.0 {
            data.duration_ms = duration::to_ms(state.started.elapsed());
        }
        put_in_call_order(&mut data.events);
        data.stop_reason = reason;
        data.error = error.map(|error| secrets::scrub(&error).into_owned());
        Run(Arc::new(data))
    }

    /// The conversation and the calls so far, as a run that is done, for a judge to read.
    pub(crate) fn preview(&self) -> Run {
        let (history, events) = self.edit(|data| (data.history.clone(), data.events.clone()));
        Run(Arc::new(RunData {
            history,
            events,
            stop_reason: StopReason::Done,
            ..RunData::default()
        }))
    }

    /// Stops the run's clock, so that judging it afterwards does not count as its time.
    pub(crate) fn stop_clock(&self) {
        let mut state = self.state.lock();
        state.data.duration_ms = duration::to_ms(state.started.elapsed());
    }

    /// Every call gets a result, so that it shows as an attempt and the conversation can go on.
    fn close_open_calls(&self, reason: StopReason) {
        let open = std::mem::take(&mut self.state.lock().open);
        for (call, progress) in open {
            let id = call.id.clone();
            let code = match reason {
                _ if call.malformed.is_some() => ErrorCode::InvalidArguments,
                StopReason::Timeout => ErrorCode::Timeout,
                _ if progress == CallStage::Started => ErrorCode::Timeout,
                _ => ErrorCode::Denied,
            };
            if progress == CallStage::Queued {
                let server = self.edit(|data| {
                    let tool = data.tools.iter().find(|tool| tool.name == call.name);
                    tool.map(|tool| tool.server_name.clone())
                });
                self.push(EventKind::ToolRequested { call, server, schema_errors: Vec::new() });
            }
            let output = if progress == CallStage::Started {
                ToolOutput::failed(code, format!("the run stopped ({reason}) during this call"))
            } else {
                ToolOutput::refused(code, format!("the run stopped ({reason}) before this call"))
            };
            self.push(EventKind::ToolFinished { id, output });
        }
    }
}

impl State {
    /// Forgets a child, and gives the time at which it began.
    fn release(&mut self, child: &Recorder) -> f64 {
        self.children.retain(|other| !std::ptr::eq(&**other, child));
        duration::to_ms(child.state.lock().started.saturating_duration_since(self.started))
    }
}

/// An agent with its own loop may finish the calls of a reply in any order, which no check should depend on.
fn put_in_call_order(events: &mut Vec<Event>) {
    let (mut turn, mut place, mut asked) = (0, 0, &[][..]);
    let keys = events.iter().map(|event| {
        match &event.kind {
            EventKind::User { .. } => (turn, place, asked) = (turn + 1, 0, &[]),
            EventKind::Model(Attempt { reply: Some(reply), .. }) => {
                (turn, place, asked) = (turn + 1, 0, &reply.calls);
            }
            EventKind::ToolRequested { call: Call { id, .. }, .. }
            | EventKind::Policy { id, .. }
            | EventKind::ToolStarted { id }
            | EventKind::ToolFinished { id, .. } => {
                place = asked.iter().position(|call| call.id == *id).unwrap_or(asked.len());
            }
            _ => {}
        }
        (turn, place)
    });
    let keys: Vec<(usize, usize)> = keys.collect();
    if !keys.is_sorted() {
        let mut keyed: Vec<_> = keys.into_iter().zip(events.drain(..)).collect();
        keyed.sort_by_key(|(key, _)| *key);
        events.extend(keyed.into_iter().map(|(_, event)| event));
    }
}
