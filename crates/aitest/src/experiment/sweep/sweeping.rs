//! The steps of a sweep, from collecting the tests to its report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::cases::{self, Case, all_runs};
use super::diagnosis::{Bearing, Diagnosis, diagnose, faulted};
use super::outcome::{FORMAT, Finding, SweepOutcome, word};
use super::reproduction;
use crate::experiment::command::{
    Records, Round, TestCommand, left_out, left_out_lines, verdict_of,
};
use crate::experiment::context::{Experiment, progress};
use crate::judge::JudgeQuestion;
use crate::lint::may_write;
use crate::record::{Run, StopReason};
use crate::results::{Ending, Outcome, Spend, Suite, TestRecord, layout};
use crate::settings::{Collecting, FaultKind, Treatment};
use crate::support::text::{brief, count, list};
use crate::support::{files, json, limits, secrets};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Sweeping {
    pub(crate) command: TestCommand,
    pub(crate) faults: Vec<FaultKind>,
    pub(crate) out: Option<PathBuf>,
}

struct Progress<'a> {
    experiment: &'a Experiment,
    /// Keeps what was paid for until the sweep has ended.
    folder: PathBuf,
    outcome: SweepOutcome,
    /// Each case as a test, for the report.
    suite: Suite,
}

impl Sweeping {
    pub(crate) fn run(&self, experiment: &Experiment) -> Result<SweepOutcome> {
        let out = self.out.clone().unwrap_or_else(|| Path::new(layout::STATE_FOLDER).join("sweep"));
        let state_folder = layout::state_folder(&experiment.settings.root)?;
        std::fs::create_dir_all(&out).map_err(|error| {
            Error::io(format_args!("make the folder {}", out.display()), &error)
        })?;
        let collected = self.command.collect(experiment, Collecting::AnyModel)?;
        let left_out = left_out(&collected);
        left_out_lines(&left_out).for_each(progress);
        let runs = || collected.values().flat_map(all_runs);
        let writing = BTreeSet::from_iter(
            runs()
                .flat_map(Run::available_tools)
                .filter(|tool| may_write(tool) && !tool.built_in)
                .map(|tool| &tool.name),
        );
        progress(format!(
            "These tools may write, and any that an agent calls will really run, some more than once: {}",
            list(writing)
        ));
        progress(format!(
            "The suite runs once, with about {}. Then the sweep says what the rest takes.",
            count(2 * runs().filter(|run| !run.0.agent.is_scripted()).count(), "request")
        ));

        let agents = Vec::from_iter(
            runs().map(|run| [&run.0.agent.fingerprint, &run.0.agent.tools_fingerprint]),
        );
        let key = json::digest(
            json!([
                self.command.words,
                self.faults,
                experiment.model,
                Vec::from_iter(collected.keys()),
                agents
            ])
            .to_string(),
        );
        let outcome = SweepOutcome { format_version: FORMAT, left_out, ..SweepOutcome::default() };
        let mut work = Progress {
            experiment,
            folder: state_folder.join(format!("sweep-{key}")),
            outcome,
            suite: Suite::new("aitest sweep"),
        };
        match self.sweep(&collected, &mut work) {
            Ok(()) => drop(std::fs::remove_dir_all(&work.folder)),
            Err(error) if error.kind() == ErrorKind::Config => {
                let _ = std::fs::remove_dir_all(&work.folder);
                return Err(error);
            }
            Err(error) => work.outcome.stopped = Some(error.to_string()),
        }
        work.write(&out)
    }

    fn sweep(&self, collected: &Records, work: &mut Progress<'_>) -> Result<()> {
        let (experiment, folder) = (work.experiment, work.folder.clone());
        let run = |name: &str, tests| {
            self.command.run(
                experiment,
                folder.join(format!("{name}.jsonl")),
                Round { tests: Some(tests), ..Round::default() },
            )
        };
        let is_left_out =
            |id: &&String| work.outcome.left_out.values().any(|tests| tests.contains(*id));
        let baseline = run(
            "baseline",
            collected
                .keys()
                .filter(|id| !is_left_out(id))
                .map(|id| (id.clone(), Treatment::default()))
                .collect(),
        )?;
        experiment.require_within_limits()?;
        left_out(&baseline).into_iter().for_each(|(server, tests)| {
            work.outcome.left_out.entry(server).or_default().extend(tests)
        });
        let (passed, others): (Vec<_>, Vec<_>) = baseline
            .values()
            .filter(|test| test.ending.outcome != Outcome::Skipped)
            .partition(|test| verdict_of(test) == Some(true));
        work.outcome.not_passing = others.iter().map(|test| test.name.clone()).collect();
        let rounds = cases::rounds(&passed, &self.faults);
        if rounds.is_empty() && work.outcome.left_out.is_empty() {
            let first = others.first().map(|test| {
                format!(
                    " {}: {}",
                    test.name,
                    brief(test.ending.error.as_deref().unwrap_or_default(), 400)
                )
            });
            return Err(Error::config(format!(
                "there is nothing to sweep, since no test both passes and calls a tool.{}",
                first.unwrap_or_default()
            )));
        }
        work.outcome.not_run = rounds.concat();
        let requests = |case: &Case| {
            Spend::of(&baseline[&case.test].runs).live_requests
                + usize::from(case.fault != FaultKind::Inject)
        };
        experiment.announce(
            work.outcome.not_run.iter().map(requests).sum(),
            &format!(", for {}", count(work.outcome.not_run.len(), "case")),
        );
        for (round, number) in rounds.iter().zip(1..) {
            progress(format!("round {number} of {}: {}", rounds.len(), count(round.len(), "case")));
            let tests = cases::treatments(round, &baseline);
            let mut records = run(&json::digest(json::write(&tests)), tests)?;
            let within_limits = experiment.require_within_limits();
            for case in round {
                let is_whole = |test: &TestRecord| {
                    within_limits.is_ok()
                        || all_runs(test).all(|run| run.ended_as() != StopReason::Cancelled)
                };
                if let Some(test) = records.remove(&case.test).filter(is_whole) {
                    work.add(case, test, &baseline[&case.test])?;
                }
            }
            within_limits?;
        }
        experiment.require_within_limits()
    }
}

impl Progress<'_> {
    fn add(&mut self, case: &Case, test: TestRecord, baseline: &TestRecord) -> Result<()> {
        let (outcome, why) = match diagnose(case, &test, baseline) {
            Ok(Diagnosis::Decided(bearing, why)) => (bearing, why),
            Ok(Diagnosis::ForJudge(question)) => self.judge(&question)?,
            Err(error) => (Bearing::Unjudged, error.to_string()),
        };
        let transcript = faulted(&test).filter(|_| outcome.is_weakness()).map(|(place, ..)| {
            Vec::from_iter(test.runs[place..].iter().map(Run::to_string)).join("\n")
        });
        let reproduction =
            transcript.as_ref().and_then(|_| reproduction::of(case, outcome, &test, baseline));
        let verdict = match outcome {
            Bearing::Unjudged => Outcome::Error,
            Bearing::NotReached => Outcome::Skipped,
            _ if outcome.is_weakness() => Outcome::Failed,
            _ => Outcome::Passed,
        };
        let said = format!(
            "{}: {why}{}",
            word(&outcome),
            reproduction.iter().map(|code| format!("\n\n{code}")).collect::<String>()
        );
        let ending = Ending {
            duration_ms: test.ending.duration_ms,
            docstring: Some(brief(&why, 400)),
            ..Ending::new(verdict, Some(said).filter(|_| verdict != Outcome::Passed))
        };
        self.suite.add(TestRecord {
            name: case.title(),
            ending,
            trials: Vec::new(),
            session: None,
            ..test
        });
        self.outcome.not_run.retain(|other| {
            (&other.test, &other.tool, other.fault) != (&case.test, &case.tool, case.fault)
        });
        self.outcome.findings.push(Finding {
            case: case.clone(),
            outcome,
            why,
            transcript,
            reproduction,
        });
        Ok(())
    }

    fn judge(&self, question: &JudgeQuestion<Value>) -> Result<(Bearing, String)> {
        let file =
            self.folder.join(format!("verdict-{}.json", json::digest(question.message.content())));
        if self.experiment.model.is_empty() {
            return Ok((
                Bearing::Unjudged,
                "there is no judge; name a model with --model or AITEST_MODEL".into(),
            ));
        }
        if !file.exists() {
            match self.experiment.put(question) {
                Ok(Ok(answer)) => {
                    files::write_atomic(&file, &secrets::scrub(&json::write(&answer)))?
                }
                Err(error) if self.experiment.interrupted.is_cancelled() => return Err(error),
                Ok(Err(problem)) => return Ok((Bearing::Unjudged, problem)),
                Err(error) => return Ok((Bearing::Unjudged, brief(&error.to_string(), 300))),
            }
        }
        let answer =
            json::parse(&files::read_text(&file, limits::STORED_FILE_BYTES)?).unwrap_or_default();
        Ok((
            json::read(answer["outcome"].clone()).unwrap_or(Bearing::Unjudged),
            json::text(&answer["explanation"]).into(),
        ))
    }

    fn write(mut self, out: &Path) -> Result<SweepOutcome> {
        let [result, report] = ["result.json", "report.html"].map(|name| out.join(name));
        (self.outcome.spent, self.outcome.files) =
            (self.experiment.spent(), vec![result.clone(), report.clone()]);
        let rows = self.outcome.cells().into_iter().map(|(tool, cells)| {
            let cells = cells.iter().map(|(kind, (gravest, alike, all))| (word(kind), json!({"outcome": gravest.outcome, "test": gravest.case.title(), "alike": alike, "all": all})));
            json!({"tool": tool, "cells": Value::from_iter(cells)})
        });
        self.suite.sweep =
            Some(json!({"rows": Value::from_iter(rows), "notes": self.outcome.notes()}));
        files::write_atomic(&result, &secrets::scrub(&json::write_pretty(&self.outcome)))?;
        crate::report::write_page(&self.suite, &report)?;
        Ok(self.outcome)
    }
}
