//! The tools through which a model loads a skill on demand, reads its files and runs its scripts.

use std::path::Path;

use serde_json::{Value, json};

use super::process::{Launch, ProcessOwner};
use super::{CallContext, Toolbox};
use crate::prompt::Skill;
use crate::record::{Call, ErrorCode, LOAD_SKILL, SKILLS_SERVER, ToolInfo, ToolOutput};
use crate::support::{files, json, text};
use crate::{BoxFuture, Result};

pub(crate) const READ_SKILL_FILE: &str = "read_skill_file";
const RUN_SCRIPT: &str = "run_skill_script";

pub(crate) struct Skills {
    pub(crate) skills: Vec<Skill>,
    /// How to start a script in the workspace, if the model may.
    pub(crate) scripts: Option<(Launch, ProcessOwner)>,
}

/// The part of the system prompt that lists the skills.
pub(crate) fn listing(skills: &[Skill], catalog: &[ToolInfo]) -> String {
    let load = catalog
        .iter()
        .find(|tool| tool.server_name == SKILLS_SERVER)
        .map_or(LOAD_SKILL, |tool| &tool.name);
    let lines: Vec<String> = skills
        .iter()
        .map(|skill| format!("- {}: {}", skill.metadata.name, skill.metadata.description))
        .collect();
    format!(
        "# Skills\n\nIf the request fits the description of a skill, first call {load} with its name, and follow \
         the instructions that you get. If it fits none, load none.\n\n{}",
        lines.join("\n")
    )
}

impl Skills {
    fn tools(&self) -> Vec<ToolInfo> {
        let names: Vec<&String> = self.skills.iter().map(|skill| &skill.metadata.name).collect();
        let name = json!({"type": "string", "enum": names, "description": "The skill's name"});
        let path = json!({"type": "string", "description": "A path within the skill's folder"});
        let args = json!({"type": "array", "items": {"type": "string"}, "description": "The script's arguments"});
        let tool = |tool: &str, description: &str, properties: Value, required: &[&str]| ToolInfo {
            read_only: tool != RUN_SCRIPT,
            built_in: true,
            ..ToolInfo::new(
                tool,
                description,
                json!({"type": "object", "properties": properties, "required": required}),
            )
        };
        let has_files = self.skills.iter().any(|skill| skill.files_by_path().next().is_some());
        let load =
            tool(LOAD_SKILL, "Load the instructions of a skill.", json!({"name": name}), &["name"]);
        let read = tool(
            READ_SKILL_FILE,
            "Read a file of a skill.",
            json!({"name": name, "path": path}),
            &["name", "path"],
        );
        let run = tool(
            RUN_SCRIPT,
            "Run a script of a skill, in the workspace.",
            json!({"name": name, "path": path, "args": args}),
            &["name", "path"],
        );
        [Some(load), has_files.then_some(read), self.scripts.as_ref().map(|_| run)]
            .into_iter()
            .flatten()
            .collect()
    }

    async fn answer(&self, call: &Call, context: CallContext<'_>) -> ToolOutput {
        let argument = |name: &str| call.arguments.get(name).unwrap_or(&Value::Null);
        let Some(skill) = self.skills.iter().find(|skill| *argument("name") == skill.metadata.name)
        else {
            return ToolOutput::refused(ErrorCode::InvalidArguments, "there is no such skill");
        };
        let paths = || Vec::from_iter(skill.files_by_path().map(|(path, _)| path));
        if call.name == LOAD_SKILL {
            return ToolOutput::text(match paths().join("\n") {
                paths if paths.is_empty() => skill.content.clone(),
                paths => format!("{}\n\nThe files of this skill:\n{paths}", skill.content),
            });
        }
        // Only what was read with the skill can be named, so no path of the model's leaves its folder.
        let asked = json::text(argument("path"));
        let wanted = files::confined(asked).unwrap_or_default();
        let Some((path, content)) = skill.files_by_path().find(|(path, _)| *path == wanted) else {
            return ToolOutput::error(format!(
                "the file {asked:?} was not found. The skill's files are: {}",
                text::list(paths())
            ));
        };
        match &self.scripts {
            Some((launch, owner)) if call.name == RUN_SCRIPT => {
                let script = std::path::absolute(skill.path.join(path)).unwrap_or_default();
                let mut launch = launch.clone();
                launch.words.extend(interpreter(&script, &launch).map(str::to_owned));
                launch.words.push(script.to_string_lossy().into_owned());
                launch.words.extend(json::items(argument("args")).iter().map(json::plain));
                launch.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
                launch.answer(call, context, owner).await
            }
            _ => ToolOutput::text(content),
        }
    }
}

/// Published scripts are seldom marked executable. Any other kind has to be.
fn interpreter(script: &Path, launch: &Launch) -> Option<&'static str> {
    match &*files::extension(script) {
        "py" if cfg!(unix) && launch.locate("python3").is_some() => Some("python3"),
        "py" => Some("python"),
        "sh" | "bash" => Some("bash"),
        "js" | "mjs" | "cjs" => Some("node"),
        _ => None,
    }
}

impl Toolbox for Skills {
    fn name(&self) -> String {
        SKILLS_SERVER.into()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        Box::pin(async { Ok(self.tools()) })
    }

    fn call<'a>(
        &'a self,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(async move { Ok(self.answer(call, context).await) })
    }
}
