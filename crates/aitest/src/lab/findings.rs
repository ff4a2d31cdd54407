//! Why a test whose checks all held may still have proved nothing.

use super::state::{BatchResults, TestState};
use crate::record::{Run, Source, StopReason};
use crate::results::{Blame, Ending, Outcome};
use crate::support::text;
use crate::{Error, ErrorKind, Result};

#[derive(Default, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Findings {
    /// Each of these fails the test.
    pub(crate) problems: Vec<String>,
    /// These are warnings, and fail a strict suite's test.
    pub(crate) weak_checks: Vec<String>,
}

impl TestState {
    /// For a test whose body has ended without a failure.
    pub(crate) fn findings(&self) -> Findings {
        let audit = &self.test.audit;
        for batch in self.batches.lock().iter() {
            self.audit_trials(&batch.results);
        }
        let mut problems = audit.take_mistakes();
        problems.extend(self.test.require_faults_fired().err().map(|unmet| unmet.to_string()));
        let runs: Vec<Run> = self.test.log.lock().runs.values().cloned().collect();
        problems.extend(runs.iter().flat_map(Run::with_nested).filter_map(unseen_outage));
        if !problems.is_empty() {
            self.has_problems.set();
        }
        Findings { problems, weak_checks: audit.take_weak_checks(true) }
    }

    /// The test's `known_failure`, if a check on an agent has failed and nothing else has.
    pub(crate) fn excuse_for(&self, ending: &Ending) -> Option<String> {
        let reason = self.test.info.known_failure.as_ref()?;
        let mut runs = Vec::from_iter(self.test.log.lock().runs.values().cloned());
        for batch in self.batches.lock().iter() {
            runs.extend(batch.results.records.lock().iter().flat_map(|trial| trial.runs.clone()));
        }
        let is_thwarted = |run: &Run| run.met_outage() || run.ended_as() == StopReason::Cancelled;
        let is_check = (ending.outcome, ending.blame) == (Outcome::Failed, Blame::Agent)
            && !self.test.audit.blames_test()
            && !self.has_problems.get();
        (is_check && !runs.is_empty() && !runs.iter().any(is_thwarted)).then(|| reason.clone())
    }

    /// Fails on a problem, and under `strict` on a weak check too. Otherwise gives those as warnings.
    pub(crate) fn verify(&self) -> Result<Vec<String>> {
        let Findings { mut problems, mut weak_checks } = self.findings();
        if self.test.settings.strict && !weak_checks.is_empty() {
            self.test.audit.blame_test();
            problems.append(&mut weak_checks);
        }
        match problems.is_empty() {
            true => Ok(weak_checks.iter().map(|check| format!("weak check: {check}")).collect()),
            false => Err(Error::new(ErrorKind::Unmet, problems.join("\n"))),
        }
    }

    fn audit_trials(&self, results: &BatchResults) {
        if self.called_own_server.get() {
            let message = "each trial has a server of its own, which the test's own call does not \
                reach. Repeat the whole test instead, with its option trials=N.";
            self.test.audit.weak_check(message, None);
        }
        let records = results.records.lock();
        let mut errors =
            records.iter().filter(|trial| trial.ending.outcome == Outcome::Error).peekable();
        let cause = errors.peek().and_then(|trial| trial.ending.error.clone()).unwrap_or_default();
        // A harness error is in no run's `stop_reason`, so only an outage can be seen there.
        let is_seen = |run: &Run| {
            run.met_outage()
                && run.with_nested().into_iter().all(|run| unseen_outage(run).is_none())
        };
        let unseen = errors.filter(|trial| !trial.runs.last().is_some_and(is_seen)).count();
        if unseen > 0 && !results.errors_seen.get() {
            self.test.audit.mistake(format!(
                "{unseen} of {} met an outage or a harness error, and the test passed without them: {}\n\
                 Use trials.require(…), which fails on that. If it is expected, check trials.errors.",
                text::count(records.len(), "trial"),
                text::cut(&cause, 1_000),
            ));
        } else if !records.is_empty() {
            self.test.audit.weak_check(
                "nothing looked at the trials, so they fail no test. Call require(min_pass_rate) on them.",
                Some(&results.seen),
            );
        }
    }
}

fn unseen_outage(run: &Run) -> Option<String> {
    let is_unanswered = run.ended_as() == StopReason::Timeout
        && run.source() == Source::Live
        && run.replies().next().is_none();
    // An agent with its own loop may do without a request on the side, such as that for a title.
    let is_outage = run.outage().is_some_and(|failure| failure.transient || !run.0.inferred);
    ((is_outage || is_unanswered) && !run.0.ending_seen.get()).then(|| {
        let advice = match run.0.sampled {
            true => "Check no_errors() first. If the failure is expected, check tool_failed(…) or errors.",
            false => "Check succeeded() first. If the failure is expected, check stopped(…) or stop_reason.",
        };
        format!(
            "the model of {} failed, and the test passed without asking how the run ended ({}): {}\n{advice}",
            run.agent_name(),
            run.ended_as(),
            text::brief(run.failure().unwrap_or_default(), 400),
        )
    })
}
