//! Names for written code.

use std::collections::BTreeMap;

use crate::support::text::regex;

const LONGEST_NAME: usize = 50;

/// Gives each name out once.
#[derive(Default)]
pub(crate) struct Names(BTreeMap<String, usize>);

impl Names {
    pub(crate) fn unique(&mut self, wanted: &str, separator: &str) -> String {
        let mut name = wanted.to_owned();
        while self.0.contains_key(&name) {
            let uses = self.0.entry(wanted.to_owned()).or_insert(1);
            *uses += 1;
            name = format!("{wanted}{separator}{uses}");
        }
        self.reserve(&name);
        name
    }

    pub(crate) fn reserve(&mut self, name: &str) {
        self.0.insert(name.to_owned(), 1);
    }
}

/// The text's words, in lower case with `_` between them.
pub(crate) fn snake(text: &str) -> String {
    // What Python takes in a name.
    let word = regex!(r"[\p{XID_Start}0-9][\p{XID_Continue}&&[^\p{Pc}]]*");
    let words: Vec<&str> = word.find_iter(text).map(|word| word.as_str()).collect();
    let name: String = words.join("_").to_lowercase().chars().take(LONGEST_NAME).collect();
    if name.is_empty() { "unnamed".to_owned() } else { name.trim_end_matches('_').to_owned() }
}

pub(crate) fn camel(text: &str) -> String {
    let capitalized = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + rest
    };
    snake(text).split('_').map(capitalized).collect()
}

pub(crate) fn can_be_keyword_argument(name: &str) -> bool {
    const RESERVED: &str = "False None True and as assert async await break class continue def del \
        elif else except finally for from global if import in is lambda nonlocal not or pass raise \
        return try while with yield";
    regex!(r"^[A-Za-z][A-Za-z0-9_]{0,40}$").is_match(name)
        && RESERVED.split(' ').all(|word| word != name)
}

/// A name for a file or a function in any language.
pub(crate) fn ascii_snake(text: &str) -> String {
    let spaced = regex!(r"([a-z])([A-Z])").replace_all(text, "$1 $2");
    snake(regex!(r"^[^A-Za-z]+|[^A-Za-z0-9]").replace_all(&spaced, " ").trim())
}

/// Of a name in snake case.
#[cfg(feature = "bridge")]
pub(crate) fn lower_camel(name: &str) -> String {
    let (first, rest) = name.split_once('_').unwrap_or((name, ""));
    first.to_owned() + &camel(rest)
}
