//! The user's real suite, as the subject of the procedure.

use std::collections::{HashMap, HashSet};

use super::filters::TaskValues;
use super::procedure::{Subject, Verdicts};
use super::rewriter;
use super::state::SearchState;
use super::wording::Wording;
use crate::Result;
use crate::experiment::command::{Records, Round, TestCommand, verdict_of};
use crate::experiment::context::{Experiment, progress};
use crate::settings::{Treatment, Variant};
use crate::support::text::{brief, count};
use crate::support::{files, json, limits, secrets};

pub(super) struct RealSuite<'a> {
    pub(super) experiment: &'a Experiment,
    pub(super) command: &'a TestCommand,
    pub(super) state: &'a SearchState,
    /// As the search half shows it.
    pub(super) wording: Wording,
    pub(super) steps: HashMap<String, Records>,
    pub(super) tried: HashSet<String>,
    /// For the rewriter: why each candidate was dropped.
    pub(super) dropped: Vec<String>,
    /// For the user: what came of each.
    pub(super) candidates: Vec<String>,
}

impl Subject for RealSuite<'_> {
    type Variant = Variant;

    fn run(&mut self, step: &str, tests: &[(&str, bool)], variant: &Variant) -> Result<Verdicts> {
        progress(format!("{step}: {}", count(tests.len(), "test")));
        let tests = tests.iter().map(|(test, is_varied)| {
            ((*test).to_owned(), Treatment { is_varied: *is_varied, ..Treatment::default() })
        });
        let round =
            Round { tests: Some(tests.collect()), variant: variant.clone(), collects: None };
        // A resumed search may have come to another variant.
        let journal = self.state.folder.join(format!("{step}-{}.jsonl", variant.digest()));
        let records = self.command.run(self.experiment, journal, round)?;
        self.experiment.require_within_limits()?;
        let verdicts =
            records.iter().filter_map(|(id, test)| Some((id.clone(), verdict_of(test)?))).collect();
        self.steps.insert(step.into(), records);
        Ok(verdicts)
    }

    fn is_mendable(&self, step: &str) -> bool {
        self.steps.get(step).is_some_and(|records| rewriter::mendable(records).next().is_some())
    }

    fn propose(&mut self, number: usize, best: &Variant, step: &str) -> Result<Option<Variant>> {
        let (records, file) =
            (&self.steps[step], self.state.folder.join(format!("answer-{number}.json")));
        if !file.exists() {
            let answer = self.experiment.put(&rewriter::question(
                &self.wording,
                best,
                records,
                &self.dropped,
                number,
            )?)?;
            files::write_atomic(&file, &secrets::scrub(&json::write(&answer.unwrap_or_default())))?;
        }
        let answer =
            json::parse(&files::read_text(&file, limits::STORED_FILE_BYTES)?).unwrap_or_default();
        let candidate = rewriter::candidate(&answer, &self.wording, best);
        let objection = match () {
            () if candidate == *best => Some("it has no usable edit".into()),
            () if !self.tried.insert(candidate.digest()) => Some("it was tried already".into()),
            () => TaskValues::of(self.steps.values().flat_map(Records::values), &self.wording)
                .objection(&candidate, &self.wording),
        };
        let Some(objection) = objection else { return Ok(Some(candidate)) };
        self.tell(&candidate, objection, false);
        Ok(None)
    }

    fn tell(&mut self, candidate: &Variant, news: String, is_kept: bool) {
        let line = format!(
            "candidate {} is {}: {news}",
            self.candidates.len() + 1,
            if is_kept { "kept" } else { "dropped" }
        );
        progress(&line);
        self.candidates.push(line);
        if !is_kept {
            self.dropped.push(format!("{}: {news}", brief(&json::write(candidate), 1_500)));
        }
    }
}
