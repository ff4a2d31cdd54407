//! What hosts cut or drop of a sound definition.

use std::collections::BTreeSet;

use super::finding::{Code, Finding};
use super::schema::Part;
use crate::host::{HOSTS, Shown};
use crate::record::ToolInfo;
use crate::support::json::{self, text};
use crate::support::text::{list, thousands};

/// Bounds such as those of a 64-bit integer tell a model nothing.
const TELLING_BOUND: f64 = 1e9;

fn each_host() -> impl Iterator<Item = (&'static str, &'static Shown)> {
    HOSTS.iter().map(|host| (host.title, &host.shown))
}

fn over(limit: Option<usize>, length: usize) -> Option<String> {
    limit.filter(|limit| length > *limit).map(|limit| thousands(limit as u64))
}

pub(super) fn of_tool(tool: &ToolInfo, parts: &[Part<'_>]) -> Vec<Finding> {
    let mut found = Vec::new();
    for (host, shown) in each_host() {
        if let Some(limit) =
            over(shown.name_chars, tool.server_name.len() + 1 + tool.own_name().len())
        {
            found.push(Code::HostCuts.found(format!("{host} cuts its name, which with its server's is over {limit} characters; shorten one")));
        }
        if let Some(limit) = over(shown.description_chars, tool.description.chars().count()) {
            found.push(Code::HostCuts.found(format!(
                "{host} may cut its description after {limit} characters; put what matters first"
            )));
        }
        if let Some(limit) =
            over(shown.described_schema_chars, json::write(&tool.input_schema).len())
        {
            found.push(Code::HostDrops.found(format!("{host} drops its parameters' descriptions, as its schema is over {limit} characters; shorten the schema")));
        }
        let unsaid: BTreeSet<&str> = parts
            .iter()
            .flat_map(|part| {
                shown
                    .dropped_keywords
                    .iter()
                    .copied()
                    .filter(|keyword| is_unsaid(keyword, part, tool))
            })
            .collect();
        if !unsaid.is_empty() {
            found.push(Code::HostDrops.found(format!("{host} drops these keywords of its schema: {}; say the same in the parameters' descriptions", list(unsaid))));
        }
    }
    if !tool.output_schema.is_null() {
        let showing = |structured| {
            list(
                each_host()
                    .filter(|(_, shown)| shown.prefers_structured == structured)
                    .map(|(host, _)| host),
            )
            .replace(", ", " and ")
        };
        found.push(Code::HostDrops.found(format!("{} show only a result's structured content, and {} only its text; say the same in both", showing(true), showing(false))));
    }
    found
}

/// Whether only the keyword says what it says.
fn is_unsaid(keyword: &str, part: &Part<'_>, tool: &ToolInfo) -> bool {
    let (value, own) = (&part.schema[keyword], text(&part.schema["description"]).to_lowercase());
    let is_trivial = value.is_null()
        || value.as_f64().is_some_and(|bound| {
            bound.abs() > TELLING_BOUND
                || (keyword.starts_with("min") && (0.0..=1.0).contains(&bound))
        });
    let is_empty = keyword == "default"
        && (*value == false
            || *value == ""
            || json::children(value).next().is_none() && (value.is_array() || value.is_object()));
    let is_said = own.contains(&json::plain(value).to_lowercase())
        || (keyword == "default" && (own + &tool.description.to_lowercase()).contains("default"));
    !(is_trivial || is_empty || is_said)
}

pub(super) fn of_instructions(instructions: &str) -> impl Iterator<Item = Finding> {
    each_host().filter_map(|(host, shown)| {
        let (limit, when) = shown.instructions_chars?;
        let limit = over(Some(limit), instructions.chars().count())?;
        Some(Code::HostCuts.found(format!("{host} cuts the server's instructions after {limit} characters{when}; put what matters first")))
    })
}
