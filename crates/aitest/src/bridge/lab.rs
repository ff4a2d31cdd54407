//! The lab of a test whose runner is a front end's.

use std::sync::Arc;

use serde::Deserialize;

use super::response::Response;
use super::view::RequestView;
use crate::Result;
use crate::judge::{ScoreResult, Thresholds};
use crate::lab::{Findings, TestState};
use crate::settings::{Settings, TestInfo};

pub(super) struct OpenLab(pub(super) Arc<TestState>);

/// A fault on an object of the front end's language, which alone can fire it.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ResourceFault {
    name: String,
    fired: u64,
    optional: bool,
}

impl OpenLab {
    pub(super) fn new(settings: &Settings, test: TestInfo) -> Result<Self> {
        TestState::new(settings.clone(), test).map(Self)
    }

    pub(super) fn script_log(
        &self,
        script: u64,
        route: Option<&str>,
        with_requests: bool,
    ) -> Response<'static> {
        let whole = self.0.test.existing_script_log(script).unwrap_or_default();
        let whole = whole.lock();
        let of_route = route.map(|key| whole.route(key).unwrap_or_default());
        let log = of_route.as_ref().unwrap_or(&whole);
        let requests = match with_requests {
            true => log.requests().iter().map(RequestView::from).collect(),
            false => Vec::new(),
        };
        Response::ScriptLog { consumed: log.turns_consumed(), requests }
    }

    pub(super) fn check_scores(
        &self,
        result: ScoreResult,
        thresholds: &Thresholds,
    ) -> Result<Option<String>> {
        thresholds.shortfall(&ScoreResult { checks: self.0.verdicts.clone(), ..result })
    }

    pub(super) fn verify(&self, mut weak_checks: Vec<String>) -> Findings {
        let mut findings = self.0.findings();
        weak_checks.append(&mut findings.weak_checks);
        if self.0.test.settings.strict && !weak_checks.is_empty() {
            self.0.test.audit.blame_test();
            findings
                .problems
                .extend(weak_checks.drain(..).map(|check| format!("weak check: {check}")));
        }
        Findings { weak_checks, ..findings }
    }

    pub(super) fn findings(&self, resource_faults: &[ResourceFault]) -> Findings {
        let unfired = resource_faults.iter().filter(|fault| fault.fired == 0 && !fault.optional);
        let of_resources = unfired.map(|ResourceFault { name, .. }| {
            format!("{name} never fired. If the run need not meet it, pass optional=True.")
        });
        let mut findings = self.0.findings();
        findings.problems.splice(..0, of_resources);
        findings
    }
}

impl Drop for OpenLab {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}
