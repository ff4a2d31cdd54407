//! Where the files of a test and of a suite are kept.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::support::{files, json, secrets};

pub(crate) const STATE_FOLDER: &str = ".aitest";

/// A test's file. The first release left secrets in the name, and such a file is still found.
pub(crate) fn file_in(folder: &Path, test: &str, extension: &str) -> PathBuf {
    let (name, unscrubbed) = (file_name(test, extension), name_from(test, test, extension));
    let is_older = name != unscrubbed && folder.join(&unscrubbed).exists();
    folder.join(if is_older { unscrubbed } else { name })
}

/// A name that is legal, short and unique on every file system, whatever a test's parameters hold.
pub(crate) fn file_name(test: &str, extension: &str) -> String {
    name_from(&secrets::scrub(test), test, extension)
}

fn name_from(shown: &str, test: &str, extension: &str) -> String {
    let mut slug = String::new();
    for character in shown.chars() {
        if character.is_ascii_alphanumeric() || character == '_' {
            slug.push(character);
        } else if !slug.ends_with('-') {
            slug.push('-');
        }
    }
    let slug = &slug[..slug.len().min(80)];
    format!("{}-{}.{extension}", slug.trim_matches('-'), &json::digest(test)[..8])
}

/// `tests/test_bank.py` keeps its files in `tests/<kind>/test_bank/`.
pub(crate) fn beside(test_file: &Path, kind: &str) -> PathBuf {
    test_file.with_file_name(kind).join(test_file.file_stem().unwrap_or_default())
}

pub(crate) fn cassette_folder(test_file: &Path, root: &Path, cassettes: Option<&Path>) -> PathBuf {
    let Some(cassettes) = cassettes else { return beside(test_file, "cassettes") };
    let below_root = test_file
        .strip_prefix(root)
        .unwrap_or(Path::new(test_file.file_name().unwrap_or_default()));
    cassettes.join(below_root.with_extension(""))
}

/// `.aitest/` in the project, which keeps itself out of git.
pub(crate) fn state_folder(root: &Path) -> Result<PathBuf> {
    let folder = root.join(STATE_FOLDER);
    let ignore = folder.join(".gitignore");
    if !ignore.exists() {
        files::write_atomic(&ignore, "*\n")?;
    }
    Ok(folder)
}
