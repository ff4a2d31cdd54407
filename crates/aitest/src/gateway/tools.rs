//! Which of the tools that an agent offers its model are the proxy's.

use crate::record::ToolInfo;
use crate::support::text::{self, regex};

/// What the record calls the server of a tool that is inside the agent.
pub(super) const INSIDE: &str = "agent";

/// Each offered tool as the record knows it: as the proxy's tool that it stands for, or as the agent's own.
pub(super) fn identify(offered: &[ToolInfo], proxied: &[ToolInfo]) -> Vec<ToolInfo> {
    let own = |tool: &ToolInfo| ToolInfo { server_name: INSIDE.into(), ..tool.clone() };
    let mut known: Vec<ToolInfo> = offered.iter().map(own).collect();
    // `mcp__aitest__list_keys` ends with `keys` too, so the longer name chooses first.
    let mut longest_first: Vec<&ToolInfo> = proxied.iter().collect();
    longest_first.sort_by_key(|tool| std::cmp::Reverse(tool.name.len()));
    let mut free: Vec<usize> = (0..offered.len()).collect();
    for tool in longest_first {
        let fits =
            free.iter().filter_map(|place| Some((likeness(&offered[*place], tool)?, *place)));
        if let Some((_, place)) = fits.max() {
            known[place] = tool.clone();
            free.retain(|other| *other != place);
        }
    }
    known
}

/// `None` unless the names agree, but for a prefix. A prefix that is not ours needs the description too.
fn likeness(offered: &ToolInfo, proxied: &ToolInfo) -> Option<(bool, bool, bool)> {
    let plain = |name: &str| text::identifier(name).replace('-', "_");
    let name = plain(&offered.name);
    let prefix = name
        .strip_suffix(&plain(&proxied.name))
        .filter(|prefix| prefix.is_empty() || prefix.ends_with('_'))?;
    let has_our_prefix = prefix.trim_end_matches('_').ends_with("aitest");
    let signs = (
        has_our_prefix,
        offered.description.contains(proxied.description.trim()),
        offered.name == proxied.name,
    );
    (signs != (false, false, false)).then_some(signs)
}

/// Leaves out the tools that the provider runs. Their calls are not seen, so no check may name them.
pub(super) fn observable(tools: &[ToolInfo]) -> Vec<ToolInfo> {
    let hosted = regex!(r"^(web_|file_search|code_|image_generation|mcp|tool_search)");
    tools
        .iter()
        .filter(|tool| !tool.annotations["type"].as_str().is_some_and(|kind| hosted.is_match(kind)))
        .cloned()
        .collect()
}
