//! Tools that a model could not tell apart.

use std::collections::{BTreeSet, HashMap};

use super::finding::{Code, Finding};
use super::wording::{is_placeholder, telling_words};
use crate::record::ToolInfo;
use crate::support::text::{brief, terms};

/// In each, the first word stands for the others.
const SYNONYMS: [&str; 7] = [
    "get fetch fetche retrieve read load return obtain show lookup look up",
    "search searche find query locate",
    "delete remove erase destroy",
    "create make new",
    "update modify edit change",
    "detail information info data record",
    "matching matche match",
];
/// More of one meaning and the same parameters are compared no further.
const COMPARED: usize = 20;

type Meaning = BTreeSet<String>;

fn meaning(text: &str) -> Meaning {
    let first = |word: String| {
        let group = SYNONYMS.iter().find(|group| group.split(' ').any(|other| other == word));
        group.and_then(|group| group.split(' ').next()).map_or(word, str::to_owned)
    };
    telling_words(text).into_iter().map(first).collect()
}

fn overlap(a: &Meaning, b: &Meaning) -> f64 {
    a.intersection(b).count() as f64 / a.union(b).count().max(1) as f64
}

/// From 0 to 1: how much two tools' names and descriptions share.
pub(crate) fn likeness(a: &ToolInfo, b: &ToolInfo) -> f64 {
    f64::midpoint(
        overlap(&meaning(&a.name), &meaning(&b.name)),
        overlap(&meaning(&a.description), &meaning(&b.description)),
    )
}

/// Generated descriptions end alike.
fn opening(tool: &ToolInfo) -> Meaning {
    meaning(tool.description.trim().lines().next().unwrap_or_default())
}

/// Without a version, such as that of `search_v2`.
fn meaning_of_name(tool: &ToolInfo) -> Meaning {
    meaning(tool.own_name())
        .into_iter()
        .filter(|word| word != "v" && word.parse::<u32>().is_err())
        .collect()
}

pub(super) struct Lookalikes<'a> {
    by_description: HashMap<Meaning, Vec<&'a ToolInfo>>,
    by_name: HashMap<Meaning, Vec<&'a ToolInfo>>,
}

impl<'a> Lookalikes<'a> {
    pub(super) fn among(tools: &[&'a ToolInfo]) -> Self {
        let (mut by_description, mut by_name) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for tool in tools.iter().filter(|tool| !is_placeholder(&tool.description)) {
            by_description.entry(meaning(&tool.description)).or_default().push(*tool);
            by_name.entry(meaning_of_name(tool)).or_default().push(*tool);
        }
        Self { by_description, by_name }
    }

    pub(super) fn of(&self, tool: &ToolInfo) -> Option<Finding> {
        let own = meaning(&tool.description);
        let is_other = |other: &&&ToolInfo| other.own_name() != tool.own_name();
        let alike = self.by_description.get(&own).into_iter().flatten().filter(is_other);
        // "Converts miles to metres" has the words of its opposite.
        let in_order = |tool: &ToolInfo| {
            Vec::from_iter(terms(&tool.description).iter().flat_map(|word| meaning(word)))
        };
        let alike = alike.take(COMPARED).filter(|other| {
            !tool.description.contains(" to ") || in_order(other) == in_order(tool)
        });
        let named_alike = self
            .by_name
            .get(&meaning_of_name(tool))
            .into_iter()
            .flatten()
            .filter(is_other)
            .take(COMPARED)
            .filter(|other| {
                let points_to = |a: &ToolInfo, b: &ToolInfo| a.description.contains(b.own_name());
                overlap(&opening(tool), &opening(other)) >= 0.6
                    && !tool.name.contains("to")
                    && !points_to(tool, other)
                    && !points_to(other, tool)
            });
        let other = alike.chain(named_alike).next()?;
        let how = if other.description == tool.description {
            "has the same description as"
        } else {
            "reads like"
        };
        Some(Code::Lookalike.found(format!(
            "it {how} {}; say in each when to use which, or merge them",
            brief(&other.name, 80)
        )))
    }
}
