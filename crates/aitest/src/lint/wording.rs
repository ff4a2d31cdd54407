//! Descriptions that say nothing.

use std::collections::BTreeSet;

use super::finding::{Code, Finding};
use crate::record::ToolInfo;
use crate::support::text::{brief, regex, terms};

const ADVICE: &str = "say what it does, when to use it and what it returns";
const FILLER: &str = "a an the this that tool function method endpoint command is it its of for to by with from in and or use used given specified";

/// Its words, less those that any description has.
pub(super) fn telling_words(text: &str) -> BTreeSet<String> {
    let filler = terms(FILLER);
    terms(text).into_iter().filter(|word| !filler.contains(word)).collect()
}

pub(super) fn is_placeholder(text: &str) -> bool {
    regex!(
        r"(?xi) ^\W*$ | ^\W*(?-i:TODO|FIXME|XXX|TBD|WIP)\b | ^\W*(todo|fixme)\s*: | lorem\ ipsum | ^\s*(<[^>]*>|\{\{?[^}]*\}\}?)\s*$
        | ^\W*(a\ |an\ |the\ |my\ |no\ |some\ |add\ (a\ )?|insert\ |your\ )?(tool\ |short\ )?
          (description|placeholder|tool|function|helper|utility|todo|tbd|n/?a|none|null|undefined|string|test|foo|bar|asdf|coming\ soon|see\ (the\ )?docs|does\ (stuff|things|something|the\ thing))
          (\ (provided|available|here|goes\ here|text|tool|function|description))?\W*$"
    )
    .is_match(text)
}

pub(super) fn of_description(tool: &ToolInfo) -> Option<Finding> {
    let description = tool.description.trim();
    if description.is_empty() {
        return Some(Code::NoDescription.found(format!(
            "it has no description, so a model must guess from its name; {ADVICE}"
        )));
    }
    if is_placeholder(description) {
        return Some(Code::Placeholder.found(format!(
            "its description is a placeholder, {:?}; {ADVICE}",
            brief(description, 60)
        )));
    }
    let repeats = telling_words(description).is_subset(&telling_words(tool.own_name()));
    repeats.then(|| {
        Code::RepeatsName.found(format!("its description only repeats its name; {ADVICE}"))
    })
}
