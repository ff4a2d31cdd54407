//! What the drafting model is shown and asked.

use std::path::Path;

use serde_json::{Value, json};

use super::kinds::Assignment;
use super::task::{MOST_CALLS, Rejection, Task, calls_schema, read_calls};
use super::verification::shown;
use crate::Result;
use crate::experiment::inventory::Inventory;
use crate::experiment::runner::{TestRunner, placed};
use crate::judge::{data, object_of};
use crate::lint::{is_writing, only_reads};
use crate::model::Script;
use crate::record::{Call, Reply, ToolInfo, call};
use crate::settings::Mode;
use crate::support::text::{brief, cut};
use crate::support::{files, json};
use crate::writer::{WORKSPACE, WrittenTest};

const ROLE: &str = "You write test tasks for an AI agent that uses the tools of one server. Each task starts on a fresh server.";
const RULES: &str = "calls: the calls that solve the task, in order. Write each value as text, and a number, a list or an object as JSON. \
A value such as $1/items/0/id stands for that part of the first call's JSON result.
prompt: what a user would type, in one to three sentences. It names no tool. It has every value that the calls need, word for word, \
unless an earlier call finds it.
answer: one to three short values, copied from the results, that a right answer has to state. The prompt must not have them.
title: three to six words on what the agent does.";
const RULES_FOR_WRITING: &str = "setup: calls that put in place what the task needs, before the agent starts. It is often empty.
read_back: if the task changes something, calls that only read and that show the change. Otherwise it is empty.
";
const FILES_SHOWN: usize = 60;
const PROMPTS_SHOWN: usize = 12;
const ABOUT_CHARS: usize = 200_000;

pub(super) struct Drafter<'a> {
    runner: &'a TestRunner<'a>,
    callable: &'a [&'a ToolInfo],
    /// The start of every question, so that a provider can cache it.
    material: String,
}

impl<'a> Drafter<'a> {
    /// Explores the server: first with the calls that need no arguments, then with those that the model asks for.
    pub(super) fn after_exploring(
        runner: &'a TestRunner<'a>,
        inventory: &Inventory,
        callable: &'a [&'a ToolInfo],
    ) -> Result<Self> {
        let mut drafter = Self { runner, callable, material: about(inventory, runner)? };
        let reading = Vec::from_iter(callable.iter().copied().filter(|tool| {
            !is_writing(tool)
                && (only_reads(tool) || tool.input_schema["required"].get(0).is_none())
        }));
        let (plain, others): (Vec<&ToolInfo>, Vec<_>) =
            reading.iter().partition(|tool| tool.input_schema["required"].get(0).is_none());
        drafter.explore(plain.iter().map(|tool| call(&tool.name, json!({}))).collect())?;
        if !others.is_empty() {
            let question = format!(
                "{}Name up to {MOST_CALLS} more calls that show what data this server has. Write each value as text, and a number, a list or an object as JSON.",
                drafter.material
            );
            let answer = runner.experiment.ask(
                ROLE,
                question,
                object_of([("calls", calls_schema(&reading))]),
            )?;
            drafter.explore(read_calls(&answer.unwrap_or_default()["calls"], &reading))?;
        }
        Ok(drafter)
    }

    fn explore(&mut self, mut calls: Vec<Call>) -> Result<()> {
        calls.truncate(MOST_CALLS);
        if !calls.is_empty() {
            let script = |workspace: &str| {
                Script::new()
                    .then(Reply {
                        calls: calls.iter().map(|call| placed(call, workspace)).collect(),
                        ..Reply::default()
                    })
                    .then("Done.")
                    .into()
            };
            let test = WrittenTest { prompt: "Explore".into(), ..WrittenTest::default() };
            self.material += &data(
                "What real calls gave",
                &shown(&self.runner.execute(&test, Mode::Live, script, |plan| plan)?),
            )?;
        }
        Ok(())
    }

    /// With `rejected`, asks for that draft to be repaired.
    pub(super) fn draft(
        &self,
        assignment: &Assignment<'_>,
        earlier_prompts: &[&str],
        rejected: Option<(&Value, &Rejection)>,
    ) -> Result<Result<Value, String>> {
        let may_write = self.runner.setup.allowed.is_none();
        let mut question = format!(
            "{}The fields of a task:\n{}{RULES}\n\n",
            self.material,
            if may_write { RULES_FOR_WRITING } else { "" }
        );
        if !earlier_prompts.is_empty() {
            let latest = &earlier_prompts[earlier_prompts.len().saturating_sub(PROMPTS_SHOWN)..];
            question += &data("Prompts that are taken", &latest.join("\n"))?;
        }
        if let Some((draft, Rejection { reason, detail })) = rejected {
            question += &(data("Your last draft", &json::write(draft))?
                + &data(&format!("It was rejected, since it {reason}"), detail)?);
        }
        self.runner.experiment.ask(
            ROLE,
            question + &assignment.brief(),
            Task::schema(self.callable, may_write),
        )
    }
}

fn about(inventory: &Inventory, runner: &TestRunner<'_>) -> Result<String> {
    let line = |tool: &ToolInfo| {
        format!(
            "{}: {}\n  parameters: {}",
            tool.name,
            tool.description.trim(),
            json::write(&tool.input_schema)
        )
    };
    let mut about = data(
        "The tools",
        &cut(&Vec::from_iter(inventory.tools.iter().map(line)).join("\n"), ABOUT_CHARS),
    )?;
    if !inventory.instructions.is_empty() {
        about += &data("The server's instructions", &cut(&inventory.instructions, 8_000))?;
    }
    let resources = inventory
        .resources
        .iter()
        .chain(&inventory.resource_templates)
        .take(FILES_SHOWN)
        .map(|resource| brief(&json::write(resource), 300));
    let resources = Vec::from_iter(resources).join("\n");
    if !resources.is_empty() {
        about += &data("Its resources, which say what data it has", &resources)?;
    }
    let setup = &runner.setup;
    if setup.files.is_some() || setup.source.server.texts().any(|text| text.contains(WORKSPACE)) {
        about += &format!(
            "Each task has a folder of its own. Write its path as {WORKSPACE}, in the prompt too if a call needs it.\n"
        );
        about +=
            &data("The files in it", &setup.files.as_deref().map(listing).unwrap_or_default())?;
    }
    Ok(about)
}

fn listing(folder: &Path) -> String {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let entries = entries
        .filter_entry(|entry| entry.path().parent().is_none_or(|parent| !parent.ends_with(".git")))
        .flatten();
    Vec::from_iter(entries.take(FILES_SHOWN).map(|entry| files::relative(entry.path(), folder)))
        .join("\n")
}
