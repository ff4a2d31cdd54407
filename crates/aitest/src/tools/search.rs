//! Tool search: a model is shown only the names of its tools, and gets a definition once it has found it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;

use super::{CallContext, Toolbox};
use crate::record::{Call, Message, Request, ToolInfo, ToolOutput};
use crate::support::json;
use crate::support::text::terms;
use crate::{BoxFuture, Result};

const SERVER: &str = "tool_search";
const MOST_RESULTS: usize = 5;

pub(crate) struct ToolSearch;

impl Toolbox for ToolSearch {
    fn name(&self) -> String {
        SERVER.into()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        let query = json!({"type": "string", "description": "Keywords for the job, or tools' exact names with commas between them"});
        let schema =
            json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
        let tool = ToolInfo::new(
            "search_tools",
            "Find tools and load their definitions, so that you can call them.",
            schema,
        );
        Box::pin(async move {
            Ok(vec![ToolInfo { read_only: true, built_in: true, routes_calls: true, ..tool }])
        })
    }

    fn call<'a>(
        &'a self,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        let query = call.arguments.get("query").map(json::plain).unwrap_or_default();
        let found = search(&query, &deferred(context.catalog).collect::<Vec<_>>());
        let advice =
            found.is_empty().then_some("No tool matches. Try other words, or an exact name.");
        let result = json::compact(json!({"loaded": found, "advice": advice}));
        Box::pin(async { Ok(ToolOutput::json(result)) })
    }
}

fn deferred(catalog: &[ToolInfo]) -> impl Iterator<Item = &ToolInfo> {
    catalog.iter().filter(|tool| !tool.built_in)
}

/// The search tool's name, which has a prefix if a server has a tool of the same.
fn name_in(catalog: &[ToolInfo]) -> &str {
    catalog.iter().find(|tool| tool.server_name == SERVER).map_or("", |tool| &tool.name)
}

/// The part of the system prompt that names the tools.
pub(crate) fn listing(catalog: &[ToolInfo]) -> String {
    let names: Vec<&str> = deferred(catalog).map(ToolInfo::shown).collect();
    let search = name_in(catalog);
    format!(
        "# Tools\n\nThese tools are not loaded yet. Before you call one, load it with {search}.\n\n{}",
        names.join("\n")
    )
}

/// The tools whose definitions go with `request`. They follow from its messages, so a later turn keeps them.
pub(crate) fn loaded(catalog: &[ToolInfo], request: &Request) -> Arc<[ToolInfo]> {
    let search = name_in(catalog);
    let results = request.messages().filter_map(|message| match message {
        Message::Tool(result) if result.name == search => json::parse(&result.text).ok(),
        _ => None,
    });
    let found: HashSet<String> = results
        .flat_map(|result| Vec::from_iter(json::items(&result["loaded"]).iter().map(json::plain)))
        .collect();
    catalog.iter().filter(|tool| tool.built_in || found.contains(tool.shown())).cloned().collect()
}

fn search<'a>(query: &str, tools: &[&'a ToolInfo]) -> Vec<&'a str> {
    // Claude Code's models have learnt to write `select:a,b`.
    let asked = query
        .trim()
        .trim_start_matches("select:")
        .split([',', ' '])
        .filter(|name| !name.is_empty());
    let exact: Option<Vec<&str>> = asked
        .map(|name| tools.iter().find(|tool| tool.shown() == name).map(|tool| tool.shown()))
        .collect();
    exact.unwrap_or_else(|| {
        let documents: Vec<Vec<String>> = tools.iter().map(|tool| document(tool)).collect();
        let mut ranked: Vec<_> = bm25(&terms(query), &documents).into_iter().zip(tools).collect();
        ranked.retain(|(score, _)| *score > 0.0);
        ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        ranked.into_iter().take(MOST_RESULTS).map(|(_, tool)| tool.shown()).collect()
    })
}

fn document(tool: &ToolInfo) -> Vec<String> {
    let parameters = tool.input_schema["properties"].as_object().into_iter().flatten();
    let parameters =
        parameters.flat_map(|(name, schema)| [name, json::text(&schema["description"])]);
    // The name counts twice.
    let texts = [tool.shown(), tool.shown(), &tool.description].into_iter().chain(parameters);
    texts.flat_map(terms).collect()
}

/// Each document's Okapi BM25 score, with the usual constants.
fn bm25(query: &[String], documents: &[Vec<String>]) -> Vec<f64> {
    const K1: f64 = 1.2;
    const B: f64 = 0.75;
    let total = documents.len() as f64;
    let mean_length = documents.iter().map(Vec::len).sum::<usize>().max(1) as f64 / total;
    let mut scores = vec![0.0; documents.len()];
    for term in query.iter().collect::<std::collections::BTreeSet<_>>() {
        let counts: Vec<f64> = documents
            .iter()
            .map(|words| words.iter().filter(|word| *word == term).count() as f64)
            .collect();
        let holders = counts.iter().filter(|count| **count > 0.0).count() as f64;
        let rarity = (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
        for ((score, count), words) in scores.iter_mut().zip(counts).zip(documents) {
            *score += rarity * count * (K1 + 1.0)
                / (count + K1 * (1.0 - B + B * words.len() as f64 / mean_length));
        }
    }
    scores
}
