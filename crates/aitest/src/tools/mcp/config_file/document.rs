//! Parses a host's configuration file, and finds its servers.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use crate::support::json::{self, Object};
use crate::support::text::regex;
use crate::support::{big_integers, files, limits, yaml};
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

/// Where servers stand, as JSON pointers.
const PLACES: [(&str, Dialect); 10] = [
    ("/mcpServers", Dialect::Common),
    ("/servers", Dialect::Common),
    ("/mcp_servers", Dialect::Codex),
    ("/mcp/servers", Dialect::Other),
    ("/mcp.servers", Dialect::Other),
    ("/mcp", Dialect::Opencode),
    ("/context_servers", Dialect::Other),
    ("/amp.mcpServers", Dialect::Other),
    ("/customizations/vscode/mcp/servers", Dialect::Other),
    ("/extensions", Dialect::Other),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// The form that most hosts share.
    Common,
    Codex,
    Gemini,
    Opencode,
    Other,
}

pub(super) struct Document {
    pub(super) whole: Value,
    pub(super) entries: Object,
    pub(super) dialect: Dialect,
    /// The one that holds the file.
    pub(super) folder: PathBuf,
    /// That of the project or plugin, in which a host may have a folder of its own.
    pub(super) root: PathBuf,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let whole = parse(path)?;
        let file = std::path::absolute(path)?;
        let folder = file.parent().unwrap_or(&file);
        let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        let hosts_own = regex!(
            r"^\.(vscode|cursor|claude|codex|gemini|opencode|devcontainer|roo|kiro|zed|continue|amazonq|amp|windsurf|github|[a-z]+-plugin)$"
        );
        let is_hosts_own = |folder: &&Path| {
            hosts_own.is_match(&folder.file_name().unwrap_or_default().to_string_lossy())
        };
        let root = folder
            .ancestors()
            .take(2)
            .find(is_hosts_own)
            .and_then(Path::parent)
            .unwrap_or(&folder)
            .to_owned();
        // A plugin's manifest may name the file that has its servers.
        let linked =
            whole["mcpServers"].as_str().map(|other| parse(&root.join(other))).transpose()?;
        let (entries, dialect) =
            find(linked.as_ref().unwrap_or(&whole), &root).ok_or_else(|| {
                let problem = match whole.is_null() {
                    true => "it holds no JSON; put the servers in an \"mcpServers\" object",
                    false => "it has no \"mcpServers\" object; put the servers in one, by name",
                };
                Error::config(format!("{}: {problem}", path.display()))
            })?;
        let dialect = match file.file_stem().and_then(|stem| stem.to_str()) {
            Some("opencode") => Dialect::Opencode,
            stem if stem == Some("gemini-extension") || folder.ends_with(".gemini") => {
                Dialect::Gemini
            }
            _ => dialect,
        };
        Ok(Self { whole, entries, dialect, folder, root })
    }
}

fn parse(path: &Path) -> Result<Value> {
    let text = files::read_text(path, limits::TEXT_FILE_BYTES)?;
    let invalid = |format: &str, error: String| {
        Error::config(format!("{}: this is not valid {format}: {error}", path.display()))
    };
    match &*files::extension(path) {
        "toml" => toml::from_str(&text).map_err(|error| {
            // The parser's own message quotes the line, which may hold a token.
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(0, |before| before.matches('\n').count());
            invalid("TOML", format!("{} on line {}", error.message(), line + 1))
        }),
        "yaml" | "yml" => yaml::read(&text, path, 0),
        _ => jsonc_parser::parse_to_serde_value(&big_integers::mark(&text), &AS_EDITORS_ALLOW)
            .map_err(|error| invalid("JSON", error.to_string())),
    }
}

fn find(whole: &Value, root: &Path) -> Option<(Object, Dialect)> {
    let named = |entry: &Value| Some((entry["name"].as_str()?.to_owned(), entry.clone()));
    let at_place = PLACES.iter().find_map(|(place, dialect)| match whole.pointer(place)? {
        Value::Object(entries) => Some((entries.clone(), *dialect)),
        Value::Array(list) if !list.is_empty() => {
            Some((list.iter().map(named).collect::<Option<_>>()?, Dialect::Other))
        }
        _ => None,
    });
    let of_bundle = || {
        let entry = whole.pointer("/server/mcp_config")?.clone();
        Some(Object::from_iter([(whole["name"].as_str()?.to_owned(), entry)]))
    };
    // Claude Code keeps the servers of every project in one file.
    let of_project = || {
        let here = std::env::current_dir().ok()?;
        let mut folders = here.ancestors().chain([root]).filter_map(Path::to_str);
        folders.find_map(|folder| whole["projects"][folder]["mcpServers"].as_object().cloned())
    };
    let at_top = || {
        let is_server = |entry: &Value| {
            ["command", "url", "serverUrl", "httpUrl"].iter().any(|key| !entry[key].is_null())
        };
        let mut entries = json::into_object(whole.clone());
        entries.retain(|_, entry| is_server(entry));
        Some(entries).filter(|entries| !entries.is_empty())
    };
    at_place.or_else(|| Some((of_bundle().or_else(of_project).or_else(at_top)?, Dialect::Other)))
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
