//! A run, trials or a judge's question that is under way on the engine's threads.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::handle::Handles;
use super::mailbox::Mailbox;
use super::response::{Event, Judgement, Response};
use super::socket;
use crate::lab::Trials;
use crate::record::{Run, ToolCall};
use crate::support::runtime::runtime;
use crate::{BoxFuture, Error, ErrorKind, Result};

pub(super) type Work = BoxFuture<'static, Result<Finished>>;

pub(super) enum Finished {
    Run { run: Run, conversation: Option<usize> },
    Simulation { ended: crate::ConversationEnd, runs: Vec<Run> },
    Trials(Trials),
    Judge(Judgement),
    Call(Box<ToolCall>),
}

pub(super) struct Job {
    pub(super) mailbox: Mailbox,
    finished: Arc<Mutex<Option<Result<Finished>>>>,
    task: AbortHandle,
}

impl Job {
    pub(super) fn start(
        handles: &mut Handles,
        prepare: impl FnOnce(&Mailbox, &Handles) -> Result<Work>,
    ) -> Result<Response<'static>> {
        let (waker, socket) = match handles.waker.take() {
            Some(waker) => (waker, None),
            None => socket::waker()
                .map_err(|error| Error::io("open a socket pair", &error))
                .map(|(waker, far)| (waker, Some(far)))?,
        };
        let (mailbox, finished) = (Mailbox::new(waker), Arc::<Mutex<_>>::default());
        let work = AssertUnwindSafe(prepare(&mailbox, handles)?).catch_unwind();
        let (to_wake, slot) = (mailbox.clone(), finished.clone());
        let task = runtime()?.spawn(async move {
            let outcome = work.await.unwrap_or_else(|_| {
                Err(Error::new(
                    ErrorKind::Other,
                    "aitest met an internal error, which it printed; please report it",
                ))
            });
            *slot.lock() = Some(outcome);
            to_wake.wake();
        });
        let job = handles.add(Self { mailbox, finished, task: task.abort_handle() });
        Ok(Response::Job { job, socket: socket.map_or(-1, socket::into_raw) })
    }

    /// The job's end comes after every callback.
    pub(super) fn next_event(&self, handles: &mut Handles) -> Result<Option<Event>> {
        // Held throughout, so that a last callback and the end cannot both slip in between.
        let mut finished = self.finished.lock();
        if let Some(event) = self.mailbox.next_event() {
            return Ok(Some(event));
        }
        Ok(finished.take().transpose()?.map(|finished| match finished {
            Finished::Run { run, conversation } => {
                Event::RunEnded { run: handles.add(run), conversation }
            }
            Finished::Simulation { ended, runs } => Event::SimulationEnded {
                ended,
                runs: runs.into_iter().map(|run| handles.add(run)).collect(),
            },
            Finished::Trials(trials) => Event::TrialsEnded { trials: handles.add(trials) },
            Finished::Call(call) => Event::Called(call),
            Finished::Judge(judgement) => Event::Judged(judgement),
        }))
    }

    /// The lab keeps what the job had done.
    pub(super) fn cancel(&self) {
        self.task.abort();
        self.mailbox.close();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
    }
}
