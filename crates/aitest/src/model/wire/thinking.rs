//! Takes a model's reasoning out of its answer, where the host has left it between tags.

use crate::support::text::regex;

/// Each opening tag with its closing one, in lower case.
const TAGS: [(&str, &str); 11] = [
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
];

/// The reasoning and the answer; `None` if `text` is all answer.
///
/// `is_prompted` says whether the prompt names a tag, as one does that asks for it in the answer.
pub(super) fn split(text: &str, is_prompted: impl Fn(&str) -> bool) -> Option<(String, String)> {
    let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if !text.contains(['<', '[', '◁']) || is_json() {
        return None;
    }
    // This keeps every offset.
    let lower = text.to_ascii_lowercase();
    let (thinking, answer) = TAGS.iter().find_map(|(open, close)| {
        let is_plain_word = matches!(*open, "<thinking>" | "<thought>" | "<reasoning>");
        match is_plain_word {
            true if !lower.trim_start().starts_with(open) || is_prompted(open) => None,
            _ => split_at(text, &lower, open, close),
        }
    })?;
    // Some of these formats put the answer between tags too.
    let wrapping = regex!(
        r"(<\|start\|>assistant)?<\|channel\|>final<\|message\|>|<\|(return|end|(begin|end)_of_solution|(START|END)_RESPONSE)\|>"
    );
    Some((thinking.join("\n"), wrapping.replace_all(&answer, "").trim().to_owned()))
}

fn split_at<'t>(
    text: &'t str,
    lower: &str,
    open: &str,
    close: &str,
) -> Option<(Vec<&'t str>, String)> {
    let mut marks: Vec<(usize, &str)> =
        [open, close, "```"].iter().flat_map(|mark| lower.match_indices(mark)).collect();
    marks.sort_unstable();
    let (mut thinking, mut answer) = (Vec::new(), String::new());
    // Where the text that is in neither of those begins.
    let mut rest = 0;
    let (mut opened, mut in_code, mut is_first) = (None, false, true);
    for (at, mark) in marks {
        let is_markup = !in_code && at >= rest && !is_mention(&text[rest..at]);
        match opened {
            Some(start) if mark == close => {
                answer += &text[rest..start];
                thinking.push(text[start + open.len()..at].trim());
                (opened, rest) = (None, at + close.len());
            }
            Some(_) => {}
            None if mark == "```" => in_code = !in_code,
            None if mark == open && is_markup => opened = Some(at),
            // A chat template may have written the opening tag itself.
            None if mark == close && is_markup && is_first && close.contains("think") => {
                thinking.push(text[..at].trim());
                rest = at + close.len();
            }
            None => {}
        }
        is_first &= mark == "```";
    }
    match opened.filter(|start| text[rest..*start].trim().is_empty()) {
        Some(start) => thinking.push(text[start + open.len()..].trim()),
        None => answer += &text[rest..],
    }
    (!thinking.is_empty()).then_some((thinking, answer))
}

/// Whether a tag that follows `before` is quoted, or is a word of a sentence.
fn is_mention(before: &str) -> bool {
    let words = before.trim_end_matches(' ');
    let is_mid_sentence =
        words.len() < before.len() && !words.is_empty() && !words.ends_with(['\n', '.', '!', '?']);
    before.ends_with(['`', '"', '\'', '(']) || is_mid_sentence
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::*;
    use crate::support::arbitrary::for_all;

    #[test]
    fn no_word_is_lost_or_doubled_however_the_tags_fall() {
        let pieces = vec!["<think>", "</THINK>", "◁think▷", "◁/think▷", "```", "é", " ", "\n", "Z"];
        for_all(512, vec(select(pieces), 0..10), |pieces| {
            let text = pieces.concat();
            if let Some((thinking, answer)) = split(&text, |_| false) {
                assert_eq!((thinking + &answer).matches('Z').count(), text.matches('Z').count());
            }
        });
    }
}
