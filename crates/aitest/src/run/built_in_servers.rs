//! The tools that an agent has from no server: its functions, skills and sub-agents, and tool search.

use std::collections::BTreeMap;

use serde_json::json;

use super::context::RunContext;
use crate::Result;
use crate::agent::{Agent, ToolSource, ToolSourceKind};
use crate::prompt::Skill;
use crate::record::{ToolInfo, Wording};
use crate::tools::process::Launch;
use crate::tools::search::ToolSearch;
use crate::tools::skills::Skills;
use crate::tools::{Functions, References, Tool};

impl RunContext<'_> {
    pub(super) fn built_in_servers(&self, agent: &Agent) -> Result<Vec<ToolSource>> {
        let functions = (!agent.tools.is_empty())
            .then(|| ToolSource::new(ToolSourceKind::InProcess, Functions(agent.tools.clone())));
        let references = agent
            .skill
            .as_ref()
            .map(|skill| self.references(skill))
            .filter(|files| !files.is_empty());
        let references =
            references.map(|files| ToolSource::new(ToolSourceKind::BuiltIn, References(files)));
        let skills = (!agent.skills.is_empty() && agent.host.is_none())
            .then(|| self.skills(agent))
            .transpose()?;
        let subagents = (!agent.subagents.is_empty()).then(|| ToolSource {
            name: "subagents".into(),
            ..ToolSource::new(
                ToolSourceKind::Subagents,
                Functions(agent.subagents.iter().map(delegation).collect()),
            )
        });
        let search = (agent.tool_search && agent.host.is_none())
            .then(|| ToolSource::new(ToolSourceKind::BuiltIn, ToolSearch));
        Ok([functions, references, skills, subagents, search].into_iter().flatten().collect())
    }

    fn references(&self, skill: &Skill) -> BTreeMap<String, String> {
        if skill.files.is_empty() || self.test.cassette.wording() == Wording::V1 {
            return skill.references.clone();
        }
        skill.files_as_references()
    }

    fn skills(&self, agent: &Agent) -> Result<ToolSource> {
        let environment = agent.skill_scripts.then(|| self.environment(true)).transpose()?;
        let scripts = environment.map(|environment| {
            (Launch::bare(environment.workspace.clone(), environment), self.test.pool.owner.clone())
        });
        Ok(ToolSource::new(
            ToolSourceKind::BuiltIn,
            Skills { skills: agent.skills.clone(), scripts },
        ))
    }
}

/// The tool that stands for a sub-agent. It is only listed: `AgentExecution` carries out the calls.
fn delegation(agent: &Agent) -> Tool {
    let name = agent.label();
    let role = agent.system_prompt.as_deref().map(|prompt| {
        format!(" Its instructions begin: {}", crate::support::text::brief(prompt, 200))
    });
    let task =
        json!({"type": "string", "description": "The whole task; the agent sees nothing else"});
    let schema = json!({"type": "object", "properties": {"task": task}, "required": ["task"]});
    let description = format!(
        "Hand a task to the agent {name:?} and get its answer.{}",
        role.unwrap_or_default()
    );
    Tool {
        info: ToolInfo::new(name, description, schema),
        function: crate::support::callback(|_| Default::default()),
    }
}
