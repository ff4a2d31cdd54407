//! The front ends for which tests are written.

use std::path::{Path, PathBuf};

use super::names::ascii_snake;
use super::suite::{Setup, WrittenTest};
use super::{pytest, rust, vitest};
use crate::support::{files, words};
use crate::{Error, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Language {
    Pytest,
    Rust,
    #[value(alias = "typescript", alias = "ts")]
    Vitest,
}

impl Language {
    pub(crate) fn of_file(file: &Path) -> Result<Self> {
        match &*files::extension(file) {
            "py" => Ok(Self::Pytest),
            "rs" => Ok(Self::Rust),
            "ts" | "mts" | "js" | "mjs" => Ok(Self::Vitest),
            _ => Err(Error::config(format!(
                "cannot tell the language of {}; end its name in .py, .rs or .test.ts",
                file.display()
            ))),
        }
    }

    pub(crate) fn file_for(self, folder: &Path, server: &str) -> PathBuf {
        let name = ascii_snake(server);
        folder.join(match self {
            Self::Pytest => format!("test_{name}.py"),
            Self::Rust => format!("{name}_agent.rs"),
            Self::Vitest => format!("{name}.test.ts"),
        })
    }

    /// As its runner has it, and so its cassette.
    pub(crate) fn name_of(self, test: &WrittenTest) -> String {
        match self {
            Self::Pytest => format!("test_{}", test.name),
            Self::Rust => test.name.clone(),
            Self::Vitest => vitest::title(&test.name),
        }
    }

    pub(crate) fn module(self, setup: &Setup, tests: &[WrittenTest]) -> Result<String> {
        match self {
            Self::Pytest => pytest::module(setup, tests),
            Self::Rust => rust::module(setup, tests),
            Self::Vitest => vitest::module(setup, tests),
        }
    }

    pub(crate) fn command(self, file: &Path) -> String {
        match self {
            Self::Pytest => words::join(&["pytest", &file.to_string_lossy()]),
            Self::Vitest => words::join(&["npx", "vitest", "run", &file.to_string_lossy()]),
            Self::Rust => words::join(&[
                "cargo",
                "test",
                "--test",
                &file.file_stem().unwrap_or_default().to_string_lossy(),
            ]),
        }
    }

    pub(crate) fn replay_command(self, file: &Path) -> String {
        match self {
            Self::Pytest => format!("{} --aitest-mode=replay", self.command(file)),
            Self::Rust | Self::Vitest => format!("AITEST_MODE=replay {}", self.command(file)),
        }
    }
}
