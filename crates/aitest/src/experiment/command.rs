//! Runs the user's own test command under a plan, and reads what its tests did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::context::{Experiment, progress};
use crate::results::{Blame, LEFT_OUT, Outcome, TestRecord};
use crate::settings::{PLAN_VARIABLE, Plan, Treatment, Variant};
use crate::support::text::{self, count};
use crate::support::{files, json, limits, words};
use crate::tools::process::{Launch, ProcessEnvironment, ProcessOwner};
use crate::{Error, ErrorKind, Result};

const BETWEEN_NEWS: Duration = Duration::from_secs(20);

pub(crate) struct TestCommand {
    pub(crate) words: Vec<String>,
    pub(crate) allowed_servers: Vec<String>,
}

/// One start of the command.
#[derive(Default)]
pub(super) struct Round {
    /// `None` for all.
    pub(super) tests: Option<BTreeMap<String, Treatment>>,
    pub(super) variant: Variant,
    pub(super) collects: Option<crate::settings::Collecting>,
}

/// By their tests' ids.
pub(super) type Records = BTreeMap<String, TestRecord>;

/// Whether the agent passed. `None` after an outage, a limit, a skip or a mistake of the test's.
pub(super) fn verdict_of(test: &TestRecord) -> Option<bool> {
    match test.ending.outcome {
        Outcome::Passed => Some(true),
        Outcome::Failed if test.ending.blame != Blame::Test && !test.is_outage() => Some(false),
        _ => None,
    }
}

/// The tests that were skipped for a server that may not be contacted, by its name.
pub(super) fn left_out(records: &Records) -> BTreeMap<String, BTreeSet<String>> {
    let mut by_server = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, test) in records {
        if let Some((_, server)) =
            test.ending.error.as_deref().and_then(|why| why.split_once(LEFT_OUT))
        {
            by_server
                .entry(server.lines().next().unwrap_or_default().to_owned())
                .or_default()
                .insert(id.clone());
        }
    }
    by_server
}

pub(super) fn left_out_lines(
    left_out: &BTreeMap<String, BTreeSet<String>>,
) -> impl Iterator<Item = String> {
    left_out.iter().map(|(server, tests)| {
        let server = text::brief(server, 80);
        format!("Left out, since a replay does not contact their server; --allow-server {server} lets them run: {}", text::list(tests))
    })
}

fn read(journal: &Path) -> Records {
    let content = files::read_text(journal, limits::STORED_FILE_BYTES).unwrap_or_default();
    content
        .lines()
        .filter_map(|line| TestRecord::from_stored(line).ok())
        .map(|test| (test.name.clone(), test))
        .collect()
}

impl TestCommand {
    pub(super) fn shown(&self) -> String {
        text::brief(&words::join(&self.words), 300)
    }

    /// Starts every test, and asks no model.
    pub(super) fn collect(
        &self,
        experiment: &Experiment,
        which: crate::settings::Collecting,
    ) -> Result<Records> {
        progress(format!("collecting the tests of `{}`", self.shown()));
        let folder = tempfile::tempdir()?;
        self.run(
            experiment,
            folder.path().join("collected.jsonl"),
            Round { collects: Some(which), ..Round::default() },
        )
    }

    /// Leaves out the tests of which `journal` has a verdict already, so that nothing is paid for twice.
    pub(super) fn run(
        &self,
        experiment: &Experiment,
        journal: PathBuf,
        round: Round,
    ) -> Result<Records> {
        let Round { mut tests, variant, collects } = round;
        let done = read(&journal);
        tests
            .iter_mut()
            .for_each(|tests| tests.retain(|id, _| done.get(id).and_then(verdict_of).is_none()));
        if tests.as_ref().is_some_and(BTreeMap::is_empty) {
            return Ok(done);
        }
        let (planned, file) = (tests.as_ref().map(BTreeMap::len), journal.with_extension("plan"));
        let plan = Plan {
            limits: experiment.limits(),
            journal,
            allowed_servers: self.allowed_servers.clone(),
            collects,
            tests,
            variant,
        };
        files::write_atomic(&file, &json::write(&plan))?;
        let lines = || {
            std::fs::read(&plan.journal)
                .map_or(0, |bytes| bytes.iter().filter(|byte| **byte == b'\n').count())
        };
        let (before, owner, started) = (lines(), ProcessOwner::default(), Instant::now());
        let news = async {
            loop {
                tokio::time::sleep(BETWEEN_NEWS).await;
                let of = planned.map(|planned| format!(" of {planned}")).unwrap_or_default();
                progress(format!(
                    "  {}{of} done after {} s",
                    count(lines().saturating_sub(before), "test"),
                    started.elapsed().as_secs()
                ));
            }
        };
        let ended = experiment.wait(async {
            tokio::select! { output = self.start(&file, &owner) => output, never = news => never }
        });
        crate::support::runtime::wait_for(async move { owner.end().await });
        let output = ended?;
        if lines() == before {
            let kind = if planned.is_some() { ErrorKind::Other } else { ErrorKind::Config };
            return Err(Error::new(
                kind,
                format!(
                    "`{}` ran no agent test. It said: {}",
                    self.shown(),
                    text::brief_end(&output, 800)
                ),
            ));
        }
        Ok(read(&plan.journal))
    }

    /// Gives the end of its output.
    async fn start(&self, plan: &Path, owner: &ProcessOwner) -> Result<String> {
        let mut launch = Launch::bare(None, ProcessEnvironment::default());
        launch.words.clone_from(&self.words);
        // Cargo would stop at the first file in which a test fails.
        if let Some(place) = self.words.iter().position(|word| word == "test" || word == "run")
            && Path::new(&self.words[0]).file_stem().is_some_and(|program| program == "cargo")
            && !self.words.iter().any(|word| word == "--no-fail-fast")
        {
            launch.words.insert(place + 1, "--no-fail-fast".into());
        }
        launch.env.insert(PLAN_VARIABLE.into(), plan.to_string_lossy().into());
        let ended =
            launch.execute(std::future::pending(), limits::PROGRAM_OUTPUT_BYTES, owner).await;
        let (output, _) = ended.map_err(|problem| {
            Error::config(format!("cannot start `{}`: {problem}", self.shown()))
        })?;
        Ok(output.stdout + &output.stderr)
    }
}
