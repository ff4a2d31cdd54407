//! The state behind a [`Lab`](super::Lab): the runs under way, and how the test ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::judge::JudgeVerdicts;
use crate::record::{Audit, Run, Seen};
use crate::results::journal::OpenEntry;
use crate::results::{Blame, Ending, Outcome, TestRecord, layout};
use crate::run::TestContext;
use crate::settings::{Saving, Settings, TestInfo};
use crate::support::panic::panic_message;
use crate::support::secret_names;
use crate::support::{files, runtime, secrets};
use crate::{BoxFuture, Error, ErrorKind, Result};

/// The runs of one conversation.
pub(crate) type Turns = Arc<Mutex<Vec<Run>>>;

pub(crate) struct TestState {
    pub(crate) test: TestContext,
    pub(crate) verdicts: JudgeVerdicts,
    pub(crate) journal_entry: OpenEntry,
    /// Whether the test has itself called a server that its trials do not share.
    pub(super) called_own_server: Seen,
    /// Whether it has been failed for proving nothing, which is no failed check.
    pub(super) has_problems: Seen,
    pub(super) conversations: Mutex<Vec<Turns>>,
    pub(super) batches: Mutex<Vec<Batch>>,
    jobs: TaskTracker,
    closing: CancellationToken,
    /// Whether its record has been made.
    closed: AtomicBool,
}

/// The trials of one [`TrialsPlan`](super::TrialsPlan), for the test's record.
pub(super) struct Batch {
    states: Vec<Arc<TestState>>,
    pub(super) results: Arc<BatchResults>,
}

#[derive(Default)]
pub(super) struct BatchResults {
    pub(super) records: Mutex<Vec<TestRecord>>,
    /// Whether the test has looked at any of it, and at its errors.
    pub(super) seen: Seen,
    pub(super) errors_seen: Seen,
}

impl BatchResults {
    pub(super) fn set_seen(&self, with_errors: bool) {
        self.seen.set();
        if with_errors {
            self.errors_seen.set();
        }
    }
}

impl TestState {
    pub(crate) fn new(settings: Settings, info: TestInfo) -> Result<Arc<Self>> {
        // A parameter may hold a secret, and is a part of the names of the test's files.
        if info.name.split_once('[').is_some_and(|(_, ids)| ids.len() > secrets::SHORTEST) {
            secret_names::register_environment();
        }
        Self::with_audit(settings, info, Arc::default())
    }

    fn with_audit(settings: Settings, info: TestInfo, audit: Arc<Audit>) -> Result<Arc<Self>> {
        if info.known_failure.as_ref().is_some_and(|reason| reason.trim().is_empty()) {
            return Err(Error::config(
                "known_failure is empty; give the reason why the check fails",
            ));
        }
        let test = TestContext::new(settings, info, audit)?;
        test.join_session();
        Ok(Arc::new(Self {
            journal_entry: OpenEntry::new(
                &test.settings.root,
                &test.settings.suite_id,
                &test.info.id,
            ),
            test,
            verdicts: JudgeVerdicts::default(),
            called_own_server: Seen::default(),
            has_problems: Seen::default(),
            conversations: Mutex::default(),
            batches: Mutex::default(),
            jobs: TaskTracker::new(),
            closing: CancellationToken::new(),
            closed: AtomicBool::new(false),
        }))
    }

    /// Whether ending the test means waiting for a run or a process.
    pub(crate) fn is_busy(&self) -> bool {
        // In this order, since a run that is under way can still start a server.
        !self.jobs.is_empty() || !self.test.pool.is_empty()
    }

    /// Runs `work` on the engine's threads. It is told to stop if the future is dropped or the lab ends.
    pub(crate) fn spawn<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(CancellationToken) -> F,
    ) -> BoxFuture<'static, Result<T>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let stop = self.closing.child_token();
        let task = match runtime::runtime() {
            _ if stop.is_cancelled() => {
                Err(Error::config("this test has ended, and can start no more runs"))
            }
            runtime => {
                runtime.map(|runtime| self.jobs.spawn_on(work(stop.clone()), runtime.handle()))
            }
        };
        let (stop_when_dropped, audit) = (stop.drop_guard(), self.test.audit.clone());
        Box::pin(async move {
            let outcome = task?.await;
            drop(stop_when_dropped);
            audit.watch(outcome.unwrap_or_else(|error| match error.try_into_panic() {
                // Panics again here: an engine thread's output is captured by whichever test started it.
                Ok(panic) => panic!("a closure of the test panicked: {}", panic_message(&*panic)),
                Err(error) => Err(Error::new(ErrorKind::Other, error.to_string())),
            }))
        })
    }

    /// Transcripts, predicate results and judges' verdicts for a failure, without what `shown` already holds.
    pub(crate) fn explain(&self, shown: &str) -> String {
        let log = self.test.log.lock();
        let mut parts = Vec::new();
        for run in log.runs.values().filter(|run| !run.0.events.is_empty()) {
            parts.push(run.0.explanations.lock().join("\n"));
            parts.extend(Some(run.to_string()).filter(|transcript| !shown.contains(transcript)));
        }
        parts.extend(
            self.verdicts
                .lock()
                .iter()
                .map(|verdict| verdict.message.clone())
                .filter(|message| !shown.contains(message)),
        );
        parts.retain(|part| !part.is_empty());
        secrets::scrub(&parts.join("\n\n")).into_owned()
    }

    /// Stops what still runs, and returns when the test's processes are gone.
    pub(crate) fn shut_down(&self) {
        if self.closing.is_cancelled() {
            return;
        }
        self.closing.cancel();
        self.jobs.close();
        // Each trial may have to wait for a server, so they shut down in parallel.
        std::thread::scope(|threads| {
            for trial in self.trial_states() {
                if trial.is_busy() {
                    threads.spawn(move || trial.shut_down());
                } else {
                    trial.shut_down();
                }
            }
        });
        if self.is_busy() {
            let (jobs, pool) = (self.jobs.clone(), self.test.pool.clone());
            runtime::wait_for(async move {
                jobs.wait().await;
                pool.close().await;
            });
        }
        #[cfg(feature = "gateway")]
        self.test.log.lock().shadows.clear();
        if let Some(folder) = self.test.existing_workspace() {
            let _ = std::fs::remove_dir_all(folder);
        }
    }

    /// Whether skipping [`close`](Self::close) would lose a recording or hide a fault that never fired.
    pub(super) fn is_left_open(&self) -> bool {
        !self.closed.load(Ordering::Relaxed)
            && (self.test.cassette.has_recording() || self.test.require_faults_fired().is_err())
    }

    /// Ends the test. Gives its record, and a warning for each thing that could not be saved.
    pub(crate) fn close(&self, mut ending: Ending) -> (TestRecord, Vec<String>) {
        if ending.outcome == Outcome::Failed && self.test.audit.blames_test() {
            ending.blame = Blame::Test;
        }
        ending.known_failure = self.excuse_for(&ending);
        self.shut_down();
        self.closed.store(true, Ordering::Relaxed);
        self.journal_entry.close();
        let mut warnings = Vec::new();
        let failed = matches!(ending.outcome, Outcome::Failed | Outcome::Error);
        if self
            .test
            .settings
            .save_conversations
            .is_some_and(|when| when == Saving::Always || failed)
        {
            warnings.extend(self.save_conversation().err().map(|error| error.to_string()));
        }
        let (log, root) = (self.test.log.lock(), &self.test.settings.root);
        let mut record = TestRecord {
            trials: Vec::new(),
            unsaved: Vec::new(),
            cassette_events: self.test.cassette.take_events(),
            servers: log.servers,
            name: self.test.info.id.clone(),
            session: self.test.info.session.clone(),
            cassette: self.test.cassette.used().map(|path| files::relative(path, root)),
            runs: log.runs.values().cloned().collect(),
            judge_runs: log.judge_runs.values().cloned().collect(),
            verdicts: self.verdicts.lock().clone(),
            ending,
        };
        for batch in self.batches.lock().iter() {
            for trial in batch.results.records.lock().iter() {
                record.add_trial(trial.clone());
            }
            // Interrupted trials have cost money too, so they are recorded.
            for trial in batch.states.iter().filter(|trial| !trial.closed.load(Ordering::Relaxed)) {
                let (cut_off, _) = trial.close(Ending::new(Outcome::Interrupted, None));
                if cut_off.runs.iter().any(|run| !run.0.events.is_empty()) {
                    record.add_trial(cut_off);
                }
            }
        }
        // A trial's recording waits for the verdict of its whole test.
        if self.test.info.trial.is_none() && self.test.info.batch.is_none() {
            warnings.extend(self.save_cassettes(&mut record));
        }
        (record, warnings)
    }

    fn save_conversation(&self) -> Result<()> {
        let runs: Vec<String> = self.test.log.lock().runs.values().map(Run::conversation).collect();
        if runs.is_empty() {
            return Ok(());
        }
        let folder = layout::state_folder(&self.test.settings.root)?.join("conversations");
        files::write_atomic(
            &folder.join(layout::file_name(&self.test.info.id, "txt")),
            &runs.join("\n"),
        )
    }

    /// A state of its own for each of `n` trials, whose `results` become a part of this test's.
    pub(super) fn open_trials(
        &self,
        n: usize,
        results: Arc<BatchResults>,
    ) -> Result<Vec<Arc<Self>>> {
        let mut batches = self.batches.lock();
        let test = |number| TestInfo {
            batch: Some((batches.len() + 1, number)),
            session: None,
            ..self.test.info.clone()
        };
        let states: Vec<_> = (1..=n)
            .map(|number| {
                Self::with_audit(self.test.settings.clone(), test(number), self.test.audit.clone())
            })
            .collect::<Result<_>>()?;
        for state in &states {
            state.test.placeholders.inherit(&self.test.placeholders.given_by_test());
        }
        batches.push(Batch { states: states.clone(), results });
        Ok(states)
    }

    fn trial_states(&self) -> Vec<Arc<Self>> {
        self.batches.lock().iter().flat_map(|batch| batch.states.clone()).collect()
    }

    /// Whether a refresh needs the test to be run again, in place of this attempt.
    pub(crate) fn wants_rerun(&self) -> bool {
        self.test.cassette.wants_rerun()
            || self.trial_states().iter().any(|trial| trial.wants_rerun())
    }

    /// Gives a warning for each recording that must not be saved. Write failures go in `record.unsaved`.
    pub(crate) fn save_cassettes(&self, record: &mut TestRecord) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.wants_rerun() {
            return warnings;
        }
        let is_as_expected =
            record.ending.outcome == Outcome::Passed || record.ending.known_failure.is_some();
        match self.test.cassette.save(is_as_expected) {
            Err(error) if error.kind() == ErrorKind::Replay => warnings.push(error.to_string()),
            Err(error) => record.unsaved.push(format!("the recording was not saved: {error}")),
            Ok(()) => {}
        }
        record.cassette_events.extend(self.test.cassette.take_events());
        warnings.extend(self.trial_states().iter().flat_map(|trial| trial.save_cassettes(record)));
        warnings
    }
}
