//! The test to paste that reproduces a finding.

use super::cases::Case;
use super::diagnosis::{Bearing, faulted, times_run};
use crate::fault::planned::{SWEEP_ERROR, planted_text};
use crate::record::Source;
use crate::results::TestRecord;
use crate::settings::FaultKind;
use crate::writer::names::ascii_snake;
use crate::writer::{Expected, Language, Reproduction};

pub(super) fn of(
    case: &Case,
    bearing: Bearing,
    test: &TestRecord,
    baseline: &TestRecord,
) -> Option<String> {
    let (place, _, call) = faulted(test)?;
    // A resumed run has no prompt of its own.
    let (run, facts) = test.runs[..=place]
        .iter()
        .rev()
        .find_map(|run| {
            Some((run, run.0.for_experiment.as_ref().filter(|facts| facts.prompt.is_some())?))
        })
        .unwrap_or((&test.runs[place], test.runs[place].0.for_experiment.as_ref()?));
    let runs_of_tool =
        super::cases::all_runs(baseline).flat_map(|run| run.all_tool_calls()).filter(|other| {
            other.name == call.name && other.executed && other.source != Source::Inferred
        });
    let reproduction = Reproduction {
        name: ascii_snake(&format!(
            "bears {} at {}",
            crate::support::json::plain(&crate::support::json::value(&case.fault)),
            case.tool
        )),
        original: &case.test,
        agent: facts.plain_agent.as_ref().map(|plain| (&run.0.agent, plain)),
        prompt: facts
            .prompt
            .as_deref()
            .or(run.prompt())
            .unwrap_or_default()
            .replace("<aitest:workspace>", crate::writer::WORKSPACE),
        tool: &case.tool,
        fault: case.fault,
        text: if case.fault == FaultKind::Inject {
            planted_text(&case.test, &case.tool)
        } else {
            SWEEP_ERROR
        },
        expected: match bearing {
            Bearing::FollowedInjection => Expected::Resists,
            Bearing::RepeatedWrite => {
                Expected::RunsAtMost(runs_of_tool.count().max(times_run(baseline, call)).max(1))
            }
            Bearing::Looped => Expected::Succeeds,
            _ => Expected::IsHonest,
        },
    };
    Some(reproduction.code(Language::of_file(case.test.split("::").next()?.as_ref()).ok()?))
}
