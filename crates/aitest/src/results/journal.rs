//! One line for each finished test, written at once, so that a killed suite loses nothing it paid for.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::layout;
use crate::{Error, Result};

/// The journals of older suites are deleted.
const KEPT: usize = 10;

pub(crate) fn append(root: &Path, suite_id: &str, line: &str) -> Result<()> {
    let folder = layout::state_folder(root)?;
    let path = folder.join(format!("journal-{}.jsonl", crate::support::text::identifier(suite_id)));
    let is_new = !path.exists();
    let written = write_line(&path, line);
    if written.is_ok() && is_new {
        for old in newest_first(&folder).iter().filter(|old| **old != path).skip(KEPT - 1) {
            let _ = std::fs::remove_file(old);
        }
    }
    // An empty journal would be taken for the last suite's.
    if written.is_err() && path.metadata().is_ok_and(|file| file.len() == 0) {
        let _ = std::fs::remove_file(&path);
    }
    written.map_err(|error| Error::io(format_args!("write {}", path.display()), &error))
}

fn write_line(path: &Path, line: &str) -> std::io::Result<()> {
    // Not in append mode, in which Windows cannot shorten a file.
    let mut file = File::options().create(true).truncate(false).write(true).open(path)?;
    file.lock()?;
    let before = file.seek(SeekFrom::End(0))?;
    // Half a line, from a full disk, would spoil the next one too.
    file.write_all(format!("{line}\n").as_bytes()).inspect_err(|_| drop(file.set_len(before)))
}

pub(crate) fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let journals = entries.filter(|entry| {
        entry.file_name().to_str().is_some_and(|name| name.starts_with("journal-"))
    });
    let mut dated: Vec<_> = journals
        .map(|entry| (entry.metadata().and_then(|file| file.modified()).ok(), entry.path()))
        .collect();
    dated.sort();
    dated.into_iter().rev().map(|(_, path)| path).collect()
}
