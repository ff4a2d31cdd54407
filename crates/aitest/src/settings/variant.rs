//! A change to what a model is shown, and to nothing else.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::{ToolInfo, VariantInfo};
use crate::support::{files, is_default, json, json_schema, limits};
use crate::{Error, Result};

const FORMAT: u64 = 1;

/// Other words for an agent's tools, instructions and skills. Checks, faults and policies keep the real names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variant {
    #[serde(skip)]
    name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tools: BTreeMap<String, ToolEdit>,
    /// By the server's name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) instructions: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) skills: BTreeMap<String, Described>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolEdit {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// By their path, such as `filter.status`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parameters: BTreeMap<String, Described>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Described {
    pub(crate) description: String,
}

impl Variant {
    /// Reads a variant's file. Reports call it by the file's name.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let content = json::parse(&files::read_text(path, limits::TEXT_FILE_BYTES)?)
            .map_err(|error| error.to_string());
        let variant = content.and_then(Self::read).map_err(|problem| {
            Error::config(format!("the variant {} cannot be read: {problem}", path.display()))
        })?;
        Ok(Self { name: path.file_stem().map(|stem| stem.to_string_lossy().into()), ..variant })
    }

    /// A variant from an object with `tools`, `instructions` and `skills`, as its file would have.
    pub fn from_json(content: Value) -> Result<Self> {
        Self::read(content)
            .map_err(|problem| Error::config(format!("the variant cannot be read: {problem}")))
    }

    fn read(content: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = content else {
            return Err("it must be an object with tools, instructions or skills".into());
        };
        if let Some(version) =
            fields.shift_remove("format_version").filter(|version| *version != FORMAT)
        {
            return Err(format!(
                "its format_version is {version}, and this release reads {FORMAT}; upgrade aitest"
            ));
        }
        let variant: Self = json::read(fields.into())?;
        match variant
            .tools
            .iter()
            .find(|(_, edit)| edit.name.as_ref().is_some_and(|name| name.trim().is_empty()))
        {
            Some((tool, _)) => Err(format!("tools.{tool}.name is empty")),
            None => Ok(variant),
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn to_file(&self) -> String {
        json::write_pretty(&json::with(
            &serde_json::json!({"format_version": FORMAT}),
            json::value(self),
        )) + "\n"
    }

    pub(crate) fn digest(&self) -> String {
        json::digest(json::write(self))
    }

    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("variant {}", &self.digest()[..4]))
    }

    pub(crate) fn info(&self) -> VariantInfo {
        VariantInfo { name: self.label(), edits: json::value(self), unmatched: Vec::new() }
    }

    /// Where both have an entry, that of `top` holds.
    pub(crate) fn under(&self, top: &Self) -> Self {
        let mut both = json::value(self);
        json::merge(&mut both, &json::into_object(json::value(top)));
        let name = (!is_default(self) || top.name.is_some()).then(|| {
            Vec::from_iter([self, top].into_iter().filter(|one| !is_default(*one)).map(Self::label))
                .join(" + ")
        });
        Self { name, ..json::read(both).unwrap_or_default() }
    }

    pub(crate) fn apply(&self, tool: &mut ToolInfo) {
        let Some(edit) = self.tools.get(&tool.name).or(self.tools.get(tool.own_name())) else {
            return;
        };
        edit.description.iter().for_each(|description| tool.description.clone_from(description));
        tool.shown_name = edit.name.clone().filter(|name| *name != tool.name);
        for (path, Described { description }) in &edit.parameters {
            let pointer = json_schema::parameter(&tool.input_schema, path);
            if let Some(Value::Object(schema)) =
                pointer.and_then(|pointer| tool.input_schema.pointer_mut(&pointer))
            {
                schema.insert("description".into(), description.as_str().into());
            }
        }
    }

    /// Its entries that name none of these, each as its path in the file.
    pub(crate) fn unmatched(
        &self,
        tools: &[&ToolInfo],
        servers: &[&str],
        skills: &[&str],
    ) -> Vec<String> {
        let mut entries = Vec::new();
        for (name, edit) in &self.tools {
            let named = || tools.iter().filter(|tool| tool.answers_to(name));
            entries.extend(named().next().is_none().then(|| format!("tools.{name}")));
            let unknown = edit.parameters.keys().filter(|path| {
                named().all(|tool| json_schema::parameter(&tool.input_schema, path).is_none())
            });
            entries.extend(unknown.map(|path| format!("tools.{name}.parameters.{path}")));
        }
        entries.extend(
            self.instructions
                .keys()
                .filter(|name| !servers.contains(&name.as_str()))
                .map(|name| format!("instructions.{name}")),
        );
        entries.extend(
            self.skills
                .keys()
                .filter(|name| !skills.contains(&name.as_str()))
                .map(|name| format!("skills.{name}")),
        );
        entries
    }
}
