//! `{{…}}` as the parts of a Python string, for the places that the engine does not expand.

use std::collections::BTreeMap;

use super::node::quoted;
use super::notes::{Carried, Notes};
use crate::support::text::regex;
use crate::writer::code::Part;

/// The helpers that need no argument, and Handlebars' own words.
const RESERVED: [&str; 6] = ["else", "now", "randomDecimal", "randomInt", "randomValue", "this"];

/// `look_up` gives what a variable stands for.
pub(super) fn expand(
    text: &str,
    look_up: &mut dyn FnMut(&str) -> Carried<Vec<Part>>,
) -> Carried<Vec<Part>> {
    // A backslash escapes the braces, except in a path such as `C:\{{name}}`.
    let templates = regex!(r"(?s)(^|[^\w:}])\\\{\{|\{\{\{\s*([\w-]+)\s*\}\}\}|\{\{\s*(.*?)\s*\}\}");
    let mut parts = Vec::new();
    let mut copied = 0;
    for found in templates.captures_iter(text) {
        let whole = found.get_match();
        parts.push(Part::Text(text[copied..whole.start()].to_owned()));
        copied = whole.end();
        match found.get(2).or(found.get(3)).map(|inside| inside.as_str()) {
            None => parts.push(Part::Text([&found[1], "{{"].concat())),
            Some(name) if is_variable(name) => parts.extend(look_up(name)?),
            Some(call) => parts.push(Part::Field(helper(call).ok_or_else(|| {
                format!(
                    "the template that starts with {} has no counterpart here. Compute its value in Python.",
                    quoted(call.split_whitespace().next().unwrap_or_default())
                )
            })?)),
        }
    }
    parts.push(Part::Text(text[copied..].to_owned()));
    parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
    Ok(parts)
}

fn is_variable(name: &str) -> bool {
    regex!(r"^[A-Za-z_][A-Za-z0-9_-]*$").is_match(name) && !RESERVED.contains(&name)
}

/// Every word within the text's templates, which covers the variables that it uses.
pub(super) fn mentions(text: &str) -> Vec<String> {
    let templates = regex!(r"(?s)\{\{.*?\}\}").find_iter(text);
    let words = templates.flat_map(|template| regex!(r"[\w-]+").find_iter(template.as_str()));
    words.map(|word| word.as_str().to_owned()).collect()
}

/// The variables that stand alone in their braces.
pub(super) fn variables_in(text: &str) -> Vec<String> {
    let found = regex!(r"\{\{\s*([\w-]+)\s*\}\}").captures_iter(text);
    found.map(|found| found[1].to_owned()).filter(|name| is_variable(name)).collect()
}

pub(super) fn field(code: impl Into<String>) -> Vec<Part> {
    vec![Part::Field(code.into())]
}

/// A name that the suite does not define is a built-in, or else comes from the environment.
pub(super) fn outside(name: &str, notes: &Notes) -> Carried<Vec<Part>> {
    Ok(field(match name {
        "TEST_DIR" => "TEST_DIR".to_owned(),
        "TEMP_DIR" => "tempfile.gettempdir()".to_owned(),
        "RUN_ID" => "run_id".to_owned(),
        _ if is_built_in(name) => {
            return Err(format!("{name} has no value here. Write the text in its place."));
        }
        _ => {
            notes.reads_environment(name);
            format!("os.environ[\"{name}\"]")
        }
    }))
}

pub(super) fn is_built_in(name: &str) -> bool {
    regex!(r"^((TEST|TEMP|SKILL)_DIR|RUN_ID|(AGENT|PROVIDER|SESSION)_NAME)$").is_match(name)
}

/// The call to a function of `helpers.py` that does the same.
fn helper(call: &str) -> Option<String> {
    let (name, rest) = call.split_once(char::is_whitespace).unwrap_or((call, ""));
    let option = regex!(r#"(\w+)=(?:"([^"]*)"|'([^']*)'|(\S+))"#);
    if !option.replace_all(rest, "").trim().is_empty() {
        return None;
    }
    let mut options: BTreeMap<&str, &str> = BTreeMap::new();
    for found in option.captures_iter(rest) {
        let value = found.get(2).or(found.get(3)).or(found.get(4))?;
        options.insert(found.get(1)?.as_str(), value.as_str());
    }
    let mut arguments = Vec::new();
    let function = match name {
        "randomValue" if options.get("type") == Some(&"UUID") => {
            return (options.len() == 1).then(|| "random_uuid()".to_owned());
        }
        "randomValue" => "random_value",
        "randomInt" => "random_int",
        "now" => "now",
        _ => return None,
    };
    for (key, value) in options {
        arguments.push(match (name, key, value) {
            ("randomValue", "type", "ALPHANUMERIC" | "ALPHABETIC" | "NUMERIC" | "HEXADECIMAL") => {
                format!("kind=\"{value}\"")
            }
            ("randomValue", "uppercase", "true") => "uppercase=True".to_owned(),
            ("randomValue", "uppercase", "false") | ("now", "timezone", "UTC") => continue,
            ("randomValue", "length", _) | ("randomInt", "lower" | "upper", _) => {
                format!("{key}={}", value.parse::<i64>().ok()?)
            }
            ("now", "format", _) => format!("form=\"{}\"", strftime(value)?),
            ("now", "offset", _) => format!("offset={}", seconds(value)?),
            _ => return None,
        });
    }
    Some(format!("{function}({})", arguments.join(", ")))
}

fn strftime(pattern: &str) -> Option<String> {
    let codes =
        [("yyyy", "%Y"), ("MM", "%m"), ("dd", "%d"), ("HH", "%H"), ("mm", "%M"), ("ss", "%S")];
    if matches!(pattern, "unix" | "epoch") {
        return Some(pattern.to_owned());
    }
    let mut form = String::new();
    for token in regex!(r"y+|M+|d+|H+|m+|s+|(?s:.)").find_iter(pattern) {
        let code = codes.iter().find(|(letters, _)| *letters == token.as_str());
        let separator = Some(token.as_str()).filter(|token| " T:/._-".contains(*token));
        form += code.map(|(_, code)| *code).or(separator)?;
    }
    Some(form)
}

fn seconds(offset: &str) -> Option<i64> {
    let (number, unit) = offset.split_once(' ')?;
    let unit = match unit.trim_end_matches('s') {
        "second" => 1,
        "minute" => 60,
        "hour" => 3600,
        "day" => 24 * 3600,
        "week" => 7 * 24 * 3600,
        _ => return None,
    };
    number.parse::<i64>().ok()?.checked_mul(unit)
}

pub(super) fn variable_reference(name: &str) -> Vec<Part> {
    field(format!("variables[\"{name}\"]"))
}
