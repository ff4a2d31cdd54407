//! How a Rust test chooses its settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::mode::{Drift, Mode};
use super::suite::Settings;
use super::test::TestInfo;
use crate::Result;
use crate::support::strings;

/// The settings of one [`Lab`]. Those of a suite default to the `AITEST_*` variables.
///
/// [`#[aitest::test(…)]`](crate::test) takes the same names as options.
#[must_use]
pub struct LabOptions {
    pub(crate) settings: Result<Settings>,
    pub(crate) trials: Option<usize>,
    pub(crate) min_pass_rate: Option<f64>,
    pub(crate) test: TestInfo,
}

impl LabOptions {
    /// `source` is a path as `file!()` gives it: relative to the cargo workspace, or absolute.
    pub(crate) fn new(name: String, source: &str) -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let root = here
            .ancestors()
            .find(|folder| folder.join(source).exists())
            .unwrap_or(&here)
            .to_owned();
        let test = TestInfo {
            id: format!("{source}::{name}"),
            name,
            file: root.join(source),
            ..TestInfo::default()
        };
        Self {
            settings: Settings::from_environment()
                .and_then(Settings::completed)
                .map(|settings| Settings { root, ..settings }),
            test,
            trials: None,
            min_pass_rate: None,
        }
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        if let Ok(settings) = &mut self.settings {
            change(settings);
        }
        self
    }

    /// The model of `Provider::default()`.
    pub fn model(self, model: impl Into<String>) -> Self {
        self.set(|settings| settings.model = Some(model.into()))
    }

    /// Live, record, replay, auto or refresh.
    pub fn mode(self, mode: Mode) -> Self {
        self.set(|settings| settings.mode = mode)
    }

    /// What a replay does when only what the model is offered has changed.
    pub fn drift(self, drift: Drift) -> Self {
        self.set(|settings| settings.drift = drift)
    }

    /// The folder of the cassettes, in place of `cassettes/` beside the source file.
    pub fn cassettes(self, folder: impl AsRef<Path>) -> Self {
        self.set(|settings| settings.cassettes = Some(folder.as_ref().to_owned()))
    }

    /// The time limit of each run.
    pub fn timeout_ms(mut self, ms: u64) -> Self {
        self.test.timeout = Some(Duration::from_millis(ms));
        self
    }

    /// The most replies in each run.
    pub fn max_turns(mut self, replies: u32) -> Self {
        self.test.max_turns = Some(replies);
        self
    }

    /// Whether a provider's rate limit skips the test instead of failing it.
    pub fn skip_on_rate_limit(mut self, skip: bool) -> Self {
        self.test.skip_on_rate_limit = skip;
        self
    }

    /// For the attribute: excuses a failed check, and nothing else. Reports still count the test as failed.
    pub fn known_failure(mut self, reason: impl Into<String>) -> Self {
        self.test.known_failure = Some(reason.into());
        self
    }

    /// Regular expressions and JSON paths for the values that change from run to run, such as counters.
    pub fn volatile(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.test.volatile.extend(strings(patterns));
        self
    }

    /// JSON paths of the lists in tools' results whose order means nothing.
    pub fn unordered(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.test.unordered.extend(strings(paths));
        self
    }

    /// A temporary folder of your own, which cassettes and snapshots then hold as a placeholder.
    pub fn tmp_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.test.paths.insert("tmp_path".into(), folder.into());
        self
    }

    /// For the attribute: how often the test is run, as one test with one verdict.
    pub fn trials(self, trials: usize) -> Self {
        Self { trials: Some(trials), ..self }
    }

    /// For the attribute: the share of the trials that must pass. The default is 1.
    pub fn min_pass_rate(self, share: f64) -> Self {
        Self { min_pass_rate: Some(share), ..self }
    }
}
