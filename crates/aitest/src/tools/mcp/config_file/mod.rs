//! The files in which MCP hosts keep their servers.

mod document;
mod entry;
mod placeholders;

use std::collections::BTreeMap;
use std::path::Path;

use super::config::McpServer;
use crate::{Error, Result};
use document::Document;
use entry::EntryReader;
use placeholders::Placeholders;

pub(crate) struct ConfigFile {
    pub(crate) servers: BTreeMap<String, McpServer>,
    /// For each text that has a host's placeholder, what it comes to unless a variable of that name is set.
    #[cfg_attr(not(feature = "bridge"), expect(dead_code))]
    pub(crate) filled: BTreeMap<String, String>,
    pub(crate) warnings: Vec<String>,
}

impl McpServer {
    /// The servers of a host's configuration file, by name. Disabled ones are left out, and warnings go
    /// to standard error.
    pub fn from_config(path: impl AsRef<Path>) -> Result<BTreeMap<String, Self>> {
        Self::from_config_with_inputs(path, BTreeMap::<String, String>::new())
    }

    /// The same, with a value for each `${input:NAME}`.
    pub fn from_config_with_inputs(
        path: impl AsRef<Path>,
        inputs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<BTreeMap<String, Self>> {
        let inputs = inputs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let file = ConfigFile::read(path.as_ref(), &inputs)?;
        file.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(file.servers)
    }
}

impl ConfigFile {
    /// One server that cannot be used is no reason to withhold the others.
    pub(crate) fn read(path: &Path, inputs: &BTreeMap<String, String>) -> Result<Self> {
        let placed = |problem: &String| format!("{}: {problem}", path.display());
        let document = Document::read(path)?;
        let mut placeholders = Placeholders::new(&document, inputs);
        let (mut servers, mut warnings, mut left_out, mut waiting) =
            (BTreeMap::new(), Vec::new(), Vec::new(), Vec::new());
        for (name, entry) in &document.entries {
            let in_entry = |problem: &String| format!("the server {name:?}: {problem}");
            let mut reader = EntryReader::new(&document, &mut placeholders);
            let read = reader.read(name, entry);
            warnings.extend(reader.warnings.iter().map(in_entry));
            let server = match read {
                Ok(Some(server)) => server,
                Ok(None) => continue,
                Err(problem) => {
                    left_out.push(in_entry(&problem));
                    continue;
                }
            };
            match server.check() {
                Err(error) if server.missing_input().is_none() => left_out.push(error.to_string()),
                // A run refuses one that lacks an input.
                checked => {
                    waiting.extend(checked.err().map(|error| error.to_string()));
                    servers.insert(name.clone(), server);
                }
            }
        }
        if let Some(problem) =
            left_out.iter().chain(&waiting).next().filter(|_| servers.len() <= waiting.len())
        {
            return Err(Error::config(placed(problem)));
        }
        warnings
            .extend(left_out.iter().map(|problem| format!("{problem}. That server was left out.")));
        warnings.extend(
            placeholders.unused_inputs().map(|name| format!("no server uses the input {name:?}")),
        );
        Ok(Self {
            servers,
            filled: placeholders.filled,
            warnings: warnings.iter().map(placed).collect(),
        })
    }
}
