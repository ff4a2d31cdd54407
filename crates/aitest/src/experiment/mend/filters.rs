//! Candidates that are not worth a run.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::split::prompt_of;
use super::wording::Wording;
use crate::experiment::facts::{leaves, says};
use crate::results::TestRecord;
use crate::settings::Variant;
use crate::support::text::{brief, regex};

const MOST_ADDED_TOKENS: usize = 500;
/// So many words in a row are a quotation.
const QUOTATION: usize = 6;

fn words(text: &str) -> Vec<String> {
    regex!(r"[\p{L}\d]+").find_iter(text).map(|word| word.as_str().to_lowercase()).collect()
}

/// What belongs to single tasks. A text that has it would teach the test, and not the tool.
pub(super) struct TaskValues(BTreeSet<Vec<String>>);

impl TaskValues {
    pub(super) fn of<'t>(tests: impl Iterator<Item = &'t TestRecord>, wording: &Wording) -> Self {
        let (mut prompts_by_value, mut names) =
            (BTreeMap::<_, HashSet<&str>>::new(), HashSet::new());
        for (test, prompt) in tests.filter_map(|test| Some((test, prompt_of(test)?))) {
            let calls = test.runs.iter().flat_map(|run| run.all_tool_calls());
            let arguments = calls
                .flat_map(|call| leaves(&call.arguments.clone().into()))
                .filter(|value| says(prompt, value));
            // Names, codes and quotations, which a model that failed may never have passed on.
            let marked = regex!(r#"[\p{Ll},] (\p{Lu}\p{Ll}{2,})|([\w.@/-]*\d[\w.@/-]*)|"([^"]+)""#)
                .captures_iter(prompt);
            let marked = marked.filter_map(|found| {
                Some(found.iter().skip(1).flatten().next()?.as_str().to_owned())
            });
            let marked = Vec::from_iter(marked);
            names.extend(marked.iter().map(|value| words(value)));
            let values = arguments
                .chain(marked)
                .filter(|value| value.chars().count() > 2)
                .map(|value| words(&value));
            for value in values
                .chain(words(prompt).windows(QUOTATION).map(<[_]>::to_vec))
                .filter(|value| !value.is_empty())
            {
                prompts_by_value.entry(value).or_default().insert(prompt);
            }
        }
        let prompts =
            HashSet::<&str>::from_iter(prompts_by_value.values().flatten().copied()).len();
        let schemas =
            wording.tools.values().map(|tool| format!("{} {}", tool.name, tool.input_schema));
        let known =
            words(&Vec::from_iter(wording.texts.values().cloned().chain(schemas)).join(" "));
        // A plain word that a third of the tasks say is the language of the field.
        let own = prompts_by_value.into_iter().filter(|(value, sayers)| {
            (names.contains(value) || sayers.len() < 3 || 3 * sayers.len() < prompts)
                && !has(&known, value)
        });
        Self(own.map(|(value, _)| value).collect())
    }

    /// Why `candidate` is dropped, if it is.
    pub(super) fn objection(&self, candidate: &Variant, wording: &Wording) -> Option<String> {
        let copied = wording.edits(candidate).into_iter().find_map(|edit| {
            let new = words(&edit.new);
            Some((edit.target, self.0.iter().find(|value| has(&new, value))?.join(" ")))
        });
        if let Some((target, value)) = copied {
            return Some(format!(
                "the text for {} copies {:?} from a task",
                brief(&target, 80),
                brief(&value, 80)
            ));
        }
        let (before, after) = wording.tokens(candidate);
        (after >= 2 * before && after > before + MOST_ADDED_TOKENS)
            .then(|| format!("it takes the definitions from {before} to {after} tokens"))
    }
}

fn has(text: &[String], value: &[String]) -> bool {
    text.windows(value.len()).any(|window| window == value)
}
