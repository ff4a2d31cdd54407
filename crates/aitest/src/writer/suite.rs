//! A test to write, in no language yet.

use std::path::PathBuf;

use super::server::ServerSource;
use crate::record::Call;

/// Stands for the workspace's path in any text of a test.
pub(crate) const WORKSPACE: &str = "${AITEST_WORKSPACE}";

/// What all the tests of one file share.
pub(crate) struct Setup {
    pub(crate) file: PathBuf,
    pub(crate) source: ServerSource,
    pub(crate) model: String,
    pub(crate) host: Option<String>,
    /// The folder that is copied into each workspace.
    pub(crate) files: Option<PathBuf>,
    /// With this, every other tool is denied.
    pub(crate) allowed: Option<Vec<String>>,
}

#[derive(Clone, Default)]
pub(crate) struct WrittenTest {
    /// In snake case, of two words or more.
    pub(crate) name: String,
    pub(crate) about: &'static str,
    pub(crate) seeds: Vec<Call>,
    pub(crate) prompt: String,
    pub(crate) checks: Vec<WrittenCheck>,
    pub(crate) read_backs: Vec<ReadBack>,
    pub(crate) known_failure: Option<String>,
    pub(crate) volatile: Vec<String>,
    pub(crate) unordered: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum WrittenCheck {
    Succeeded,
    NoErrors,
    NoCalls,
    Called(Call),
    NeverCalled(String),
    ResponseContains(String),
    /// A pattern that each language reads alike, but for a leading `(?i)`.
    ResponseMatches(String),
    FileContains(String, String),
}

/// A call that reads the end state, and what its result must and must not hold.
#[derive(Clone)]
pub(crate) struct ReadBack {
    pub(crate) call: Call,
    pub(crate) has: Vec<String>,
    pub(crate) lacks: Vec<String>,
}

impl ReadBack {
    /// Each text, with whether it must be there.
    pub(crate) fn expected(&self) -> impl Iterator<Item = (&String, bool)> {
        self.has.iter().map(|text| (text, true)).chain(self.lacks.iter().map(|text| (text, false)))
    }
}

impl WrittenTest {
    /// Each with the name of the variable for its result.
    pub(super) fn named_read_backs(&self) -> impl Iterator<Item = (String, &ReadBack)> {
        let name = |number| if number == 1 { "after".to_owned() } else { format!("after{number}") };
        (1..).map(name).zip(&self.read_backs)
    }
}
