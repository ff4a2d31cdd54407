//! Reads YAML, with errors that name the file and the line.

pub(crate) mod repair;

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::support::text::regex;
use crate::{Error, Result};

/// Reads `text`, which starts after `lines_before` lines of the file at `path`.
pub(crate) fn read<T: DeserializeOwned>(text: &str, path: &Path, lines_before: u64) -> Result<T> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line().max(1)) + lines_before;
        let cause = error.without_snippet().to_string();
        // The place is given in our own form, and the parser's advice is for programmers.
        let place = regex!(r"(?:,? at)? line \d+,? column \d+:?");
        let advice =
            regex!(r", set DuplicateKeyPolicy.*acceptable|; use from_str_multiple\w* or \w+");
        let cause = advice.replace_all(&place.replace_all(&cause, ""), "").into_owned();
        let cause = match cause {
            cause if cause.contains("budget breached") => {
                "the file is past the limit of 64 levels or 250,000 values, with its aliases written out".into()
            }
            cause if cause.contains("recursive references") => "an alias stands within its own anchor".into(),
            cause => cause,
        };
        Error::config(format!(
            "{}:{line}: {}. Correct the YAML there.",
            path.display(),
            cause.trim()
        ))
    })
}

/// The YAML between the two `---` lines at the top, the number of lines before it, and the text after it.
pub(crate) fn front_matter(text: &str) -> Option<(&str, u64, &str)> {
    let found = regex!(r"(?ms)\A(\s*---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*$(.*)").captures(text)?;
    Some((found.get(2)?.as_str(), found[1].matches('\n').count() as u64, found.get(3)?.as_str()))
}
