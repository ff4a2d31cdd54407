//! The search and the proof, apart from how tests are run, so that simulations run this same code.

use std::collections::BTreeMap;

use super::split::Task;
use crate::Result;
use crate::stats::paired;

pub(super) const LEVEL: f64 = 0.05;
pub(super) const MOST_CANDIDATES: usize = 6;
/// The failing tasks on which a candidate is tried first.
pub(super) const SCREENED: usize = 8;
/// The share of the pairs that outages may take.
const MOST_LOST: f64 = 0.2;

/// Whether each test passed. One with no verdict is absent.
pub(super) type Verdicts = BTreeMap<String, bool>;

pub(super) trait Subject {
    type Variant: Clone + Default;

    /// Runs each test once, under `variant` if it is marked so. `step` names this run, for resuming.
    fn run(
        &mut self,
        step: &str,
        tests: &[(&str, bool)],
        variant: &Self::Variant,
    ) -> Result<Verdicts>;

    /// Whether other words could have changed a failure of the runs of `step`.
    fn is_mendable(&self, step: &str) -> bool;

    /// A candidate that builds on `best`, whose runs are those of `step`. `None` if this one is not worth a run.
    fn propose(
        &mut self,
        number: usize,
        best: &Self::Variant,
        step: &str,
    ) -> Result<Option<Self::Variant>>;

    fn tell(&mut self, candidate: &Self::Variant, news: String, is_kept: bool);
}

fn all_of(tasks: &[&Task], is_varied: bool) -> Vec<(String, bool)> {
    tasks.iter().flat_map(|task| &task.tests).map(|test| (test.clone(), is_varied)).collect()
}

fn run<S: Subject>(
    subject: &mut S,
    step: &str,
    tests: &[(String, bool)],
    variant: &S::Variant,
) -> Result<Verdicts> {
    subject.run(
        step,
        &Vec::from_iter(tests.iter().map(|(test, is_varied)| (&**test, *is_varied))),
        variant,
    )
}

/// Each task's pass rates before and after, over the pairs that have both verdicts.
fn rates<'t>(
    task: &Task,
    pairs: impl Iterator<Item = (&'t Verdicts, &'t Verdicts)>,
) -> Option<(f64, f64)> {
    let both = pairs.flat_map(|(before, after)| {
        task.tests
            .iter()
            .filter_map(|test| Some((f64::from(*before.get(test)?), f64::from(*after.get(test)?))))
    });
    let (before, after): (Vec<_>, Vec<_>) = both.unzip();
    (!before.is_empty()).then(|| (paired::mean(&before), paired::mean(&after)))
}

fn gain(tasks: &[&Task], before: &Verdicts, after: &Verdicts) -> f64 {
    tasks
        .iter()
        .filter_map(|task| rates(task, [(before, after)].into_iter()))
        .map(|(before, after)| after - before)
        .sum()
}

/// The best that the search has found, with the runs that show it.
pub(super) struct Best<V> {
    /// `None` while that is the original.
    pub(super) variant: Option<V>,
    pub(super) verdicts: Verdicts,
    pub(super) step: String,
}

/// Runs the original until a failure shows, at most `trials` times.
pub(super) fn baseline<S: Subject>(
    subject: &mut S,
    tasks: &[Task],
    trials: usize,
) -> Result<Best<S::Variant>> {
    let tests = all_of(&Vec::from_iter(tasks), false);
    let mut trial = 1;
    loop {
        let step = format!("original-{trial}");
        let verdicts = run(subject, &step, &tests, &S::Variant::default())?;
        if trial == trials
            || subject.is_mendable(&step)
            || has_lost_too_many(verdicts.len(), tests.len())
        {
            return Ok(Best { variant: None, verdicts, step });
        }
        trial += 1;
    }
}

pub(super) fn has_lost_too_many(decided: usize, planned: usize) -> bool {
    (decided as f64) < (1.0 - MOST_LOST) * planned as f64
}

/// Improves `best` in place, so that it holds what was found if a limit ends the search.
pub(super) fn search<S: Subject>(
    subject: &mut S,
    tasks: &[Task],
    best: &mut Best<S::Variant>,
) -> Result<()> {
    let all = Vec::from_iter(tasks);
    for number in 1..=MOST_CANDIDATES {
        if !subject.is_mendable(&best.step) {
            break;
        }
        let Some(candidate) =
            subject.propose(number, &best.variant.clone().unwrap_or_default(), &best.step)?
        else {
            continue;
        };
        let fails =
            |task: &&Task| task.tests.iter().any(|test| best.verdicts.get(test) == Some(&false));
        let failing = Vec::from_iter(tasks.iter().filter(fails));
        // Spread over the failures, and others for each candidate.
        let screened = Vec::from_iter(
            failing
                .iter()
                .copied()
                .cycle()
                .skip((number - 1) * SCREENED)
                .take(SCREENED.min(failing.len())),
        );
        let step = format!("candidate-{number}");
        if gain(
            &screened,
            &best.verdicts,
            &run(subject, &step, &all_of(&screened, true), &candidate)?,
        ) <= 0.0
        {
            subject.tell(
                &candidate,
                format!("it mends none of {} failing tasks", screened.len()),
                false,
            );
            continue;
        }
        let verdicts = run(subject, &step, &all_of(&all, true), &candidate)?;
        let gain = gain(&all, &best.verdicts, &verdicts);
        let is_better = gain > 1e-9 && !has_lost_too_many(verdicts.len(), best.verdicts.len());
        subject.tell(
            &candidate,
            format!("{:+} of {} tasks pass", (gain * 10.0).round() / 10.0, all.len()),
            is_better,
        );
        if is_better {
            *best = Best { variant: Some(candidate), verdicts, step };
        }
    }
    Ok(())
}

pub(super) struct Proof {
    /// The pass rates before and after of each task that has a pair, by its place.
    pub(super) rates: BTreeMap<usize, (f64, f64)>,
    pub(super) differences: Vec<f64>,
    pub(super) pairs: usize,
    pub(super) lost_pairs: usize,
    /// Multiplied by the number of attempts.
    pub(super) p_value: f64,
}

impl Proof {
    pub(super) fn is_complete(&self) -> bool {
        !has_lost_too_many(self.pairs, self.pairs + self.lost_pairs)
    }

    pub(super) fn holds(&self) -> bool {
        self.is_complete() && self.p_value <= LEVEL
    }
}

/// Whether the task at `place` runs under the variant in this half of a trial.
pub(super) fn is_varied(place: usize, trial: usize, half: usize) -> bool {
    (place + trial + half).is_multiple_of(2)
}

pub(super) fn sealed_step(trial: usize, half: usize) -> String {
    format!("sealed-{trial}-{half}")
}

/// Each run has half of the tasks under the variant, so that a provider's bad minute meets both alike.
pub(super) fn prove<S: Subject>(
    subject: &mut S,
    tasks: &[Task],
    variant: &S::Variant,
    trials: usize,
    attempts: usize,
) -> Result<Proof> {
    let mut arms = vec![(Verdicts::new(), Verdicts::new()); trials];
    for (trial, (before, after)) in arms.iter_mut().enumerate() {
        for half in 0..2 {
            let tests = Vec::from_iter(
                tasks
                    .iter()
                    .enumerate()
                    .flat_map(|(place, task)| all_of(&[task], is_varied(place, trial, half))),
            );
            let verdicts = run(subject, &sealed_step(trial, half), &tests, variant)?;
            for (test, is_varied) in tests {
                let arm = if is_varied { &mut *after } else { &mut *before };
                arm.extend(verdicts.get(&test).map(|passed| (test, *passed)));
            }
        }
    }
    let pairs = || arms.iter().map(|(before, after)| (before, after));
    let rates = BTreeMap::from_iter(
        tasks.iter().enumerate().filter_map(|(place, task)| Some((place, rates(task, pairs())?))),
    );
    let differences = Vec::from_iter(rates.values().map(|(before, after)| after - before));
    let whole = pairs()
        .map(|(before, after)| before.keys().filter(|test| after.contains_key(*test)).count())
        .sum();
    let planned = trials * tasks.iter().map(|task| task.tests.len()).sum::<usize>();
    Ok(Proof {
        p_value: (paired::sign_flip(&differences) * attempts as f64).min(1.0),
        rates,
        differences,
        pairs: whole,
        lost_pairs: planned - whole,
    })
}
