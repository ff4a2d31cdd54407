//! Prompt files, in YAML or Markdown.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::json::{self, Object};
use crate::support::yaml::{self, repair};
use crate::support::{files, limits, text};
use crate::{Error, Result};

const KEYS: [&str; 7] =
    ["name", "system_prompt", "prompt", "variables", "version", "description", "metadata"];

/// A system prompt, or a user prompt with the defaults of its variables, or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Prompt {
    /// The file's `name`, or else its stem.
    pub name: String,
    /// For [`Agent::system_prompt`](crate::Agent::system_prompt).
    pub system_prompt: String,
    /// The template of a user prompt.
    pub prompt: String,
    /// The defaults of the template's variables.
    pub variables: Object,
    /// The version, as it was written. The default is `1.0`.
    pub version: String,
    /// What the prompt is for.
    pub description: String,
    /// Anything else that you keep with it.
    pub metadata: Object,
    /// What is doubtful in its file.
    pub warnings: Vec<String>,
}

/// Text fields are read as text, so that `1.10` and `no` stay what they are.
#[derive(Deserialize)]
struct Fields {
    name: Option<String>,
    system_prompt: Option<String>,
    prompt: Option<String>,
    variables: Option<Object>,
    version: Option<String>,
    description: Option<String>,
    metadata: Option<Object>,
}

impl Prompt {
    /// A prompt from an object with the keys of a prompt file.
    pub fn from_value(mut fields: Value) -> Result<Self> {
        if let Some(version) = fields.get_mut("version").filter(|version| version.is_number()) {
            *version = version.to_string().into();
        }
        let keys: Vec<String> =
            fields.as_object().map(|fields| fields.keys().cloned().collect()).unwrap_or_default();
        let prompt = json::read(fields).and_then(|fields| Self::from_fields(fields, "", &keys));
        match prompt
            .map_err(|problem| Error::config(format!("the prompt is not valid: {problem}")))?
        {
            prompt if prompt.name.is_empty() && prompt.prompt.is_empty() => {
                Err(Error::config("the prompt needs a name"))
            }
            prompt => Ok(prompt),
        }
    }

    /// `stem` is empty if they are from no file.
    fn from_fields(fields: Fields, stem: &str, keys: &[String]) -> Result<Self, String> {
        let (system_prompt, prompt) =
            (fields.system_prompt.unwrap_or_default(), fields.prompt.unwrap_or_default());
        let mut warnings = Vec::new();
        if system_prompt.trim().is_empty() && prompt.trim().is_empty() {
            let strangers: Vec<_> =
                keys.iter().filter(|key| !KEYS.contains(&key.as_str())).collect();
            let problem = "it has neither a system_prompt nor a prompt";
            if stem.is_empty() || fields.name.is_none() || !strangers.is_empty() {
                let hint: String =
                    strangers.iter().map(|key| text::did_you_mean(key, KEYS)).collect();
                return Err(format!("{problem}; add one.{hint}"));
            }
            warnings.push(format!("{problem}, and stands for an empty system prompt"));
        }
        Ok(Self {
            name: fields.name.unwrap_or_else(|| stem.to_owned()),
            system_prompt,
            prompt,
            variables: fields.variables.unwrap_or_default(),
            version: fields.version.unwrap_or_else(|| "1.0".into()),
            description: fields.description.unwrap_or_default(),
            metadata: fields.metadata.unwrap_or_default(),
            warnings,
        })
    }
}

/// Loads a YAML prompt file, or a Markdown file whose text is a system prompt.
pub fn load_prompt(path: impl AsRef<Path>) -> Result<Prompt> {
    let path = path.as_ref();
    let content = files::read_text(path, limits::TEXT_FILE_BYTES)?;
    let (source, lines_before, body) = match yaml::front_matter(&content) {
        _ if !is_markdown(path) => (&*content, 0, None),
        Some((front, lines_before, body)) => (front, lines_before, Some(body)),
        None => ("", 0, Some(&*content)),
    };
    let source = repair::fold_keys(if source.trim().is_empty() { "{}" } else { source }, &KEYS);
    // An editor that drops the last line break would otherwise change the last block of text.
    let source =
        repair::quote_plain_values(source.trim_end_matches('\n'), path, lines_before, true).0;
    let source = repair::quote_fragile_numbers(&source);
    let mut fields: Fields = yaml::read(&source, path, lines_before)?;
    if let Some(body) = body {
        fields.system_prompt = Some(body.trim().to_owned());
    }

    let keys = yaml::read::<BTreeMap<String, serde::de::IgnoredAny>>(&source, path, lines_before)?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let placed = |problem: &String| format!("{}:1: {problem}", path.display());
    let prompt = Prompt::from_fields(fields, &stem, &keys.into_keys().collect::<Vec<_>>())
        .map_err(|problem| Error::config(placed(&problem)))?;
    Ok(Prompt { warnings: prompt.warnings.iter().map(placed).collect(), ..prompt })
}

fn is_markdown(path: &Path) -> bool {
    matches!(&*files::extension(path), "md" | "markdown" | "txt")
}

/// Loads the `.yaml`, `.yml` and `.md` files of a folder, sorted by name.
pub fn load_prompts(folder: impl AsRef<Path>) -> Result<Vec<Prompt>> {
    let folder = folder.as_ref();
    let entries = std::fs::read_dir(folder)
        .map_err(|error| Error::io(format_args!("read the folder {}", folder.display()), &error))?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let mut prompts: BTreeMap<String, (&Path, Prompt)> = BTreeMap::new();
    for path in &paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_prompt =
            matches!(&*files::extension(path), "yaml" | "yml" | "md") && name != "readme.md";
        if is_prompt && path.is_file() && !name.starts_with(['.', '~']) {
            let prompt = load_prompt(path)?;
            if let Some((other, prompt)) = prompts.insert(prompt.name.clone(), (path, prompt)) {
                let (other, path) = (other.display(), path.display());
                return Err(Error::config(format!(
                    "{other} and {path} are both named {:?}; rename one",
                    prompt.name
                )));
            }
        }
    }
    // Tests that are parametrized over no prompts would be skipped without a word.
    if prompts.is_empty() {
        return Err(Error::config(format!(
            "{} holds no .yaml, .yml or .md prompt file",
            folder.display()
        )));
    }
    Ok(prompts.into_values().map(|(_, prompt)| prompt).collect())
}

/// The system prompts of a folder, by name. Warnings go to standard error.
pub fn load_system_prompts(folder: impl AsRef<Path>) -> Result<BTreeMap<String, String>> {
    let prompts = with_system_prompts(folder)?;
    prompts
        .iter()
        .flat_map(|prompt| &prompt.warnings)
        .for_each(|warning| eprintln!("warning: {warning}"));
    Ok(prompts.into_iter().map(|prompt| (prompt.name, prompt.system_prompt)).collect())
}

/// The prompts of a folder, less those that have only a user prompt.
pub(crate) fn with_system_prompts(folder: impl AsRef<Path>) -> Result<Vec<Prompt>> {
    let mut found = load_prompts(&folder)?;
    found.retain(|prompt| !prompt.system_prompt.is_empty() || prompt.prompt.trim().is_empty());
    if found.is_empty() {
        return Err(Error::config(format!(
            "no file in {} has a system_prompt; for user prompts, use load_prompts",
            folder.as_ref().display()
        )));
    }
    Ok(found)
}
