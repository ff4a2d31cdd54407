//! The callbacks of one job. Engine threads never enter a front end: they queue a call and wake it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::handle::Waker;
use super::response::{Argument, Event, FunctionId};
use crate::run::LineSink;
use crate::support::Callback;
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Mailbox(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Closed when the job is cancelled, since a traceback can keep the job for long.
    waker: Option<Waker>,
    last_ticket: u64,
    queue: VecDeque<(u64, FunctionId, Argument)>,
    waiting: HashMap<u64, oneshot::Sender<Value>>,
    abandoned: VecDeque<u64>,
}

impl State {
    fn post(&mut self, function: FunctionId, argument: Argument) -> u64 {
        self.last_ticket += 1;
        self.queue.push_back((self.last_ticket, function, argument));
        self.wake();
        self.last_ticket
    }

    fn wake(&mut self) {
        self.waker.iter_mut().for_each(|wake| wake());
    }
}

impl Mailbox {
    pub(super) fn new(waker: Waker) -> Self {
        Self(Arc::new(Mutex::new(State { waker: Some(waker), ..State::default() })))
    }

    /// Queues each line for the function, and does not wait for it.
    pub(super) fn line_sink(&self, function: FunctionId) -> LineSink {
        let mailbox = self.clone();
        Arc::new(move |line| {
            mailbox.0.lock().post(function, Argument::Line(line));
        })
    }

    pub(super) fn callback<A: 'static, R: 'static>(
        &self,
        function: FunctionId,
        encode: fn(A) -> Argument,
        decode: fn(Value) -> Result<R>,
    ) -> Callback<A, R> {
        let mailbox = self.clone();
        Arc::new(move |argument| {
            let (sender, answer) = oneshot::channel();
            let waiting = Waiting::new(&mailbox, function, encode(argument), sender);
            Box::pin(async move {
                let answer = answer.await.map_err(|_| {
                    Error::new(ErrorKind::Other, "the test stopped answering callbacks")
                })?;
                drop(waiting);
                decode(answer)
            })
        })
    }

    pub(super) fn next_event(&self) -> Option<Event> {
        let mut state = self.0.lock();
        if let Some(ticket) = state.abandoned.pop_front() {
            return Some(Event::Abandoned { ticket });
        }
        let (ticket, function, argument) = state.queue.pop_front()?;
        Some(Event::Callback { ticket, function, argument })
    }

    pub(super) fn answer(&self, ticket: u64, value: Value) {
        let sender = self.0.lock().waiting.remove(&ticket);
        drop(sender.map(|sender| sender.send(value)));
    }

    pub(super) fn wake(&self) {
        self.0.lock().wake();
    }

    pub(super) fn close(&self) {
        self.0.lock().waker = None;
    }
}

/// Tells the front end when the engine no longer waits for a callback, as after a tool's timeout.
struct Waiting {
    mailbox: Mailbox,
    ticket: u64,
}

impl Waiting {
    fn new(
        mailbox: &Mailbox,
        function: FunctionId,
        argument: Argument,
        sender: oneshot::Sender<Value>,
    ) -> Self {
        let mut state = mailbox.0.lock();
        let ticket = state.post(function, argument);
        state.waiting.insert(ticket, sender);
        Self { mailbox: mailbox.clone(), ticket }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let mut state = self.mailbox.0.lock();
        if state.waiting.remove(&self.ticket).is_some() {
            state.queue.retain(|(ticket, ..)| *ticket != self.ticket);
            state.abandoned.push_back(self.ticket);
            state.wake();
        }
    }
}
