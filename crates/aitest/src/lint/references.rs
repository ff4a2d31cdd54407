//! Texts that send a model to a tool which does not exist.

use std::collections::HashSet;

use serde_json::Value;

use super::finding::{Code, Finding};
use crate::record::ToolInfo;
use crate::support::json;
use crate::support::text::{self, regex, terms};

const VERBS: &str = "add cancel check close create delete fetch find get list load look lookup open query read remove resolve search send set show update validate write";

pub(super) struct KnownNames {
    tools: Vec<String>,
    /// Parameters, fields and values, which look like tools' names too.
    others: HashSet<String>,
    first_words: HashSet<String>,
}

impl KnownNames {
    pub(super) fn of(tools: &[&ToolInfo]) -> Self {
        fn gather(schema: &Value, names: &mut HashSet<String>) {
            names.extend(schema.as_str().map(str::to_owned));
            names.extend(schema.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
            json::children(schema).for_each(|inner| gather(inner, names));
        }
        let mut others = HashSet::new();
        for tool in tools {
            others.extend([tool.name.clone(), tool.own_name().to_owned()]);
            gather(&tool.input_schema, &mut others);
            gather(&tool.output_schema, &mut others);
        }
        let first_words = tools.iter().filter_map(|tool| terms(tool.own_name()).into_iter().next());
        Self {
            tools: tools.iter().map(|tool| tool.own_name().to_owned()).collect(),
            others,
            first_words: first_words.chain(terms(VERBS)).collect(),
        }
    }

    pub(super) fn unknown_in(&self, place: &str, text: &str) -> Option<Finding> {
        let mentions = regex!(
            r#"(?x) (?: \b(?i:(?<lead>use|using|call|calling|see|run|invoke|try|prefer|via|with|from|by|after|before|then|or|of))\s+(?:the\s+)? )?
            (?<quote>[`'"]?) \b(?<name>[a-z][a-z0-9]*(?:(?<snake>_)[a-z0-9_]+|(?<kebab>-)[a-z0-9-]+|[A-Z][A-Za-z0-9]+))\b [`'"]?
            (?<tail>\(\)|\s+tool\b|\s+first\b|\s+instead\b|[=:/(]|\.\w)?"#
        );
        let unknown = mentions.captures_iter(text).filter(|found| {
            let (name, tail) =
                (&found["name"], found.name("tail").map_or("", |tail| tail.as_str().trim()));
            let is_marked = found.name("snake").is_some() || !found["quote"].is_empty();
            let is_camel = found.name("snake").or(found.name("kebab")).is_none();
            let is_like_ours =
                terms(name).first().is_some_and(|word| self.first_words.contains(word));
            let is_tool = match tail {
                "tool" => is_marked || is_like_ours,
                "" | "()" | "first" | "instead" => {
                    let in_our_style = self.tools.iter().take(20).any(|tool| match () {
                        () if is_camel => tool.contains(char::is_uppercase),
                        () => tool.contains(if name.contains('_') { '_' } else { '-' }),
                    });
                    found.name("lead").is_some()
                        && is_like_ours
                        && (found.name("snake").is_some()
                            || (in_our_style && (is_marked || is_camel)))
                }
                _ => false,
            };
            is_tool && !name.ends_with(['_', '-']) && !self.others.contains(name)
        });
        let mut names = Vec::from_iter(unknown.map(|found| found["name"].to_owned()));
        names.sort();
        names.dedup();
        let hint = text::did_you_mean(names.first()?, &self.tools);
        Some(
            Code::UnknownTool.found(
                format!(
                    "{place} names {}, but there is no such tool; correct or remove that.{hint}",
                    text::list(&names)
                )
                .trim_end_matches('.'),
            ),
        )
    }
}
