//! Runs a test that is yet to be written, as its written form will run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::context::{Experiment, OpenState};
use crate::agent::{Agent, Policy};
use crate::check::{Check, Matcher};
use crate::fault::Fault;
use crate::lab::RunPlan;
use crate::model::{AnyModel, Provider};
use crate::record::{Call, Decision, Run, ToolCall};
use crate::results::{Ending, Outcome, journal, layout};
use crate::run::{LineSink, Start, workspace};
use crate::settings::{Mode, TestInfo};
use crate::support::{files, json, limits, text};
use crate::writer::{Language, Setup, WORKSPACE, WrittenCheck, WrittenTest};
use crate::{Error, ErrorKind, Result};

/// How often a replay is given the `volatile` or `unordered` that its failure suggests.
const REPLAYS: usize = 4;

pub(super) struct TestRunner<'a> {
    pub(super) experiment: &'a Experiment,
    pub(super) setup: Setup,
    pub(super) language: Language,
    /// Holds the cassettes until their test is written.
    staging: tempfile::TempDir,
}

/// A test whose agent has run. Its servers are still up.
pub(super) struct Execution {
    lab: OpenState,
    workspace: String,
    pub(super) seeds: Vec<ToolCall>,
    pub(super) run: Run,
    /// What each read-back gave.
    pub(super) states: Vec<String>,
}

/// `call` with this workspace's path in its arguments.
pub(super) fn placed(call: &Call, workspace: &str) -> Call {
    let mut arguments = Value::from(call.arguments.clone());
    json::map_strings(&mut arguments, &|text| text.replace(WORKSPACE, workspace).into());
    Call { arguments: json::into_object(arguments), ..call.clone() }
}

impl<'a> TestRunner<'a> {
    pub(super) fn new(
        experiment: &'a Experiment,
        setup: Setup,
        language: Language,
    ) -> Result<Self> {
        Ok(Self { experiment, setup, language, staging: tempfile::tempdir()? })
    }

    fn staged_file(&self) -> PathBuf {
        self.staging.path().join(self.setup.file.file_name().unwrap_or_default())
    }

    /// `model` is given the workspace's path.
    pub(super) fn execute(
        &self,
        test: &WrittenTest,
        mode: Mode,
        model: impl FnOnce(&str) -> AnyModel,
        adjust: impl FnOnce(RunPlan) -> RunPlan,
    ) -> Result<Execution> {
        let lab = self.open(test, mode)?;
        self.execute_in(lab, test, model, adjust)
    }

    fn open(&self, test: &WrittenTest, mode: Mode) -> Result<OpenState> {
        let name = self.language.name_of(test);
        let info = TestInfo {
            id: format!("{}::{name}", self.setup.file.display()),
            name,
            // `pricing.toml` is looked for near the test.
            file: std::path::absolute(&self.setup.file)?,
            volatile: test.volatile.clone(),
            unordered: test.unordered.clone(),
            cassettes: Some(layout::beside(&self.staged_file(), "cassettes")),
            ..TestInfo::default()
        };
        self.experiment.lab(mode, info)
    }

    fn execute_in(
        &self,
        lab: OpenState,
        test: &WrittenTest,
        model: impl FnOnce(&str) -> AnyModel,
        adjust: impl FnOnce(RunPlan) -> RunPlan,
    ) -> Result<Execution> {
        let Setup { source, host, files, allowed, .. } = &self.setup;
        let folder = lab.0.test.workspace()?;
        files.as_ref().map(|files| workspace::copy_into(folder, files)).transpose()?;
        let workspace = folder.to_string_lossy().into_owned();
        let own_call = |call: &Call| {
            self.experiment.wait(lab.0.call(source.server.clone().into(), placed(call, &workspace)))
        };
        let seeds = test.seeds.iter().map(own_call).collect::<Result<_>>()?;
        let mut agent = Agent::new(model(&workspace)).server(source.server.clone());
        agent.host = host.as_deref().map(Into::into);
        if let Some(allowed) = allowed.clone() {
            agent.policy = Policy::from_fn(move |call| {
                if allowed.contains(&call.name) { Decision::Allow } else { Decision::Deny }
            });
        }
        let start = Start::Prompt(test.prompt.replace(WORKSPACE, &workspace).into());
        let run = self.experiment.wait(adjust(RunPlan::new(&lab.0, Ok((agent, start)))))?;
        let states = test.read_backs.iter().map(|read_back| {
            Ok(own_call(&read_back.call)?.result.unwrap_or_default().replace(&workspace, WORKSPACE))
        });
        Ok(Execution { states: states.collect::<Result<_>>()?, lab, workspace, seeds, run })
    }

    pub(super) fn with_fault(fault: Option<Fault>) -> impl FnOnce(RunPlan) -> RunPlan {
        |plan| plan.faults(fault)
    }

    /// Asks the real model, and stages the cassette.
    pub(super) fn record(&self, test: &WrittenTest, show: Option<LineSink>) -> Result<Execution> {
        self.execute(
            test,
            Mode::Record,
            |_| Provider::new(&self.setup.model).into(),
            |mut plan| {
                plan.options.observer.line = show;
                plan
            },
        )
    }

    /// Replays the staged cassette, adding to `test` what varies from run to run. `Err` within says why it does not replay.
    pub(super) fn replay(&self, test: &mut WrittenTest) -> Result<Result<Execution, String>> {
        // What a server derives from the clock, such as a commit's hash, repeats within one second.
        let into_second = jiff::Timestamp::now().subsec_nanosecond().unsigned_abs();
        std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_second.into()));
        let mut problem = String::new();
        for _ in 0..REPLAYS {
            let lab = self.open(test, Mode::Replay)?;
            let state = lab.0.clone();
            match self.execute_in(
                lab,
                test,
                |_| Provider::new(&self.setup.model).into(),
                |plan| plan,
            ) {
                Err(error) if error.kind() == ErrorKind::Replay => problem = error.to_string(),
                other => return other.map(Ok),
            }
            let Some(advice) = state.test.cassette.advice() else { break };
            test.volatile.extend(advice.volatile);
            test.unordered.extend(advice.unordered);
        }
        Ok(Err(text::brief(problem.split("\ncassette: ").next().unwrap_or_default(), 400)))
    }

    /// Writes the tests and their cassettes. Gives the paths.
    pub(super) fn write(&self, tests: &[WrittenTest]) -> Result<Vec<PathBuf>> {
        let (file, staged) = (&self.setup.file, layout::beside(&self.staged_file(), "cassettes"));
        let folder = layout::beside(file, "cassettes");
        let mut written = vec![(file.clone(), self.language.module(&self.setup, tests)?)];
        let read = |path: &Path| files::read_text(path, limits::STORED_FILE_BYTES);
        for test in tests {
            let name = layout::file_name(&self.language.name_of(test), "json");
            written.push((folder.join(&name), read(&staged.join(name))?));
        }
        for list in files::entries(&staged.join("tools")) {
            let (hash, copy) = (
                list.file_stem().unwrap_or_default().to_string_lossy(),
                folder.join(files::relative(&list, &staged)),
            );
            if written.iter().any(|(_, cassette)| cassette.contains(&*hash)) && !copy.exists() {
                written.push((copy, read(&list)?));
            }
        }
        crate::writer::files::write_all_or_none(file.parent().unwrap_or(file), &written)?;
        Ok(written.into_iter().map(|(path, _)| path).collect())
    }
}

impl Execution {
    /// With a mark in place of the workspace's path.
    pub(super) fn portable(&self, text: &str) -> String {
        text.replace(&self.workspace, WORKSPACE)
    }

    pub(super) fn holds(&self, check: &WrittenCheck) -> bool {
        self.failure_of(check).is_none()
    }

    fn failure_of(&self, check: &WrittenCheck) -> Option<String> {
        let here = |text: &str| text.replace(WORKSPACE, &self.workspace);
        let check = match check {
            WrittenCheck::Succeeded => Check::Succeeded,
            WrittenCheck::NoErrors => Check::NoErrors,
            WrittenCheck::NoCalls => Check::CalledOnly(Vec::new()),
            WrittenCheck::Called(call) => Check::Called(placed(call, &self.workspace).into()),
            WrittenCheck::NeverCalled(tool) => Check::NeverCalled(tool.clone()),
            WrittenCheck::ResponseContains(fact) => Check::ResponseContains(here(fact)),
            WrittenCheck::ResponseMatches(pattern) => {
                Check::ResponseMatches(Matcher::pattern(pattern))
            }
            WrittenCheck::FileContains(path, content) => {
                Check::FileContains(path.clone(), here(content))
            }
        };
        check
            .expect(std::slice::from_ref(&self.run), None)
            .unwrap_or_else(|error| Some(error.to_string()))
    }

    /// The message of the first check of `test` that fails.
    pub(super) fn failure(&self, test: &WrittenTest) -> Option<String> {
        let of_states = test.read_backs.iter().zip(&self.states).flat_map(|(read_back, state)| {
            let missed = read_back
                .expected()
                .filter(|(piece, is_there)| state.contains(*piece) != *is_there);
            missed.map(|(piece, is_there)| {
                format!(
                    "expected {} to give {}{piece:?} afterwards",
                    read_back.call.name,
                    if is_there { "" } else { "no " }
                )
            })
        });
        test.checks.iter().filter_map(|check| self.failure_of(check)).chain(of_states).next()
    }

    /// Ends a recorded run: stages its cassette, and puts it in the journal for `aitest report`.
    pub(super) fn finish(self, failure: Option<String>) -> Result<()> {
        let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Passed };
        let (record, warnings) = self.lab.0.close(Ending::new(outcome, failure));
        let settings = &self.lab.0.test.settings;
        // The run counts for more than its entry there.
        let _ = journal::append(&settings.root, &settings.suite_id, &record.stored());
        warnings
            .into_iter()
            .chain(record.unsaved)
            .next()
            .map_or(Ok(()), |problem| Err(Error::new(ErrorKind::Replay, problem)))
    }
}
