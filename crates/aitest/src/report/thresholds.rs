//! Checks the minimum pass rate and tool coverage. Each gives a message: `Ok` if it is met, or else `Err`.

use super::tools::ToolsView;
use crate::stats::Tally;
use crate::support::text;
use crate::{Error, Result};

/// The percentage that was given for `flag`, as a share.
pub(super) fn share(given: &Option<String>, flag: &str) -> Result<Option<f64>> {
    let Some(given) = given.as_deref().map(str::trim) else { return Ok(None) };
    match given.trim_end_matches('%').trim().parse::<f64>() {
        Ok(number) if number > 0.0 && number <= 1.0 && !given.ends_with('%') => {
            Err(Error::config(format!(
                "{flag} is a percentage, so {given} is ambiguous; write {} for that share, or {given}% if you mean it",
                (number * 10_000.0).round() / 100.0
            )))
        }
        Ok(number @ 0.0..=100.0) => Ok(Some(number / 100.0)),
        _ => Err(Error::config(format!("{flag} is {given:?}; give a percentage from 0 to 100"))),
    }
}

pub(super) fn pass_rate(tally: Tally, least: f64) -> Result<String, String> {
    let [rate, minimum] = percentages(tally.rate().unwrap_or(least), least);
    let rate = if tally.decided() == 0 { "unknown" } else { rate.as_str() };
    let (passed, decided) = (tally.passed, tally.decided());
    let figures =
        format!("the pass rate is {rate} ({passed} of {decided}), and the minimum is {minimum}");
    match tally.errors {
        0 if tally.reaches(least) => Ok(figures),
        0 => Err(figures),
        errors => {
            Err(format!("{figures}; but {} met an outage or an error", text::count(errors, "test")))
        }
    }
}

pub(super) fn tool_coverage(view: &ToolsView, least: f64) -> Result<String, String> {
    let coverage = view.tool_coverage.unwrap_or(0.0);
    let [covered, minimum] = percentages(coverage, least);
    let figures = format!("the tool coverage is {covered}, and the minimum is {minimum}");
    if coverage >= least - 1e-9 {
        Ok(figures)
    } else if view.tools.is_empty() {
        Err(format!("{figures}; no tool was offered"))
    } else {
        Err(format!("{figures}; never called: {}", view.never_called()))
    }
}

/// With as many decimals as it takes, so that a share just under its minimum does not read as equal to it.
fn percentages(share: f64, least: f64) -> [String; 2] {
    let rounded = |scale: f64| [share, least].map(|part| (part * (100.0 * scale)).round() / scale);
    let choices = [10.0, 100.0, 1_000.0, 10_000.0].map(rounded);
    let apart = choices.into_iter().find(|[share, least]| share != least);
    apart.unwrap_or(choices[0]).map(|percent| format!("{percent}%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_just_under_its_minimum_does_not_read_as_equal_to_it() {
        let tally = Tally { passed: 9_999, failed: 1, errors: 0 };
        let figures = "the pass rate is 99.99% (9999 of 10000), and the minimum is 100%";
        assert_eq!(pass_rate(tally, 1.0).unwrap_err(), figures);
        assert_eq!(percentages(2.0 / 3.0, 0.8), ["66.7%", "80%"]);
        assert_eq!(percentages(0.8, 0.8), ["80%", "80%"]);
    }
}
