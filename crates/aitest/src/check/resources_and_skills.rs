//! Checks on which resources were read, and which skills were used.

use super::calls::lines;
use super::evidence::{Attempted, Evidence};
use super::matcher::Matcher;
use super::result::CheckResult;
use crate::record::{Run, reads_resources};
use crate::support::text::{self, brief};
use crate::{Error, Result};

fn with_error(attempted: &Attempted) -> String {
    let error =
        attempted.call.error.as_ref().map(|error| format!(" failed: {}", brief(error, 200)));
    format!("{attempted}{}", error.unwrap_or_default())
}

fn succeeded(attempted: &Attempted) -> bool {
    attempted.call.result.is_some() && attempted.call.error.is_none()
}

/// What was tried, or else what was called instead.
fn attempts(evidence: &Evidence, tried: &[&Attempted]) -> String {
    if tried.is_empty() { evidence.sequence() } else { lines(tried.iter().copied(), with_error) }
}

pub(super) fn read_resource(evidence: &Evidence, uri: &Matcher) -> Result<CheckResult> {
    // A host's own tool for it may be one that no search has found.
    if evidence.last.host().is_none()
        && !evidence.offered().iter().any(|tool| reads_resources(&tool.name))
    {
        return Err(Error::config(
            "the agent has no tool that reads resources; give its server resources=True",
        ));
    }
    let reads: Vec<&Attempted> =
        evidence.calls.iter().filter(|attempted| attempted.call.resource_uri().is_some()).collect();
    let is_wanted = |attempted: &&Attempted| {
        succeeded(attempted) && attempted.call.resource_uri().is_some_and(|read| uri.accepts(read))
    };
    Ok(CheckResult::new(
        format!("the resource {uri} to be read"),
        reads.iter().any(is_wanted),
        || attempts(evidence, &reads),
    ))
}

pub(super) fn used_skill(evidence: &Evidence, name: &str) -> Result<CheckResult> {
    require_skill(evidence, name)?;
    let uses: Vec<&Attempted> =
        evidence.calls.iter().filter(|attempted| attempted.call.skill().is_some()).collect();
    let is_wanted =
        |attempted: &&Attempted| succeeded(attempted) && attempted.call.skill() == Some(name);
    Ok(CheckResult::new(
        format!("the skill {name:?} to be used"),
        uses.iter().any(is_wanted),
        || attempts(evidence, &uses),
    ))
}

/// A try that failed counts, since the description has triggered all the same.
pub(super) fn never_used_skill(evidence: &Evidence, name: &str) -> Result<CheckResult> {
    require_skill(evidence, name)?;
    let uses: Vec<&Attempted> =
        evidence.calls.iter().filter(|attempted| attempted.call.skill() == Some(name)).collect();
    Ok(CheckResult::new(format!("the skill {name:?} not to be used"), uses.is_empty(), || {
        attempts(evidence, &uses)
    }))
}

fn require_skill(evidence: &Evidence, name: &str) -> Result<()> {
    let mut offered: Vec<&str> =
        evidence.covered().into_iter().flat_map(Run::skills_offered).collect();
    offered.sort_unstable();
    offered.dedup();
    match () {
        () if offered.contains(&name) => Ok(()),
        () if offered.is_empty() => Err(Error::config(
            "the agent has no skill that loads on demand; give it skills=[…]. One under skill= is always in the system prompt.",
        )),
        () => Err(Error::config(format!(
            "the agent has no skill named {name:?}.{} Its skills are: {}",
            text::did_you_mean(name, &offered),
            text::list(&offered)
        ))),
    }
}
