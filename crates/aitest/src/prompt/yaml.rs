//! YAML as people write it.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::support::text::regex;
use crate::{Error, Result};

/// Reads `text`, which starts after `lines_before` lines of the file at `path`.
pub(super) fn read<T: DeserializeOwned>(text: &str, path: &Path, lines_before: u64) -> Result<T> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line().max(1)) + lines_before;
        let cause = error.without_snippet().to_string();
        let cause = regex!(r"(?:,? at)? line \d+,? column \d+:?").replace_all(&cause, "");
        Error::config(format!(
            "{}:{line}: {}. Correct the YAML there.",
            path.display(),
            cause.trim()
        ))
    })
}

/// Writes each of the `known` top-level keys in lower case, with `_` and `-` as the format has them.
pub(super) fn fold_keys(text: &str, known: &[&str]) -> String {
    let folded = regex!(r"(?m)^([A-Za-z][\w -]*):").replace_all(text, |found: &regex::Captures| {
        let spelled = found[1].trim().to_lowercase().replace(['-', ' '], "_");
        known
            .iter()
            .find(|key| **key == spelled)
            .map_or_else(|| found[0].to_owned(), |key| format!("{key}:"))
    });
    folded.into_owned()
}

/// The YAML between the two `---` lines at the top, the number of lines before it, and the text after it.
pub(super) fn front_matter(text: &str) -> Option<(&str, u64, &str)> {
    let found = regex!(r"(?ms)\A(\s*---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*$(.*)").captures(text)?;
    Some((found.get(2)?.as_str(), found[1].matches('\n').count() as u64, found.get(3)?.as_str()))
}

/// Quotes the one-line values that YAML would refuse or cut short, and gives a warning for each.
pub(super) fn quote_plain_values(
    text: &str,
    path: &Path,
    lines_before: u64,
) -> (String, Vec<String>) {
    let mut warnings = Vec::new();
    let lines: Vec<&str> = text.lines().collect();
    let mended = lines.iter().enumerate().map(|(index, line)| {
        let Some(found) = regex!(r#"^(description|compatibility):[ \t]+([^'"|>\s#].*?)\s*$"#).captures(line) else {
            return (*line).to_owned();
        };
        let continues = lines.get(index + 1).is_some_and(|next| next.starts_with([' ', '\t']) && !next.trim().is_empty());
        let Some(trap) = regex!(r":( |$)| #|^[\[{*&!%@`]").find(&found[2]).filter(|_| !continues) else {
            return (*line).to_owned();
        };
        warnings.push(format!(
            "{}:{}: the {} holds an unquoted {:?}, which other readers of YAML refuse or cut at. It was read whole; put it in quotes.",
            path.display(),
            lines_before + index as u64 + 1,
            &found[1],
            trap.as_str()
        ));
        format!("{}: '{}'", &found[1], found[2].replace('\'', "''"))
    });
    (mended.collect::<Vec<_>>().join("\n") + "\n", warnings)
}
