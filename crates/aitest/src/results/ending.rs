//! How a test ended, worked out from the phases that its runner reports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::support::{is_default, secret_names, secrets};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Passed,
    Failed,
    Skipped,
    /// The test did not come to a verdict: its setup failed, or its worker died.
    #[default]
    Error,
    Interrupted,
}

/// How the reason for a skip begins when a provider's rate limit caused it.
pub(crate) const RATE_LIMITED: &str = "rate limited: ";

/// How the reason for a skip begins when an experiment may not contact a server. Its name follows.
pub(crate) const LEFT_OUT: &str = "an experiment leaves out the tests of the server ";

/// Whose doing a failure is. A pass rate forgives only the agent's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Blame {
    /// A check failed.
    #[default]
    Agent,
    /// The test's code failed on a value that was missing or malformed, which the agent may have caused.
    Unclear,
    /// The test itself is wrong.
    Test,
}

/// How a test ended, as its front end tells it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) blame: Blame,
    pub(crate) duration_ms: f64,
    pub(crate) error: Option<String>,
    /// The test's reason, if that excuses this failure to its runner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) known_failure: Option<String>,
    pub(crate) docstring: Option<String>,
    pub(crate) params: BTreeMap<String, String>,
}

impl Ending {
    pub(crate) fn new(outcome: Outcome, error: Option<String>) -> Self {
        Self { outcome, error, ..Self::default() }
    }
}

/// What a runner knows of a test that has ended.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TestReport {
    /// In order. A call may come more than once: each subtest has one, before the test's own.
    pub(crate) phases: Vec<Phase>,
    pub(crate) interrupted: bool,
    pub(crate) docstring: Option<String>,
    pub(crate) params: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Phase {
    pub(crate) name: PhaseName,
    pub(crate) status: PhaseStatus,
    /// Why it failed or was skipped.
    pub(crate) message: Option<String>,
    pub(crate) duration_ms: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum PhaseName {
    Setup,
    Call,
    Teardown,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum PhaseStatus {
    Passed,
    Skipped,
    /// An assertion failed.
    Failed,
    /// Its code failed on a value that was missing or malformed.
    BadValue,
    /// Its code failed in any other way, or one of its checks cannot have meant anything.
    Broken,
    /// It failed with an error of aitest's, or with the death of its process.
    HarnessError,
}

/// A parameter's value is cut only here, since half a secret is no longer recognised.
fn label_of(value: &str) -> String {
    secrets::scrub(value).chars().take(80).collect()
}

impl TestReport {
    fn first_failure(&self) -> Option<&Phase> {
        let is_failure =
            |phase: &&Phase| !matches!(phase.status, PhaseStatus::Passed | PhaseStatus::Skipped);
        self.phases.iter().find(is_failure)
    }

    /// Whether nothing failed until the teardown, which may come after the test's record was made.
    #[cfg(feature = "bridge")]
    pub(crate) fn failed_only_in_teardown(&self) -> bool {
        self.first_failure().is_some_and(|phase| phase.name == PhaseName::Teardown)
    }

    pub(crate) fn into_ending(self) -> Ending {
        // A test may fail before any run has.
        if self.first_failure().is_some() {
            secret_names::register_environment();
        }
        let is_telling =
            |phase: &&Phase| phase.status == PhaseStatus::Skipped || phase.name == PhaseName::Call;
        let deciding = self.first_failure().or_else(|| self.phases.iter().rfind(is_telling));
        let outcome = match deciding.map(|phase| (phase.name, phase.status)) {
            None | Some((_, PhaseStatus::Passed)) if self.interrupted => Outcome::Interrupted,
            None | Some((_, PhaseStatus::Passed)) => Outcome::Passed,
            Some((_, PhaseStatus::Skipped)) => Outcome::Skipped,
            Some((PhaseName::Setup | PhaseName::Teardown, _) | (_, PhaseStatus::HarnessError)) => {
                Outcome::Error
            }
            Some((PhaseName::Call, _)) => Outcome::Failed,
        };
        let has = |status| {
            outcome == Outcome::Failed && self.phases.iter().any(|phase| phase.status == status)
        };
        let blame = match () {
            () if has(PhaseStatus::Broken) || has(PhaseStatus::HarnessError) => Blame::Test,
            () if has(PhaseStatus::BadValue) => Blame::Unclear,
            () => Blame::Agent,
        };
        // A test's own call includes the time of its subtests.
        let durations: BTreeMap<_, _> =
            self.phases.iter().map(|phase| (phase.name, phase.duration_ms)).collect();
        Ending {
            outcome,
            blame,
            duration_ms: durations.values().fold(0.0, |sum, ms| sum + ms),
            error: deciding
                .and_then(|phase| phase.message.as_deref().map(secrets::scrub_with_fragments)),
            known_failure: None,
            docstring: self.docstring,
            params: self.params.into_iter().map(|(name, label)| (name, label_of(&label))).collect(),
        }
    }
}
