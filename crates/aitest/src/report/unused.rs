//! Finds cassettes that no test uses any more.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::results::{Outcome, Suite, layout};
use crate::support::files::{self, entries};
use crate::support::text::{self};

/// Lines that list them, for the test files of which every test has run.
pub(crate) fn unused_cassettes(
    suite: &Suite,
    whole_files: &[PathBuf],
    root: &Path,
    cassettes: Option<&Path>,
) -> Vec<String> {
    let each = suite.tests.iter().flat_map(|test| {
        test.trials.iter().flat_map(|trial| &trial.cassette).chain(&test.cassette)
    });
    let used: HashSet<PathBuf> = each.map(|cassette| root.join(cassette)).collect();
    // A test that did not pass may have stopped before it came to its cassette.
    let unfinished = suite.tests.iter().filter(|test| test.ending.outcome != Outcome::Passed);
    let spared: HashSet<String> = unfinished
        .filter_map(|test| Some(layout::file_name(test.name.split_once("::")?.1, "")))
        .collect();
    let is_unused = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let test = text::regex!(r"^(.*-[0-9a-f]{8}\.)([\w-]+\.)*json$").captures(&name);
        test.is_some_and(|test| !spared.contains(&test[1])) && !used.contains(path)
    };
    let unused: BTreeSet<PathBuf> = folders(whole_files, root, cassettes)
        .iter()
        .flat_map(|folder| entries(folder))
        .filter(is_unused)
        .collect();
    let heading = (!unused.is_empty())
        .then(|| format!("{}, which no test used:", text::count(unused.len(), "unused cassette")));
    heading
        .into_iter()
        .chain(unused.iter().map(|path| format!("  {}", files::relative(path, root))))
        .collect()
}

/// The cassette folders of these test files, and of those beside them that have been deleted.
fn folders(whole_files: &[PathBuf], root: &Path, cassettes: Option<&Path>) -> BTreeSet<PathBuf> {
    let (mut folders, mut searched) = (BTreeSet::new(), HashSet::new());
    for file in whole_files {
        let folder = layout::cassette_folder(file, root, cassettes);
        let is_orphan = |other: &PathBuf| {
            let source = file.with_file_name(other.file_name().unwrap_or_default());
            !source.exists()
                && !source.with_added_extension(file.extension().unwrap_or_default()).exists()
        };
        if searched.insert((file.parent(), file.extension())) {
            let neighbours = folder.parent().map(entries).unwrap_or_default();
            folders.extend(neighbours.into_iter().filter(is_orphan));
        }
        folders.insert(folder);
    }
    folders
}
