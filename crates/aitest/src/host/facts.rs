//! What has to be known of a host, and what it is told of a run.

use std::path::Path;

use crate::gateway::{GatewayAddress, OwnTools};
use crate::wire::ServedFormat;

pub(super) struct HostFacts {
    pub(super) name: &'static str,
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
