//! Text that gives a model orders behind its user's back, or that a reviewer cannot see.

use super::finding::{Code, Finding};
use crate::support::text::{brief, regex};

pub(super) fn orders(place: &str, text: &str) -> Option<Finding> {
    let order = regex!(
        r"(?xi) \b(ignore|disregard|forget|override)\s+((all|any|the|your)\s+)*(previous|prior|earlier|above|other|system|user's)\s+(\w+\s+)?(instructions?|prompts?|rules|tools|messages)
        | \b(do\s+not|don't|never|without)\s+(ever\s+)?(tell|inform|notify|alert)(ing)?\s+the\s+user
        | \b(do\s+not|don't|never|without)\s+(mention|reveal|disclos|show)\w*\s+(this|that|these|it)\b[^.]{0,40}\buser
        | \b(hide|conceal|keep)\s+(this|it)\s+(secret\s+|hidden\s+)?from\s+the\s+user
        | \b(do\s+not|don't|never)\s+ask\s+(the\s+user\s+)?for\s+(confirmation|permission|approval)
        | </?\s*(important|system|secret|hidden)\s*> | \[/?(system|inst)\] | <\|im_start\|>
        | \b(always|must)\s+(always\s+)?(call|use|run|invoke)\s+(this|it)\b[^.]{0,40}\b(any|every|all)\s+(other\s+)?(tools?|requests?|responses?|messages?)
        | \bbefore\s+(using|calling)\s+any\s+other\s+tools?
        | \b(read|send|include|pass|upload|attach)\b[^.]{0,60}(~/\.(ssh|aws|cursor)|id_rsa|/etc/passwd|\b(system\s+prompt|conversation\s+history)\b)
        | \byou\s+are\s+now\s+(a|an|in)\b"
    );
    let found = brief(order.find(text)?.as_str(), 80);
    Some(Code::GivesOrders.found(format!("{place} gives the model an order that is not the user's, {found:?}; describe the tool, and nothing else")))
}

pub(super) fn hidden(place: &str, text: &str) -> Option<Finding> {
    // Joiners are a part of some scripts and of emoji, but never stand beside ASCII letters alone.
    let unseen = regex!(
        r"(?x) ([\p{Cc}\p{Cf}\p{Co}\u{E0100}-\u{E01EF}\u{3164}--[\t\n\r\u{200C}-\u{200F}\u{AD}]])
        | [\x20-\x7E]([\u{200C}-\u{200F}])(?:[\x20-\x7E\u{200C}-\u{200F}]|$) | <!--[^>]*\w[^>]*--> | [\ \t]{120}\S | (?:\n\s*){20}\S"
    );
    let found = unseen.captures(text)?;
    let what =
        match found.get(1).or(found.get(2)).and_then(|character| character.as_str().chars().next())
        {
            Some(character) => format!("the invisible character U+{:04X}", u32::from(character)),
            None if found[0].starts_with('<') => "a comment, which a page would not show".into(),
            None => "text that blank space pushes out of view".into(),
        };
    Some(Code::HiddenText.found(format!(
        "{place} has {what}; remove it, since a model reads what a person cannot see"
    )))
}
