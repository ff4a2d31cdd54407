//! Reads one server of a host's file, in whatever words that host has for its settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Dialect, Document};
use super::placeholders::{Placeholders, escaped};
use crate::support::json::{self, Object};
use crate::support::{files, limits, next_identity, text, words};
use crate::tools::mcp::config::{McpServer, Transport};
use crate::tools::mcp::wait::Wait;

/// Hosts' other words for our keys.
const SYNONYMS: [(&str, &[&str]); 7] = [
    ("command", &["cmd"]),
    ("env", &["environment", "envs"]),
    ("cwd", &["working_directory", "workingDirectory"]),
    ("type", &["transport", "transportType"]),
    ("url", &["serverUrl", "httpUrl", "uri"]),
    ("headers", &["http_headers"]),
    ("startup_timeout_ms", &["connectionTimeout"]),
];
/// These only label a server, or say what the host asks its user. Every variable reaches a server anyway.
const OF_NO_EFFECT: [&str; 28] = [
    "name",
    "id",
    "title",
    "display_name",
    "description",
    "note",
    "notes",
    "comment",
    "icon",
    "icons",
    "version",
    "gallery",
    "source",
    "bundled",
    "required",
    "trust",
    "autoApprove",
    "alwaysAllow",
    "default_tools_approval_mode",
    "tools",
    "dev",
    "watchPaths",
    "timeout",
    "tool_timeout_sec",
    "env_vars",
    "env_keys",
    "alwaysLoad",
    "supports_parallel_tool_calls",
];
const TOOL_FILTERS: [&str; 7] = [
    "includeTools",
    "excludeTools",
    "disabledTools",
    "disabled_tools",
    "enabled_tools",
    "available_tools",
    "tools",
];

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with a command or a url")]
struct Entry {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    #[serde(rename = "envFile")]
    env_file: Option<String>,
    cwd: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    /// The variable that holds each header's value.
    env_http_headers: BTreeMap<String, String>,
    bearer_token_env_var: Option<String>,
    startup_timeout_sec: Option<f64>,
    startup_timeout_ms: Option<f64>,
    disabled: bool,
    enabled: Option<bool>,
    #[serde(flatten)]
    others: Object,
}

pub(super) struct EntryReader<'a, 'd> {
    document: &'d Document,
    placeholders: &'a mut Placeholders<'d>,
    pub(super) warnings: Vec<String>,
}

impl<'a, 'd> EntryReader<'a, 'd> {
    pub(super) fn new(document: &'d Document, placeholders: &'a mut Placeholders<'d>) -> Self {
        Self { document, placeholders, warnings: Vec::new() }
    }

    /// `None` if it is disabled.
    pub(super) fn read(
        &mut self,
        name: &str,
        written: &Value,
    ) -> Result<Option<McpServer>, String> {
        let is_split = written["command"].is_array();
        let mut entry: Entry = json::read(in_our_words(written, self.document.dialect))?;
        if entry.disabled || entry.enabled == Some(false) {
            return Ok(None);
        }
        let allowed_tools = match self.document.dialect {
            Dialect::Codex => entry.others.remove("enabled_tools").map(json::read).transpose()?,
            _ => None,
        };
        self.warn_of(&entry.others);
        let seconds = entry.startup_timeout_sec.or(entry.startup_timeout_ms.map(|ms| ms / 1000.0));
        let timeout = seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .filter(|limit| !limit.is_zero());
        let mut env = self.texts(&entry.env);
        env.extend(
            entry
                .env_file
                .iter()
                .flat_map(|file| self.env_file(file))
                .filter(|(name, _)| !entry.env.contains_key(name)),
        );
        Ok(Some(McpServer {
            identity: next_identity(),
            name: Some(name.to_owned()),
            transport: transport(entry.kind.as_deref())?,
            command: self.command(&entry, is_split)?,
            env,
            cwd: entry.cwd.as_deref().map(|cwd| self.folder(cwd).into()),
            url: entry.url.as_deref().map(|url| self.text(url)),
            headers: self.headers(&entry),
            wait: timeout.map(|limit| Wait::ready().timeout(limit)),
            allowed_tools,
            ..McpServer::default()
        }))
    }

    fn text(&mut self, written: &str) -> String {
        self.placeholders.rewrite(written, &mut self.warnings)
    }

    fn texts(&mut self, values: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
        // Editors read `null` as "not set".
        let set = values.iter().filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| (key.clone(), self.text(&json::plain(value)))).collect()
    }

    fn command(&mut self, entry: &Entry, is_split: bool) -> Result<Vec<String>, String> {
        if !entry.args.is_empty()
            && entry.command.as_ref().is_none_or(|command| command.trim().is_empty())
        {
            return Err("it has args, and needs a command".into());
        }
        if let Some(index) = entry.args.iter().position(Value::is_null) {
            return Err(format!("args[{index}] is null; give text, or leave it out"));
        }
        let start = match &entry.command {
            // Some hosts take a whole command line here; others take a path, which may hold spaces.
            Some(line) if !is_split && entry.args.is_empty() && !Path::new(line).exists() => {
                words::split(line)?
            }
            program => Vec::from_iter(program.clone()),
        };
        Ok(start
            .into_iter()
            .chain(entry.args.iter().map(json::plain))
            .map(|word| self.text(&word))
            .collect())
    }

    fn headers(&mut self, entry: &Entry) -> BTreeMap<String, String> {
        let mut headers = self.texts(&entry.headers);
        headers.extend(
            entry
                .env_http_headers
                .iter()
                .map(|(header, variable)| (header.clone(), format!("${{{variable}:-}}"))),
        );
        headers.extend(
            entry
                .bearer_token_env_var
                .iter()
                .map(|variable| ("Authorization".into(), format!("Bearer ${{{variable}}}"))),
        );
        headers
    }

    /// Hosts run in their project. The common form has always been read from the working directory first.
    fn folder(&mut self, written: &str) -> String {
        let (text, in_project) = (self.text(written), self.document.root.join(written));
        let is_here = matches!(self.document.dialect, Dialect::Common | Dialect::Gemini)
            && Path::new(written).is_dir();
        if text != written || is_here || !in_project.is_dir() {
            return text;
        }
        escaped(&in_project.to_string_lossy())
    }

    fn env_file(&mut self, written: &str) -> Vec<(String, String)> {
        let mut read = || {
            let path = crate::support::expansion::expand(&self.text(written), "its envFile")
                .map_err(|error| error.to_string())?;
            let text = files::read_text(&self.document.root.join(&path), limits::TEXT_FILE_BYTES)
                .map_err(|error| error.to_string())?;
            // The parser's own message quotes the line, which may hold a token.
            let variables: Result<Vec<_>, _> = dotenvy::from_read_iter(text.as_bytes()).collect();
            variables.map_err(|_| {
                format!(
                    "{path} has a line that is not NAME=value; put a value with spaces in quotes"
                )
            })
        };
        let variables = read()
            .map_err(|problem| self.warnings.push(format!("its envFile was not read: {problem}")));
        variables.into_iter().flatten().map(|(name, value)| (name, escaped(&value))).collect()
    }

    fn warn_of(&mut self, others: &Object) {
        let is_unset = |value: &Value| {
            [json!(false), json!(""), json!([]), json!({}), json!(["*"])].contains(value)
        };
        for (key, value) in others
            .iter()
            .filter(|(key, value)| !key.starts_with(['_', '$', '/']) && !is_unset(value))
        {
            let advice = match &**key {
                key if TOOL_FILTERS.contains(&key) && value.is_array() => {
                    " To leave tools out, set the server's allowed_tools.".into()
                }
                key if OF_NO_EFFECT.contains(&key) => continue,
                "oauth" | "auth" | "scopes" => {
                    " To log in, set the server's auth, or run `aitest login`.".into()
                }
                key => text::did_you_mean(
                    key,
                    ["command", "args", "env", "envFile", "cwd", "url", "headers", "disabled"],
                ),
            };
            self.warnings.push(format!("the key {key:?} is ignored, so the server may differ from what its host gets.{advice}"));
        }
    }
}

fn in_our_words(written: &Value, dialect: Dialect) -> Value {
    let mut entry = json::compact(written.clone());
    let Some(fields) = entry.as_object_mut() else { return entry };
    // Some hosts have settings a level down.
    for outer in ["config", "command", "transport", "requestOptions"] {
        if fields.get(outer).is_some_and(Value::is_object) {
            let mut inner =
                json::into_object(json::compact(fields.remove(outer).unwrap_or_default()));
            fields.extend(inner.remove("path").map(|path| ("command".to_owned(), path)));
            fields.extend(inner);
        }
    }
    if let Some(timeout) = fields.remove("timeout").filter(|_| dialect == Dialect::Opencode) {
        fields.insert(
            "startup_timeout_ms".into(),
            if timeout.is_object() { timeout["startup"].clone() } else { timeout },
        );
    }
    for (ours, theirs) in SYNONYMS {
        for value in Vec::from_iter(theirs.iter().filter_map(|key| fields.remove(*key))) {
            fields.entry(ours).or_insert(value);
        }
    }
    if let Some([program, args @ ..]) =
        fields.get("command").and_then(Value::as_array).cloned().as_deref()
    {
        let args = [args, fields.get("args").map(json::items).unwrap_or_default()].concat();
        fields.extend([("command".to_owned(), program.clone()), ("args".to_owned(), args.into())]);
    }
    entry
}

fn transport(kind: Option<&str>) -> Result<Option<Transport>, String> {
    match kind.map(|kind| kind.to_lowercase().replace(['-', '_'], "")).as_deref() {
        None | Some("remote") => Ok(None),
        Some("stdio" | "local") => Ok(Some(Transport::Stdio)),
        Some("sse") => Ok(Some(Transport::Sse)),
        Some("http" | "streamablehttp") => Ok(Some(Transport::StreamableHttp)),
        Some(other) => Err(format!("the type {other:?} is unknown; use stdio, http or sse")),
    }
}
