//! Loads an Agent Skill from its folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::skill_files;
use crate::record::SkillInfo;
use crate::support::text::regex;
use crate::support::yaml::{self, repair};
use crate::support::{files, json, limits};
use crate::{Error, ErrorKind, Result};

/// An Agent Skill: instructions, and files that tools offer with them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Skill {
    /// The skill's folder.
    pub path: PathBuf,
    /// The front matter of `SKILL.md`.
    pub metadata: SkillMetadata,
    /// The instructions after it.
    pub content: String,
    /// The text files in `references/`, by name.
    pub references: BTreeMap<String, String>,
    /// Its other text files, by their path in its folder.
    pub files: BTreeMap<String, String>,
    /// What was read leniently, each with its file and line.
    pub warnings: Vec<String>,
}

/// The front matter of `SKILL.md`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SkillMetadata {
    /// Lower-case letters, digits and single hyphens; at most 64 characters.
    pub name: String,
    /// What the skill is for; at most 1,024 characters.
    pub description: String,
    /// The version, as it was written.
    pub version: Option<String>,
    /// The licence.
    pub license: Option<String>,
    /// Words to sort skills by.
    pub tags: Vec<String>,
}

#[derive(Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    version: Option<String>,
    license: Option<String>,
    tags: Option<serde_json::Value>,
}

/// The specification keeps the version under `metadata`. It is read apart, since `metadata` may be anything.
#[derive(Deserialize)]
struct Nested {
    metadata: NestedVersion,
}

#[derive(Deserialize)]
struct NestedVersion {
    version: String,
}

impl SkillMetadata {
    /// How this breaks the Agent Skills specification.
    pub(crate) fn problems(&self) -> Vec<String> {
        let name = &self.name;
        let well_formed =
            regex!(r"^[\p{Ll}\p{Lo}\p{Nd}\p{M}]+(-[\p{Ll}\p{Lo}\p{Nd}\p{M}]+)*$").is_match(name);
        let rules = [
            (
                well_formed,
                format!(
                    "the name {name:?} must be lowercase letters and digits, joined by single hyphens"
                ),
            ),
            (name.chars().count() <= 64, "the name must be at most 64 characters long".to_owned()),
            (!self.description.trim().is_empty(), "the description must not be empty".to_owned()),
            (
                self.description.chars().count() <= 1024,
                "the description must be at most 1024 characters long".to_owned(),
            ),
        ];
        rules.into_iter().filter(|(holds, _)| !holds).map(|(_, problem)| problem).collect()
    }
}

/// Loads a skill from its folder or its `SKILL.md`.
pub fn load_skill(path: impl AsRef<Path>) -> Result<Skill> {
    Skill::load(path.as_ref()).map_err(|error| error.with_kind(ErrorKind::Skill))
}

impl Skill {
    fn load(path: &Path) -> Result<Self> {
        let file = if path.is_file() {
            Some(path.to_owned())
        } else {
            files::find_any_case(path, "SKILL.md")
        };
        let file = file.ok_or_else(|| {
            Error::config(format!(
                "no SKILL.md was found at {}; name a skill's folder",
                path.display()
            ))
        })?;
        let folder =
            file.parent().filter(|up| !up.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let text = files::read_text(&file, limits::TEXT_FILE_BYTES)?;
        let Some((front, lines_before, body)) = yaml::front_matter(&text) else {
            let problem = "it has no frontmatter. Begin it with a name and a description between two --- lines.";
            return Err(Error::config(at_top(&file, problem)));
        };
        let (metadata, mut warnings) = read_metadata(front, &file, lines_before)?;
        let real_folder = folder.canonicalize()?;
        if real_folder.file_name().is_some_and(|name| *name != *metadata.name) {
            let problem = format!("the name {:?} should equal the folder's name", metadata.name);
            warnings.push(at_top(&file, &problem));
        }
        let references = skill_files::read_references(&real_folder, &mut warnings)?;
        let files = skill_files::read_others(&real_folder, &mut warnings);
        Ok(Self {
            path: folder.to_owned(),
            metadata,
            content: body.trim().to_owned(),
            references,
            files,
            warnings,
        })
    }

    /// Every file, by its path in the skill's folder.
    pub(crate) fn files_by_path(&self) -> impl Iterator<Item = (String, &String)> {
        let references =
            self.references.iter().map(|(name, content)| (format!("references/{name}"), content));
        self.files.iter().map(|(path, content)| (path.clone(), content)).chain(references)
    }

    /// The files of its folder, unless it was made or changed in code.
    #[cfg(feature = "gateway")]
    pub(crate) fn as_saved(&self) -> Option<Vec<PathBuf>> {
        let saved = Self::load(&self.path).ok()?;
        let is_same =
            Self { path: self.path.clone(), warnings: self.warnings.clone(), ..saved } == *self;
        is_same.then(|| skill_files::all(&self.path))
    }

    /// Every file, by the name that it has beside the references.
    pub(crate) fn files_as_references(&self) -> BTreeMap<String, String> {
        let mut all = self.files.clone();
        for (name, content) in &self.references {
            let name = if self.files.contains_key(name) {
                format!("references/{name}")
            } else {
                name.clone()
            };
            all.insert(name, content.clone());
        }
        all
    }

    pub(crate) fn info(&self) -> SkillInfo {
        SkillInfo {
            name: self.metadata.name.clone(),
            description: self.metadata.description.clone(),
            instruction_content: self.content.clone(),
            reference_names: self.references.keys().cloned().collect(),
        }
    }
}

fn at_top(file: &Path, problem: &str) -> String {
    format!("{}:1: {problem}", file.display())
}

/// The metadata, and a warning for each thing that was read leniently.
fn read_metadata(
    front: &str,
    file: &Path,
    lines_before: u64,
) -> Result<(SkillMetadata, Vec<String>)> {
    let front = repair::fold_keys(
        front,
        &["name", "description", "version", "license", "tags", "metadata"],
    );
    let (front, mut warnings) = repair::quote_plain_values(&front, file, lines_before, false);
    let mut front = repair::quote_fragile_numbers(&front);
    let read = |front: &str| {
        yaml::read::<FrontMatter>(
            if front.trim().is_empty() { "{}" } else { front },
            file,
            lines_before,
        )
    };
    let fields = read(&front).or_else(|error| {
        let (mended, more) = repair::quote_unreadable_entries(&front, file, lines_before);
        front = mended;
        warnings.extend(more);
        read(&front).map_err(|_| error)
    })?;
    let required = |value: Option<String>, key: &str| {
        let value = value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        value.ok_or_else(|| {
            Error::config(at_top(file, &format!("the frontmatter has no {key}; add one")))
        })
    };
    let metadata = SkillMetadata {
        name: required(fields.name, "name")?,
        description: required(fields.description, "description")?,
        version: fields
            .version
            .or_else(|| Some(yaml::read::<Nested>(&front, file, 0).ok()?.metadata.version)),
        license: fields.license,
        tags: match fields.tags.unwrap_or_default() {
            serde_json::Value::String(line) => {
                line.split(',').map(|tag| tag.trim().to_owned()).collect()
            }
            list => json::items(&list).iter().map(json::plain).collect(),
        },
    };
    warnings.extend(metadata.problems().iter().map(|problem| at_top(file, problem)));
    Ok((metadata, warnings))
}
