//! Drafts, verifies, records and writes a suite.

use std::path::PathBuf;

use super::drafter::Drafter;
use super::kinds::{Assignment, assignments};
use super::summary::{KeptTest, Summary, what_went_wrong};
use super::task::{Rejection, Task, reject};
use super::verification::Verifier;
use crate::experiment::context::{Experiment, progress};
use crate::experiment::facts;
use crate::experiment::inventory::Inventory;
use crate::experiment::runner::TestRunner;
use crate::lint::only_reads;
use crate::record::ToolInfo;
use crate::results::layout;
use crate::support::text::{brief, list};
use crate::support::{json, secrets};
use crate::writer::files::require_free;
use crate::writer::names::Names;
use crate::writer::{Language, ServerSource, Setup, WrittenTest};
use crate::{Error, ErrorKind, Result};

/// So many drops in a row show that more would only cost money.
const PATIENCE: usize = 12;

pub(crate) struct Drafting {
    pub(crate) source: ServerSource,
    pub(crate) out: PathBuf,
    pub(crate) count: Option<usize>,
    pub(crate) language: Language,
    pub(crate) files: Option<PathBuf>,
    pub(crate) allow_writes: bool,
}

struct Progress<'a> {
    inventory: &'a Inventory,
    verifier: Verifier<'a>,
    names: Names,
    tests: Vec<WrittenTest>,
    summary: Summary,
}

impl Drafting {
    pub(crate) fn run(self, experiment: &Experiment) -> Result<Summary> {
        let Self { source, out, count, language, files, allow_writes } = self;
        if allow_writes && source.server.url.is_some() {
            return Err(Error::config(
                "--allow-writes is refused for a URL, whose data may be real and cannot be reset. Start the server from its command",
            ));
        }
        let file = language.file_for(&out, &source.server.label());
        require_free(&out, [&file, &layout::beside(&file, "cassettes")].into_iter())?;
        if let Some(blocking) =
            out.ancestors().find(|part| part.exists()).filter(|part| !part.is_dir())
        {
            return Err(Error::config(format!(
                "{} is a file; give --out a folder",
                blocking.display()
            )));
        }
        let inventory = experiment.wait(Inventory::of(&source.server, files.as_deref()))?;
        let is_offered = |tool: &&ToolInfo| {
            source.server.allowed_tools.as_ref().is_none_or(|names| names.contains(&tool.name))
        };
        let (callable, denied): (Vec<&ToolInfo>, Vec<_>) = inventory
            .tools
            .iter()
            .filter(is_offered)
            .partition(|tool| allow_writes || only_reads(tool));
        if callable.is_empty() {
            return Err(Error::config(match denied.len() {
                0 => format!(
                    "the server {:?} has no tools, so there is nothing to test",
                    inventory.name
                ),
                _ => format!(
                    "nothing may be called, as no tool is soundly marked read-only: {}. Give those that only read a readOnlyHint or, if the server's data can be thrown away, use --allow-writes",
                    list(denied.iter().map(|tool| &tool.name))
                ),
            }));
        }
        let names =
            |tools: &[&ToolInfo]| Vec::from_iter(tools.iter().map(|tool| tool.name.clone()));
        let setup = Setup {
            file,
            source,
            model: experiment.model.clone(),
            host: None,
            files,
            allowed: (!allow_writes).then(|| names(&callable)),
        };
        let runner = TestRunner::new(experiment, setup, language)?;
        let count = count.unwrap_or(2 * callable.len() + 4);
        experiment.announce(
            5 * count,
            &format!(
                " to {}, for {}",
                experiment.model,
                crate::support::text::count(count, "test")
            ),
        );
        let definitions = json::write(&inventory.tools) + &inventory.instructions;
        let mut work = Progress {
            inventory: &inventory,
            verifier: Verifier { runner: &runner, callable: &callable, definitions },
            names: Names::default(),
            tests: Vec::new(),
            summary: Summary {
                model: experiment.model.clone(),
                denied: names(&denied),
                ..Summary::default()
            },
        };
        match work.draft_all(count) {
            Err(error) if work.tests.is_empty() && error.kind() != ErrorKind::CostLimit => {
                return Err(error);
            }
            ended => work.summary.stopped = ended.err().map(|error| error.to_string()),
        }
        work.finish()
    }
}

impl Progress<'_> {
    fn draft_all(&mut self, count: usize) -> Result<()> {
        let Verifier { runner, callable, .. } = self.verifier;
        let (drafter, mut dropped_in_a_row) =
            (Drafter::after_exploring(runner, self.inventory, callable)?, 0);
        for assignment in assignments(callable, &self.inventory.tools).take(2 * count) {
            let outcome = self.draft_one(&drafter, &assignment)?;
            self.summary.drafted += 1;
            let place = format!("[{}/{count}]", self.tests.len());
            dropped_in_a_row = if outcome.is_ok() { 0 } else { dropped_in_a_row + 1 };
            match outcome {
                Ok(line) => progress(format!("{place} {line}")),
                Err(Rejection { reason, detail }) => {
                    progress(format!(
                        "{place} dropped a draft: it {reason}. {}",
                        brief(detail.lines().next().unwrap_or_default(), 160)
                    ));
                    *self.summary.dropped.entry(reason).or_default() += 1;
                }
            }
            if self.tests.len() == count || dropped_in_a_row == PATIENCE.max(callable.len() + 4) {
                break;
            }
        }
        Ok(())
    }

    /// Gives a line on the test that was kept.
    fn draft_one(
        &mut self,
        drafter: &Drafter<'_>,
        assignment: &Assignment<'_>,
    ) -> Result<Result<String, Rejection>> {
        let mut rejected = None;
        loop {
            let prompts = Vec::from_iter(self.tests.iter().map(|test| &*test.prompt));
            let answer = match drafter.draft(
                assignment,
                &prompts,
                rejected.as_ref().map(|(draft, why)| (draft, why)),
            )? {
                Ok(answer) => answer,
                Err(problem) => {
                    return Ok(reject("is not in the form that was asked for", problem));
                }
            };
            let task = Task::read(
                &json::parse(&secrets::scrub(&json::write(&answer))).unwrap_or_default(),
                self.verifier.callable,
            );
            let verified = match task.check(assignment, &self.inventory.tools, &prompts) {
                Ok(()) => self.verifier.verify(&task, assignment)?,
                Err(rejection) => Err(rejection),
            };
            match verified {
                Ok(test) => {
                    let kept = self.record(test, task, assignment)?;
                    self.summary.repaired += usize::from(kept.is_ok() && rejected.is_some());
                    return Ok(kept);
                }
                Err(rejection) if rejected.is_some() => return Ok(Err(rejection)),
                Err(rejection) => rejected = Some((answer, rejection)),
            }
        }
    }

    /// Whether the model passes decides nothing but the mark.
    fn record(
        &mut self,
        mut test: WrittenTest,
        task: Task,
        assignment: &Assignment<'_>,
    ) -> Result<Result<String, Rejection>> {
        let runner = self.verifier.runner;
        test.name = self.names.unique(
            &facts::test_name(if task.title.trim().is_empty() {
                &task.prompt
            } else {
                &task.title
            }),
            "_",
        );
        let live = runner.record(&test, None)?;
        if let Some(outage) = live.run.outage() {
            return Err(Error::new(
                ErrorKind::Provider,
                format!("{} failed: {}", runner.setup.model, outage.message),
            ));
        }
        let failure = live.failure(&test);
        test.known_failure = failure.as_ref().map(|_| what_went_wrong(&live.run, &task.calls));
        let replayed = match live.finish(failure) {
            Ok(()) => runner.replay(&mut test)?.map(|replayed| replayed.failure(&test).is_some()),
            Err(error) => Err(error.to_string()),
        };
        match replayed {
            Ok(fails) if fails == test.known_failure.is_some() => {}
            other => return Ok(reject("does not replay", other.err().unwrap_or_default())),
        }
        let name = runner.language.name_of(&test);
        let line =
            format!("{name}: {}", test.known_failure.as_deref().unwrap_or("the model passes"));
        self.summary.tests.push(KeptTest {
            name,
            kind: assignment.kind,
            prompt: task.prompt,
            reference_calls: task.calls,
            known_failure: test.known_failure.clone(),
        });
        self.tests.push(test);
        Ok(Ok(line))
    }

    fn finish(self) -> Result<Summary> {
        let (Verifier { runner, callable, .. }, mut summary) = (self.verifier, self.summary);
        let is_covered = |tool: &&&ToolInfo| {
            summary
                .tests
                .iter()
                .flat_map(|test| &test.reference_calls)
                .any(|call| call.name == tool.name)
        };
        summary.not_covered = callable
            .iter()
            .filter(|tool| !is_covered(tool))
            .map(|tool| tool.name.clone())
            .collect();
        (summary.spent, summary.pass_rate) = (runner.experiment.spent(), summary.tally().rate());
        if !self.tests.is_empty() {
            let (file, language) = (&runner.setup.file, runner.language);
            summary.files = runner.write(&self.tests)?;
            summary.next.extend(runner.setup.source.advice_on_variables());
            summary.next.push(format!("Replay them: {}", language.replay_command(file)));
            let allow = match runner.setup.source.server.replays_recorded() {
                true => format!(" --allow-server {}", self.inventory.name),
                false => String::new(),
            };
            summary.next.push(format!(
                "Mend the tools' wording: aitest mend --model {}{allow} -- {}",
                runner.setup.model,
                language.command(file)
            ));
        }
        Ok(summary)
    }
}
