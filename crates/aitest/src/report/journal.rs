//! One line for each finished test, written at once, so that a killed suite loses nothing it paid for.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::layout;
use crate::{Error, Result};

/// The journals of older suites are deleted.
const KEPT: usize = 10;

pub(crate) fn append(root: &Path, suite_id: &str, line: &str) -> Result<()> {
    let folder = layout::state_folder(root)?;
    let path = folder.join(format!("journal-{}.jsonl", crate::support::text::identifier(suite_id)));
    let is_new = !path.exists();
    let write = || {
        let mut file = std::fs::File::options().create(true).read(true).append(true).open(&path)?;
        file.lock()?;
        let before = file.metadata()?.len();
        // Half a line, from a full disk, would spoil the next one too.
        file.write_all(format!("{line}\n").as_bytes()).inspect_err(|_| drop(file.set_len(before)))
    };
    let written = write();
    // An empty journal would be taken for the last suite's.
    let unwanted = match &written {
        Ok(()) if is_new => {
            newest_first(&folder).into_iter().filter(|old| *old != path).skip(KEPT - 1).collect()
        }
        Err(_) if path.metadata().is_ok_and(|file| file.len() == 0) => vec![path.clone()],
        _ => Vec::new(),
    };
    unwanted.iter().for_each(|file| drop(std::fs::remove_file(file)));
    written.map_err(|error| Error::io(format_args!("write {}", path.display()), &error))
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
