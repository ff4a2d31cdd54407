//! Answers a front end's checks and questions, with the weak checks that they turned out to be.

use super::response::Response;
use crate::Result;
use crate::check::Check;
use crate::record::Run;

pub(super) fn expect(
    runs: &[Run],
    check: &Check,
    subagents: Option<bool>,
    negated: bool,
) -> Result<Response<'static>> {
    Ok(Response::Checked {
        failure: if negated {
            check.expect_not(runs, subagents)?
        } else {
            check.expect(runs, subagents)?
        },
        assertions: runs.last().map(Run::assertions).unwrap_or_default(),
        weak_checks: runs.last().map(weak_checks).unwrap_or_default(),
    })
}

pub(super) fn ask(run: &Run, check: &Check) -> Result<Response<'static>> {
    Ok(Response::Answer { holds: check.ask(run)?, weak_checks: weak_checks(run) })
}

pub(super) fn calls_to(run: &Run, tool: &str) -> Result<Response<'static>> {
    let calls = run.all_tool_calls().iter().enumerate();
    Ok(Response::Calls {
        count: run.count_calls(tool)?,
        places: calls.filter(|(_, call)| call.name == tool).map(|(place, _)| place).collect(),
        weak_checks: weak_checks(run),
    })
}

/// Those that are due now, so that they can be shown at the user's line.
pub(super) fn weak_checks(run: &Run) -> Vec<String> {
    run.0.audit.as_ref().map(|audit| audit.take_weak_checks(false)).unwrap_or_default()
}
