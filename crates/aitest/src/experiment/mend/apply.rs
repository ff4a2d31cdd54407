//! Writes proved wording into the project's source, where that is sure to be the right place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::wording::Edit;
use crate::support::text::regex;
use crate::support::{files, limits};
use crate::{Error, Result};

pub(super) struct Applied {
    /// Each edit's target, with its file or why it was left.
    pub(super) places: Vec<(String, Result<PathBuf, String>)>,
    /// `git apply -R` undoes the edits with it.
    pub(super) patch: String,
}

fn sources() -> Result<BTreeMap<PathBuf, String>> {
    let listed = std::process::Command::new("git")
        .args(["ls-files", "-z"])
        .output()
        .ok()
        .filter(|git| git.status.success());
    let listed = listed.ok_or_else(|| Error::config("git does not track this folder"))?.stdout;
    let is_other = regex!(
        r"(?i)(^|/)(cassettes|snapshots|docs?|\.aitest)/|\.(mdx?|rst|txt|adoc|html?|jsonl|snap|patch|lock)$"
    );
    let paths = String::from_utf8_lossy(&listed).into_owned();
    let paths = paths.split('\0').filter(|path| {
        (!is_other.is_match(path) || path.ends_with("SKILL.md")) && !Path::new(path).is_symlink()
    });
    // Not decoded, since every other byte has to stay as it is.
    let read = paths.filter_map(|path| {
        Some((
            PathBuf::from(path),
            String::from_utf8(
                files::read_bytes(Path::new(path), limits::WORKSPACE_FILE_BYTES).ok()?,
            )
            .ok()?,
        ))
    });
    let is_report = |path: &Path, content: &str| {
        files::extension(path) == "json" && regex!(r#""(format|schema)_version""#).is_match(content)
    };
    Ok(read.filter(|(path, content)| !is_report(path, content)).collect())
}

pub(super) fn apply(edits: &[Edit]) -> Result<Applied> {
    let before = sources()?;
    let mut after = before.clone();
    let mut place = |edit: &Edit| {
        let found = Vec::from_iter(
            before
                .iter()
                .flat_map(|(path, content)| content.matches(&edit.old).take(2).map(move |_| path)),
        );
        let path = match found[..] {
            _ if edit.old.is_empty() => return Err("it had no text to replace".to_owned()),
            [path] => path,
            [] => return Err("its old text is in no tracked source file".into()),
            _ => return Err("its old text occurs more than once".into()),
        };
        let content = after.entry(path.clone()).or_default();
        let (start, end) = content
            .split_once(&edit.old)
            .filter(|(_, end)| !end.contains(&edit.old))
            .ok_or("another edit has changed that place")?;
        let literal = as_literal(&edit.new, start, end, &files::extension(path))
            .ok_or_else(|| format!("it cannot be written safely in {}", path.display()))?;
        *content = [start, &literal, end].concat();
        Ok(path.clone())
    };
    let places = edits.iter().map(|edit| (edit.target.clone(), place(edit))).collect();
    let mut patch = String::new();
    for ((path, old), new) in before.iter().zip(after.values()).filter(|((_, old), new)| old != new)
    {
        // In place, which keeps its permissions.
        std::fs::write(path, new)
            .map_err(|error| Error::io(format_args!("write {}", path.display()), &error))?;
        let name = path.to_string_lossy();
        patch += &similar::TextDiff::from_lines(old, new)
            .unified_diff()
            .header(&format!("a/{name}"), &format!("b/{name}"))
            .to_string();
    }
    Ok(Applied { places, patch })
}

/// `new` as it has to stand between `start` and `end`, if those make the old text a whole literal of a known kind.
fn as_literal(new: &str, start: &str, end: &str, extension: &str) -> Option<String> {
    let is_plain = !new.contains(|c: char| {
        c.is_control()
            || matches!(
                c,
                '\\' | '"' | '\'' | '`' | '{' | '}' | '$' | '%' | '\u{2028}' | '\u{2029}'
            )
    });
    let (line, ends_line) = (
        start.rsplit('\n').next().unwrap_or_default(),
        end.trim_start_matches([' ', '\r']).starts_with('\n') || end.is_empty(),
    );
    if ends_line && extension == "rs" && line.trim() == "///" {
        return (!new.contains(char::is_control)).then(|| new.into());
    }
    if ends_line
        && ["md", "yaml", "yml"].contains(&extension)
        && regex!(r"^\s*[\w-]+: +$").is_match(line)
    {
        return Some(crate::support::json::write(&new));
    }
    let near = &start[start.floor_char_boundary(start.len().saturating_sub(200))..];
    let opening = regex!(r#"(?<prefix>[\w#@$]*)(?:(?<quote>"""|'{3})\s*|(?<single>["'`]))$"#)
        .captures(near)?;
    let quote = opening.name("quote").or(opening.name("single"))?.as_str();
    let closes = if quote.len() == 3 { end.trim_start() } else { end }.starts_with(quote);
    let escapes = ["py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "json", "rs", "go", "java", "cs"].contains(&extension)
        && opening["prefix"].is_empty()
        && quote != "`"
        && !new.contains(|c: char| (c.is_control() && c != '\n') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
        // It may be a format string.
        && !(matches!(extension, "rs" | "go" | "java" | "cs") && new.contains(['{', '}', '%']));
    let mark = &quote[..1];
    match () {
        () if !closes => None,
        () if is_plain => Some(new.into()),
        () => escapes.then(|| {
            new.replace('\\', r"\\").replace(mark, &format!(r"\{mark}")).replace('\n', r"\n")
        }),
    }
}
