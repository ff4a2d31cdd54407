//! Which of the tools that an agent offers its model are the proxy's.

use serde_json::Value;

use crate::record::{INSIDE, ToolInfo};
use crate::support::text::{self, regex};

/// Each offered tool as the record knows it: as the proxy's tool that it stands for, or as the agent's own.
///
/// A host has each server under its own name, and the record keeps the definitions that it shows.
pub(super) fn identify(offered: &[ToolInfo], proxied: &[ToolInfo], is_host: bool) -> Vec<ToolInfo> {
    let own = |tool: &ToolInfo| ToolInfo { server_name: INSIDE.into(), ..tool.clone() };
    let mut known: Vec<ToolInfo> = offered.iter().map(own).collect();
    // `mcp__aitest__list_keys` ends with `keys` too, so the longer name chooses first.
    let mut longest_first: Vec<&ToolInfo> = proxied.iter().collect();
    longest_first.sort_by_key(|tool| std::cmp::Reverse(tool.name.len()));
    let mut free: Vec<usize> = (0..offered.len()).collect();
    for tool in longest_first {
        let is_anothers = |place: &&usize| {
            meant(&offered[**place].name, proxied)
                .is_some_and(|other| other != tool && is_spelt_as(&offered[**place].name, other))
        };
        let fits = free
            .iter()
            .filter(|place| !is_under_server(&offered[**place].name, tool) || !is_anothers(place))
            .filter_map(|place| {
                Some((
                    likeness(&offered[*place], tool)
                        .filter(|[under_server, ..]| *under_server || !is_host)?,
                    *place,
                ))
            });
        if let Some((_, place)) = fits.max() {
            known[place] = if is_host {
                shown_as(tool, &offered[place].description, offered[place].input_schema.clone())
            } else {
                tool.clone()
            };
            free.retain(|other| *other != place);
        }
    }
    known
}

/// `None` unless the names agree, but for a prefix. A prefix that is not ours needs the description too.
fn likeness(offered: &ToolInfo, proxied: &ToolInfo) -> Option<[bool; 4]> {
    if is_under_server(&offered.name, proxied) {
        return Some([true; 4]);
    }
    let name = plain(&offered.name);
    let prefix = name
        .strip_suffix(&plain(proxied.shown()))
        .filter(|prefix| prefix.is_empty() || prefix.ends_with('_'))?;
    let has_our_prefix = prefix.trim_end_matches('_').ends_with("aitest");
    let signs = [
        false,
        has_our_prefix,
        offered.description.contains(proxied.description.trim()),
        offered.name == proxied.shown(),
    ];
    signs.contains(&true).then_some(signs)
}

pub(super) fn plain(name: &str) -> String {
    text::identifier(name).replace('-', "_")
}

/// Whether `name` is what a host makes of the names of the tool and of its server.
pub(super) fn is_under_server(name: &str, proxied: &ToolInfo) -> bool {
    // Gemini CLI cuts the middle out of a long one.
    let (start, end) = name.split_once("...").unwrap_or((name, ""));
    let is_cut = start.len() < name.len();
    let (start, end) = (plain(start), plain(end));
    if !is_cut && !start.ends_with(&plain(proxied.shown_by_server())) {
        return false;
    }
    [("mcp__", "__"), ("mcp_", "_"), ("", "_")].iter().any(|(prefix, gap)| {
        let whole = format!(
            "{prefix}{}{gap}{}",
            plain(&name_in_host(&proxied.server_name)),
            plain(proxied.shown_by_server())
        );
        whole == start || (is_cut && whole.starts_with(&start) && whole.ends_with(&end))
    })
}

/// The proxy's tool that the model means by a name which is not on offer.
pub(super) fn meant<'t>(name: &str, proxied: &'t [ToolInfo]) -> Option<&'t ToolInfo> {
    proxied
        .iter()
        .filter(|tool| is_under_server(name, tool))
        .min_by_key(|tool| !is_spelt_as(name, tool))
}

/// `get-it` and `get_it` are two tools to most hosts.
fn is_spelt_as(name: &str, tool: &ToolInfo) -> bool {
    name.ends_with(tool.shown_by_server())
}

/// A server's name as every host takes it. Hosts split a tool's name at `__`.
pub(crate) fn name_in_host(server: &str) -> String {
    let name = text::identifier(server);
    let words = Vec::from_iter(name.split('_').filter(|word| !word.is_empty()));
    if words.is_empty() {
        format!("server{}", &crate::support::json::digest(server)[..4])
    } else {
        words.join("_")
    }
}

pub(super) fn shown_as(tool: &ToolInfo, description: &str, input_schema: Value) -> ToolInfo {
    ToolInfo {
        description: description.to_owned(),
        input_schema,
        original: Some(Box::new(tool.clone())),
        ..tool.clone()
    }
}

/// Leaves out the tools that the provider runs. Their calls are not seen, so no check may name them.
pub(super) fn observable(tools: &[ToolInfo]) -> Vec<ToolInfo> {
    let hosted = regex!(r"^(web_|file_search|code_|image_generation|mcp|tool_search)");
    tools
        .iter()
        .filter(|tool| {
            tool.routes_calls
                || !tool.annotations["type"].as_str().is_some_and(|kind| hosted.is_match(kind))
        })
        .cloned()
        .collect()
}
