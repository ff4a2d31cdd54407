//! The fresh home folder of one run of a host.

use std::path::{Path, PathBuf};

use crate::prompt::Skill;
use crate::support::{files, json};
use crate::{Error, Result};

/// It is deleted when dropped.
pub(super) struct Home(tempfile::TempDir);

impl Home {
    pub(super) fn new() -> Result<Self> {
        let make = || {
            tempfile::Builder::new()
                .prefix("aitest-home-")
                .tempdir_in(dunce::canonicalize(std::env::temp_dir())?)
        };
        make().map(Self).map_err(|error| Error::io("make a home folder for the host", &error))
    }

    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn write(&self, path: impl AsRef<Path>, content: &str) -> Result<PathBuf> {
        let file = self.path().join(path);
        let written = std::fs::create_dir_all(file.parent().unwrap_or(&file))
            .and_then(|()| std::fs::write(&file, content));
        written.map_err(|error| Error::io(format_args!("write {}", file.display()), &error))?;
        Ok(file)
    }

    /// Gives the skill's folder.
    pub(super) fn add_skill(&self, skills_folder: &str, skill: &Skill) -> Result<PathBuf> {
        let folder = self
            .path()
            .join(skills_folder)
            .join(skill.metadata.name.replace(['/', '\\', '.', ':'], "-"));
        // Copies keep the front matter that only hosts read, binary files, and which scripts are executable.
        if let Some(saved) = skill.as_saved() {
            for file in saved {
                let name = files::relative(&file, &skill.path);
                let copy = folder.join(if name.eq_ignore_ascii_case("SKILL.md") {
                    "SKILL.md"
                } else {
                    &name
                });
                let copied = std::fs::create_dir_all(copy.parent().unwrap_or(&copy))
                    .and_then(|()| std::fs::copy(&file, &copy));
                copied
                    .map_err(|error| Error::io(format_args!("copy {}", file.display()), &error))?;
            }
            return Ok(folder);
        }
        let [name, description] =
            [&skill.metadata.name, &skill.metadata.description].map(json::write);
        self.write(
            folder.join("SKILL.md"),
            &format!("---\nname: {name}\ndescription: {description}\n---\n\n{}\n", skill.content),
        )?;
        for (path, content) in skill
            .files_by_path()
            .filter_map(|(path, content)| Some((files::confined(&path)?, content)))
        {
            self.write(folder.join(path), content)?;
        }
        Ok(folder)
    }
}
