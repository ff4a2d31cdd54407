//! The front ends for which tests are written.

use std::path::{Path, PathBuf};

use super::names::ascii_snake;
use super::suite::{Setup, WrittenTest};
use super::{pytest, rust};
use crate::support::{files, words};
use crate::{Error, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Language {
    Pytest,
    Rust,
}

impl Language {
    pub(crate) fn of_file(file: &Path) -> Result<Self> {
        match &*files::extension(file) {
            "py" => Ok(Self::Pytest),
            "rs" => Ok(Self::Rust),
            _ => Err(Error::config(format!(
                "cannot tell the language of {}; end its name in .py or .rs",
                file.display()
            ))),
        }
    }

    pub(crate) fn file_for(self, folder: &Path, server: &str) -> PathBuf {
        let name = ascii_snake(server);
        folder.join(match self {
            Self::Pytest => format!("test_{name}.py"),
            Self::Rust => format!("{name}_agent.rs"),
        })
    }

    /// As its runner has it, and so its cassette.
    pub(crate) fn name_of(self, test: &WrittenTest) -> String {
        match self {
            Self::Pytest => format!("test_{}", test.name),
            Self::Rust => test.name.clone(),
        }
    }

    pub(crate) fn module(self, setup: &Setup, tests: &[WrittenTest]) -> Result<String> {
        match self {
            Self::Pytest => pytest::module(setup, tests),
            Self::Rust => rust::module(setup, tests),
        }
    }

    pub(crate) fn command(self, file: &Path) -> String {
        match self {
            Self::Pytest => words::join(&["pytest", &file.to_string_lossy()]),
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
            Self::Rust => format!("AITEST_MODE=replay {}", self.command(file)),
        }
    }
}
