//! The texts that a model is shown, and that a mend may change.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::record::{INSIDE, Run, ToolInfo};
use crate::results::TestRecord;
use crate::settings::{Described, Variant};
use crate::support::{json, json_schema};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Tool(String),
    /// The tool, and the parameter's path.
    Parameter(String, String),
    Instructions(String),
    Skill(String),
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tool(tool) => f.write_str(tool),
            Self::Parameter(tool, path) => write!(f, "{tool}.{path}"),
            Self::Instructions(server) => write!(f, "instructions:{server}"),
            Self::Skill(skill) => write!(f, "skill:{skill}"),
        }
    }
}

impl Target {
    pub(super) fn set(&self, variant: &mut Variant, description: String) {
        match self.clone() {
            Self::Tool(tool) => {
                variant.tools.entry(tool).or_default().description = Some(description)
            }
            Self::Parameter(tool, path) => drop(
                variant
                    .tools
                    .entry(tool)
                    .or_default()
                    .parameters
                    .insert(path, Described { description }),
            ),
            Self::Instructions(server) => drop(variant.instructions.insert(server, description)),
            Self::Skill(skill) => drop(variant.skills.insert(skill, Described { description })),
        }
    }

    pub(super) fn text_in<'v>(&self, variant: &'v Variant) -> Option<&'v String> {
        match self {
            Self::Tool(tool) => variant.tools.get(tool)?.description.as_ref(),
            Self::Parameter(tool, path) => {
                Some(&variant.tools.get(tool)?.parameters.get(path)?.description)
            }
            Self::Instructions(server) => variant.instructions.get(server),
            Self::Skill(skill) => Some(&variant.skills.get(skill)?.description),
        }
    }
}

#[derive(Clone, Serialize)]
pub(super) struct Edit {
    pub(super) target: String,
    pub(super) old: String,
    pub(super) new: String,
}

#[derive(Default)]
pub(super) struct Wording {
    pub(super) texts: BTreeMap<Target, String>,
    pub(super) tools: BTreeMap<String, ToolInfo>,
}

impl Wording {
    pub(super) fn of<'t>(tests: impl Iterator<Item = &'t TestRecord>) -> Self {
        let mut wording = Self::default();
        for run in tests
            .flat_map(|test| &test.runs)
            .filter(|run| !run.0.agent.is_scripted())
            .flat_map(Run::with_subagents)
        {
            let tools = run
                .available_tools()
                .into_iter()
                .map(|tool| tool.original.as_deref().unwrap_or(tool));
            for tool in tools.filter(|tool| !tool.built_in && tool.server_name != INSIDE) {
                wording.tools.entry(tool.name.clone()).or_insert_with(|| tool.clone());
            }
            if let Some(facts) = &run.0.for_experiment {
                wording.texts.extend(
                    facts
                        .instructions
                        .iter()
                        .map(|(server, text)| (Target::Instructions(server.clone()), text.clone())),
                );
                wording.texts.extend(
                    facts
                        .skills
                        .iter()
                        .map(|(skill, text)| (Target::Skill(skill.clone()), text.clone())),
                );
            }
        }
        for (name, ToolInfo { description, input_schema, .. }) in &wording.tools {
            wording.texts.insert(Target::Tool(name.clone()), description.clone());
            for path in crate::lint::parameter_paths(input_schema) {
                let schema = json_schema::parameter(input_schema, &path)
                    .and_then(|pointer| input_schema.pointer(&pointer));
                wording.texts.extend(schema.map(|schema: &Value| {
                    (
                        Target::Parameter(name.clone(), path),
                        json::text(&schema["description"]).into(),
                    )
                }));
            }
        }
        wording
    }

    /// Equal for the same words.
    pub(super) fn digest(&self) -> String {
        json::digest(json::write(&Vec::from_iter(
            self.texts.iter().map(|(target, text)| (target.to_string(), text)),
        )))
    }

    pub(super) fn edits(&self, variant: &Variant) -> Vec<Edit> {
        let changed = self.texts.iter().filter_map(|(target, old)| {
            Some((target, old, target.text_in(variant).filter(|new| *new != old)?))
        });
        changed
            .map(|(target, old, new)| Edit {
                target: target.to_string(),
                old: old.clone(),
                new: new.clone(),
            })
            .collect()
    }

    /// An estimate of what all of it adds to a request, as it is and under `variant`.
    pub(super) fn tokens(&self, variant: &Variant) -> (usize, usize) {
        let beside_tools = self
            .texts
            .iter()
            .filter(|(target, _)| matches!(target, Target::Instructions(_) | Target::Skill(_)));
        let before = self.tools.values().map(ToolInfo::tokens).sum::<usize>()
            + beside_tools.map(|(_, text)| text.len() / 4).sum::<usize>();
        let added: isize = self
            .edits(variant)
            .iter()
            .map(|edit| edit.new.len() as isize - edit.old.len() as isize)
            .sum();
        (before, before.saturating_add_signed(added / 4))
    }
}
