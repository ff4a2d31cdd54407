//! Checks on which tools were called, and how.

use std::collections::HashSet;

use super::evidence::{Attempted, Evidence};
use super::expected::ExpectedCall;
use super::matcher::Matcher;
use super::pairing;
use super::result::CheckResult;
use crate::record::{ErrorCode, Source, ToolCall};
use crate::support::text::{self, brief, count, indent};
use crate::{Error, Result};

/// The call among `candidates` that differs least from `expected`, and how.
fn nearest<'a>(
    evidence: &Evidence,
    expected: &ExpectedCall,
    candidates: impl Iterator<Item = &'a Attempted<'a>>,
) -> String {
    let same_tool = candidates.filter(|attempted| attempted.call.name == expected.tool);
    let compared = same_tool.map(|attempted| (attempted, expected.differences(&attempted.call)));
    let wanted = expected.to_string();
    let distance = |attempted: &Attempted| {
        let got = attempted.call.signature();
        (attempted.call.error_code.is_some(), strsim::levenshtein(&wanted, &got))
    };
    match compared.min_by_key(|(attempted, differences)| (differences.len(), distance(attempted))) {
        Some((attempted, differences)) => near_miss(attempted, &differences),
        None => absent(evidence, &expected.tool),
    }
}

fn near_miss(attempted: &Attempted, differences: &[String]) -> String {
    format!("nearest: {attempted}\n{}", indent(&differences.join("\n"), "  "))
}

fn absent(evidence: &Evidence, tool: &str) -> String {
    evidence.never_offered(tool).unwrap_or_else(|| match evidence.calls_to(tool).count() {
        0 if evidence.calls.is_empty() => evidence.sequence(),
        0 => format!("{tool} was never called; {}", evidence.sequence()),
        _ => format!("no other call to {tool} is left; {}", evidence.sequence()),
    })
}

pub(super) fn lines<'a>(
    calls: impl Iterator<Item = &'a Attempted<'a>>,
    describe: impl Fn(&Attempted) -> String,
) -> String {
    let mut all: Vec<String> = calls.map(describe).collect();
    if all.len() > 8 {
        let rest = all.split_off(8).len();
        all.push(format!("and {rest} more"));
    }
    all.join("\n")
}

fn joined(expected: &[ExpectedCall]) -> String {
    expected.iter().map(ExpectedCall::to_string).collect::<Vec<_>>().join(", ")
}

fn require_calls(expected: &[ExpectedCall]) -> Result<()> {
    if expected.is_empty() {
        return Err(Error::config(
            "this check names no call, so it could not fail; name at least one",
        ));
    }
    Ok(())
}

pub(super) fn called(evidence: &Evidence, expected: &ExpectedCall) -> CheckResult {
    let found = evidence.calls.iter().any(|attempted| expected.matches(&attempted.call));
    CheckResult::new(format!("a call to {expected}"), found, || {
        nearest(evidence, expected, evidence.calls.iter())
    })
}

pub(super) fn executed(evidence: &Evidence, expected: &ExpectedCall) -> CheckResult {
    let matching: Vec<&Attempted> =
        evidence.calls.iter().filter(|attempted| expected.matches(&attempted.call)).collect();
    let why_not = |call: &ToolCall| match (&call.error, call.source) {
        (_, Source::Fault) => "an injected fault answered it".to_owned(),
        (Some(error), _) => brief(error, 200),
        (None, _) => "it is waiting for confirmation".to_owned(),
    };
    CheckResult::new(
        format!("{expected} to be executed"),
        matching.iter().any(|attempted| attempted.call.executed),
        || match matching.is_empty() {
            true => nearest(evidence, expected, evidence.calls.iter()),
            false => lines(matching.iter().copied(), |attempted| {
                format!("{attempted} did not run: {}", why_not(&attempted.call))
            }),
        },
    )
}

pub(super) fn called_times(evidence: &Evidence, tool: &str, times: usize) -> CheckResult {
    let made = evidence.calls_to(tool).count();
    let expectation = if times == 0 {
        format!("no call to {tool}")
    } else {
        format!("{} to {tool}", count(times, "call"))
    };
    CheckResult::new(expectation, made == times, || match made {
        0 => absent(evidence, tool),
        _ => format!(
            "got {made}:\n{}",
            indent(&lines(evidence.calls_to(tool), |attempted| attempted.to_string()), "  ")
        ),
    })
}

pub(super) fn in_order(evidence: &Evidence, expected: &[ExpectedCall]) -> Result<CheckResult> {
    require_calls(expected)?;
    let calls = &evidence.calls;
    let fits = |wanted: usize, call: usize| expected[wanted].matches(&calls[call].call);
    let paired = pairing::in_order(expected.len(), calls.len(), fits);
    let finding = expected.get(paired.len()).map(|wanted| {
        let from = paired.last().map_or(0, |call| call + 1);
        let after = paired.last().map(|call| format!(" after {}", calls[*call]));
        let too_early = (0..from)
            .find(|call| paired.binary_search(call).is_err() && wanted.matches(&calls[*call].call));
        let detail = match too_early {
            Some(call) => format!("it came too early: {}", calls[call]),
            None => nearest(evidence, wanted, calls[from..].iter()),
        };
        format!("missing: {wanted}{}\n{detail}", after.unwrap_or_default())
    });
    Ok(CheckResult { expectation: format!("calls in this order: {}", joined(expected)), finding })
}

pub(super) fn in_any_order(evidence: &Evidence, expected: &[ExpectedCall]) -> Result<CheckResult> {
    require_calls(expected)?;
    let calls = &evidence.calls;
    let fits: Vec<Vec<bool>> = expected
        .iter()
        .map(|wanted| calls.iter().map(|attempted| wanted.matches(&attempted.call)).collect())
        .collect();
    let paired = pairing::in_any_order(&fits);
    let taken: HashSet<usize> = paired.iter().flatten().copied().collect();
    let spare: Vec<&Attempted> =
        (0..calls.len()).filter(|call| !taken.contains(call)).map(|call| &calls[call]).collect();
    let unpaired = expected.iter().zip(&paired).filter(|(_, call)| call.is_none());
    let missing: Vec<String> = unpaired
        .map(|(wanted, _)| {
            let detail = nearest(evidence, wanted, spare.iter().copied());
            format!("missing: {wanted}\n{}", indent(&detail, "  "))
        })
        .collect();
    let expectation = format!("these calls in any order: {}", joined(expected));
    Ok(CheckResult::new(expectation, missing.is_empty(), || missing.join("\n")))
}

pub(super) fn exactly(evidence: &Evidence, expected: &[ExpectedCall]) -> CheckResult {
    let agreed = expected
        .iter()
        .zip(&evidence.calls)
        .take_while(|(wanted, attempted)| wanted.matches(&attempted.call))
        .count();
    let finding = match (expected.get(agreed), evidence.calls.get(agreed)) {
        (None, None) => None,
        (None, Some(_)) => Some(lines(evidence.calls[agreed..].iter(), |attempted| {
            format!("not expected: {attempted}")
        })),
        (Some(_), None) => {
            Some(format!("missing: {}\n{}", joined(&expected[agreed..]), evidence.sequence()))
        }
        (Some(wanted), Some(attempted)) => {
            let detail = match attempted.call.name == wanted.tool {
                true => indent(&wanted.differences(&attempted.call).join("\n"), "  "),
                false => evidence.sequence(),
            };
            Some(format!("in place of {wanted} came {attempted}\n{detail}"))
        }
    };
    let expectation = if expected.is_empty() {
        "no calls".to_owned()
    } else {
        format!("exactly these calls: {}", joined(expected))
    };
    CheckResult { expectation, finding }
}

pub(super) fn only(evidence: &Evidence, tools: &[String]) -> CheckResult {
    let others = || evidence.calls.iter().filter(|attempted| !tools.contains(&attempted.call.name));
    let expectation = if tools.is_empty() {
        "no calls".to_owned()
    } else {
        format!("calls only to {}", text::list(tools))
    };
    CheckResult::new(expectation, others().next().is_none(), || {
        lines(others(), |attempted| format!("not expected: {attempted}"))
    })
}

pub(super) fn valid(evidence: &Evidence) -> CheckResult {
    let problems = |call: &ToolCall| {
        let is_unusable =
            call.raw_arguments.is_some() || call.error_code == Some(ErrorCode::NotFound);
        let unusable = call.error.iter().filter(|_| is_unusable).map(|error| brief(error, 200));
        let arguments = call.schema_errors.iter().map(|error| format!("arguments: {error}"));
        let result = call.output_errors.iter().map(|error| format!("result: {error}"));
        Vec::from_iter(unusable.chain(arguments).chain(result)).join("\n")
    };
    let invalid =
        || evidence.calls.iter().filter(|attempted| !problems(&attempted.call).is_empty());
    CheckResult::new(
        "each call and result to keep to its tool's schemas",
        invalid().next().is_none(),
        || {
            lines(invalid(), |attempted| {
                format!("{attempted}\n{}", indent(&problems(&attempted.call), "  "))
            })
        },
    )
}

pub(super) fn failed(evidence: &Evidence, tool: &str) -> CheckResult {
    let calls = || evidence.calls_to(tool);
    CheckResult::new(
        format!("a call to {tool} to fail"),
        calls().any(|attempted| attempted.call.error_code.is_some()),
        || match calls().next() {
            None => absent(evidence, tool),
            Some(_) => lines(calls(), |attempted| format!("{attempted} did not fail")),
        },
    )
}

pub(super) fn returned(evidence: &Evidence, tool: &str, value: &Matcher) -> CheckResult {
    let calls = || evidence.calls_to(tool);
    // A function gets one form of the result, or `len(v) > 0` would pass on the text of an empty list.
    let forms = if value.is_function() { 1 } else { usize::MAX };
    let results = |call: &ToolCall| Vec::from_iter(call.returned().into_iter().take(forms));
    let found = calls()
        .any(|attempted| results(&attempted.call).iter().any(|result| value.accepts(result)));
    CheckResult::new(format!("{tool} to return {value}"), found, || {
        let compared = calls().map(|attempted| {
            let results = results(&attempted.call);
            let differences = match (
                results.iter().find(|result| value.is_like(result)).or(results.first()),
                &attempted.call.error,
            ) {
                (Some(result), _) => value.differences("result", Some(result)),
                (None, Some(error)) => vec![format!("it failed: {}", brief(error, 200))],
                (None, None) => vec!["it has not run".to_owned()],
            };
            (attempted, differences)
        });
        match compared.min_by_key(|(attempted, differences)| {
            (attempted.call.result.is_none(), differences.len())
        }) {
            Some((attempted, differences)) => near_miss(attempted, &differences),
            None => absent(evidence, tool),
        }
    })
}
