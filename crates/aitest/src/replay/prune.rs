//! Deletes the cassettes and snapshots that no test owns.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{renamed, tool_list};
use crate::record::store;
use crate::results::layout;
use crate::settings::Settings;
use crate::support::text::{self, regex};
use crate::support::{files, limits};

fn read(path: &Path) -> String {
    files::read_text(path, limits::STORED_FILE_BYTES).unwrap_or_default()
}

/// The hash in the name of a cassette or a snapshot, and the test that it names inside.
fn owner_of(path: &Path) -> Option<(String, String)> {
    let name = path.file_name()?.to_str()?;
    let hash = regex!(r"^[\w-]*-([0-9a-f]{8})\.([\w-]+\.)*json$").captures(name)?[1].to_owned();
    let stored = store::parse(&read(path)).ok()?;
    stored.get("format_version").and(stored.get("runs").or(stored.get("snapshots")))?;
    Some((hash, stored["test"].as_str()?.to_owned()))
}

struct Pruning<'a> {
    settings: &'a Settings,
    deleted: BTreeSet<PathBuf>,
    failures: Vec<String>,
}

impl<'a> Pruning<'a> {
    fn new(settings: &'a Settings) -> Self {
        Self { settings, deleted: BTreeSet::new(), failures: Vec::new() }
    }

    /// `is_owned` gets the hash in a file's name, and its test's name.
    fn test_file(&mut self, file: &Path, is_owned: &dyn Fn(&str, &str) -> bool) {
        let Settings { root, cassettes, .. } = self.settings;
        self.folder(&layout::cassette_folder(file, root, cassettes.as_deref()), is_owned);
        self.folder(&layout::beside(file, "snapshots"), is_owned);
    }

    fn folder(&mut self, folder: &Path, is_owned: &dyn Fn(&str, &str) -> bool) {
        let (count, mut needed) = (self.deleted.len(), HashSet::new());
        for path in files::entries(folder) {
            match owner_of(&path) {
                Some((hash, test)) if !is_owned(&hash, &test) => self.delete(path),
                _ => needed.extend(
                    tool_list::named_in(&read(&path)).map(|name| tool_list::path(folder, name)),
                ),
            }
        }
        let is_list = |path: &Path| {
            regex!(r"^[0-9a-f]{16}\.json$")
                .is_match(&path.file_name().unwrap_or_default().to_string_lossy())
                && read(path).contains("\"format_version\"")
        };
        let lists = folder.join(tool_list::FOLDER);
        for path in files::entries(&lists)
            .into_iter()
            .filter(|path| !needed.contains(path) && is_list(path))
        {
            self.delete(path);
        }
        if self.deleted.len() > count {
            // Only an empty folder goes.
            let _ = (std::fs::remove_dir(lists), std::fs::remove_dir(folder));
        }
    }

    fn delete(&mut self, path: PathBuf) {
        match std::fs::remove_file(&path) {
            Ok(()) => drop(self.deleted.insert(path)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => self.failures.push(format!("cannot delete {}: {error}", path.display())),
        }
    }

    /// The files of the test files in `folder` that no longer exist. `known` are stems that do, somewhere.
    fn deleted_test_files(&mut self, folder: &Path, known: &HashSet<&std::ffi::OsStr>) {
        let Settings { root, cassettes, .. } = self.settings;
        let sources: Vec<PathBuf> =
            files::entries(folder).into_iter().filter(|path| path.is_file()).collect();
        let any_file = folder.join("any");
        let stores = [
            layout::cassette_folder(&any_file, root, cassettes.as_deref()),
            layout::beside(&any_file, "snapshots"),
        ];
        for stored in stores.iter().filter_map(|own| own.parent()).flat_map(files::entries) {
            let stem = stored.file_name().unwrap_or_default();
            // One folder of cassettes may hold those of test files from anywhere.
            let may_be_elsewhere = known.contains(stem)
                && !stored.starts_with(folder.join("cassettes"))
                && !stored.starts_with(folder.join("snapshots"));
            if !may_be_elsewhere && sources.iter().all(|source| source.file_stem() != Some(stem)) {
                self.folder(&stored, &|_, _| false);
            }
        }
    }

    fn lines(self) -> Vec<String> {
        let heading =
            format!("pruned {}, which no test owns", text::count(self.deleted.len(), "file"));
        let paths = self
            .deleted
            .iter()
            .map(|path| format!("  {}", files::relative(path, &self.settings.root)));
        let heading = if self.deleted.is_empty() {
            "there is nothing to prune".into()
        } else {
            heading + ":"
        };
        std::iter::once(heading).chain(paths).chain(self.failures).collect()
    }
}

/// What a runner has collected.
#[cfg(feature = "bridge")]
#[derive(serde::Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Collection {
    /// For each file that was collected whole: the names of its tests, whether or not they ran.
    tests: std::collections::BTreeMap<PathBuf, Vec<String>>,
    /// The folders that were searched for tests.
    folders: Vec<PathBuf>,
}

#[cfg(feature = "bridge")]
impl Collection {
    /// Gives the lines that say what it deleted.
    pub(crate) fn prune(&self, settings: &Settings) -> Vec<String> {
        let mut pruning = Pruning::new(settings);
        for (file, tests) in &self.tests {
            let hashes: HashSet<String> = tests
                .iter()
                .map(|test| crate::support::json::digest(test)[..8].to_owned())
                .collect();
            pruning.test_file(file, &|hash, _| hashes.contains(hash));
        }
        let below = |top: &Path| {
            let is_searched = |entry: &walkdir::DirEntry| {
                let name = entry.file_name().to_string_lossy();
                let is_foreign = name.starts_with('.')
                    || limits::WORKSPACE_IGNORED.contains(&&*name)
                    || entry.path().join("pyvenv.cfg").exists();
                entry.depth() == 0 || (entry.file_type().is_dir() && !is_foreign)
            };
            Vec::from_iter(
                walkdir::WalkDir::new(top)
                    .into_iter()
                    .filter_entry(is_searched)
                    .flatten()
                    .map(walkdir::DirEntry::into_path),
            )
        };
        let mut folders: BTreeSet<PathBuf> =
            self.folders.iter().flat_map(|top| below(top)).collect();
        // With a folder of its own, a cassette outlives the folder of its test file.
        if let Some(cassettes) = &settings.cassettes {
            let mirrored = below(cassettes).into_iter().filter_map(|folder| {
                Some(settings.root.join(folder.strip_prefix(cassettes).ok()?))
            });
            folders.extend(
                mirrored.filter(|folder| self.folders.iter().any(|top| folder.starts_with(top))),
            );
        }
        folders.extend(self.tests.keys().filter_map(|file| Some(file.parent()?.to_owned())));
        let known = self.tests.keys().filter_map(|file| file.file_stem()).collect();
        folders.iter().for_each(|folder| pruning.deleted_test_files(folder, &known));
        pruning.lines()
    }
}

/// For a runner that cannot list its tests: a test owns its files while its source file names it.
///
/// Gives the lines that say what it deleted, if anything.
pub(crate) fn prune_by_source(file: &Path, settings: &Settings) -> Vec<String> {
    let (mut pruning, source) = (Pruning::new(settings), read(file));
    // A lab that is made by hand may have any name.
    if !source.is_empty() && !regex!(r"Lab::(new|options)\b").is_match(&source) {
        pruning.test_file(file, &|_, test| renamed::defines(&source, test));
    }
    if let Some(folder) = file.parent().filter(|_| !source.is_empty()) {
        pruning.deleted_test_files(folder, &HashSet::new());
    }
    if pruning.deleted.is_empty() { pruning.failures } else { pruning.lines() }
}
