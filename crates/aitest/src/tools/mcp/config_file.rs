//! The `mcpServers` files that MCP hosts keep.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde::Deserialize;
use serde_json::Value;

use super::config::{McpServer, Transport};
use crate::support::big_integers;
use crate::support::words;
use crate::support::{files, json, limits, next_identity};
use crate::{Error, Result};

/// Allows comments and trailing commas, but no leniency that would hide a typo.
const AS_EDITORS_ALLOW: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_non_finite_numbers: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
};

/// Hosts add keys of their own, which are ignored.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with a command or a url")]
struct Entry {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    transport: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    disabled: bool,
}

impl McpServer {
    /// The servers of a JSON file with an `mcpServers` object, by name. Disabled ones are left out.
    pub fn from_config(path: impl AsRef<Path>) -> Result<BTreeMap<String, Self>> {
        let path = path.as_ref();
        let wrong = |problem: String| Error::config(format!("{}: {problem}", path.display()));
        let text = files::read_text(path, limits::TEXT_FILE_BYTES)?;
        let file: Value =
            jsonc_parser::parse_to_serde_value(&big_integers::mark(&text), &AS_EDITORS_ALLOW)
                .map_err(|error| wrong(format!("this is not valid JSON: {error}")))?;
        if file.is_null() {
            return Err(wrong(
                "it holds no JSON; put the servers in an \"mcpServers\" object".into(),
            ));
        }
        let entries = ["mcpServers", "servers"].iter().find_map(|key| file[key].as_object());
        let entries = entries.ok_or_else(|| {
            wrong("it has no \"mcpServers\" object; put the servers in one, by name".into())
        })?;
        let mut servers = BTreeMap::new();
        for (name, entry) in entries {
            let in_entry = |problem: String| wrong(format!("the server {name:?}: {problem}"));
            let entry: Entry = json::read(json::compact(entry.clone())).map_err(in_entry)?;
            if !entry.disabled {
                let server = entry.into_server(name).map_err(in_entry)?;
                server.check().map_err(|error| wrong(error.to_string()))?;
                servers.insert(name.clone(), server);
            }
        }
        Ok(servers)
    }
}

impl Entry {
    fn into_server(self, name: &str) -> Result<McpServer, String> {
        if !self.args.is_empty()
            && self.command.as_ref().is_none_or(|command| command.trim().is_empty())
        {
            return Err("it has args, and needs a command".into());
        }
        if let Some(index) = self.args.iter().position(Value::is_null) {
            return Err(format!("args[{index}] is null; give text, or leave it out"));
        }
        let kind =
            self.kind.or(self.transport).map(|kind| kind.to_lowercase().replace(['-', '_'], ""));
        let transport = match (kind.as_deref(), &self.url) {
            (Some("stdio"), _) | (None, None) => Transport::Stdio,
            (None, Some(url)) if McpServer::looks_like_sse(url) => Transport::Sse,
            (Some("sse"), _) => Transport::Sse,
            (Some("http" | "streamablehttp") | None, _) => Transport::StreamableHttp,
            (Some(other), _) => {
                return Err(format!("the type {other:?} is unknown; use stdio, http or sse"));
            }
        };
        let mut command = match self.command {
            // Some hosts take a whole command line here; others take a path, which may hold spaces.
            Some(line) if self.args.is_empty() && !Path::new(&line).exists() => {
                words::split(&line)?
            }
            program => Vec::from_iter(program),
        };
        command.extend(self.args.iter().map(json::plain));
        let as_text = |values: BTreeMap<String, Value>| {
            // Editors read `null` as "not set".
            let set = values.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, json::plain(&value))).collect()
        };
        Ok(McpServer {
            identity: next_identity(),
            name: Some(name.to_owned()),
            command,
            env: as_text(self.env),
            cwd: self.cwd.map(Into::into),
            transport,
            url: self.url,
            headers: as_text(self.headers),
            ..McpServer::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::arbitrary::{any_json, for_all};

    #[test]
    fn comments_and_trailing_commas_do_not_change_the_value() {
        for_all(256, (any_json(), r#"[a "/,\]}]{0,5}"#), |(value, remark)| {
            let pretty = format!("{value:#}");
            let lines: Vec<&str> = pretty.lines().collect();
            let mut edited = String::new();
            for (index, line) in lines.iter().enumerate() {
                let next = lines.get(index + 1).map_or("", |next| next.trim_start());
                let comma = if next.starts_with([']', '}']) { "," } else { "" };
                edited += &format!("/*{remark}\n*/{line}{comma} //{remark}\n");
            }
            let read: Value =
                jsonc_parser::parse_to_serde_value(&edited, &AS_EDITORS_ALLOW).unwrap();
            assert_eq!(read, value);
        });
    }
}
