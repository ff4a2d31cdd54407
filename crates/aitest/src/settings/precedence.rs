//! Which of a run's, a test's and a suite's options holds. The narrowest that is set wins.

use std::time::Duration;

use super::suite::Settings;
use super::test::TestInfo;
use crate::results::check_trials;
use crate::{Error, Result};

/// How often a test is run, and what share of those trials must pass.
#[derive(Clone, Copy)]
pub(crate) struct Repetition {
    pub(crate) trials: usize,
    pub(crate) min_pass_rate: f64,
}

impl Repetition {
    pub(crate) fn new(trials: usize, min_pass_rate: Option<f64>) -> Result<Self> {
        check_trials(Some(trials), min_pass_rate)?;
        Ok(Self { trials, min_pass_rate: min_pass_rate.unwrap_or(1.0) })
    }
}

impl Settings {
    /// `None` leaves it to the model's default.
    pub(crate) fn timeout_for(
        &self,
        test: &TestInfo,
        of_run: Option<Duration>,
    ) -> Option<Duration> {
        of_run.or(test.timeout).or(self.timeout)
    }

    /// `None` leaves it to the agent.
    pub(crate) fn max_turns_for(&self, test: &TestInfo, of_run: Option<u32>) -> Option<u32> {
        of_run.or(test.max_turns).or(self.max_turns)
    }

    /// `None` leaves it to the default model.
    pub(crate) fn model_for_judge(&self, reads_images: bool) -> Option<&str> {
        let vision = self.vision_model.as_deref().filter(|_| reads_images);
        let others = [&self.judge_model, &self.summary_model, &self.model];
        vision.or(others.into_iter().find_map(Option::as_deref))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn model_for_summary(&self) -> Option<&str> {
        [&self.summary_model, &self.judge_model, &self.model].into_iter().find_map(Option::as_deref)
    }

    /// `trials` and `min_pass_rate` are the test's own.
    pub(crate) fn repetition(
        &self,
        trials: Option<usize>,
        min_pass_rate: Option<f64>,
        in_session: bool,
    ) -> Result<Repetition> {
        let trials = trials.or(self.trials.filter(|_| !in_session)).unwrap_or(1);
        // An experiment repeats tests itself.
        let trials = if self.plan.is_some() { 1 } else { trials };
        let repetition = Repetition::new(trials, min_pass_rate)?;
        if in_session && trials > 1 {
            return Err(Error::config(
                "a test of a session cannot have trials, since each would go on from the last. \
                 Put the turns in one test, with aitest_run.conversation(agent).",
            ));
        }
        Ok(repetition)
    }
}
