//! Rewrites the placeholders of a host's file as the `${VAR}` that a server's settings take.

use std::collections::{BTreeMap, HashSet};

use regex::Captures;
use serde_json::Value;

use super::document::{Dialect, Document};
use crate::support::text::regex;
use crate::support::{files, json, limits, secret_names, secrets};

pub(super) struct Placeholders<'a> {
    document: &'a Document,
    inputs: &'a BTreeMap<String, String>,
    used_inputs: HashSet<String>,
    pub(super) filled: BTreeMap<String, String>,
}

/// As a text in which nothing expands.
pub(super) fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

impl<'a> Placeholders<'a> {
    pub(super) fn new(document: &'a Document, inputs: &'a BTreeMap<String, String>) -> Self {
        Self { document, inputs, used_inputs: HashSet::new(), filled: BTreeMap::new() }
    }

    pub(super) fn unused_inputs(&self) -> impl Iterator<Item = &String> {
        self.inputs.keys().filter(|name| !self.used_inputs.contains(*name))
    }

    pub(super) fn rewrite(&mut self, text: &str, warnings: &mut Vec<String>) -> String {
        let rewritten = self.replace(text, true, warnings);
        let filled = self.replace(text, false, &mut Vec::new());
        if filled != rewritten {
            self.filled.insert(rewritten.clone(), filled);
        }
        rewritten
    }

    /// With `yields`, a variable that is set when the server starts outranks a host's placeholder.
    fn replace(&mut self, text: &str, yields: bool, warnings: &mut Vec<String>) -> String {
        let placeholder = regex!(
            r"(?x) \$\$\{
            | \$\{(?:input:|user_config\.)(?<input>[^}]+)\} | \$\{\{\s*(?:secrets|inputs)\.(?<named_input>[^}\s]+)\s*\}\}
            | \$\{(?<braced>[^}]*)\} | \$(?<bare>[A-Za-z_]\w*) | \{env:(?<variable>\w+)\} | \{file:(?<file>[^}]+)\}"
        );
        let dialect = self.document.dialect;
        let replaced = placeholder.replace_all(text, |found: &Captures| {
            let part = |name| found.name(name).map(|part| part.as_str());
            let replacement = match (part("input").or(part("named_input")), part("braced")) {
                (Some(name), _) => Some(self.input(name, yields)),
                (_, Some(name)) => self.braced(name, yields, warnings),
                _ if dialect == Dialect::Gemini => part("bare").map(|name| format!("${{{name}}}")),
                _ if dialect == Dialect::Opencode => part("variable")
                    .map(|name| format!("${{{name}:-}}"))
                    .or_else(|| self.file(part("file")?, warnings)),
                _ => None,
            };
            replacement.unwrap_or_else(|| found[0].to_owned())
        });
        replaced.into_owned()
    }

    fn braced(&self, name: &str, yields: bool, warnings: &mut Vec<String>) -> Option<String> {
        if let Some(variable) =
            name.strip_prefix("localEnv:").or(name.strip_prefix("containerEnv:"))
        {
            return Some(format!("${{{}}}", variable.replacen(':', ":-", 1)));
        }
        if let Some(path) = name.strip_prefix("file:").filter(|path| !path.starts_with('-')) {
            return self.file(path, warnings);
        }
        let root = &self.document.root;
        let value = match name {
            "workspaceFolder"
            | "workspaceRoot"
            | "workspacePath"
            | "localWorkspaceFolder"
            | "containerWorkspaceFolder"
            | "extensionPath"
            | "__dirname"
            | "CLAUDE_PROJECT_DIR"
            | "CLAUDE_PLUGIN_ROOT"
            | "CURSOR_PLUGIN_ROOT"
            | "PLUGIN_ROOT" => root.clone(),
            "workspaceFolderBasename" => root.file_name()?.into(),
            "userHome" => dirs::home_dir()?,
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR_STR.into(),
            _ => {
                if regex!(r"^(command|config|workspaceFolder):\w").is_match(name) {
                    warnings.push(format!(
                        "only its editor can fill ${{{name}}}, which is passed on as it stands"
                    ));
                }
                return None;
            }
        };
        let value = value.to_string_lossy();
        Some(if yields && name != "/" && !value.contains('}') {
            format!("${{{name}:-{value}}}")
        } else {
            escaped(&value)
        })
    }

    fn input(&mut self, name: &str, yields: bool) -> String {
        self.used_inputs.insert(name.to_owned());
        let whole = &self.document.whole;
        let lists = ["/inputs", "/mcp/inputs", "/mcp.inputs", "/customizations/vscode/mcp/inputs"]
            .map(|place| whole.pointer(place));
        let listed =
            lists.into_iter().flatten().flat_map(json::items).find(|input| input["id"] == name);
        let declared = listed
            .or(whole["user_config"].get(name))
            .or(whole["userConfig"].get(name))
            .unwrap_or(&Value::Null);
        if let Some(value) = self.inputs.get(name) {
            if declared["password"] == true || declared["sensitive"] == true {
                secrets::register(name, value);
            }
            secret_names::register_if_named_so(name, value);
            return escaped(value);
        }
        match &declared["default"] {
            Value::Null | Value::Array(_) => format!("${{input:{name}}}"),
            default => {
                let default = json::plain(default);
                let own = regex!(r"\$\{([^}]*)\}").replace_all(&default, |found: &Captures| {
                    self.braced(&found[1], yields, &mut Vec::new())
                        .unwrap_or_else(|| found[0].to_owned())
                });
                own.into_owned()
            }
        }
    }

    /// A way to keep a token out of the file.
    fn file(&self, path: &str, warnings: &mut Vec<String>) -> Option<String> {
        let at_home = path.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
        let file = at_home.unwrap_or_else(|| self.document.folder.join(path));
        let content = files::read_text(&file, limits::TEXT_FILE_BYTES)
            .map_err(|error| warnings.push(error.to_string()))
            .ok()?;
        Some(escaped(content.trim()))
    }
}
