//! How a written test names its server, without the secrets that the command line had.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::text::{self, regex};
use crate::support::{secret_names, secrets};
use crate::tools::McpServer;

pub(crate) struct ServerSource {
    pub(crate) server: McpServer,
    /// The host's file that has it.
    pub(crate) config: Option<PathBuf>,
}

fn variable(name: &str) -> String {
    format!("${{{}}}", text::identifier(name).replace('-', "_").to_uppercase())
}

impl ServerSource {
    /// With `${NAME}` in place of each secret and of each header's value.
    pub(super) fn without_secrets(&self) -> McpServer {
        let mut server = self.server.clone();
        let in_command = secret_names::in_command(&server.command);
        server.url.iter().for_each(|url| secret_names::register_url(url));
        let known = |text: &str| {
            regex!(r"\[secret:([^\]]+)\]")
                .replace_all(&secrets::scrub(text), |found: &regex::Captures| variable(&found[1]))
                .into_owned()
        };
        for word in &mut server.command {
            *word = known(word);
            // Those that are too short to be scrubbed everywhere.
            for (name, value) in in_command.iter().filter(|(_, value)| !value.contains("${")) {
                if let Some(start) = word
                    .strip_suffix(value)
                    .filter(|start| start.is_empty() || start.ends_with(['=', ' ']))
                {
                    *word = format!("{start}{}", variable(name));
                }
            }
        }
        server.url = server.url.as_deref().map(known);
        let values = server
            .headers
            .iter_mut()
            .map(|header| (true, header))
            .chain(server.env.iter_mut().map(|pair| (secret_names::is_secret(pair.0), pair)));
        for (is_secret, (name, value)) in values {
            *value = known(value);
            if is_secret && !value.contains("${") {
                let scheme = regex!(r"^(Bearer|Basic|Token) ")
                    .find(value)
                    .map_or("", |scheme| scheme.as_str());
                *value = format!("{scheme}{}", variable(name));
            }
        }
        server
    }

    /// Names the variables that a written test needs, and that are not set here.
    pub(crate) fn advice_on_variables(&self) -> Option<String> {
        let server = self.without_secrets();
        let named = server
            .texts()
            .filter(|_| self.config.is_none())
            .flat_map(|text| regex!(r"\$\{(\w+)\}").captures_iter(text));
        let unset = BTreeSet::from_iter(
            named
                .map(|found| found[1].to_owned())
                .filter(|name| name != "AITEST_WORKSPACE" && std::env::var_os(name).is_none()),
        );
        (!unset.is_empty()).then(|| {
            format!(
                "No secret was written. To reach the server, the test needs these variables: {}",
                text::list(unset)
            )
        })
    }

    /// Whether its command names a file or a folder by a relative path.
    pub(super) fn needs_this_folder(&self) -> bool {
        self.server.command.iter().map(Path::new).any(|word| word.is_relative() && word.exists())
    }
}
