//! How a run ended, and what it used.
//!
//! The public accessors note that the test has asked. The engine's own do not, and `clippy.toml` holds it to them.

use super::run::Run;
use super::stop_reason::StopReason;
use super::usage::Usage;

impl Run {
    /// Whether the model gave its answer, and nothing failed the run after that: a clarification of
    /// level `Error`, or a program's exit status.
    #[must_use = "this only answers; assert on it, or use `expect()`"]
    pub fn success(&self) -> bool {
        self.note_ending_seen(false);
        self.is_success()
    }

    /// Why the run ended.
    pub fn stop_reason(&self) -> StopReason {
        self.note_ending_seen(false);
        self.ended_as()
    }

    /// Why the run was not a success.
    pub fn error(&self) -> Option<&str> {
        self.note_ending_seen(false);
        self.failure()
    }

    /// The tokens of this run and its sub-agents. Judges are counted apart.
    pub fn token_usage(&self) -> Usage {
        self.note_usage_read();
        self.known_usage()
    }

    pub(crate) fn is_success(&self) -> bool {
        self.0.stop_reason == StopReason::Done && self.0.error.is_none()
    }

    pub(crate) fn ended_as(&self) -> StopReason {
        self.0.stop_reason
    }

    pub(crate) fn failure(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    pub(crate) fn known_usage(&self) -> Usage {
        self.attempts_with_subagents().iter().filter_map(|attempt| attempt.usage()).sum()
    }

    pub(crate) fn is_usage_known(&self) -> bool {
        self.attempts_with_subagents().iter().all(|attempt| attempt.usage().is_some())
    }

    /// Whether a limit, a pause or a failure that the test did not inject ended the run before the agent did.
    pub(crate) fn was_cut_short(&self) -> bool {
        match self.ended_as() {
            StopReason::Done => self.exit_code().is_some_and(|code| code != 0),
            StopReason::Refused => false,
            StopReason::ModelError => self.outage().is_some(),
            _ => true,
        }
    }

    pub(crate) fn note_ending_seen(&self, of_subagents_too: bool) {
        self.0.ending_seen.set();
        if of_subagents_too {
            self.with_nested().iter().for_each(|run| run.0.ending_seen.set());
        }
    }

    pub(crate) fn note_usage_read(&self) {
        if !self.is_usage_known() {
            self.note_weak_check(
                "the model reported no usage, so the count of tokens that the test read is too low. \
                 expect(…).within(tokens=…) refuses to pass on that.",
            );
        }
    }

    /// Notes that the test has relied on something's absence, which `what` names.
    pub(crate) fn note_absence_relied_on(&self, what: &str) {
        if let Some(audit) = self.0.audit.as_ref().filter(|_| self.was_cut_short()) {
            let message = format!(
                "{what} says little, since the run of {} was cut short ({}). Check how it ended \
                 too, with succeeded() or stopped(…).",
                self.agent_name(),
                match self.exit_code().filter(|code| *code != 0) {
                    Some(code) => format!("exit code {code}"),
                    None => self.ended_as().to_string(),
                }
            );
            audit.weak_check(&message, Some(&self.0.ending_seen));
        }
    }

    pub(crate) fn note_weak_check(&self, message: &str) {
        if let Some(audit) = &self.0.audit {
            audit.weak_check(message, None);
        }
    }

    /// Keeps an error of a check on this run, which is on its way to the test.
    pub(crate) fn watch<T>(&self, result: crate::Result<T>) -> crate::Result<T> {
        match &self.0.audit {
            Some(audit) => audit.watch(result),
            None => result,
        }
    }
}
