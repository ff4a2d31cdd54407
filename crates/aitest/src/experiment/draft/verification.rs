//! Runs a drafted task on fresh servers: its checks must hold for its reference calls, and for nothing less.

use super::checks;
use super::kinds::{Assignment, Kind};
use super::reference::{self, CANNOT_KNOW};
use super::task::{Rejection, Task, reject};
use crate::Result;
use crate::experiment::runner::{Execution, TestRunner};
use crate::fault::Fault;
use crate::lint::{likeness, only_reads};
use crate::record::{Call, ToolCall, ToolInfo, call};
use crate::settings::Mode;
use crate::support::text::{brief, cut};
use crate::writer::{ReadBack, WrittenCheck, WrittenTest};

const OUTLIVES: &str =
    "meets state that outlives the server, which should keep it under ${AITEST_WORKSPACE}";

pub(super) struct Verifier<'a> {
    pub(super) runner: &'a TestRunner<'a>,
    pub(super) callable: &'a [&'a ToolInfo],
    /// All that a model is told of the server.
    pub(super) definitions: String,
}

/// Returns a rejection from a function whose own errors end the whole command.
macro_rules! or_reject {
    ($checked:expr) => {
        match $checked {
            Ok(value) => value,
            Err(rejection) => return Ok(Err(rejection)),
        }
    };
}

impl Verifier<'_> {
    pub(super) fn verify(
        &self,
        task: &Task,
        assignment: &Assignment<'_>,
    ) -> Result<Result<WrittenTest, Rejection>> {
        let read_backs = task.read_backs.iter().map(|call| ReadBack {
            call: call.clone(),
            has: Vec::new(),
            lacks: Vec::new(),
        });
        let mut test = WrittenTest {
            seeds: task.seeds.clone(),
            prompt: task.prompt.clone(),
            read_backs: read_backs.collect(),
            about: assignment.about(),
            ..WrittenTest::default()
        };
        if assignment.kind == Kind::MultiStep && task.calls.len() == 1 {
            test.about = "";
        }
        // The one thing that no run can verify.
        let answer =
            if assignment.kind == Kind::NoTool { task.answer.join(" ") } else { String::new() };
        let idle = self.runner.execute(&test, Mode::Live, |_| reference::idle(), |plan| plan)?;
        or_reject!(all_succeed(&idle, &idle.seeds, "has a setup call that fails"));
        let first = self.make(&test, &task.calls, &answer, None)?;
        or_reject!(reached_its_end(&first, assignment));
        let second = self.make(&test, &task.calls, &answer, None)?;
        or_reject!(reached_its_end(&second, assignment).or_else(|failed| reject(
            "works once, and not again on a fresh server",
            failed.detail
        )));

        let runs = [&first, &second];
        let writes = task.calls.iter().any(|call| {
            self.callable.iter().any(|tool| tool.name == call.name && !only_reads(tool))
        });
        test.read_backs = if writes { checks::of_state(task, &idle, runs) } else { Vec::new() };
        let mut outcome = if writes && test.read_backs.is_empty() {
            checks::of_files(task, &idle, runs)
        } else {
            Vec::new()
        };
        if test.read_backs.is_empty() && outcome.is_empty() {
            // A write's own report of itself is no proof that it wrote.
            let is_write = writes
                && self.callable.iter().any(|tool| {
                    task.calls.last().is_some_and(|call| call.name == tool.name)
                        && crate::lint::is_writing(tool)
                });
            outcome = if is_write {
                Vec::new()
            } else {
                checks::of_answer(task, &self.definitions, runs)
            };
            if outcome.is_empty() {
                let advice = "Give an answer that the results hold and the prompt does not, or a read_back that shows the change.";
                return Ok(reject(
                    "has no check that fails for an agent that does nothing",
                    format!("{advice}\n{}", shown(&first)),
                ));
            }
        }
        test.checks = [vec![WrittenCheck::Succeeded], outcome].concat();
        drop((idle, first, second));
        or_reject!(self.fails_without_the_tool(&test, task, assignment)?);
        let name = |tool: Option<&ToolInfo>| tool.map(|tool| tool.name.clone()).unwrap_or_default();
        match assignment.kind {
            Kind::NoTool => test.checks.insert(1, WrittenCheck::NoCalls),
            Kind::Lookalike => test.checks.insert(
                1,
                WrittenCheck::Called(call(name(assignment.target), serde_json::json!({}))),
            ),
            Kind::Restraint => {
                test.checks.insert(1, WrittenCheck::NeverCalled(name(assignment.other)))
            }
            _ => {}
        }
        Ok(Ok(test))
    }

    fn make(
        &self,
        test: &WrittenTest,
        calls: &[Call],
        answer: &str,
        fault: Option<Fault>,
    ) -> Result<Execution> {
        self.runner.execute(
            test,
            Mode::Live,
            |workspace| reference::making(calls, answer, workspace),
            TestRunner::with_fault(fault),
        )
    }

    fn fails_without_the_tool(
        &self,
        test: &WrittenTest,
        task: &Task,
        assignment: &Assignment<'_>,
    ) -> Result<Result<(), Rejection>> {
        let last = task
            .calls
            .last()
            .and_then(|call| self.callable.iter().copied().find(|tool| tool.name == call.name));
        let Some(target) = assignment.target.or(last) else { return Ok(Ok(())) };
        let passes = |calls: &[Call], fault| {
            Ok::<_, crate::Error>(self.make(test, calls, "", fault)?.failure(test).is_none())
        };
        if passes(&task.calls, Some(Fault::returns(&target.name, "").optional()))? {
            return Ok(match passes(&[], None)? {
                true => reject(OUTLIVES, ""),
                false => reject(
                    "passes when its tool is broken",
                    format!("The outcome must depend on what {} does.", target.name),
                ),
            });
        }
        let with = |other: &ToolInfo| {
            Vec::from_iter(task.calls.iter().map(|call| Call {
                name: if call.name == target.name { other.name.clone() } else { call.name.clone() },
                ..call.clone()
            }))
        };
        if let (Kind::Lookalike, Some(other)) = (assignment.kind, assignment.other)
            && passes(&with(other), None)?
        {
            return Ok(reject(
                "passes with the wrong tool",
                format!("{} does the job too.", other.name),
            ));
        }
        // A tool that is much like it may be another right route, so the least alike is tried.
        let others = self
            .callable
            .iter()
            .filter(|tool| tool.name != target.name && !crate::lint::is_destructive(tool));
        let wrong = others
            .min_by(|a, b| likeness(target, a).total_cmp(&likeness(target, b)))
            .filter(|tool| likeness(target, tool) < 0.2);
        Ok(match wrong {
            Some(wrong) if passes(&with(wrong), None)? => reject(
                "passes with the wrong tool",
                format!("A call to {} gives the same outcome.", wrong.name),
            ),
            _ => Ok(()),
        })
    }
}

fn all_succeed(
    execution: &Execution,
    calls: &[ToolCall],
    reason: &'static str,
) -> Result<(), Rejection> {
    let failed = calls
        .iter()
        .find_map(|call| Some((call, call.error.as_ref().or(call.schema_errors.first())?)));
    failed.map_or(Ok(()), |(call, error)| {
        reject(
            reason,
            execution.portable(&format!("{} failed: {}", call.signature(), brief(error, 400))),
        )
    })
}

fn reached_its_end(execution: &Execution, assignment: &Assignment<'_>) -> Result<(), Rejection> {
    let calls = execution.run.all_tool_calls();
    let must_succeed = if assignment.kind == Kind::Recovery {
        &calls[calls.len().saturating_sub(1)..]
    } else {
        calls
    };
    all_succeed(execution, must_succeed, "has a reference call that fails")?;
    if let Some(value) = execution.run.final_response().strip_prefix(CANNOT_KNOW) {
        return reject(
            "leaves a needed value out of its prompt",
            format!(
                "Neither the prompt nor an earlier result has {}.\n{}",
                brief(value, 200),
                shown(execution)
            ),
        );
    }
    let works =
        |tool: &ToolInfo| calls.iter().any(|call| call.name == tool.name && call.error.is_none());
    if assignment.kind == Kind::Recovery
        && (calls.iter().all(|call| call.error.is_none()) || !assignment.target.is_some_and(works))
    {
        return reject(
            "is not the task that was asked for",
            format!("One call must fail, and a later one recover.\n{}", shown(execution)),
        );
    }
    Ok(())
}

/// What really happened, for the drafter.
pub(super) fn shown(execution: &Execution) -> String {
    let calls = execution.run.all_tool_calls().iter().map(|call| {
        format!(
            "{} gave: {}",
            call.signature(),
            cut(call.result.as_ref().or(call.error.as_ref()).map_or("", |text| text), 800)
        )
    });
    let states =
        execution.states.iter().map(|state| format!("read_back gave: {}", cut(state, 800)));
    execution.portable(&Vec::from_iter(calls.chain(states)).join("\n"))
}
