//! The whole procedure, on tests whose true pass rates are known.

use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::procedure::{self, Subject, Verdicts};
use super::split::{Task, halves};
use crate::Result;

struct Simulated {
    random: StdRng,
    rates: HashMap<String, f64>,
    /// What every rewrite adds to each rate.
    gain: f64,
    steps: HashMap<String, Verdicts>,
}

impl Subject for Simulated {
    type Variant = ();

    fn run(&mut self, step: &str, tests: &[(&str, bool)], (): &()) -> Result<Verdicts> {
        let done = self.steps.entry(step.into()).or_default();
        for (test, is_varied) in tests {
            let rate = self.rates[*test] + if *is_varied { self.gain } else { 0.0 };
            done.entry((*test).into()).or_insert_with(|| self.random.random_bool(rate));
        }
        Ok(done.clone())
    }

    fn is_mendable(&self, step: &str) -> bool {
        self.steps[step].values().any(|passed| !passed)
    }

    fn propose(&mut self, _: usize, (): &(), _: &str) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn tell(&mut self, (): &(), _: String, _: bool) {}
}

/// Of 1,000 searches on 80 tests, whose rates are spread evenly from 20% to 80%.
fn found_better(gain: f64) -> usize {
    let is_better = |seed: &u64| {
        let mut random = StdRng::seed_from_u64(*seed);
        let tasks = Vec::from_iter(
            (0..80).map(|number| Task { key: number.to_string(), tests: vec![number.to_string()] }),
        );
        let rates =
            tasks.iter().map(|task| (task.key.clone(), random.random_range(0.2..0.8))).collect();
        let (mut subject, (search, sealed)) =
            (Simulated { random, rates, gain, steps: HashMap::new() }, halves(tasks, *seed));
        let mut whole = || {
            let mut best = procedure::baseline(&mut subject, &search, 3)?;
            procedure::search(&mut subject, &search, &mut best)?;
            Ok::<_, crate::Error>(
                best.variant.is_some()
                    && procedure::prove(&mut subject, &sealed, &(), 3, 1)?.holds(),
            )
        };
        whole().is_ok_and(|is_better| is_better)
    };
    let found = (0..1_000).filter(is_better).count();
    println!("with a gain of {gain}: better in {found} of 1,000");
    found
}

#[test]
fn rewrites_that_change_nothing_are_called_better_at_most_one_time_in_twenty() {
    assert!(found_better(0.0) <= 50);
}

#[test]
fn a_gain_of_twenty_points_is_proved_four_times_in_five() {
    assert!(found_better(0.2) >= 800);
}
