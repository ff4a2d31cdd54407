//! Whether recorded calls can still be made of tools that have changed.

use super::format::{Track, TrackStep};
use super::tool_list::ToolList;
use crate::record::Call;
use crate::support::{json_schema, text};

/// Why the calls of `track` do not fit `live`, if they do not.
pub(super) fn breach(track: &Track, recorded: &ToolList, live: &ToolList) -> Option<String> {
    let replied = track.steps.iter().flat_map(TrackStep::calls).cloned();
    let made = track.steps.iter().filter_map(|step| match step {
        TrackStep::Tool(stored) => Some(Call {
            name: stored.name.clone(),
            arguments: stored.arguments.clone(),
            ..Call::default()
        }),
        _ => None,
    });
    replied.chain(made).find_map(|call| {
        let old = &recorded.find(&call.name)?.input_schema;
        let Some(new) = live.find(&call.name).map(|tool| &tool.input_schema) else {
            return Some(format!(
                "The recorded run called {}, which is no longer offered.",
                call.name
            ));
        };
        let errors =
            |schema| json_schema::errors(schema, call.arguments.clone().into()).unwrap_or_default();
        let has =
            |schema: &serde_json::Value, name: &String| schema["properties"].get(name).is_some();
        let mut problems = if errors(old).is_empty() { errors(new) } else { Vec::new() };
        let gone = call.arguments.keys().filter(|name| has(old, name) && !has(new, name));
        problems.extend(gone.map(|name| format!("{name} is no longer a parameter")));
        (!problems.is_empty()).then(|| {
            format!(
                "The recorded arguments of {} break today's schema: {}.",
                call.name,
                text::list(problems)
            )
        })
    })
}
