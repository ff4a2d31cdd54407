//! Whether a check holds, with its explanation.

use crate::support::{secrets, text};

pub(super) struct CheckResult {
    /// Completes "expected …".
    pub(super) expectation: String,
    /// What was found instead; `None` if the check holds.
    pub(super) finding: Option<String>,
}

impl CheckResult {
    pub(super) fn new(
        expectation: impl Into<String>,
        holds: bool,
        finding: impl FnOnce() -> String,
    ) -> Self {
        Self { expectation: expectation.into(), finding: (!holds).then(finding) }
    }

    pub(super) fn explained(&self, lead: &str) -> String {
        let finding =
            self.finding.as_ref().map(|finding| format!("\n{}", text::indent(finding, "  ")));
        secrets::scrub(&format!("{lead} {}{}", self.expectation, finding.unwrap_or_default()))
            .into_owned()
    }
}
