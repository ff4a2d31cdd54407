//! The figures of one prompt's trials, whose check a front end applies.

use std::collections::HashSet;

use super::handle::Handles;
use super::response::Response;
use crate::lab::Trials;
use crate::stats::Tally;
use crate::{Error, ErrorKind, Result};

pub(super) fn runs(trials: &Trials, handles: &mut Handles) -> Response<'static> {
    Response::TrialRuns {
        runs: trials.runs().into_iter().map(|run| run.map(|run| handles.add(run))).collect(),
        ungraded: trials.gradable().into_iter().map(|(index, _)| index).collect(),
    }
}

pub(super) fn tally(trials: &Trials) -> Response<'static> {
    let Tally { passed, failed, errors } = trials.combined_record().tally();
    Response::Tally { passed, failed, errors }
}

pub(super) fn rate(trials: &Trials) -> Result<Response<'static>> {
    let combined_record = trials.combined_record();
    let tally = trials.tally();
    if let Some((rate, interval)) = tally.rate().zip(tally.interval()) {
        return Ok(Response::Rate { rate, interval });
    }
    trials.note_seen(true);
    let mut lines = vec!["there is no pass rate, since every trial was an error:"];
    let (samples, mut seen) = (combined_record.samples(), HashSet::new());
    let causes = samples.iter().filter_map(|sample| sample.error);
    lines.extend(causes.filter(|cause| seen.insert(*cause)));
    Err(Error::new(ErrorKind::NoEvidence, lines.join("\n")))
}

pub(super) fn chance(trials: &Trials, k: usize, all: bool) -> Result<f64> {
    let tally = trials.tally();
    (if all { tally.pass_hat(k) } else { tally.pass_at(k) }).ok_or_else(|| match tally.decided() {
        0 => Error::new(ErrorKind::NoEvidence, "no trial came to a verdict"),
        decided => Error::config(format!(
            "k must be from 1 to {decided}, the number of trials with a verdict"
        )),
    })
}
