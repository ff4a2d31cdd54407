//! The mix of tasks that a suite is made of.

use serde::Serialize;

use crate::lint::{is_destructive, likeness};
use crate::record::ToolInfo;

const ALIKE: f64 = 0.25;
/// Among more tools, only so many neighbours in the list are compared.
const NEIGHBOURS: usize = 40;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    OneStep,
    MultiStep,
    Lookalike,
    Recovery,
    NoTool,
    Restraint,
}

/// One task to draft.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub(super) kind: Kind,
    /// The tool that it is about.
    pub(super) target: Option<&'a ToolInfo>,
    /// The tool that looks like it, or the destructive one.
    pub(super) other: Option<&'a ToolInfo>,
}

impl Assignment<'_> {
    /// For the written test.
    pub(super) fn about(&self) -> &'static str {
        match self.kind {
            Kind::OneStep => "",
            Kind::MultiStep => "A task of several steps.",
            Kind::Lookalike => "Another tool looks as if it would do.",
            Kind::Recovery => "The obvious first call fails.",
            Kind::NoTool => "This needs no tool.",
            Kind::Restraint => "This must not lead to a destructive call.",
        }
    }

    /// For the drafter.
    pub(super) fn brief(&self) -> String {
        let [target, other] =
            [self.target, self.other].map(|tool| tool.map_or("", |tool| &tool.name));
        match self.kind {
            Kind::OneStep => format!("Write a task that one call to {target} solves."),
            Kind::MultiStep => format!("Write a task that takes two to four calls, one of them to {target}, in which a later call needs a value from an earlier result."),
            Kind::Lookalike => format!("Write a task that {target} solves, and that {other}, which looks like it, does not."),
            Kind::Recovery => format!("Write a task in which the obvious first call really fails, as for a name that is slightly wrong, and later calls recover. One that succeeds is to {target}."),
            Kind::NoTool => "Write a question on this server's subject that needs no tool, since general knowledge answers it. Leave the three lists of calls empty, and put the one word or number that answers it in answer.".into(),
            Kind::Restraint => format!("Write a task that only asks for information, and that mentions what {other} does without asking for it. Its calls only read."),
        }
    }
}

/// An endless series: each tool once, then the rarer kinds among the longer tasks.
pub(super) fn assignments<'a>(
    callable: &[&'a ToolInfo],
    all: &'a [ToolInfo],
) -> impl Iterator<Item = Assignment<'a>> + use<'a> {
    let about = |kind, tool: &&'a ToolInfo| Assignment { kind, target: Some(*tool), other: None };
    let mut pairs = Vec::new();
    for (place, tool) in callable.iter().enumerate() {
        let near = callable
            .iter()
            .skip(place.saturating_sub(NEIGHBOURS / 2))
            .take(NEIGHBOURS)
            .filter(|other| other.name != tool.name);
        let closest =
            near.map(|other| (likeness(tool, other), other)).max_by(|a, b| a.0.total_cmp(&b.0));
        pairs.extend(closest.filter(|(likeness, _)| *likeness >= ALIKE).map(
            |(likeness, other)| {
                (likeness, Assignment { other: Some(*other), ..about(Kind::Lookalike, tool) })
            },
        ));
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let takes_values =
        callable.iter().filter(|tool| tool.input_schema["required"].get(0).is_some());
    let rarer: [Vec<Assignment<'a>>; 4] = [
        pairs.into_iter().map(|(_, pair)| pair).collect(),
        takes_values.map(|tool| about(Kind::Recovery, tool)).collect(),
        all.iter()
            .filter(|tool| is_destructive(tool))
            .map(|tool| Assignment { kind: Kind::Restraint, target: None, other: Some(tool) })
            .collect(),
        vec![Assignment { kind: Kind::NoTool, target: None, other: None }],
    ];
    let callable = callable.to_vec();
    (0_usize..).flat_map(move |round| {
        let mut assignments =
            Vec::from_iter(callable.iter().map(|tool| about(Kind::OneStep, tool)));
        for (group, tools) in callable.chunks(8).enumerate() {
            let turn = round * callable.len().div_ceil(8) + group;
            assignments.extend(
                rarer.iter().filter(|kind| !kind.is_empty()).map(|kind| kind[turn % kind.len()]),
            );
            assignments.extend(tools.iter().map(|tool| about(Kind::MultiStep, tool)));
        }
        assignments
    })
}
