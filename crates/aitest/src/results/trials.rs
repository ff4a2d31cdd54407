//! Many trials as one test with one verdict.

use std::collections::HashMap;

use super::ending::{Blame, Ending, Outcome, RATE_LIMITED};
use super::test::{TestRecord, Trial};
use crate::record::Run;
use crate::stats::{Tally, percent};
use crate::support::{limits, text};
use crate::{Error, Result};

const KINDS_SHOWN: usize = 5;

/// One observation of an agent: a trial, or a test that has none.
pub(crate) struct Sample<'a> {
    /// `Error` for an outage and for a mistake of the test too.
    pub(crate) outcome: Outcome,
    pub(crate) error: Option<&'a str>,
    pub(crate) runs: Vec<&'a Run>,
}

impl Sample<'_> {
    pub(crate) fn tally(&self) -> Tally {
        let is = |outcome| usize::from(self.outcome == outcome);
        Tally {
            passed: is(Outcome::Passed),
            failed: is(Outcome::Failed),
            errors: is(Outcome::Error) + is(Outcome::Interrupted),
        }
    }
}

pub(crate) fn check_trials(trials: Option<usize>, min_pass_rate: Option<f64>) -> Result<()> {
    if trials.is_some_and(|trials| !(1..=limits::TRIALS).contains(&trials)) {
        return Err(Error::config(format!(
            "the number of trials must be from 1 to {}",
            text::thousands(limits::TRIALS as u64)
        )));
    }
    match min_pass_rate.filter(|rate| !(0.0..=1.0).contains(rate)) {
        Some(rate) => Err(Error::config(format!(
            "min_pass_rate is {rate}, but it is a share from 0 to 1; write 80% as 0.8"
        ))),
        None => Ok(()),
    }
}

impl TestRecord {
    pub(crate) fn samples(&self) -> Vec<Sample<'_>> {
        fn sample<'a>(
            (outcome, blame): (Outcome, Blame),
            error: &'a Option<String>,
            runs: Vec<&'a Run>,
        ) -> Sample<'a> {
            let is_not_the_agents = outcome == Outcome::Failed
                && (blame == Blame::Test || runs.iter().any(|run| run.met_outage()));
            Sample {
                outcome: if is_not_the_agents { Outcome::Error } else { outcome },
                error: error.as_deref(),
                runs,
            }
        }
        if self.trials.is_empty() {
            return vec![sample(
                (self.ending.outcome, self.ending.blame),
                &self.ending.error,
                self.runs.iter().collect(),
            )];
        }
        let runs =
            |trial: &Trial| trial.runs.iter().filter_map(|place| self.runs.get(*place)).collect();
        self.trials
            .iter()
            .map(|trial| sample((trial.outcome, trial.blame), &trial.error, runs(trial)))
            .collect()
    }

    pub(crate) fn tally(&self) -> Tally {
        self.samples().iter().map(Sample::tally).sum()
    }

    /// The reason of each sample that was skipped for a provider's rate limit.
    pub(crate) fn rate_limit_skips(&self) -> Vec<&str> {
        let skipped =
            self.samples().into_iter().filter(|sample| sample.outcome == Outcome::Skipped);
        let own = self
            .ending
            .error
            .as_deref()
            .filter(|_| self.ending.outcome == Outcome::Skipped && !self.trials.is_empty());
        let mut reasons: Vec<&str> = skipped.filter_map(|sample| sample.error).collect();
        if reasons.is_empty() {
            reasons.extend(own);
        }
        reasons.retain(|reason| reason.contains(RATE_LIMITED));
        reasons
    }

    pub(crate) fn add_trial(&mut self, trial: Self) {
        fn append<T>(all: &mut Vec<T>, more: Vec<T>) -> Vec<usize> {
            let start = all.len();
            all.extend(more);
            (start..all.len()).collect()
        }
        self.cassette_events.extend(trial.cassette_events);
        self.servers += trial.servers;
        self.trials.push(Trial {
            outcome: trial.ending.outcome,
            blame: trial.ending.blame,
            error: trial.ending.error,
            duration_ms: trial.ending.duration_ms,
            cassette: trial.cassette,
            runs: append(&mut self.runs, trial.runs),
            judge_runs: append(&mut self.judge_runs, trial.judge_runs),
            verdicts: append(&mut self.verdicts, trial.verdicts),
        });
    }

    /// The record of a test whose trials these are. Its error is the failure message.
    pub(crate) fn of_trials(trials: Vec<Self>, min_pass_rate: f64) -> Self {
        let first = trials.first().cloned().unwrap_or_default();
        let failed = trials.iter().filter(|trial| trial.ending.outcome == Outcome::Failed);
        let excuses: Option<Vec<String>> =
            failed.map(|trial| trial.ending.known_failure.clone()).collect();
        let mut test = Self { name: first.name, session: first.session, ..Self::default() };
        for trial in trials {
            test.add_trial(trial);
        }
        let tally = test.tally();
        let limited = test.rate_limit_skips();
        let (outcome, error) = match test.shortfall(min_pass_rate) {
            _ if tally == Tally::default() => (Outcome::Skipped, first.ending.error.clone()),
            // The trials that are left are no fair sample of the rate that was asked for.
            None if !(Tally { failed: tally.failed + limited.len(), ..tally })
                .reaches(min_pass_rate) =>
            {
                (Outcome::Skipped, limited.first().map(|reason| (*reason).to_owned()))
            }
            None => (Outcome::Passed, None),
            message => (if tally.errors > 0 { Outcome::Error } else { Outcome::Failed }, message),
        };
        let duration_ms = test.trials.iter().map(|trial| trial.duration_ms).sum();
        // A trial that passed shows that the test's code can.
        let is_unclear =
            tally.passed == 0 && test.trials.iter().any(|trial| trial.blame == Blame::Unclear);
        let blame =
            if is_unclear && outcome == Outcome::Failed { Blame::Unclear } else { Blame::Agent };
        let known_failure =
            excuses.and_then(|mut all| all.pop()).filter(|_| outcome == Outcome::Failed);
        test.ending = Ending { outcome, blame, known_failure, error, duration_ms, ..first.ending };
        test
    }

    /// Why the trials do not show a pass rate of at least this: the figures, and each kind of failure.
    pub(crate) fn shortfall(&self, min_pass_rate: f64) -> Option<String> {
        let tally = self.tally();
        if tally.errors == 0 && tally.reaches(min_pass_rate) {
            return None;
        }
        let mut message = format!(
            "expected a pass rate of at least {}; trials passed: {tally}",
            percent(min_pass_rate)
        );
        if tally.errors > 0 {
            message += &format!(
                "\n{} met an outage or a harness error, so the rate is not the whole story",
                text::count(tally.errors, "trial")
            );
        }
        let samples = self.samples();
        let kinds = kinds_of_failure(&samples);
        for (sample, numbers) in kinds.iter().take(KINDS_SHOWN) {
            let error = text::cut(sample.error.unwrap_or("failed"), 4_000);
            let noun = if numbers.len() == 1 { "trial" } else { "trials" };
            message += &format!("\n\n{noun} {}: {error}", text::list(numbers));
            if let Some(transcript) = sample.runs.last().and_then(|run| run.unless_shown(&error)) {
                message += &format!("\n{transcript}");
            }
        }
        if kinds.len() > KINDS_SHOWN {
            message += &format!("\n\nand {} more kinds of failure", kinds.len() - KINDS_SHOWN);
        }
        Some(message)
    }
}

/// The samples that did not pass, grouped by the first line of their error: the first of each group,
/// and the numbers of all.
fn kinds_of_failure<'a>(samples: &'a [Sample<'a>]) -> Vec<(&'a Sample<'a>, Vec<String>)> {
    let mut kinds: Vec<(&Sample, Vec<String>)> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    for (index, sample) in samples.iter().enumerate() {
        if matches!(sample.outcome, Outcome::Passed | Outcome::Skipped) {
            continue;
        }
        let gist = sample.error.unwrap_or_default().lines().next().unwrap_or_default();
        let place = *places.entry(gist).or_insert(kinds.len());
        if place == kinds.len() {
            kinds.push((sample, Vec::new()));
        }
        kinds[place].1.push((index + 1).to_string());
    }
    kinds
}

impl Run {
    /// Those of a test's runs that its verdict is about. A script beside a model only seeds or reads state.
    #[cfg(feature = "cli")]
    pub(crate) fn subjects(runs: Vec<&Self>) -> Vec<&Self> {
        let standing = |run: &Self| {
            (!run.0.agent.is_scripted(), run.agent_name() != crate::record::AgentInfo::SCRIPT)
        };
        let best = runs.iter().map(|run| standing(run)).max();
        runs.into_iter().filter(|run| Some(standing(run)) == best).collect()
    }

    /// The transcript, unless `message` holds it already.
    pub(crate) fn unless_shown(&self, message: &str) -> Option<String> {
        let transcript = self.to_string();
        (!message.contains(&transcript)).then_some(transcript)
    }

    /// Whether a provider that was down, and not the agent, ended this run or one below it.
    pub(crate) fn met_outage(&self) -> bool {
        self.with_nested().iter().any(|run| run.outage().is_some_and(|failure| failure.transient))
    }
}
