//! What must be the same in a replay as in its recording, as pairs of values with a name.

use std::collections::BTreeSet;

use serde_json::Value;

use super::format::{StoredResult, Track};
use super::tool_list::{ToolList, with_sorted_required};
use super::values::Role;
use crate::record::{Content, HostInfo, ToolInfo};
use crate::support::json::{self, Object};
use crate::support::secret_names;

/// What a difference means for the recorded replies.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// A part of the server's contract that the model is not shown.
    Contract,
    /// In what the model is offered.
    Offer,
    #[default]
    Conversation,
}

#[derive(Clone, Default)]
pub(super) struct Pair {
    /// For the failure: `the tool description of stock`.
    pub(super) what: String,
    /// For the summary, if that words it otherwise.
    pub(super) short: Option<String>,
    pub(super) recorded: Value,
    pub(super) live: Value,
    pub(super) weight: Weight,
    pub(super) role: Role,
    pub(super) tool: String,
    pub(super) is_wrapped: bool,
    /// Whether a value in it can differ from run to run with nothing wrong.
    pub(super) may_vary: bool,
    /// The call's arguments as recorded, and those of them that were rebound.
    pub(super) arguments: String,
    pub(super) rebound_arguments: Vec<String>,
}

impl Pair {
    pub(super) fn new(
        what: impl Into<String>,
        recorded: impl Into<Value>,
        live: impl Into<Value>,
    ) -> Self {
        Self { what: what.into(), recorded: recorded.into(), live: live.into(), ..Self::default() }
    }

    /// JSON paths are about results, and so leave a schema's `$..id` alone.
    pub(super) fn takes_paths(&self) -> bool {
        self.role != Role::Said
    }

    pub(super) fn varying(self) -> Self {
        Self { may_vary: true, ..self }
    }
}

/// How two runs begin, less their tools.
pub(super) fn openings(recorded: &Track, live: &Track) -> Vec<Pair> {
    let omitted = recorded.history_omitted.max(live.history_omitted);
    let [old_history, new_history] = [recorded, live].map(|track| {
        track.history.get(omitted - track.history_omitted..).unwrap_or(&track.history)
    });
    let [old, new] =
        [recorded, live].map(|track| secret_names::without_secrets(track.parameters.clone()));
    let mut pairs = vec![
        Pair::new("the model", &*recorded.model, &*live.model),
        Pair::new("the model's parameters", old, new),
        Pair::new("the system prompt", &*recorded.system_prompt, &*live.system_prompt).varying(),
    ];
    pairs.extend(messages("the conversation before the prompt", old_history, new_history));
    pairs.push(Pair::new("the prompt", &*recorded.prompt, &*live.prompt).varying());
    pairs
}

/// For the lines of `format::line`.
pub(super) fn messages(what: &str, recorded: &[String], live: &[String]) -> Vec<Pair> {
    if recorded.len() != live.len() {
        return vec![Pair::new(what, recorded.join("\n"), live.join("\n"))];
    }
    fn result(line: &str) -> Option<(&str, &str)> {
        line.strip_prefix("tool ")?.split_once(": ")
    }
    let pair = |(old, new): (&String, &String)| match result(old).zip(result(new)) {
        Some(((tool, old), (same, new))) if tool == same => {
            Pair { role: Role::RepeatedResult, tool: tool.into(), ..Pair::new(what, old, new) }
        }
        _ => Pair::new(what, &**old, &**new),
    };
    recorded.iter().zip(live).map(pair).map(Pair::varying).collect()
}

pub(super) fn offers(recorded: &ToolList, live: &ToolList) -> Vec<Pair> {
    if recorded == live {
        return Vec::new();
    }
    let names = |list: &ToolList| {
        let names: BTreeSet<&str> = list.tools.iter().map(|tool| &*tool.name).collect();
        Vec::from_iter(names).join("\n")
    };
    let [old, new] = [recorded, live]
        .map(|list| list.variant.as_deref().cloned().unwrap_or_else(|| "none".into()));
    let mut pairs = vec![
        Pair { weight: Weight::Offer, ..Pair::new("the variant", old, new) },
        Pair {
            weight: Weight::Offer,
            ..Pair::new("the list of tools", names(recorded), names(live))
        },
    ];
    let mut tools: Vec<&ToolInfo> = live.tools.iter().collect();
    tools.sort_by_key(|tool| &tool.name);
    for new in tools {
        let Some(old) = recorded.find(&new.name).filter(|old| *old != new) else { continue };
        let part = |what: &str, weight, of: fn(&ToolInfo) -> Value| Pair {
            short: Some(format!("the {} of `{}`", what.trim_start_matches("tool "), new.name)),
            weight,
            ..Pair::new(format!("the {what} of {}", new.name), of(old), of(new))
        };
        pairs.extend([
            part("tool description", Weight::Offer, |tool| tool.description.as_str().into())
                .varying(),
            part("schema", Weight::Offer, |tool| with_sorted_required(&tool.input_schema)),
            part("output schema", Weight::Contract, |tool| {
                with_sorted_required(&tool.output_schema)
            }),
            part("annotations", Weight::Contract, |tool| tool.annotations.clone()),
        ]);
    }
    // Not by the server's name, which may change.
    let [old, new] = [recorded, live].map(|list| {
        Vec::from_iter(list.instructions.values().map(String::as_str).collect::<BTreeSet<_>>())
            .join("\n")
    });
    pairs.push(Pair {
        weight: Weight::Offer,
        ..Pair::new("the server's instructions", old, new).varying()
    });
    let [old, new] = [recorded, live].map(|list| {
        Vec::from_iter(
            list.skills.iter().map(|(name, description)| format!("{name}: {description}")),
        )
        .join("\n")
    });
    pairs.push(Pair { weight: Weight::Offer, ..Pair::new("the list of skills", old, new) });
    let [old, new] = [recorded, live]
        .map(|list| Vec::from_iter(list.given.values().map(|given| given.join("\n"))).join("\n"));
    pairs.push(Pair::new("what a recorded server is given", old, new));
    let [old, new] = [recorded, live].map(|list| {
        let without_patch = |host: &HostInfo| {
            format!("{} {}", host.name, Vec::from_iter(host.version.split('.').take(2)).join("."))
        };
        list.host.as_ref().map(without_patch).unwrap_or_default()
    });
    pairs.push(Pair { weight: Weight::Offer, ..Pair::new("the host's version", old, new) });
    pairs
}

/// A result's text, and its structured value unless that only repeats the text.
struct Readings {
    text: Value,
    structured: Option<Value>,
    is_wrapped: bool,
}

impl Readings {
    fn whole(value: &Value) -> Self {
        Self { text: value.clone(), structured: None, is_wrapped: false }
    }

    fn of(stored: &StoredResult) -> Self {
        let output = &stored.result;
        let text = output.as_text();
        let read = |text: &str| json::parse(text).unwrap_or_else(|_| text.into());
        let says = |text: &str, value: &Value| {
            json::plain(value) == text || json::same(&read(text), value)
        };
        let blocks: Option<Vec<&str>> = output.content.iter().map(Content::as_text).collect();
        let blocks = blocks.unwrap_or_default();
        // The Python SDKs put a list, a string or a number under `result`, and each item in a block of its own.
        let only_field =
            output.value.as_ref().and_then(Value::as_object).filter(|fields| fields.len() == 1);
        let inner = only_field.and_then(|fields| fields.get("result"));
        let is_in_blocks = |items: &Vec<Value>| {
            items.len() == blocks.len()
                && blocks.iter().zip(items).all(|(block, item)| says(block, item))
        };
        let whole = |text: String| Value::String(text);
        let (text, structured, is_wrapped) = match (&output.value, inner) {
            (_, Some(list @ Value::Array(items))) if is_in_blocks(items) => {
                (list.clone(), None, true)
            }
            (Some(value), _) if says(&text, value) => (whole(text), Some(Value::Null), false),
            (_, Some(inner)) if says(&text, inner) => (whole(text), None, true),
            (None, _) if blocks.len() > 1 && blocks.iter().all(|block| read(block).is_object()) => {
                (blocks.into_iter().map(Value::from).collect(), None, false)
            }
            (value, _) => (whole(text), value.clone(), false),
        };
        Self { text, structured, is_wrapped }
    }

    fn structured(&self) -> Value {
        match &self.structured {
            None if self.is_wrapped => "(as the text, under result)".into(),
            Some(Value::Null) => "(as the text)".into(),
            other => other.clone().unwrap_or_else(|| "".into()),
        }
    }
}

pub(super) fn results(recorded: &StoredResult, live: &StoredResult) -> Vec<Pair> {
    let tool = &live.name;
    let short = Some(format!("the result of `{tool}`"));
    let what = format!("the tool result of {tool}");
    if recorded.result.error != live.result.error {
        let [old, new] = [recorded, live].map(|stored| {
            let status = stored.result.error.map(|code| format!("{code}: ")).unwrap_or_default();
            status + &stored.result.as_text()
        });
        return vec![Pair { short, tool: tool.clone(), ..Pair::new(what, old, new) }];
    }
    let (old, new) = match recorded.uncut.as_deref().zip(live.uncut.as_deref()) {
        Some((old, new)) => (Readings::whole(old), Readings::whole(new)),
        None => (Readings::of(recorded), Readings::of(live)),
    };
    let common = Pair {
        short,
        role: Role::Result,
        tool: tool.clone(),
        is_wrapped: old.is_wrapped,
        may_vary: true,
        arguments: json::write(&recorded.arguments),
        rebound_arguments: rebound(&recorded.arguments, &live.arguments),
        ..Pair::default()
    };
    let images = |stored: &StoredResult| {
        Vec::from_iter(stored.result.images().iter().map(|image| format!("{image:?}"))).join("\n")
    };
    let structured =
        (format!("the structured tool result of {tool}"), old.structured(), new.structured());
    let unshown = format!("the part of the tool result of {tool} that the model is not shown");
    let mut parts = vec![
        (what.clone(), old.text, new.text),
        (what, images(recorded).into(), images(live).into()),
        structured,
    ];
    parts.retain(|(_, old, new)| old != "" || new != "");
    let mut pairs: Vec<Pair> = parts
        .into_iter()
        .map(|(what, recorded, live)| Pair { what, recorded, live, ..common.clone() })
        .collect();
    if !recorded.unshown.is_empty() || !live.unshown.is_empty() {
        let (recorded, live) = (recorded.unshown.clone().into(), live.unshown.clone().into());
        pairs.push(Pair { what: unshown, recorded, live, weight: Weight::Contract, ..common });
    }
    pairs
}

/// The recorded values of the arguments that are now others, unless another argument kept that value.
fn rebound(recorded: &Object, live: &Object) -> Vec<String> {
    let (kept, changed): (Vec<_>, Vec<_>) =
        recorded.iter().partition(|(name, old)| live.get(*name) == Some(old));
    let changed = changed.into_iter().filter(|(_, old)| kept.iter().all(|(_, same)| same != old));
    changed.map(|(_, old)| json::plain(old)).collect()
}
