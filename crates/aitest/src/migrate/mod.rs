//! `aitest migrate`: an agent-benchmark suite as pytest files.

mod assertions;
mod conftest;
mod credentials;
mod node;
mod notes;
mod pattern;
mod secret_patterns;
mod sessions;
mod setup;
mod source;
mod suite;
mod template;
mod variables;
mod yaml;

use std::fmt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::support::text;
use crate::writer::files::{route, write_all_or_none};
use crate::writer::names::{self, Names};
use conftest::Conftest;
use notes::Notes;
use suite::Suite;

/// The files that were written, and what is left for the user to do.
pub(crate) struct Migration {
    files: Vec<PathBuf>,
    notes: Notes,
}

impl fmt::Display for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in &self.files {
            writeln!(f, "Wrote {}", text::printable(&file.to_string_lossy()))?;
        }
        write!(f, "{}", self.notes)
    }
}

/// Writes `conftest.py`, and a test module for each test file, into `out`.
pub(crate) fn migrate(suite: &Path, out: &Path) -> Result<Migration> {
    let suite = Suite::read(suite)?;
    let notes = Notes::default();
    credentials::move_to_environment(&suite, &notes);

    let conftest = Conftest::read(&suite, &notes)?;
    let mut files = Vec::new();
    let mut needs_run_id = false;
    for (file, name) in suite.test_files().into_iter().zip(module_names(&suite)) {
        let blocks = sessions::blocks(file, suite.variables_of(file, &notes), &conftest, &notes)?;
        needs_run_id |= source::names_in(&blocks.join("\n")).contains("run_id");
        let about = format!("Migrated from {}.", file.file_name());
        let module = source::module(&about, blocks, &route(out, &file.folder())?);
        files.push((out.join(name), module));
    }
    let title = suite.root.text("name").unwrap_or_else(|| suite.root.file_name());
    let about = format!("The models, servers and agents of {title}.");
    let folder = route(out, &suite.root.folder())?;
    let module = source::module(&about, conftest.blocks(needs_run_id), &folder);
    files.insert(0, (out.join("conftest.py"), module));
    suite.note_the_rest(&notes);

    write_all_or_none(out, &files)?;
    Ok(Migration { files: files.into_iter().map(|(path, _)| path).collect(), notes })
}

/// pytest takes modules in the order of their names, so they are numbered where that is not the suite's.
fn module_names(suite: &Suite) -> Vec<String> {
    let mut names = Names::default();
    let mut stems = Vec::new();
    for file in suite.test_files() {
        let stem = names::snake(&file.file.file_stem().unwrap_or_default().to_string_lossy());
        stems.push(names.unique(stem.strip_prefix("test_").unwrap_or(&stem), "_"));
    }
    let (in_order, digits) = (stems.is_sorted(), stems.len().to_string().len());
    let named = stems.iter().zip(1usize..).map(|(stem, place)| match in_order {
        true => format!("test_{stem}.py"),
        false => format!("test_{place:0digits$}_{stem}.py"),
    });
    named.collect()
}
