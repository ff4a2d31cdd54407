//! The steps of a mend, from collecting the tests to its files.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::outcome::{FORMAT, MendOutcome, MendVerdict, Worse};
use super::procedure::{self, LEVEL, Proof, Subject};
use super::split::{self, Task};
use super::state::SearchState;
use super::suite::RealSuite;
use super::wording::Wording;
use super::{apply, page, rewriter};
use crate::experiment::command::{TestCommand, left_out, left_out_lines, verdict_of};
use crate::experiment::context::{Experiment, Spent, progress};
use crate::results::{Outcome, Spend, TestRecord, layout};
use crate::settings::Variant;
use crate::stats::paired;
use crate::support::text::{brief, count, list};
use crate::support::{files, json, secrets, words};
use crate::{Error, ErrorKind, Result};

/// The sealed runs may take more requests than the first ones did.
const RESERVE_MARGIN: f64 = 1.25;

pub(crate) struct Mending {
    pub(crate) command: TestCommand,
    pub(crate) trials: usize,
    pub(crate) seed: u64,
    pub(crate) out: Option<PathBuf>,
    pub(crate) apply: bool,
}

fn tests_in(tasks: &[Task]) -> impl Iterator<Item = &String> {
    tasks.iter().flat_map(|task| &task.tests)
}

/// Whether collecting stopped it at a live model, with its tools listed.
fn is_live(test: &&TestRecord) -> bool {
    let is_agent =
        |run: &crate::record::Run| !run.0.agent.is_scripted() && run.0.for_experiment.is_some();
    test.runs.iter().any(is_agent)
}

impl Mending {
    pub(crate) fn run(&self, experiment: &Experiment) -> Result<MendOutcome> {
        let state_folder = layout::state_folder(&experiment.settings.root)?;
        let out = self.out.clone().unwrap_or_else(|| Path::new(layout::STATE_FOLDER).join("mend"));
        std::fs::create_dir_all(&out).map_err(|error| {
            Error::io(format_args!("make the folder {}", out.display()), &error)
        })?;
        let collected =
            self.command.collect(experiment, crate::settings::Collecting::LiveModels)?;
        let live = Vec::from_iter(collected.values().filter(is_live));
        if let Some(broken) = collected
            .values()
            .find(|test| test.ending.outcome == Outcome::Error)
            .filter(|_| live.is_empty())
        {
            return Err(Error::config(format!(
                "no live agent test could start. {}: {}",
                broken.name,
                brief(broken.ending.error.as_deref().unwrap_or_default(), 800)
            )));
        }
        let tasks = split::tasks(&live);
        let (wording, keys) = (
            Wording::of(live.iter().copied()).digest(),
            tasks.iter().map(|task| task.key.clone()).collect(),
        );
        let models = Vec::from_iter(
            live.iter()
                .map(|test| (&test.name, test.subject().map(|run| &run.0.agent.fingerprint))),
        );
        let key = json::digest(
            json!([
                self.command.words,
                self.seed,
                self.trials,
                experiment.model,
                wording,
                keys,
                models
            ])
            .to_string(),
        );
        let state = SearchState::open(&state_folder, &key, wording, keys)?;
        let (search, sealed) = split::halves(tasks, self.seed);
        let mut outcome = MendOutcome {
            format_version: FORMAT,
            seed: self.seed,
            trials: self.trials,
            search_tests: search.len(),
            left_out: left_out(&collected),
            ..MendOutcome::default()
        };
        (outcome.sealed.tests, outcome.sealed.attempts) = (sealed.len(), state.attempts()?);
        left_out_lines(&outcome.left_out).for_each(progress);
        let mut suite = RealSuite {
            experiment,
            command: &self.command,
            state: &state,
            wording: Wording::of(tests_in(&search).filter_map(|test| collected.get(test))),
            steps: Default::default(),
            tried: Default::default(),
            dropped: Vec::new(),
            candidates: Vec::new(),
        };
        let proved =
            self.decide(&mut suite, &search, &sealed, &mut outcome).unwrap_or_else(|error| {
                (outcome.verdict, outcome.summary) =
                    (MendVerdict::Incomplete, format!("Incomplete: {error}"));
                outcome
                    .next
                    .push("Run the same command again to go on. What was paid for is kept.".into());
                None
            });
        if outcome.verdict != MendVerdict::Incomplete {
            state.close();
        }
        (outcome.candidates, outcome.spent) = (suite.candidates, experiment.spent());
        self.write(&out, proved.as_ref(), experiment, &mut outcome)?;
        Ok(outcome)
    }

    /// Gives the variant, if it is proved.
    fn decide(
        &self,
        suite: &mut RealSuite<'_>,
        search: &[Task],
        sealed: &[Task],
        outcome: &mut MendOutcome,
    ) -> Result<Option<Variant>> {
        let (experiment, attempts) = (suite.experiment, outcome.sealed.attempts);
        let mut end =
            |verdict, summary: String| (outcome.verdict, outcome.summary) = (verdict, summary);
        let needed = paired::fewest_pairs(LEVEL / attempts as f64);
        if sealed.len() < needed {
            let found = count(search.len() + sealed.len(), "live agent test");
            end(
                MendVerdict::TooFewTests,
                format!(
                    "Too few tests: there are {found} with prompts of their own, and no gain can be shown with fewer than {}. About 60 show a gain of 20 points.",
                    2 * needed - 1
                ),
            );
            outcome.next.push("Draft more: aitest draft --count 60 --out DIR -- SERVER".into());
            return Ok(None);
        }
        let (searched, sealed_runs) =
            (tests_in(search).count(), 2 * self.trials * tests_in(sealed).count());
        let gain = paired::detectable_gain(sealed.len(), self.trials);
        progress(format!(
            "{} tests to search on, and {} sealed. With {}, a gain of about {:.0} points is likely to be detected.",
            search.len(),
            sealed.len(),
            count(self.trials, "trial"),
            gain * 100.0
        ));
        experiment.announce(2 * (4 * searched + sealed_runs), &format!(", if a test takes two and three candidates are tried: {} of them on the sealed tests", 2 * sealed_runs));
        outcome.detectable_gain = Some(gain);
        let cannot_afford = |requests| {
            Error::new(
                ErrorKind::CostLimit,
                format!(
                    "the limit leaves too little for the sealed tests, which need about {requests} requests; raise it"
                ),
            )
        };
        let is_resumed = files::entries(&suite.state.folder).len() > 1;
        if !is_resumed
            && !experiment.set_aside(Spent { requests: sealed_runs as u64, cost_usd: None })
        {
            return Err(cannot_afford(sealed_runs as u64));
        }

        let mut best = procedure::baseline(suite, search, self.trials)?;
        let first = &suite.steps[&best.step];
        outcome.unmendable = first
            .values()
            .filter(|test| verdict_of(test) == Some(false))
            .filter_map(|test| Some((test.name.clone(), rewriter::unmendable(test)?)))
            .collect();
        if procedure::has_lost_too_many(best.verdicts.len(), searched) {
            return Err(lost(first.values(), searched - best.verdicts.len(), searched));
        }
        if !suite.is_mendable(&best.step) {
            let what = if outcome.unmendable.is_empty() {
                "every test of the search half passed"
            } else {
                "no failure of the search half is one of wording"
            };
            (outcome.verdict, outcome.summary) =
                (MendVerdict::NothingToMend, format!("Nothing to mend: {what}."));
            return Ok(None);
        }
        // Sub-agents show their tools only once they have run.
        suite.wording = Wording::of(first.values());
        let spend =
            Spend::of(first.values().flat_map(|test| test.runs.iter().chain(&test.judge_runs)));
        let share = RESERVE_MARGIN * sealed_runs as f64 / searched as f64;
        let reserve = Spent {
            requests: (spend.live_requests as f64 * share).ceil() as u64,
            cost_usd: Some(spend.known_cost_usd * share),
        };
        let is_affordable = experiment.set_aside(reserve);
        match procedure::search(suite, search, &mut best) {
            Err(error) if error.kind() == ErrorKind::CostLimit && best.variant.is_some() => {
                progress("the budget for searching is used up")
            }
            Err(error) if error.kind() == ErrorKind::CostLimit && !is_affordable => {
                return Err(cannot_afford(reserve.requests));
            }
            Err(error) if error.kind() == ErrorKind::CostLimit => {
                return Err(Error::new(
                    error.kind(),
                    "the budget for searching ended before a candidate did better; raise the limit",
                ));
            }
            other => other?,
        }
        let Some(variant) = best.variant else {
            (outcome.verdict, outcome.summary) = (MendVerdict::NotProved, "Not proved: no candidate did better on the search half, so the sealed tests were not run.".into());
            return Ok(None);
        };

        experiment.set_aside(Spent::default());
        let _ = experiment.require_within_limits();
        suite.state.count_attempt()?;
        (outcome.edits, outcome.definition_tokens) =
            (suite.wording.edits(&variant), Some(suite.wording.tokens(&variant)));
        let proof = procedure::prove(suite, sealed, &variant, self.trials, attempts)?;
        if !proof.is_complete() {
            let records = suite
                .steps
                .iter()
                .filter(|(step, _)| step.starts_with("sealed"))
                .flat_map(|(_, records)| records.values());
            return Err(lost(records, proof.lost_pairs, proof.pairs + proof.lost_pairs));
        }
        self.describe(&proof, suite, sealed, outcome);
        Ok(proof.holds().then_some(variant))
    }

    fn describe(
        &self,
        proof: &Proof,
        suite: &RealSuite<'_>,
        tasks: &[Task],
        outcome: &mut MendOutcome,
    ) {
        let (before, after): (Vec<f64>, Vec<f64>) = proof.rates.values().copied().unzip();
        let (sealed, before, after) =
            (&mut outcome.sealed, paired::mean(&before), paired::mean(&after));
        (sealed.before, sealed.after, sealed.p_value) =
            (Some(before), Some(after), Some(proof.p_value));
        (sealed.interval, sealed.lost_pairs) =
            (Some(paired::interval(&proof.differences)), Some(proof.lost_pairs));
        let worse = proof.rates.iter().filter(|(_, (before, after))| after < before);
        sealed.worse = worse
            .map(|(place, (before, after))| Worse {
                tests: tasks[*place].tests.clone(),
                before: *before,
                after: *after,
            })
            .collect();
        let means = |measure: fn(Spend) -> f64| {
            let of_arm = |is_varied| {
                let runs = (0..self.trials).flat_map(|trial| [(trial, 0), (trial, 1)]).flat_map(
                    |(trial, half)| {
                        let of_arm = tasks.iter().enumerate().filter(move |(place, _)| {
                            procedure::is_varied(*place, trial, half) == is_varied
                        });
                        let records = &suite.steps[&procedure::sealed_step(trial, half)];
                        of_arm
                            .flat_map(|(_, task)| &task.tests)
                            .filter_map(|test| records.get(test))
                    },
                );
                paired::mean(&Vec::from_iter(
                    runs.filter(|test| verdict_of(test).is_some())
                        .map(|test| measure(Spend::of(&test.runs))),
                ))
            };
            Some((of_arm(false), of_arm(true)))
        };
        (sealed.tokens, sealed.steps) =
            (means(|spend| spend.usage.total() as f64), means(|spend| spend.live_requests as f64));
        let rates = format!(
            "on tests that the search never saw, the pass rate went from {} to {}",
            crate::stats::percent(before),
            crate::stats::percent(after)
        );
        (outcome.verdict, outcome.summary) = match proof.holds() {
            true => {
                (MendVerdict::Better, format!("Better: {rates}, which chance does not explain."))
            }
            false => (
                MendVerdict::NotProved,
                format!("Not proved: {rates}, which is no gain beyond chance."),
            ),
        };
    }

    fn write(
        &self,
        out: &Path,
        proved: Option<&Variant>,
        experiment: &Experiment,
        outcome: &mut MendOutcome,
    ) -> Result<()> {
        let [variant_file, result, report] =
            ["variant.json", "result.json", "report.html"].map(|name| out.join(name));
        if let Some(variant) = proved {
            files::write_atomic(&variant_file, &variant.to_file())?;
            outcome.next.push(format!("The variant is in {}.", variant_file.display()));
            outcome.files.push(variant_file);
            match self.apply {
                true => self.apply(variant, out, experiment, outcome).unwrap_or_else(|error| {
                    outcome.next.push(format!(
                        "The edits above were not all applied and confirmed: {error}"
                    ))
                }),
                false => outcome
                    .next
                    .push("Make the edits above in the server, and refresh the cassettes.".into()),
            }
        } else if variant_file.exists() {
            // It would pass for this run's.
            std::fs::rename(&variant_file, out.join("earlier-variant.json"))?;
        }
        outcome.next.push(format!("This page is {}.", report.display()));
        outcome.files.extend([result.clone(), report.clone()]);
        files::write_atomic(&result, &secrets::scrub(&json::write_pretty(outcome)))?;
        files::write_atomic(&report, &page::render(outcome))
    }

    fn apply(
        &self,
        variant: &Variant,
        out: &Path,
        experiment: &Experiment,
        outcome: &mut MendOutcome,
    ) -> Result<()> {
        let apply::Applied { places, patch } = apply::apply(&outcome.edits)?;
        outcome.next.extend(places.iter().map(|(target, place)| match place {
            Ok(file) => format!("Edited {} in {}.", brief(target, 130), file.display()),
            Err(why) => format!("Edit {} yourself, as above: {why}.", brief(target, 130)),
        }));
        if patch.is_empty() {
            return Ok(());
        }
        let file = out.join("applied.patch");
        files::write_atomic(&file, &patch)?;
        outcome.next.push(format!(
            "To undo the edits: {}",
            words::join(&["git", "apply", "-R", &file.to_string_lossy()])
        ));
        let now = Wording::of(
            self.command.collect(experiment, crate::settings::Collecting::LiveModels)?.values(),
        );
        let is_confirmed = |name: &String| {
            now.texts.iter().any(|(target, text)| {
                target.to_string() == *name && target.text_in(variant) == Some(text)
            })
        };
        let unconfirmed = Vec::from_iter(
            places
                .iter()
                .filter(|(target, place)| place.is_ok() && !is_confirmed(target))
                .map(|(target, _)| target),
        );
        outcome.next.push(match unconfirmed.is_empty() {
            true => {
                "The server now says what was proved in those places. Refresh the cassettes.".into()
            }
            false => format!(
                "The server does not yet say what was proved for {}. It may need building.",
                list(unconfirmed)
            ),
        });
        Ok(())
    }
}

fn lost<'t>(mut tests: impl Iterator<Item = &'t TestRecord>, lost: usize, planned: usize) -> Error {
    let cause =
        tests.find(|test| verdict_of(test).is_none()).and_then(|test| test.ending.error.as_deref());
    Error::new(
        ErrorKind::Other,
        format!(
            "{lost} of {planned} came to no verdict. The first said: {}",
            brief(cause.unwrap_or("nothing"), 400)
        ),
    )
}
