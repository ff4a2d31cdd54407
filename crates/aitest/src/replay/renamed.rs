//! Finds the cassettes that a test may have had under another name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::format::Cassette;
use crate::settings::{Settings, TestInfo};
use crate::support::runtime::PerProcess;
use crate::support::{files, limits};

struct Entry {
    path: PathBuf,
    test: String,
    /// Whether the test file that it belongs to no longer has such a function.
    is_orphan: bool,
}

/// `test_pays` of `TestBank::test_pays[a::b]`.
pub(super) fn function_of(test: &str) -> &str {
    let path = test.split('[').next().unwrap_or(test);
    path.rsplit("::").next().unwrap_or(path)
}

pub(super) fn defines(source: &str, test: &str) -> bool {
    let name = function_of(test);
    // An underscore joins two words of a name.
    let joins = |character: char| character == '_' || character.is_alphanumeric();
    let is_whole =
        |at: usize| !source[..at].ends_with(joins) && !source[at + name.len()..].starts_with(joins);
    let is_comment = |at: usize| {
        source[..at]
            .rsplit('\n')
            .next()
            .is_some_and(|line| line.contains("# ") || line.contains("// "))
    };
    source.match_indices(name).any(|(at, _)| is_whole(at) && !is_comment(at))
}

/// What follows the hash in a file's name, which tells a test's trials apart.
fn extension(path: &Path) -> Option<&str> {
    Some(path.file_name()?.to_str()?.split_once('.')?.1)
}

/// The likeliest first. `own` is where the test's cassette would be.
pub(super) fn candidates(own: &Path, test: &TestInfo, settings: &Settings) -> Vec<PathBuf> {
    let entries = own.parent().and_then(Path::parent).map(|all| entries(all, &test.file, settings));
    let function = function_of(&test.name);
    let is_same_function =
        |entry: &Entry| entry.path.parent() == own.parent() && function_of(&entry.test) == function;
    let mut fitting: Vec<&Entry> = entries.iter().flat_map(|entries| entries.iter()).collect();
    fitting.retain(|entry| {
        (entry.is_orphan || is_same_function(entry)) && extension(&entry.path) == extension(own)
    });
    fitting.sort_by_cached_key(|entry| {
        (strsim::levenshtein(&entry.test, &test.name), entry.path.clone())
    });
    fitting.into_iter().map(|entry| entry.path.clone()).collect()
}

/// The cassettes of the test files in one folder, as they were when the suite began.
fn entries(all: &Path, test_file: &Path, settings: &Settings) -> Arc<[Entry]> {
    type Known = HashMap<(String, PathBuf), Arc<[Entry]>>;
    static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new();
    let of_folder = |folder: PathBuf| {
        let source = test_file
            .with_file_name(folder.file_name().unwrap_or_default())
            .with_added_extension(test_file.extension().unwrap_or_default());
        let source = files::read_text(&source, limits::STORED_FILE_BYTES).unwrap_or_default();
        // One that this suite has just recorded is another test's own sample of the model.
        let is_older = |path: &PathBuf| {
            path.metadata().and_then(|file| file.modified()).is_ok_and(|at| {
                Timestamp::try_from(at)
                    .is_ok_and(|at| at.as_millisecond() <= settings.started.as_millisecond())
            })
        };
        files::entries(&folder).into_iter().filter(is_older).filter_map(move |path| {
            let test = Cassette::read(&path).ok()?.test;
            Some(Entry { is_orphan: !defines(&source, &test), test, path })
        })
    };
    let mut known = KNOWN.get(Default::default).lock();
    let read = || files::entries(all).into_iter().flat_map(of_folder).collect();
    known.entry((settings.suite_id.clone(), all.into())).or_insert_with(read).clone()
}
