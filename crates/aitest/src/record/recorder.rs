use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::{
    Attempt, Call, ErrorCode, Event, EventKind, Run, RunData, StopReason, ToolOutput, unanswered,
};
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
    open: Vec<(Call, Progress)>,
    /// The sub-agent that is running now.
    child: Option<Arc<Recorder>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Queued,
    Requested,
    Started,
}

impl Recorder {
    pub(crate) fn new(data: RunData, listener: Option<Listener>) -> Arc<Self> {
        let open =
            unanswered(&data.history).into_iter().map(|call| (call, Progress::Queued)).collect();
        let state = State { started: Instant::now(), data, open, child: None };
        Arc::new(Self { state: Mutex::new(state), listener })
    }

    /// Sets the run's clock to zero, once its servers are up.
    pub(crate) fn begin(&self) {
        let mut state = self.state.lock();
        state.started = Instant::now();
        state.data.events.iter_mut().for_each(|event| event.at_ms = 0.0);
    }

    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut RunData) -> T) -> T {
        change(&mut self.state.lock().data)
    }

    pub(crate) fn push(&self, kind: EventKind) {
        let mut state = self.state.lock();
        let mut advance = |id: &str, to| {
            state.open.iter_mut().filter(|(call, _)| call.id == id).for_each(|open| open.1 = to);
        };
        match &kind {
            EventKind::ToolRequested { call, .. } => advance(&call.id, Progress::Requested),
            EventKind::ToolStarted { id } => advance(id, Progress::Started),
            EventKind::ToolFinished { id, .. } => state.open.retain(|(call, _)| call.id != *id),
            EventKind::Model(Attempt { reply: Some(reply), .. }) => {
                state.open.extend(reply.calls.iter().map(|call| (call.clone(), Progress::Queued)));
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

    /// Starts the record of a sub-agent. [`Self::end_child`] or [`Self::finish`] takes it in.
    pub(crate) fn start_child(&self, data: RunData) -> Arc<Self> {
        let child = Self::new(data, self.listener.clone());
        self.state.lock().child = Some(child.clone());
        child
    }

    pub(crate) fn end_child(&self, reason: StopReason, error: Option<String>) -> Option<Run> {
        let child = self.state.lock().child.take()?;
        let run = child.finish(reason, error);
        self.push(EventKind::Subagent { run: run.clone() });
        Some(run)
    }

    pub(crate) fn finish(&self, reason: StopReason, error: Option<String>) -> Run {
        self.end_child(reason, error.clone());
        if reason != StopReason::ConfirmationRequired {
            self.close_open_calls(reason);
        }
        let mut state = self.state.lock();
        let mut data = std::mem::take(&mut state.data);
        if data.duration_ms == 0.0 {
            data.duration_ms = duration::to_ms(state.started.elapsed());
        }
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
                _ if progress == Progress::Started => ErrorCode::Timeout,
                _ => ErrorCode::Denied,
            };
            if progress == Progress::Queued {
                let server = self.edit(|data| {
                    let tool = data.tools.iter().find(|tool| tool.name == call.name);
                    tool.map(|tool| tool.server_name.clone())
                });
                self.push(EventKind::ToolRequested { call, server, schema_errors: Vec::new() });
            }
            let output = if progress == Progress::Started {
                ToolOutput::failed(code, format!("the run stopped ({reason}) during this call"))
            } else {
                ToolOutput::refused(code, format!("the run stopped ({reason}) before this call"))
            };
            self.push(EventKind::ToolFinished { id, output });
        }
    }
}
