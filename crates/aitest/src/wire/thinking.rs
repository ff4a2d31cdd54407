//! Takes a model's reasoning out of its answer, where the host has left it between tags.

use crate::support::text::regex;

/// Each opening tag with its closing one, in lower case.
const TAGS: [(&str, &str); 12] = [
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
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
    if !text.contains(['<', '[', '◁']) || is_json(text) {
        return None;
    }
    // This keeps every offset.
    let lower = text.to_ascii_lowercase();
    let (thinking, answer) = TAGS.iter().find_map(|(open, close)| {
        let is_plain_word = matches!(*open, "<thinking>" | "<thought>" | "<reasoning>");
        match is_plain_word {
            true if !lower.trim_start().starts_with(open) || is_prompted(open) => None,
            // In other cases it is a heading, as in `[Think] … [Answer] …`.
            _ if *open == "[think]" && !text.contains("[THINK]") && !lower.contains(close) => None,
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
        [open, close, "```", "~~~"].iter().flat_map(|mark| lower.match_indices(mark)).collect();
    marks.sort_unstable();
    let last_of = |fence: &str| lower.rfind(fence).unwrap_or(0);
    let last_fences = [last_of("```"), last_of("~~~")];
    let (mut thinking, mut answer) = (Vec::new(), String::new());
    // Where the text that is in neither of those begins.
    let mut rest = 0;
    let (mut opened, mut fence, mut was_mentioned) = (None, None, false);
    for (at, mark) in marks {
        let end = at + mark.len();
        if at < rest {
            continue;
        }
        match opened {
            Some(start) if mark == close => {
                answer += &text[rest..start];
                thinking.push(text[start + open.len()..at].trim());
                (opened, rest) = (None, end);
            }
            Some(_) => continue,
            None if fence == Some(mark) => fence = None,
            None if fence.is_some() => {}
            // A fence that is never closed holds no code.
            None if mark != open && mark != close => {
                fence = Some(mark).filter(|_| !last_fences.contains(&at));
            }
            None if mark == open && is_quoted(&text[rest..at]) => was_mentioned = true,
            None if mark == open && is_mid_sentence(&text[rest..at]) => was_mentioned = true,
            None if mark == open => opened = Some(at),
            // A chat template may have written the opening tag itself.
            None if close.contains("think") && !was_mentioned && answer.trim().is_empty() => {
                was_mentioned = closing_tag_is_a_word(&text[rest..at], &text[end..]);
                if !was_mentioned {
                    thinking.push(text[rest..at].trim());
                    rest = end;
                }
            }
            None => {}
        }
        if rest == end && thinking.len() == 1 && is_json(&text[rest..]) {
            break;
        }
    }
    match opened.filter(|start| text[rest..*start].trim().is_empty()) {
        Some(start) => thinking.push(text[start + open.len()..].trim()),
        None => answer += &text[rest..],
    }
    (!thinking.is_empty()).then_some((thinking, answer))
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether a tag that follows `before` is in quotes, emphasis or indented code.
fn is_quoted(before: &str) -> bool {
    let marks = ["`", "\"", "'", "“", "(", "*", "_", "<code>", "<pre>", "\n\n    ", "\n\n\t"];
    marks.iter().any(|mark| before.ends_with(mark)) && !before.trim_start().is_empty()
}

fn is_mid_sentence(before: &str) -> bool {
    let words = before.trim_end_matches(' ');
    words.len() < before.len() && !words.is_empty() && !words.ends_with(['\n', '.', '!', '?'])
}

/// Reasoning may end in a quote or in mid-sentence, so what follows the tag has to agree.
fn closing_tag_is_a_word(before: &str, after: &str) -> bool {
    let is_code = before.ends_with("\n\n    ") || before.ends_with("\n\n\t");
    let closes_quote =
        after.starts_with(['`', '"', '\'', '”', ')', '*', '_']) || after.starts_with("</");
    let next = after.trim_start_matches(' ').chars().next();
    let sentence_goes_on = next.is_none_or(|next| next.is_lowercase() || ".,;:!?()".contains(next));
    is_code || (is_quoted(before) && closes_quote) || (is_mid_sentence(before) && sentence_goes_on)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::*;
    use crate::support::arbitrary::for_all;

    #[test]
    fn no_word_is_lost_or_doubled_however_the_tags_fall() {
        let parts = vec!["<think>", "</THINK>", "◁think▷", "◁/think▷", "```", "é", " ", "\n", "Z"];
        for_all(512, vec(select(parts), 0..10), |parts| {
            let text = parts.concat();
            if let Some((thinking, answer)) = split(&text, |_| false) {
                assert_eq!((thinking + &answer).matches('Z').count(), text.matches('Z').count());
            }
        });
    }
}
