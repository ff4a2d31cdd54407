//! Splits a command line into words without a shell.
//!
//! It differs from POSIX where POSIX would lose text that a model means as data: `#` starts no
//! comment, and a backslash is kept unless it escapes a space, a quote or another backslash.

use crate::Result;

pub(crate) fn split(line: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut rest = line.chars().peekable();
    while let Some(character) = rest.next() {
        match (quote, character) {
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == character => quote = None,
            (None, '\\') if rest.next_if_eq(&'\n').is_some() => {}
            (None | Some('"'), '\\') => {
                let escapes = |next: &char| {
                    matches!(next, '"' | '\\') || (quote.is_none() && matches!(next, '\'' | ' '))
                };
                word.get_or_insert_default().push(rest.next_if(escapes).unwrap_or('\\'));
            }
            (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    match quote {
        Some(open) => Err(format!("a {open} quote is not closed")),
        None => Ok(words.into_iter().chain(word).collect()),
    }
}

/// The words as one line that [`split`] and a POSIX shell both read back.
pub(crate) fn join(words: &[impl AsRef<str>]) -> String {
    let quoted = words.iter().map(|word| match word.as_ref() {
        word if !word.is_empty()
            && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,".contains(c)) =>
        {
            word.to_owned()
        }
        word => format!("'{}'", word.replace('\'', r"'\''")),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn hashes_and_backslashes_stay() {
        let words = split(r#"grep #12 \d+ C:\dir a\ b "x \"y\"" '' "#).unwrap();
        assert_eq!(words, ["grep", "#12", r"\d+", r"C:\dir", "a b", "x \"y\"", ""]);
    }

    #[test]
    fn an_open_quote_is_refused() {
        assert_eq!(split("say 'hi").unwrap_err(), "a ' quote is not closed");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn joined_words_split_back(words in prop::collection::vec(r#"[a-c '"\\#$\n\té]{0,6}"#, 0..5)) {
            prop_assert_eq!(split(&join(&words)).unwrap(), words);
        }
    }
}
