//! What has to be known of a host, and what it is told of a run.

use std::path::Path;

use crate::gateway::{GatewayAddress, OwnTools};
use crate::wire::ServedFormat;

pub(crate) struct HostFacts {
    pub(super) name: &'static str,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) title: &'static str,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) shown: Shown,
    pub(super) program: &'static str,
    /// On npm.
    pub(super) package: &'static str,
    /// The formats in which it can ask a model, the one that it prefers first.
    pub(super) formats: &'static [ServedFormat],
    /// The prefixes of the providers that speak them, in words.
    pub(super) providers: &'static str,
    /// Below the home folder: the file in which a user gives it standing instructions.
    pub(super) memory_file: &'static str,
    /// Below the home folder.
    pub(super) skills_folder: &'static str,
    pub(super) tools: OwnTools,
    pub(super) start: fn(&RunFacts<'_>) -> HostStart,
}

/// How much of a server it shows its model. `None` is all.
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) struct Shown {
    /// Of the server's name and the tool's together.
    pub(crate) name_chars: Option<usize>,
    pub(crate) description_chars: Option<usize>,
    /// With a clause on when that holds.
    pub(crate) instructions_chars: Option<(usize, &'static str)>,
    /// A longer schema loses its descriptions.
    pub(crate) described_schema_chars: Option<usize>,
    pub(crate) dropped_keywords: &'static [&'static str],
    /// Of a result that has both, whether it shows the structured content and not the text.
    pub(crate) prefers_structured: bool,
}

impl Shown {
    pub(super) const WHOLE: Self = Self {
        name_chars: None,
        description_chars: None,
        instructions_chars: None,
        described_schema_chars: None,
        dropped_keywords: &[],
        prefers_structured: false,
    };
}

pub(super) struct RunFacts<'a> {
    pub(super) gateway: &'a GatewayAddress,
    /// Each with a name that any host takes, and its URL.
    pub(super) servers: Vec<(String, &'a str)>,
    /// `None` leaves the host its default.
    pub(super) model: Option<&'a str>,
    pub(super) format: ServedFormat,
    pub(super) own_tools: bool,
    pub(super) home: &'a Path,
    pub(super) workspace: &'a Path,
}

/// The prompt is on its standard input.
pub(super) struct HostStart {
    pub(super) args: Vec<String>,
    pub(super) env: Vec<(String, String)>,
    /// By their path below the home folder.
    pub(super) files: Vec<(&'static str, String)>,
}

pub(super) fn variables<'a>(
    given: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Vec<(String, String)> {
    given.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
