//! `aitest tools`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::output::{say, say_json};
use super::server::ServerArguments;
use crate::Result;
use crate::experiment::Inventory;
use crate::lint::{Code, Finding, Linter, Severity};
use crate::report::ToolStats;
use crate::support::json::{self, text};
use crate::support::runtime::runtime;
use crate::support::text::{brief, count, list, thousands};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Exit with 1 if there is a finding this grave
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// Leave out the findings of this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    ignore: Vec<Code>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArguments,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { fail_on, ignore, json, server } = arguments;
    let inventory = runtime()?.block_on(Inventory::of(&server.read()?.server, None))?;
    let tools = Vec::from_iter(&inventory.tools);
    let linter = Linter::new(&tools);
    let kept = |findings: Vec<Finding>| {
        Vec::from_iter(findings.into_iter().filter(|finding| !ignore.contains(&finding.code)))
    };
    let of_tools = Vec::from_iter(tools.iter().map(|tool| kept(linter.of_tool(tool))));
    let of_server = kept(linter.of_instructions(&inventory.instructions));
    let gravest = of_tools.iter().flatten().chain(&of_server).map(|finding| finding.severity).max();
    match json {
        true => say_json(&as_json(&inventory, of_tools, of_server)),
        false => print(&inventory, &of_tools, &of_server),
    }
    Ok(fail_on.is_some_and(|least| gravest >= Some(least)).into())
}

/// It is a list of tools, so the first has what belongs to the whole server.
fn as_json(
    inventory: &Inventory,
    mut of_tools: Vec<Vec<Finding>>,
    of_server: Vec<Finding>,
) -> Vec<Value> {
    of_tools.iter_mut().take(1).for_each(|first| first.extend(of_server.iter().cloned()));
    let entries = inventory.tools.iter().zip(of_tools).enumerate().map(|(place, (tool, findings))| {
        let about_server = (place == 0).then(|| {
            let Inventory { revision, instructions, resources, resource_templates, prompts, .. } = inventory;
            json!({"revision": revision, "instructions": instructions, "resources": resources, "resource_templates": resource_templates, "prompts": prompts})
        });
        let definition = json!({"input_schema": tool.input_schema, "output_schema": tool.output_schema, "annotations": tool.annotations, "about_server": about_server});
        json::with(&json::with(&tool.extras.clone().into(), json::value(&ToolStats::of(tool, findings))), json::compact(definition))
    });
    entries.collect()
}

fn print(inventory: &Inventory, of_tools: &[Vec<Finding>], of_server: &[Finding]) {
    let Inventory { name, revision, tools, instructions, .. } = inventory;
    let tokens = thousands(tools.iter().map(|tool| tool.tokens() as u64).sum());
    say(format!(
        "{name} (MCP {revision}): {}, about {tokens} tokens in every request",
        count(tools.len(), "tool")
    ));
    let line = |Finding { code, severity, message }: &Finding| {
        format!(
            "{}: {} [{}]",
            json::plain(&json!(severity)),
            brief(message, 600),
            json::plain(&json!(code))
        )
    };
    // One note often fits many tools.
    let mut notes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (tool, findings) in tools.iter().zip(of_tools) {
        say(format!("{:>7}  {}", thousands(tool.tokens() as u64), brief(&tool.name, 130)));
        for finding in findings {
            match finding.severity {
                Severity::Note => notes.entry(line(finding)).or_default().push(&tool.name),
                _ => say(format!("           - {}", line(finding))),
            }
        }
    }
    if !instructions.is_empty() {
        say(format!(
            "instructions, about {} tokens: {}",
            thousands(instructions.len().div_ceil(4) as u64),
            brief(instructions, 300)
        ));
    }
    let lists = [
        ("resource", &inventory.resources, "uri"),
        ("resource template", &inventory.resource_templates, "uriTemplate"),
        ("prompt", &inventory.prompts, "name"),
    ];
    for (kind, entries, key) in lists.into_iter().filter(|(_, entries, _)| !entries.is_empty()) {
        say(format!(
            "{}: {}",
            count(entries.len(), kind),
            list(entries.iter().map(|entry| text(&entry[key])))
        ));
    }
    of_server.iter().map(line).for_each(say);
    for (note, tools) in notes {
        say(format!("{note}\n  of {}", list(tools)));
    }
    for note in &inventory.notes {
        say(format!("note: {}", brief(note, 400)));
    }
}
