//! Annotations that contradict their tool. Hosts skip confirmation on their word.

use super::finding::{Code, Finding};
use crate::record::ToolInfo;
use crate::support::text::{regex, terms};

const DESTROYING: &str =
    "delete remove drop purge wipe destroy erase truncate clear overwrite revoke terminate kill";
const WRITING: &str = "add append approve archive assign book buy cancel charge commit create deploy deposit edit insert install merge modify move pay post publish push put refund rename replace reset restore save send set store submit transfer update upload withdraw write";
const READING: &str = "can check count describe fetch find get has is list plan preview query read search show validate view";

fn is_in(verbs: &str, word: &str) -> bool {
    verbs.split(' ').any(|verb| verb == word || word.strip_suffix('e') == Some(verb))
}

/// The verb of its name and the first of its description, where they are among `verbs`.
fn action(tool: &ToolInfo, verbs: &[&str]) -> Option<String> {
    // Arithmetic and the like change only what they are given.
    if regex!(r"(?i)\b(numbers|integers|sum|given (text|string|list)|from a (text|string)|without (chang|modify|writ|sav|delet)|dry.run)").is_match(&tool.description) {
        return None;
    }
    let name = terms(tool.own_name());
    let is_known =
        |word: &&String| [READING, DESTROYING, WRITING].iter().any(|verbs| is_in(verbs, word));
    let said = terms(tool.description.split(['.', '\n']).next().unwrap_or_default());
    let opening = said
        .iter()
        .find(|word| !word.ends_with("ly") && !["thi", "tool", "will"].contains(&word.as_str()));
    // Many of these verbs are nouns too, as in `commit_log`, so a description that says "shows" outranks the name.
    let is_read = name.iter().any(|word| is_in(READING, word))
        || opening
            .is_some_and(|word| is_in(READING, word) || word == "return" || word == "retrieve");
    let of_name = name.iter().find(is_known).filter(|word| !is_read || is_in(DESTROYING, word));
    of_name
        .into_iter()
        .chain(opening)
        .find(|word| verbs.iter().any(|verbs| is_in(verbs, word)))
        .cloned()
}

pub(super) fn contradiction(tool: &ToolInfo) -> Option<Finding> {
    let marked = |hint: &str| tool.annotations[hint].as_bool();
    let message = match (tool.read_only, marked("destructiveHint")) {
        (true, destructive) => match action(tool, &[DESTROYING, WRITING]) {
            Some(verb) => format!("it is marked read-only, but says {verb:?}; set readOnlyHint to false, since hosts run such a tool unasked"),
            None if destructive == Some(true) => "it is marked both read-only and destructive; correct readOnlyHint or destructiveHint".into(),
            None => return None,
        },
        (false, Some(false)) => format!("it is marked as not destructive, but says {:?}; set destructiveHint to true", action(tool, &[DESTROYING])?),
        _ => return None,
    };
    Some(Code::WrongAnnotation.found(message))
}

/// Whether it is marked read-only, with nothing against that.
pub(crate) fn only_reads(tool: &ToolInfo) -> bool {
    tool.read_only && contradiction(tool).is_none()
}

pub(crate) fn is_destructive(tool: &ToolInfo) -> bool {
    !only_reads(tool)
        && (tool.annotations["destructiveHint"] == true || action(tool, &[DESTROYING]).is_some())
}

/// Whether its marks or its words say that it changes something. Many servers mark nothing.
pub(crate) fn is_writing(tool: &ToolInfo) -> bool {
    !only_reads(tool)
        && (tool.annotations["readOnlyHint"] == false
            || action(tool, &[DESTROYING, WRITING]).is_some())
}

/// Whether a second call may do a thing twice. An unmarked tool may, unless its name says that it reads.
pub(crate) fn may_repeat_a_write(tool: &ToolInfo) -> bool {
    may_write(tool) && tool.annotations["idempotentHint"] != true
}

pub(crate) fn may_write(tool: &ToolInfo) -> bool {
    is_writing(tool)
        || !(only_reads(tool)
            || terms(tool.own_name()).first().is_some_and(|verb| is_in(READING, verb)))
}
