//! The history and the folders that the tests of a session hand on to each other.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::context::TestContext;
use crate::record::{History, Message, Run};
use crate::replay::PathPlaceholder;
use crate::support::runtime::PerProcess;

#[derive(Default)]
struct Session {
    tests: usize,
    messages: Option<Vec<Message>>,
    /// That of its latest run.
    history: History,
    placeholders: Vec<PathPlaceholder>,
}

static SESSIONS: PerProcess<Mutex<HashMap<String, Session>>> = PerProcess::new();

/// Ends the servers and forgets the history of a scope that is wider than a test.
#[cfg(feature = "bridge")]
pub(crate) fn close_scope(scope: &str) {
    SESSIONS.get(Default::default).lock().remove(scope);
    if let Some(pool) = crate::tools::mcp::Pool::take_shared(scope) {
        crate::support::runtime::wait_for(async move { pool.close().await });
    }
}

impl TestContext {
    pub(super) fn session_scope(&self) -> Option<String> {
        self.info.session.as_ref().map(|name| format!("session:{name}"))
    }

    fn in_session<T>(&self, visit: impl FnOnce(&mut Session) -> T) -> Option<T> {
        let scope = self.session_scope()?;
        Some(visit(SESSIONS.get(Default::default).lock().entry(scope).or_default()))
    }

    pub(crate) fn join_session(&self) {
        self.in_session(|session| {
            session.tests += 1;
            self.placeholders.inherit(&session.placeholders);
        });
    }

    pub(crate) fn session_history(&self) -> Option<Vec<Message>> {
        self.in_session(|session| session.messages.clone())?
    }

    /// `messages`, sharing what they can with the earlier runs of the test and of its session.
    pub(super) fn history_of(&self, messages: Vec<Message>) -> History {
        if messages.is_empty() {
            return History::default();
        }
        let of_session = self.in_session(|session| session.history.clone());
        let log = self.log.lock();
        History::sharing(messages, log.runs.values().map(|run| &run.0.history).chain(&of_session))
    }

    pub(super) fn carry_in_session(&self, run: &Run) {
        self.in_session(|session| {
            session.messages = Some(run.messages());
            session.history = run.0.history.clone();
            session.placeholders = self.placeholders.for_later_tests(session.tests);
        });
    }
}
