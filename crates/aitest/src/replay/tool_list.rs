//! A list of tools, which the cassettes of a folder share.
//!
//! Its file is named by the hash of its content, so two writers of one file write the same bytes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::{HostInfo, ToolInfo, store};
use crate::support::{files, is_default, json, limits, text};

const FORMAT: u32 = 1;
pub(super) const FOLDER: &str = "tools";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ToolList {
    /// As the model is shown them, by the server's name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) instructions: BTreeMap<String, String>,
    /// The own instructions of each server that replay does not contact, unless the model is shown just those.
    /// One that has no tools is here too, so that the list knows of it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) withheld_instructions: BTreeMap<String, String>,
    /// The roots and capabilities that each such server was given, on which its results may depend.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) given: BTreeMap<String, Vec<String>>,
    /// The description of each skill that loads on demand.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) skills: BTreeMap<String, String>,
    /// The edits that the rest has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<Box<Value>>,
    /// In place of all else: the host whose own words and tools a conversation began with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<HostInfo>,
    pub(crate) tools: Vec<ToolInfo>,
}

/// Some SDKs keep `required` in a set, whose order changes from process to process.
pub(super) fn with_sorted_required(schema: &Value) -> Value {
    fn sort(schema: &mut Value) {
        if let Some(Value::Array(names)) = schema.get_mut("required") {
            names.sort_by_cached_key(Value::to_string);
        }
        match schema {
            Value::Array(items) => items.iter_mut().for_each(sort),
            Value::Object(fields) => fields.values_mut().for_each(sort),
            _ => {}
        }
    }
    let mut schema = schema.clone();
    sort(&mut schema);
    schema
}

pub(super) fn path(cassette_folder: &Path, name: &str) -> PathBuf {
    cassette_folder.join(FOLDER).join(format!("{}.json", text::identifier(name)))
}

/// The names of the lists that a cassette's text refers to.
pub(super) fn named_in(cassette: &str) -> impl Iterator<Item = &str> {
    let references = text::regex!(r#""tool_list"\s*:\s*"([0-9a-f]+)""#).captures_iter(cassette);
    references.filter_map(|found| Some(found.get(1)?.as_str()))
}

impl ToolList {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn has_server(&self, name: &str) -> bool {
        self.withheld_instructions.contains_key(name)
            || self.tools.iter().any(|tool| tool.server_name == name)
    }

    pub(super) fn find(&self, name: &str) -> Option<&ToolInfo> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// Takes out what differs between two starts of a server, except in the tools that a replay will serve.
    pub(super) fn normalise(&mut self, is_served: impl Fn(&str) -> bool) {
        for tool in self.tools.iter_mut().filter(|tool| !is_served(&tool.server_name)) {
            for schema in [&mut tool.input_schema, &mut tool.output_schema] {
                *schema = with_sorted_required(schema);
                schema.sort_all_objects();
            }
        }
    }

    pub(super) fn read(cassette_folder: &Path, name: &str) -> Result<Self, String> {
        let path = path(cassette_folder, name);
        let shown = files::relative(&path, cassette_folder);
        match files::read_text(&path, limits::STORED_FILE_BYTES) {
            Ok(text) => store::read_text(&text, FORMAT)
                .map_err(|problem| format!("in its list of tools, {shown}, {problem}")),
            Err(_) if !path.exists() => Err(format!(
                "its list of tools, {shown}, is missing. It was not committed, or a merge brought in changed tools"
            )),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Its name and its text. Each tool takes one line, so that a change to one is one line of a diff.
    pub(super) fn to_file(&self) -> (String, String) {
        let stored = store::write(self, FORMAT);
        let field = |(key, value): (&String, &Value)| match value {
            Value::Array(tools) => {
                let lines: Vec<String> =
                    tools.iter().map(|tool| format!("    {}", json::write(tool))).collect();
                format!("  \"{key}\": [\n{}\n  ]", lines.join(",\n"))
            }
            _ => format!("  \"{key}\": {}", json::write(value)),
        };
        let fields: Vec<String> = stored.as_object().into_iter().flatten().map(field).collect();
        let text = format!("{{\n{}\n}}\n", fields.join(",\n"));
        (json::digest(&text), text)
    }
}
