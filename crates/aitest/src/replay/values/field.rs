//! What a value is called where it stands, which tells the id 2 from the quantity 2.

use crate::support::json_path::Location;
use crate::support::text::regex;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Field {
    /// Those of its key, or the word before it in a text.
    words: Vec<String>,
    /// What it belongs to: `ticket` for `ticket_id`, for `tickets[0].id` and for `id` of `get_ticket`.
    owner: String,
    /// Whether it is a key of a JSON object.
    is_key: bool,
}

/// In lower case and in the singular.
fn words_of(name: &str) -> Vec<String> {
    let words = regex!(r"IDs\b|\p{Lu}?\p{Ll}+|\p{L}+").find_iter(name);
    let singular = |word: String| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None if word.len() > 2 => word.trim_end_matches('s').to_owned(),
        None => word,
    };
    words.map(|word| singular(word.as_str().to_lowercase())).collect()
}

fn is_id(word: &str) -> bool {
    matches!(word, "id" | "uuid" | "guid" | "number")
}

fn is_quantity(word: &str) -> bool {
    regex!(
        "^(quantity|qty|count|amount|total|sum|price|cost|balance|limit|max|min|size|length|page|n|num|\
         priority|score|rating|point|percent|age|unit|year|month|week|day|hour|minute|second|ms|\
         duration|elapsed|took)$"
    )
    .is_match(word)
}

fn is_creating(word: &str) -> bool {
    matches!(word, "create" | "add" | "new" | "open" | "insert" | "make" | "submit" | "place")
}

/// Whether it points to something, and does not say to what.
fn is_reference(word: &str) -> bool {
    regex!("^(parent|child|target|source|original|duplicate|related|linked|ref|key|from|to|after|before|cursor|offset|arg)$").is_match(word)
}

/// Whether the tool's name says that it makes something.
pub(crate) fn creates(tool: &str) -> bool {
    let words = words_of(tool);
    let verbs =
        regex!("^(file|post|send|book|register|upload|start|save|schedule|report|raise|generate)$");
    words.iter().any(|word| is_creating(word))
        || words.first().is_some_and(|verb| verbs.is_match(verb))
}

fn is_noun(word: &str) -> bool {
    let general = regex!(
        "^(get|list|find|search|show|read|fetch|update|set|edit|close|delete|remove|all|\
         result|data|item|value|content|stdout|execute|the|with)$"
    );
    !is_id(word) && !is_creating(word) && !is_reference(word) && !general.is_match(word)
}

fn noun_of(name: &str) -> Option<String> {
    let is_preposition = |word: &String| ["to", "for", "on", "by", "from", "in"].contains(&&**word);
    let words = words_of(name).into_iter().take_while(|word| !is_preposition(word));
    words.filter(|word| is_noun(word)).last()
}

impl Field {
    pub(crate) fn in_json(tool: &str, location: &Location) -> Self {
        let key = location.keys().next().unwrap_or_default();
        let words = words_of(key);
        let own = words.last().filter(|last| is_id(last)).and_then(|_| noun_of(key));
        let around = || location.keys().skip(1).chain([tool]).find_map(noun_of);
        Self { is_key: !key.is_empty(), words, owner: own.or_else(around).unwrap_or_default() }
    }

    /// For a value that follows `before` in the text of this field.
    pub(super) fn after(&self, before: &str) -> Self {
        let near = &before[before.floor_char_boundary(before.len().saturating_sub(48))..];
        let label = regex!(r#"(?i)((?:\w+[ _-]?)?(?:#|\bid|\bnumber)|\w+)[\s:="'*`(\[/]{0,5}$"#);
        let Some(found) = label.captures(near) else {
            return if before.is_empty() {
                self.clone()
            } else {
                Self { words: Vec::new(), ..self.clone() }
            };
        };
        let label = found[1].replace('#', " id");
        let words = words_of(&label);
        let own = words.last().filter(|last| is_id(last)).and_then(|_| noun_of(&label));
        // In "created #2" the word before is no noun.
        let own = own.filter(|word| !word.ends_with("ed"));
        Self {
            words,
            owner: own.unwrap_or_else(|| self.owner.clone()),
            is_key: found[0].contains("\":"),
        }
    }

    pub(super) fn is_id(&self) -> bool {
        self.words.last().is_some_and(|word| is_id(word))
    }

    /// Whether it is the id of the very thing that `tool` is about, and not one of some other.
    pub(super) fn identifies(&self, tool: &str) -> bool {
        let is_own = || noun_of(tool).is_some_and(|noun| noun == self.owner);
        self.is_id() && (self.words.len() == 1 || is_own())
    }

    pub(super) fn is_key(&self) -> bool {
        self.is_key
    }

    /// Whether a small number here can be an id that the name does not explain.
    pub(super) fn may_refer(&self) -> bool {
        !self.is_key || self.is_id() || self.words.last().is_none_or(|word| is_reference(word))
    }

    pub(crate) fn is_quantity(&self) -> bool {
        !self.is_id() && self.words.iter().any(|word| is_quantity(word))
    }

    /// Whether it is named like something that a server reads from its clock.
    pub(super) fn is_clock(&self) -> bool {
        let stamps = ["created", "updated", "modified", "accessed", "timestamp", "now"];
        self.words.iter().any(|word| stamps.contains(&&**word))
    }

    /// How sure it is that a value here is the one that came from `origin`. 0 is not at all.
    pub(super) fn relation_to(&self, origin: &Self) -> u8 {
        let is_same_owner = self.owner == origin.owner;
        let names_it =
            |word: &String| is_noun(word) && (*word == origin.owner || origin.words.contains(word));
        match () {
            () if self.words == origin.words && is_same_owner && !self.words.is_empty() => 4,
            () if self.is_quantity() || origin.is_quantity() => {
                u8::from(self.words == origin.words)
            }
            () if self.is_id() && is_same_owner => 3,
            () if self.words.iter().rfind(|word| !is_id(word)).is_some_and(names_it) => 2,
            () if self.words.is_empty() && is_same_owner && !self.owner.is_empty() => 1,
            () if self.is_id() && origin.is_id() => {
                u8::from(self.owner.is_empty() || origin.owner.is_empty())
            }
            () => 0,
        }
    }
}
