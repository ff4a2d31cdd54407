//! The two tools through which a model reads a skill's references.

use std::collections::BTreeMap;

use serde_json::json;

use super::{CallContext, Toolbox};
use crate::record::{Call, ToolInfo, ToolOutput};
use crate::support::{files, text};
use crate::{BoxFuture, Result};

const LIST: &str = "list_skill_references";
const READ: &str = "read_skill_reference";

/// The files by name. They were read when the skill was loaded, so no path of the model's reaches the disk.
pub(crate) struct References(pub(crate) BTreeMap<String, String>);

impl Toolbox for References {
    fn name(&self) -> String {
        "skill".into()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        let filename =
            json!({"type": "string", "description": "A name from list_skill_references"});
        let tools = [
            ToolInfo::new(
                LIST,
                "List the skill's reference documents.",
                json!({"type": "object", "properties": {}}),
            ),
            ToolInfo::new(
                READ,
                "Read one of the skill's reference documents.",
                json!({"type": "object", "properties": {"filename": filename}, "required": ["filename"]}),
            ),
        ];
        Box::pin(async {
            Ok(tools.map(|tool| ToolInfo { read_only: true, built_in: true, ..tool }).into())
        })
    }

    fn call<'a>(&'a self, call: &'a Call, _: CallContext<'a>) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(async {
            if call.name == LIST {
                return Ok(ToolOutput::json(json!(self.0.keys().collect::<Vec<_>>())));
            }
            let asked =
                call.arguments.get("filename").and_then(|name| name.as_str()).unwrap_or_default();
            let name = files::confined(asked).unwrap_or_default();
            // SKILL.md links to its references with the folder's name in front.
            let found = self.0.get(&name).or_else(|| self.0.get(name.strip_prefix("references/")?));
            Ok(match found {
                Some(content) => ToolOutput::text(content),
                None => ToolOutput::error(format!(
                    "the reference {asked:?} was not found. The references are: {}",
                    text::list(self.0.keys())
                )),
            })
        })
    }
}
