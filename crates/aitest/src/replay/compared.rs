//! What must be the same in a replay as in its recording, as named texts that can be shown in a diff.

use serde_json::Value;

use super::format::Track;
use super::volatile::{Bindings, Volatile};
use crate::record::{ToolInfo, ToolOutput, Wording};
use crate::support::{big_integers, json, secret_names, secrets};

pub(super) type ComparedTexts = Vec<(String, String)>;

pub(super) struct Difference {
    pub(super) what: String,
    pub(super) recorded: String,
    pub(super) live: String,
}

/// The order of an object's keys means nothing, and some languages do not keep it.
fn pretty(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    json::drop_zero_fractions(&mut value);
    json::write_pretty(&value)
}

/// Leaves out the first `omitted` messages of the conversation.
pub(super) fn of_opening(track: &Track, omitted: usize) -> ComparedTexts {
    let history = track.history.get(omitted - track.history_omitted..).unwrap_or(&track.history);
    let texts = [
        ("the model", track.model.clone()),
        (
            "the model's parameters",
            pretty(&secret_names::without_secrets(track.parameters.clone())),
        ),
        ("the system prompt", track.system_prompt.clone()),
        ("the prompt", track.prompt.clone()),
        ("the conversation before the prompt", history.join("\n")),
    ];
    texts
        .into_iter()
        .map(|(what, text)| (what.to_owned(), text))
        .chain(of_tools(&track.tools))
        .collect()
}

pub(super) fn of_tools(tools: &[ToolInfo]) -> ComparedTexts {
    let mut tools: Vec<&ToolInfo> = tools.iter().collect();
    tools.sort_by_key(|tool| &tool.name);
    let names = tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join("\n");
    let each = tools.iter().flat_map(|tool| {
        [
            (format!("the tool description of {}", tool.name), tool.description.clone()),
            (format!("the schema of {}", tool.name), pretty(&tool.input_schema)),
        ]
    });
    std::iter::once(("the list of tools".to_owned(), names)).chain(each).collect()
}

pub(super) fn of_result(tool: &str, output: &ToolOutput) -> ComparedTexts {
    let text = output.as_text();
    let status = output.error.map(|code| format!("{code}: ")).unwrap_or_default();
    let images: String = output.images().iter().map(|image| format!("\n{image:?}")).collect();
    let repeats_text = |value: &Value| {
        json::plain(value) == text
            || json::parse(&text).is_ok_and(|parsed| json::same(&parsed, value))
    };
    let structured = output
        .value
        .as_ref()
        .map(|value| if repeats_text(value) { "(as the text)".into() } else { pretty(value) });
    vec![
        (format!("the tool result of {tool}"), format!("{status}{text}{images}")),
        (format!("the structured tool result of {tool}"), structured.unwrap_or_default()),
    ]
}

/// The texts that differ in more than volatile values. Adds those values to `bindings`.
pub(super) fn compare(
    recorded: &ComparedTexts,
    live: &ComparedTexts,
    bindings: &mut Bindings,
    volatile: &Volatile,
    wording: Wording,
) -> Vec<Difference> {
    let pairs = live.iter().filter_map(|(what, live)| {
        Some((what, &recorded.iter().find(|(name, _)| name == what)?.1, live))
    });
    // A word that is a secret only here, such as a CI database's password, is scrubbed from both sides.
    let differences = pairs.filter(|(_, recorded, live)| {
        let recorded = secrets::scrub(recorded);
        let [recorded, live] = [&*recorded, live.as_str()].map(|text| match wording {
            Wording::V1 => big_integers::as_first_recorded(text),
            _ => text.into(),
        });
        !bindings.unify(&recorded, &live, volatile)
    });
    differences
        .map(|(what, recorded, live)| Difference {
            what: what.clone(),
            recorded: recorded.clone(),
            live: live.clone(),
        })
        .collect()
}
