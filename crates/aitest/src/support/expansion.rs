//! `${VAR}` in a setting.

use super::env::unshadowed;
use super::text::regex;
use crate::{Error, Result};

/// Expands `${VAR}` and `${VAR:-default}`; `$${` stands for a literal `${`.
pub(crate) fn expand(text: &str, place: &str) -> Result<String> {
    expand_with(text, place, |name| Ok(unshadowed(name)))
}

pub(crate) fn expand_with(
    text: &str,
    place: &str,
    lookup: impl Fn(&str) -> Result<Option<String>>,
) -> Result<String> {
    let mut expanded = String::new();
    let mut copied = 0;
    for found in regex!(r"\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}").captures_iter(text) {
        let whole = found.get_match();
        expanded.push_str(&text[copied..whole.start()]);
        copied = whole.end();
        let Some(name) = found.get(1).map(|name| name.as_str()) else {
            expanded.push_str("${");
            continue;
        };
        match (lookup(name)?, found.get(2)) {
            (Some(value), default) if !value.is_empty() || default.is_none() => expanded += &value,
            (_, Some(default)) => expanded += default.as_str(),
            (_, None) => {
                return Err(Error::config(format!(
                    "{place} uses ${{{name}}}, but the environment variable {name} is not set. \
                     Set it, or give a default with ${{{name}:-value}}."
                )));
            }
        }
    }
    Ok(expanded + &text[copied..])
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::support::arbitrary::{any_text, for_all};

    #[test]
    fn each_reference_is_expanded_once_and_the_rest_is_kept() {
        let pieces = vec(("[aé {}:-]{0,4}", 0..7_usize, "[a ${:-]{0,4}"), 0..5);
        for_all(256, (pieces, any_text()), |(pieces, value)| {
            let value = format!("{value}${{UNSET}}");
            let (mut written, mut expected) = (String::new(), String::new());
            for (literal, form, default) in &pieces {
                let forms = [
                    ("${SET}".to_owned(), value.as_str()),
                    ("${env:SET}".to_owned(), value.as_str()),
                    ("${EMPTY}".to_owned(), ""),
                    ("$${SET}".to_owned(), "${SET}"),
                    (format!("${{SET:-{default}}}"), value.as_str()),
                    (format!("${{EMPTY:-{default}}}"), default.as_str()),
                    (format!("${{UNSET:-{default}}}"), default.as_str()),
                ];
                let (reference, meaning) = &forms[*form];
                written += &format!("{literal}{reference}");
                expected += &format!("{literal}{meaning}");
            }
            let expand = |text: &str| {
                expand_with(text, "the test", |name| match name {
                    "SET" => Ok(Some(value.clone())),
                    "EMPTY" => Ok(Some(String::new())),
                    _ => Ok(None),
                })
            };
            assert_eq!(expand(&written).unwrap(), expected);
            assert!(expand(&format!("{written}${{UNSET}}")).is_err());
        });
    }
}
