//! Tells apart the agents that share a name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::record::{AgentInfo, Run, StopReason};
use crate::support::text;

/// One agent of a leaderboard.
pub(super) struct Entrant<'a> {
    /// One of its runs, which stands for how it is set up.
    pub(super) run: &'a Run,
    /// The parameters of each test that it ran in.
    pub(super) params: Vec<&'a BTreeMap<String, String>>,
    pub(super) samples: usize,
}

/// A name of its own for each agent, and for one that had to be numbered a sentence on what sets it apart.
pub(super) fn names(agents: &[Entrant]) -> Vec<(String, Option<String>)> {
    let mut names = Vec::from_iter(labelled(agents).into_iter().map(|name| (name, None)));
    let mut most_used_first = Vec::from_iter(0..agents.len());
    most_used_first.sort_by_key(|place| std::cmp::Reverse(agents[*place].samples));
    // The first of each name, and how many have it.
    let mut taken: HashMap<String, (usize, usize)> = HashMap::new();
    for place in most_used_first {
        let name = names[place].0.clone();
        let (first, number) = taken.entry(name.clone()).or_insert((place, 0));
        *number += 1;
        if *number > 1 {
            let numbered = format!("{name} ({number})");
            let how = difference(agents[place].run, agents[*first].run);
            names[place] =
                (numbered.clone(), Some(format!("{numbered} differs from {name} in {how}.")));
        }
    }
    names
}

/// Agents that share a name get the value of the parameter that tells them apart, if one does.
fn labelled(agents: &[Entrant]) -> Vec<String> {
    let mut names = Vec::from_iter(agents.iter().map(|agent| agent.run.agent_name().to_owned()));
    let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
    for (place, agent) in agents.iter().enumerate() {
        namesakes.entry(agent.run.agent_name()).or_default().push(place);
    }
    let only_value = |agent: usize, name: &String| {
        let mut values = agents[agent].params.iter().map(|params| params.get(name));
        values.next()?.filter(|first| values.all(|value| value == Some(first)))
    };
    for group in namesakes.into_values().filter(|group| group.len() > 1) {
        let first_tests = group.iter().filter_map(|agent| agents[*agent].params.first());
        let labels = first_tests.flat_map(|params| params.keys()).find_map(|name| {
            let labelled = |agent: &usize| Some((*agent, only_value(*agent, name)?));
            let labels: Vec<(usize, &String)> = group.iter().filter_map(labelled).collect();
            let distinct: HashSet<_> = labels.iter().map(|(_, value)| value).collect();
            (labels.len() > 1 && distinct.len() == labels.len()).then_some(labels)
        });
        for (agent, label) in labels.into_iter().flatten() {
            names[agent] += &format!(" [{}]", text::brief(label, 40));
        }
    }
    names
}

/// Such as `temperature (0.7, against 0) and its system prompt`.
fn difference(own: &Run, other: &Run) -> String {
    let (ours, theirs) = (named_settings(&own.0.agent), named_settings(&other.0.agent));
    let all: BTreeSet<&str> = ours.keys().chain(theirs.keys()).copied().collect();
    let shown = |name: &str, settings: &BTreeMap<&str, String>| match settings.get(name) {
        Some(value) => text::brief(value, 60),
        None if ["host", "variant", "skill", "skills"].contains(&name) => "none".into(),
        None => "the default".into(),
    };
    let mut parts =
        Vec::from_iter(all.into_iter().filter(|name| ours.get(name) != theirs.get(name)).map(
            |name| format!("{name} ({}, against {})", shown(name, &ours), shown(name, &theirs)),
        ));
    parts.extend(in_tools(own, other));
    // A skill is a part of the system prompt, and has been named.
    let prompt = |run: &'_ Run| {
        run.0.agent.given_prompt.clone().unwrap_or_else(|| run.0.agent.system_prompt.clone())
    };
    if prompt(own) != prompt(other) && ours.get("skill") == theirs.get("skill") {
        parts.push(in_prompts(&prompt(own), &prompt(other)));
    }
    match parts.is_empty() {
        true => {
            "a setting that reports do not store, such as its servers or a sub-agent's setup".into()
        }
        false => parts.join(" and "),
    }
}

fn named_settings(agent: &AgentInfo) -> BTreeMap<&str, String> {
    let named = [
        ("model", Some(agent.model.clone())),
        ("host", agent.host.as_ref().map(|host| host.name.clone())),
        ("variant", agent.variant.as_ref().map(|variant| variant.name.clone())),
        ("skill", agent.skill.as_ref().map(|skill| skill.name.clone())),
        ("skills", (!agent.skills.is_empty()).then(|| text::list(&agent.skills))),
    ];
    let options = agent.options.iter().map(|(name, value)| (name.as_str(), value.clone()));
    named.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(options).collect()
}

fn in_tools(own: &Run, other: &Run) -> Option<String> {
    // A run whose servers never started has not listed its tools.
    if [own, other]
        .iter()
        .any(|run| run.0.tools.is_empty() && run.ended_as() == StopReason::Cancelled)
    {
        return None;
    }
    let named = |names: Vec<&String>| (!names.is_empty()).then(|| text::list(names));
    let only_in = |one: &Run, another: &Run| {
        let names: HashSet<&String> = another.0.tools.iter().map(|tool| &tool.name).collect();
        named(
            one.0
                .tools
                .iter()
                .map(|tool| &tool.name)
                .filter(|name| !names.contains(name))
                .collect(),
        )
    };
    let changes = [("with", only_in(own, other)), ("without", only_in(other, own))];
    let changes =
        changes.into_iter().filter_map(|(word, names)| Some(format!("{word} {}", names?)));
    let changes = Vec::from_iter(changes);
    if !changes.is_empty() {
        return Some(format!("its tools ({})", changes.join("; ")));
    }
    let reworded = own.0.tools.iter().filter(|tool| !other.0.tools.contains(tool));
    named(reworded.map(|tool| &tool.name).collect()).map(|names| format!("the wording of {names}"))
}

/// Quotes both from the word at which they part.
fn in_prompts(own: &str, other: &str) -> String {
    let same = own.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let start =
        own.as_bytes()[..same].iter().rposition(u8::is_ascii_whitespace).map_or(0, |gap| gap + 1);
    let quoted = |prompt: &str| match (prompt, if start > 0 { "…" } else { "" }) {
        ("", _) => "none".to_owned(),
        (_, before) => format!("\"{before}{}\"", text::brief(&prompt[start..], 50)),
    };
    format!("its system prompt ({}, against {})", quoted(own), quoted(other))
}
