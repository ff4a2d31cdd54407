//! The files that a run starts with and leaves behind.

use std::collections::BTreeSet;
use std::path::Path;

use crate::record::Files;
use crate::support::{files, limits};
use crate::{Error, Result};

pub(super) fn seed(workspace: &Path, given: &[(String, Vec<u8>)]) -> Result<()> {
    let place = |path: &String| {
        let file = files::confined(path).map(|inside| workspace.join(inside));
        // A link that an earlier run left behind could lead outside too.
        let stays_inside = |file: &std::path::PathBuf| {
            let existing = file.ancestors().find(|part| part.symlink_metadata().is_ok());
            existing
                .and_then(|part| dunce::canonicalize(part).ok())
                .is_some_and(|real| real.starts_with(workspace))
        };
        file.filter(stays_inside).ok_or_else(|| {
            Error::config(format!(
                "files names {path:?}, which is outside the workspace; give a path relative to it"
            ))
        })
    };
    let targets: Vec<_> = given.iter().map(|(path, _)| place(path)).collect::<Result<_>>()?;
    for (file, (path, content)) in targets.iter().zip(given) {
        let write = || {
            file.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(file, content)
        };
        write().map_err(|error| {
            Error::config(format!("cannot write {path:?} in the workspace: {error}"))
        })?;
    }
    Ok(())
}

/// Copies all that `folder` holds. A link is followed, so that nothing written later can leave the workspace.
pub(crate) fn copy_into(workspace: &Path, folder: &Path) -> Result<()> {
    let cannot = |problem: &dyn std::fmt::Display| {
        Error::config(format!("cannot copy {} into the workspace: {problem}", folder.display()))
    };
    if !folder.is_dir() {
        return Err(cannot(&"it is not a folder"));
    }
    let (walk, mut bytes) =
        (walkdir::WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name(), 0);
    for (entry, number) in walk.into_iter().zip(1..) {
        let entry = entry.map_err(|error| cannot(&error))?;
        let copy = workspace.join(entry.path().strip_prefix(folder).unwrap_or(entry.path()));
        bytes += entry.metadata().map_or(0, |file| file.len());
        if number > limits::WORKSPACE_FILES || bytes > limits::WORKSPACE_BYTES as u64 {
            let (files, size) = (
                crate::support::text::thousands(limits::WORKSPACE_FILES as u64),
                limits::size(limits::WORKSPACE_BYTES),
            );
            return Err(cannot(&format!(
                "it is past the limit of {files} files or {size}; name a smaller folder"
            )));
        }
        let copied = match entry.file_type() {
            kind if kind.is_dir() => std::fs::create_dir_all(copy),
            kind if kind.is_file() => std::fs::copy(entry.path(), copy).map(drop),
            _ => Ok(()),
        };
        copied.map_err(|error| cannot(&format!("{}: {error}", entry.path().display())))?;
    }
    Ok(())
}

/// Reads the workspace. A file that is unchanged from `earlier` shares its bytes with that copy.
pub(super) fn capture(workspace: &Path, earlier: &Files) -> Files {
    let wanted = |entry: &walkdir::DirEntry| {
        !limits::WORKSPACE_IGNORED.iter().any(|name| entry.file_name() == *name)
    };
    let entries = walkdir::WalkDir::new(workspace)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(wanted)
        .flatten();
    let mut room = limits::WORKSPACE_BYTES as u64;
    let mut captured = Files::new();
    for entry in entries.filter(|entry| entry.path().is_file()).take(limits::WORKSPACE_FILES) {
        let (path, name) = (entry.path(), files::relative(entry.path(), workspace));
        let Ok(file) = path.metadata() else { continue };
        // The reason for skipping a file includes its size and time, so that a change to it is still detected.
        let changed = file
            .modified()
            .ok()
            .and_then(|at| jiff::Timestamp::try_from(at).ok())
            .unwrap_or_default();
        let skipped = |why: String| Err(format!("{why} ({} bytes, written {changed})", file.len()));
        let content = if entry.path_is_symlink()
            && !dunce::canonicalize(path).is_ok_and(|real| real.starts_with(workspace))
        {
            Err("it links to a file outside the workspace".to_owned())
        } else if file.len() > limits::WORKSPACE_FILE_BYTES as u64 {
            skipped(format!(
                "it is larger than the limit of {}",
                limits::size(limits::WORKSPACE_FILE_BYTES)
            ))
        } else if file.len() > room {
            skipped(format!(
                "the workspace holds more than the limit of {}",
                limits::size(limits::WORKSPACE_BYTES)
            ))
        } else {
            room -= file.len();
            files::read_bytes(path, limits::WORKSPACE_FILE_BYTES)
                .map_err(|error| error.to_string())
                .map(|bytes| match earlier.get(&name) {
                    Some(Ok(same)) if **same == *bytes => same.clone(),
                    _ => bytes.into(),
                })
        };
        captured.insert(name, content);
    }
    captured
}

pub(super) fn changed(before: &Files, after: &Files) -> Vec<String> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    names.into_iter().filter(|name| before.get(*name) != after.get(*name)).cloned().collect()
}
