//! What the gateway is told of an agent that aitest has started itself.

use std::path::PathBuf;

use serde_json::json;

use crate::agent::Host;
use crate::prompt::Skill;
use crate::record::{Call, LOAD_SKILL, READ_RESOURCE, call};
use crate::support::json;
use crate::tools::skills::READ_SKILL_FILE;

pub(crate) struct KnownHost<'a> {
    pub(crate) settings: &'a Host,
    pub(crate) prompt: &'a str,
    pub(crate) system_prompt: &'a str,
    pub(crate) home: PathBuf,
    /// Each with the folder that the host has it in.
    pub(crate) skills: Vec<(&'a Skill, PathBuf)>,
    /// The host's name for the server that a script's `read_resource` means.
    pub(crate) resource_server: String,
    pub(crate) tools: &'a OwnTools,
    pub(crate) files_in_prompt: std::collections::BTreeMap<String, String>,
}

/// A host's own tools for what our loop has tools for.
pub(crate) struct OwnTools {
    /// Its name and its parameter. Without one, the model reads the skill's file.
    pub(crate) load_skill: Option<(&'static str, &'static str)>,
    pub(crate) read_file: fn(&str) -> Call,
    /// Takes the server and the URI.
    pub(crate) read_resource: fn(&str, &str) -> Call,
}

impl KnownHost<'_> {
    /// What this host has in place of a call to one of our loop's own tools.
    pub(super) fn own_call(&self, ours: &Call) -> Option<Call> {
        let argument = |name| ours.arguments.get(name).and_then(|value| value.as_str());
        let read = |file: &str| {
            let (_, folder) = self
                .skills
                .iter()
                .find(|(skill, _)| argument("name") == Some(&skill.metadata.name))?;
            Some((self.tools.read_file)(&folder.join(file).to_string_lossy()))
        };
        match (&*ours.name, self.tools.load_skill) {
            (LOAD_SKILL, Some((tool, parameter))) => {
                Some(call(tool, json!({parameter: argument("name")?})))
            }
            (LOAD_SKILL, None) => read("SKILL.md"),
            (READ_SKILL_FILE, _) => read(argument("path")?),
            (name, _) if name == READ_RESOURCE[0] => {
                Some((self.tools.read_resource)(&self.resource_server, argument("uri")?))
            }
            _ => None,
        }
    }

    pub(super) fn loads_skill(&self, call: &Call) -> bool {
        self.tools.load_skill.is_some_and(|(tool, _)| tool == call.name)
    }

    /// The skill that a call to one of the host's own tools loads, or whose files it names.
    pub(super) fn skill_used_by(&self, call: &Call) -> Option<&Skill> {
        let loaded = self
            .tools
            .load_skill
            .filter(|_| self.loads_skill(call))
            .and_then(|(_, parameter)| call.arguments.get(parameter));
        let said = json::write(&call.arguments).replace('\\', "/").replace("//", "/");
        let is_used = |(skill, folder): &&(&Skill, PathBuf)| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            loaded.is_some_and(|loaded| *loaded == skill.metadata.name)
                || said.contains(&format!("skills/{name}/"))
        };
        self.skills.iter().find(is_used).map(|(skill, _)| *skill)
    }
}
