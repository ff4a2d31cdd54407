//! Reads the files that lie in a skill's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::{files, limits};
use crate::{Error, Result};

/// The files below `folder` that are not hidden, but for those in the folders that `is_skipped` names.
fn visible_files(
    folder: &Path,
    is_skipped: impl Fn(&str, usize) -> bool,
) -> impl Iterator<Item = PathBuf> {
    let is_visible = move |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && !is_skipped(&name, entry.depth())
    };
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    entries
        .filter_entry(is_visible)
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.is_file())
}

fn is_inside(path: &Path, skill: &Path, warnings: &mut Vec<String>) -> bool {
    let is_inside = path.canonicalize().is_ok_and(|real| real.starts_with(skill));
    if !is_inside {
        warnings.push(format!(
            "{} links to a file outside the skill's folder, and was left out",
            path.display()
        ));
    }
    is_inside
}

pub(super) fn read_references(
    skill: &Path,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<String, String>> {
    let mut references = BTreeMap::new();
    let Some(folder) = files::find_any_case(skill, "references").filter(|folder| folder.is_dir())
    else {
        return Ok(references);
    };
    for (index, path) in visible_files(&folder, |_, _| false).enumerate() {
        if index == limits::SKILL_REFERENCES {
            return Err(Error::config(format!(
                "{} holds more than the limit of {index} files; remove some",
                folder.display()
            )));
        }
        if !is_inside(&path, skill, warnings) {
            continue;
        }
        match files::read_text(&path, limits::TEXT_FILE_BYTES) {
            Ok(content) => drop(references.insert(files::relative(&path, &folder), content)),
            Err(error) if is_document(&path) => return Err(error),
            Err(error) => warnings.push(format!("a reference was left out: {error}")),
        }
    }
    Ok(references)
}

/// The text files outside `references/`. None is an error, since a skill may share its folder with a whole project.
pub(super) fn read_others(skill: &Path, warnings: &mut Vec<String>) -> BTreeMap<String, String> {
    let is_skipped = |name: &str, depth| {
        limits::WORKSPACE_IGNORED.contains(&name)
            || (depth == 1 && ["references", "skill.md"].contains(&&*name.to_lowercase()))
    };
    let (mut others, mut bytes) = (BTreeMap::new(), 0);
    for (index, path) in visible_files(skill, is_skipped).enumerate() {
        if index == limits::SKILL_REFERENCES || bytes > limits::SKILL_FILES_BYTES {
            warnings.push(format!(
                "{} holds more than the limit of {} files or {} of text, so {} and those after it were left out",
                skill.display(),
                limits::SKILL_REFERENCES,
                limits::size(limits::SKILL_FILES_BYTES),
                files::relative(&path, skill)
            ));
            break;
        }
        if !is_inside(&path, skill, warnings) {
            continue;
        }
        match files::read_text(&path, limits::TEXT_FILE_BYTES) {
            Ok(content) if !is_binary(&path, &content) => {
                bytes += content.len();
                others.insert(files::relative(&path, skill), content);
            }
            Err(error) if is_document(&path) => {
                warnings.push(format!("a file was left out: {error}"))
            }
            _ => {}
        }
    }
    others
}

/// Its text files and the others, as far as they are not hidden and lie inside it.
#[cfg(feature = "gateway")]
pub(super) fn all(skill: &Path) -> Vec<PathBuf> {
    let real = skill.canonicalize().unwrap_or_default();
    let files = visible_files(skill, |name, _| limits::WORKSPACE_IGNORED.contains(&name));
    files
        .filter(|path| is_inside(path, &real, &mut Vec::new()))
        .take(2 * limits::SKILL_REFERENCES + 1)
        .collect()
}

fn is_document(path: &Path) -> bool {
    matches!(&*files::extension(path), "md" | "txt")
}

/// Some bytes read as text in one encoding or another.
fn is_binary(path: &Path, content: &str) -> bool {
    let is_unusual = |c: char| c.is_control() && !c.is_whitespace() && c != '\u{1b}';
    !is_document(path) && (files::extension(path) == "pdf" || content.contains(is_unusual))
}
