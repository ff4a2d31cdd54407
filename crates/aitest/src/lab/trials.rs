//! One prompt, run many times at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;

use super::plan::RunPlan;
use super::state::BatchResults;
use crate::record::{Run, Unawaited};
use crate::results::{Ending, Outcome, TestRecord, check_trials};
use crate::run::LineSink;
use crate::stats::Tally;
use crate::support::panic::panic_message;
use crate::support::progress::{PROGRESS_INTERVAL, TrialProgress, print_uncaptured};
use crate::support::{duration, setters, text};
use crate::{BoxFuture, Error, ErrorKind, Result};

const MOST_AT_ONCE: usize = 128;
/// Each takes hundreds of megabytes.
const MOST_HOSTS_AT_ONCE: usize = 4;

type TrialCheck = Box<dyn Fn(&Run) -> bool + Send>;

/// What a check of trials may give: a `bool`, or nothing if it asserts.
pub trait Verdict {
    /// Whether the trial has passed.
    fn holds(self) -> bool;
}

impl Verdict for bool {
    fn holds(self) -> bool {
        self
    }
}

impl Verdict for () {
    fn holds(self) -> bool {
        true
    }
}

/// Trials that start when they are awaited. Each has its own workspace, script position, faults and servers.
#[must_use = "trials start only when they are awaited"]
pub struct TrialsPlan {
    plan: RunPlan,
    n: usize,
    pub(crate) concurrency: Option<usize>,
    checks: Vec<TrialCheck>,
    pub(crate) progress: Option<LineSink>,
}

impl RunPlan {
    /// Makes this run `n` times.
    pub fn trials(self, n: usize) -> TrialsPlan {
        TrialsPlan { plan: self, n, concurrency: None, checks: Vec::new(), progress: None }
    }
}

impl TrialsPlan {
    setters! {
        /// The most trials under way at one time. The default is all of them, up to 128, or 4 with a host.
        concurrency: usize;
    }

    /// Adds a check, which fails a trial by giving `false` or by panicking. With none, a trial passes
    /// if its run is a [success](Run::success).
    pub fn check<V: Verdict>(mut self, check: impl Fn(&Run) -> V + Send + 'static) -> Self {
        self.checks.push(Box::new(move |run| check(run).holds()));
        self
    }

    async fn run(self) -> Result<Trials> {
        let Self { mut plan, n, concurrency, checks, progress: show } = self;
        std::mem::replace(&mut plan.unawaited, Unawaited::NOTHING).awaited();
        check_trials(Some(n), None)?;
        if concurrency == Some(0) {
            return Err(Error::config("concurrency must be at least 1"));
        }
        let (parent, results) = (plan.state.clone(), Arc::<BatchResults>::default());
        let plans: Vec<RunPlan> = parent
            .open_trials(n, results.clone())?
            .iter()
            .map(|state| plan.copy_for(state))
            .collect();
        let numbered = futures::stream::iter(plans)
            .enumerate()
            .map(|(place, plan)| async move { (place, one_trial(plan).await) });
        let usual = if plan.has_host() { MOST_HOSTS_AT_ONCE } else { MOST_AT_ONCE };
        let mut running = numbered.buffer_unordered(concurrency.unwrap_or(usual));
        let mut progress = TrialProgress::new(&parent.test.info.name, n, PROGRESS_INTERVAL);
        let show = show.unwrap_or_else(|| Arc::new(|line| print_uncaptured(&line)));
        let mut done = Vec::new();
        while let Some((place, record)) = running.next().await {
            let at = done.partition_point(|earlier| *earlier < place);
            done.insert(at, place);
            let record = record.inspect_err(|_| results.set_seen(true))?;
            parent.journal_entry.add_trial(&record);
            results.records.lock().insert(at, record);
            progress.line_if_due(done.len()).into_iter().for_each(&*show);
        }
        let trials = Trials(results);
        if !checks.is_empty() {
            for (index, run) in trials.gradable() {
                let failure =
                    match catch_unwind(AssertUnwindSafe(|| checks.iter().all(|check| check(&run))))
                    {
                        Ok(passed) => (!passed).then(|| "the check was false".to_owned()),
                        Err(panic) => Some(panic_message(&*panic)),
                    };
                trials.grade(index, failure);
            }
        }
        Ok(trials)
    }
}

/// Runs one trial. A configuration error or a skip would hit every trial, so it is returned, not counted.
async fn one_trial(plan: RunPlan) -> Result<TestRecord> {
    let (state, started) = (plan.state.clone(), Instant::now());
    let result = plan.await;
    let (outcome, error) = match (result, state.test.require_faults_fired()) {
        (Err(error), _) if matches!(error.kind(), ErrorKind::Config | ErrorKind::Skipped) => {
            return Err(error);
        }
        (Err(error), _) => (Outcome::Error, Some(error.to_string())),
        (Ok(run), _) if run.met_outage() => (Outcome::Error, run.failure().map(str::to_owned)),
        (Ok(_), Err(unmet)) => (Outcome::Failed, Some(unmet.to_string())),
        (Ok(run), Ok(())) => (
            if run.is_success() { Outcome::Passed } else { Outcome::Failed },
            run.failure().map(str::to_owned),
        ),
    };
    let ending =
        Ending { duration_ms: duration::to_ms(started.elapsed()), ..Ending::new(outcome, error) };
    let closing = crate::support::runtime::runtime()?.spawn_blocking(move || state.close(ending).0);
    closing.await.map_err(|error| Error::new(ErrorKind::Other, error.to_string()))
}

impl IntoFuture for TrialsPlan {
    type Output = Result<Trials>;
    type IntoFuture = BoxFuture<'static, Result<Trials>>;

    fn into_future(self) -> Self::IntoFuture {
        let audit = self.plan.state.test.audit.clone();
        Box::pin(async move { audit.watch(self.run().await) })
    }
}

/// The outcome of many trials. Outages and harness errors are counted apart, outside the rate.
#[derive(Clone)]
#[must_use = "trials fail no test by themselves; call `require`"]
pub struct Trials(Arc<BatchResults>);

impl Trials {
    /// The run of each trial that began one.
    pub fn results(&self) -> Vec<Run> {
        self.note_seen(false);
        self.runs().into_iter().flatten().collect()
    }

    /// How many passed.
    pub fn passed(&self) -> usize {
        self.tally().passed
    }

    /// How many met an outage or a harness error.
    pub fn errors(&self) -> usize {
        self.note_seen(true);
        self.tally().errors
    }

    /// The share that passed; `None` if every trial was an error.
    pub fn pass_rate(&self) -> Option<f64> {
        self.tally().rate()
    }

    /// Wilson's 95% interval of the rate.
    pub fn interval(&self) -> Option<(f64, f64)> {
        self.tally().interval()
    }

    /// The chance that at least one of `k` tries passes; `None` unless `k` trials came to a verdict.
    pub fn pass_at(&self, k: usize) -> Option<f64> {
        self.tally().pass_at(k)
    }

    /// The chance that all of `k` tries pass; `None` unless `k` trials came to a verdict.
    pub fn pass_hat(&self, k: usize) -> Option<f64> {
        self.tally().pass_hat(k)
    }

    /// Panics unless at least this share passed and no trial was an error.
    #[track_caller]
    pub fn require(&self, min_pass_rate: f64) {
        if let Some(message) =
            self.shortfall(min_pass_rate).unwrap_or_else(|error| Some(error.to_string()))
        {
            panic!("{message}");
        }
    }

    pub(crate) fn shortfall(&self, min_pass_rate: f64) -> Result<Option<String>> {
        self.note_seen(true);
        check_trials(None, Some(min_pass_rate))?;
        match self.combined_record().shortfall(min_pass_rate) {
            Some(message) if self.errors() > 0 => Err(Error::new(ErrorKind::NoEvidence, message)),
            message => Ok(message),
        }
    }

    pub(crate) fn note_seen(&self, with_errors: bool) {
        self.0.set_seen(with_errors);
    }

    /// For the test, which thereby looks at the trials.
    pub(crate) fn tally(&self) -> Tally {
        self.note_seen(false);
        self.combined_record().tally()
    }

    pub(crate) fn combined_record(&self) -> TestRecord {
        let mut combined_record = TestRecord::default();
        for trial in self.0.records.lock().iter() {
            combined_record.add_trial(trial.clone());
        }
        combined_record
    }

    pub(crate) fn runs(&self) -> Vec<Option<Run>> {
        self.0.records.lock().iter().map(|trial| trial.runs.last().cloned()).collect()
    }

    /// The trials that the user's check decides: those with no outage, harness error or unfired fault.
    pub(crate) fn gradable(&self) -> Vec<(usize, Run)> {
        let trials = self.0.records.lock();
        let ran = trials
            .iter()
            .enumerate()
            .filter_map(|(index, trial)| Some((index, &trial.ending, trial.runs.last()?)));
        let open = ran.filter(|(_, ending, run)| {
            ending.outcome != Outcome::Error && ending.error.as_deref() == run.failure()
        });
        open.map(|(index, _, run)| (index, run.clone())).collect()
    }

    /// Gives a trial the check's verdict.
    pub(crate) fn grade(&self, index: usize, failure: Option<String>) {
        let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Passed };
        self.set_outcome(index, outcome, failure);
    }

    pub(crate) fn set_outcome(&self, index: usize, outcome: Outcome, error: Option<String>) {
        if let Some(trial) = self.0.records.lock().get_mut(index) {
            trial.ending.outcome = outcome;
            trial.ending.error = error;
        }
    }
}

impl std::fmt::Debug for Trials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tally = self.combined_record().tally();
        write!(f, "Trials({tally}, {})", text::count(tally.errors, "error"))
    }
}
