//! `aitest try`: one run, which can be kept as a test.

use std::path::PathBuf;

use serde_json::Value;

use super::context::{Experiment, Spent};
use super::facts;
use super::runner::{Execution, TestRunner};
use crate::lint::only_reads;
use crate::record::{Call, INSIDE, Run, ToolCall};
use crate::run::LineSink;
use crate::support::{json, secrets};
use crate::writer::{Language, ServerSource, Setup, WORKSPACE, WrittenCheck, WrittenTest};
use crate::{Error, Result};

const MOST_CALLS: usize = 8;

pub(crate) struct Tryout {
    pub(crate) prompt: String,
    pub(crate) source: ServerSource,
    pub(crate) host: Option<String>,
    pub(crate) files: Option<PathBuf>,
    pub(crate) save: Option<PathBuf>,
}

pub(crate) struct Tried {
    pub(crate) run: Run,
    pub(crate) spent: Spent,
    pub(crate) written: Vec<PathBuf>,
    /// What to do next.
    pub(crate) advice: Vec<String>,
}

impl Tryout {
    pub(crate) fn run(self, experiment: &Experiment, show: LineSink) -> Result<Tried> {
        let Self { prompt, source, host, files, save } = self;
        let language = save.as_deref().map_or(Ok(Language::Pytest), Language::of_file)?;
        if let Some(file) = save.as_ref().filter(|file| file.symlink_metadata().is_ok()) {
            return Err(Error::config(format!(
                "{} exists already; give --save a new file",
                file.display()
            )));
        }
        let file = save.clone().unwrap_or_else(|| "try".into());
        let runner = TestRunner::new(
            experiment,
            Setup { file, source, model: experiment.model.clone(), host, files, allowed: None },
            language,
        )?;
        let mut test = WrittenTest {
            name: facts::test_name(&secrets::scrub(&prompt)),
            prompt,
            ..WrittenTest::default()
        };
        experiment.announce(3, &format!(" to {}: one for each step", experiment.model));
        let live = runner.record(&test, Some(show))?;
        let (run, fact) = (live.run.clone(), fact_of(&live, &test.prompt));
        test.checks = checks_of(&live, &test.prompt);
        let staged = live.finish(run.failure().map(Into::into));
        let mut tried =
            Tried { run, spent: experiment.spent(), written: Vec::new(), advice: Vec::new() };
        let Some(file) = save else { return Ok(tried) };
        if !tried.run.is_success() {
            tried.advice.push("No test was saved, since the run did not succeed.".into());
            return Ok(tried);
        }
        staged?;
        // A replay calls the tools again, which must change nothing of the user's unasked.
        let server = &runner.setup.source.server;
        let reads = |call: &ToolCall| {
            tried.run.available_tools().iter().any(|tool| {
                tool.name == call.name && (only_reads(tool) || tool.server_name == INSIDE)
            })
        };
        if server.replays_recorded()
            || server.texts().any(|text| text.contains(WORKSPACE))
            || tried.run.all_tool_calls().iter().all(reads)
        {
            match runner.replay(&mut test)? {
                Ok(replayed) => test.checks.extend(fact.filter(|fact| replayed.holds(fact))),
                Err(problem) => {
                    tried.advice.push(format!("Its cassette does not replay yet: {problem}"))
                }
            }
        }
        test.prompt = secrets::scrub(&test.prompt).into_owned();
        tried.written = runner.write(&[test])?;
        tried.advice.extend(runner.setup.source.advice_on_variables());
        tried.advice.push(format!(
            "Wrote {} and its cassette. Replay it with:\n  {}",
            file.display(),
            language.replay_command(&file)
        ));
        Ok(tried)
    }
}

/// Each tool that worked, with the arguments that the prompt has word for word.
fn checks_of(live: &Execution, prompt: &str) -> Vec<WrittenCheck> {
    let calls = Vec::from_iter(
        live.run.all_tool_calls().iter().filter(|call| call.server.as_deref() != Some(INSIDE)),
    );
    let has_errors = live.run.all_tool_calls().iter().any(|call| call.error.is_some());
    let mut checks =
        vec![if has_errors { WrittenCheck::Succeeded } else { WrittenCheck::NoErrors }];
    for call in calls.iter().filter(|call| call.error.is_none()) {
        let mut arguments = Value::from(call.arguments.clone());
        json::map_strings(&mut arguments, &|text| live.portable(text).into());
        let is_asked_for = |value: &Value| {
            let leaves = facts::leaves(value);
            !leaves.is_empty()
                && leaves
                    .iter()
                    .all(|leaf| facts::says(prompt, leaf) && secrets::scrub(leaf) == *leaf)
        };
        let arguments = json::into_object(arguments)
            .into_iter()
            .filter(|(_, value)| is_asked_for(value))
            .collect();
        let check =
            WrittenCheck::Called(Call { name: call.name.clone(), arguments, ..Call::default() });
        if !checks.contains(&check) && checks.len() <= MOST_CALLS {
            checks.push(check);
        }
    }
    checks.extend(live.run.all_tool_calls().is_empty().then_some(WrittenCheck::NoCalls));
    checks
}

/// A value that the answer has taken from the last result.
fn fact_of(live: &Execution, prompt: &str) -> Option<WrittenCheck> {
    let result = live.run.all_tool_calls().last()?.returned().into_iter().next()?;
    let numbers = |text: &String| {
        Vec::from_iter(
            text.split_whitespace()
                .filter(|word| facts::as_number(word).is_some())
                .map(str::to_owned),
        )
    };
    let leaves = facts::leaves(&result);
    let values = leaves
        .iter()
        .cloned()
        .chain(leaves.iter().flat_map(numbers))
        .filter(|value| !facts::says(prompt, value));
    values
        .filter_map(|value| facts::stated(&live.portable(&value)))
        .take(50)
        .find(|check| live.holds(check))
}
