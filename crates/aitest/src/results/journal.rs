//! One line for each finished test, written at once, so that a killed suite loses nothing it paid for.
//!
//! A test that is under way has an [`OpenEntry`] beside the journal, which a kill leaves behind.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::ending::{Ending, Outcome};
use super::layout;
use super::test::TestRecord;
use crate::support::text;
use crate::{Error, Result};

/// The journals of older suites are deleted.
const KEPT: usize = 10;

/// How a line ends whose runner will say when the suite has ended. The second takes the place of the first.
#[cfg(feature = "cli")]
pub(crate) const NOT_ENDED: &str = r#","suite_ended":false}"#;
#[cfg(feature = "bridge")]
const ENDED: &str = r#","suite_ended": true}"#;

pub(crate) fn append(root: &Path, suite_id: &str, line: &str) -> Result<()> {
    let (folder, path) = (layout::state_folder(root)?, path_of(root, suite_id));
    let is_empty = || !path.metadata().is_ok_and(|file| file.len() > 0);
    let (is_first, written) = (is_empty(), write_line(&path, line));
    if is_first && written.is_ok() {
        let older = newest_first(&folder).into_iter().filter(|old| *old != path);
        older.skip(KEPT - 1).for_each(|old| remove_unless_running(&old));
    } else if is_empty() {
        let _ = std::fs::remove_file(&path);
    }
    written.map_err(|error| cannot_write(&path, &error))
}

/// For a test that an experiment has run.
pub(crate) fn append_to(path: &Path, line: &str) -> Result<()> {
    write_line(path, line).map_err(|error| cannot_write(path, &error))
}

fn path_of(root: &Path, suite_id: &str) -> PathBuf {
    root.join(layout::STATE_FOLDER).join(format!("journal-{}.jsonl", text::identifier(suite_id)))
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::io(format_args!("write {}", path.display()), error)
}

fn write_line(path: &Path, line: &str) -> std::io::Result<()> {
    // Not in append mode, in which Windows cannot shorten a file.
    let mut file = File::options().create(true).truncate(false).write(true).open(path)?;
    file.lock()?;
    write_to(&mut file, line)
}

fn write_to(file: &mut File, line: &str) -> std::io::Result<()> {
    let before = file.seek(SeekFrom::End(0))?;
    // Half a line, from a full disk, would spoil the next one too.
    file.write_all(format!("{line}\n").as_bytes()).inspect_err(|_| drop(file.set_len(before)))
}

fn remove_unless_running(journal: &Path) {
    let entries = open_entries(journal);
    let is_held = |entry: &PathBuf| File::open(entry).is_ok_and(|file| file.try_lock().is_err());
    if !entries.iter().any(is_held) {
        entries
            .iter()
            .map(PathBuf::as_path)
            .chain([journal])
            .for_each(|path| drop(std::fs::remove_file(path)));
    }
}

pub(crate) fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let mut dated: Vec<_> = named(folder, "journal-")
        .map(|path| (path.metadata().and_then(|file| file.modified()).ok(), path))
        .collect();
    dated.sort();
    dated.into_iter().rev().map(|(_, path)| path).collect()
}

/// The files of the tests of `journal` that have not finished.
pub(crate) fn open_entries(journal: &Path) -> Vec<PathBuf> {
    let folder = journal.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut entries: Vec<_> =
        named(folder.unwrap_or(Path::new(".")), &entry_prefix(journal)).collect();
    entries.sort();
    entries
}

fn entry_prefix(journal: &Path) -> String {
    format!("open-{}.", journal.file_stem().unwrap_or_default().to_string_lossy())
}

fn named<'p>(folder: &Path, prefix: &'p str) -> impl Iterator<Item = PathBuf> + use<'p> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted =
        move |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with(prefix);
    entries.filter(wanted).map(|entry| entry.path())
}

/// The file of a test that is under way: a line for the test as interrupted, then one for each finished trial.
///
/// It is locked while its process lives, and goes when this is dropped. It is only a safeguard, so a
/// failure to write it is left for the journal itself to tell of.
pub(crate) struct OpenEntry {
    root: PathBuf,
    suite_id: String,
    test: String,
    file: Mutex<Option<tempfile::NamedTempFile>>,
}

impl OpenEntry {
    /// Writes nothing yet.
    pub(crate) fn new(root: &Path, suite_id: &str, test: &str) -> Self {
        Self {
            root: root.into(),
            suite_id: suite_id.into(),
            test: test.into(),
            file: Mutex::default(),
        }
    }

    /// Makes the journal too, so that after a kill an earlier suite's is not taken for this one's.
    pub(crate) fn begin(&self) {
        if layout::state_folder(&self.root).is_ok() {
            let _ = File::create_new(path_of(&self.root, &self.suite_id));
            self.open();
        }
    }

    fn open(&self) {
        let mut file = self.file.lock();
        if file.is_none() {
            *file = self.create().ok();
        }
    }

    pub(crate) fn add_trial(&self, trial: &TestRecord) {
        // A worker on another machine has no journal, and nor has a lab that was made by hand.
        if !path_of(&self.root, &self.suite_id).exists() {
            return;
        }
        self.open();
        let line = trial.stored() + "\n";
        let _ = self.file.lock().as_mut().map(|file| file.write_all(line.as_bytes()));
    }

    /// Once the test's own record has taken its place.
    pub(crate) fn close(&self) {
        self.file.lock().take();
    }

    fn create(&self) -> Result<tempfile::NamedTempFile> {
        let journal = path_of(&self.root, &self.suite_id);
        let mut file = tempfile::Builder::new()
            .prefix(&entry_prefix(&journal))
            .suffix(".jsonl")
            .tempfile_in(self.root.join(layout::STATE_FOLDER))?;
        file.as_file().lock()?;
        if !self.test.is_empty() {
            let ending = Ending::new(Outcome::Interrupted, Some("the test did not finish".into()));
            let test = TestRecord { name: self.test.clone(), ending, ..TestRecord::default() };
            writeln!(file, "{}", test.stored())?;
        }
        Ok(file)
    }
}

/// The journal of a runner that says when its suite begins and ends.
#[cfg(feature = "bridge")]
pub(crate) struct SuiteJournal(OpenEntry, Mutex<Option<File>>);

#[cfg(feature = "bridge")]
impl SuiteJournal {
    pub(crate) fn begin(root: &Path, suite_id: &str) -> Self {
        let running = OpenEntry::new(root, suite_id, "");
        running.begin();
        Self(running, Mutex::default())
    }

    pub(crate) fn append(&self, record: &str) -> Result<()> {
        let line =
            record.strip_suffix('}').map_or(record.into(), |open| format!("{open}{NOT_ENDED}"));
        let (path, mut open) = (|| path_of(&self.0.root, &self.0.suite_id), self.1.lock());
        if let Some(file) = open.as_mut().filter(|_| path().exists()) {
            return write_to(file, &line).map_err(|error| cannot_write(&path(), &error));
        }
        append(&self.0.root, &self.0.suite_id, &line)?;
        *open = File::options().write(true).open(path()).ok();
        Ok(())
    }

    pub(crate) fn end(&self, ran_all_tests: bool) -> Result<()> {
        self.0.close();
        let path = path_of(&self.0.root, &self.0.suite_id);
        let mark = || {
            let mut file = File::options().write(true).open(&path)?;
            match file.metadata()?.len().checked_sub(NOT_ENDED.len() as u64 + 1) {
                None if ran_all_tests => std::fs::remove_file(&path),
                Some(at) if ran_all_tests => {
                    file.seek(SeekFrom::Start(at)).and_then(|_| file.write_all(ENDED.as_bytes()))
                }
                _ => Ok(()),
            }
        };
        mark().map_err(|error| cannot_write(&path, &error))
    }
}
