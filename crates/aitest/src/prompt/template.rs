//! `{{variable}}` and the helpers, through Handlebars: strict, and with no HTML escaping.

use handlebars::{
    Context, Handlebars, Helper, HelperResult, Output, RenderContext, RenderError,
    RenderErrorReason,
};
use serde_json::Value;

use super::helpers::{self, Arguments};
use super::template_limits::{self, Expansion};
use crate::support::big_integers;
use crate::support::json::{self, Object};
use crate::support::text;
use crate::{Error, Result};

/// Given a label and a value that was just made up, gives the value to use. Replay gives the stored one.
type ResolveGenerated<'a> = &'a (dyn Fn(&str, String) -> String + Sync);

/// Looks a variable up in `variables`, then in the environment.
pub(crate) fn render(
    template: &str,
    variables: Object,
    invent: ResolveGenerated<'_>,
) -> Result<String> {
    let engine = engine(&variables, invent);
    let template = with_bare_names_resolved(template, &variables);
    // In `C:\{{name}}` the backslash is a part of the path, not an escape.
    let template = text::regex!(r"([\w:}])\\\{\{").replace_all(&template, r"$1\\{{");
    template_limits::check(&template)?;
    let known: Vec<String> = variables.keys().cloned().collect();
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_str()?.into())));
    // Only the environment variables that the template names, or `{{this}}` could send API keys to the model.
    let mut data: Object =
        environment.filter(|(name, _): &(String, _)| template.contains(name)).collect();
    data.extend(variables);
    let mut expanded = Expansion::default();
    match engine.render_template_to_write(&template, &data, &mut expanded) {
        Ok(()) => Ok(big_integers::unmark(String::from_utf8_lossy(&expanded.0)).into()),
        Err(error) => Err(Error::config(text::brief(&explain(&error, &known), 2_000))),
    }
}

fn engine<'a>(variables: &Object, invent: ResolveGenerated<'a>) -> Handlebars<'a> {
    let mut engine = Handlebars::new();
    engine.set_strict_mode(true);
    engine.register_escape_fn(handlebars::no_escape);
    for (name, make) in helpers::ALL.into_iter().filter(|(name, _)| !variables.contains_key(*name))
    {
        let helper = move |call: &Helper,
                           _: &Handlebars,
                           _: &Context,
                           _: &mut RenderContext,
                           out: &mut dyn Output|
              -> HelperResult {
            let arguments = arguments(call);
            let fresh = make(&arguments)
                .map_err(|problem| RenderErrorReason::Other(format!("{name}: {problem}")))?;
            Ok(out.write(&invent(format!("{name} {arguments}").trim(), fresh))?)
        };
        engine.register_helper(name, Box::new(helper));
    }
    engine.register_helper("aitest_show", Box::new(show));
    engine
}

/// Writes a table or a list as JSON, where Handlebars would write `[object]`.
fn show(
    call: &Helper,
    _: &Handlebars,
    root: &Context,
    _: &mut RenderContext,
    out: &mut dyn Output,
) -> HelperResult {
    match call.param(0) {
        Some(given) if given.is_value_missing() => {
            let reason = match given.relative_path() {
                Some(name) if root.data().get(name).is_some() => RenderErrorReason::Other(format!(
                    "within each and with, names are those of the block's own value; write {{{{../{name}}}}}"
                )),
                name => RenderErrorReason::MissingVariable(name.cloned()),
            };
            Err(reason.into())
        }
        Some(given) if !given.value().is_null() => Ok(out.write(&json::plain(given.value()))?),
        _ => Ok(()),
    }
}

/// Has [`show`] write each value. A bare name always means the variable, even `log`; within `each`
/// and `with`, names belong to the block's own value.
fn with_bare_names_resolved(template: &str, variables: &Object) -> String {
    let mut open_blocks = 0_isize;
    let tags = text::regex!(
        r"(?s)\{\{\{\{raw\}\}\}\}.*?\{\{\{\{/raw\}\}\}\}|\{\{\s*((?:\.\./)*[A-Za-z_]\w*(?:\.\w+|\.\[\d+\])*)\s*\}\}|\{\{([#/])(?:each|with)"
    );
    let resolved = tags.replace_all(template, |found: &regex::Captures| {
        if let Some(mark) = found.get(2) {
            open_blocks += if mark.as_str() == "#" { 1 } else { -1 };
            return found[0].to_owned();
        }
        let Some(name) = found.get(1).map(|name| name.as_str()) else { return found[0].to_owned() };
        let before = &template[..found.get_match().start()];
        let is_helper = name == "else" || helpers::ALL.iter().any(|(helper, _)| *helper == name);
        if before.ends_with('{') || ends_in_escape(before) {
            found[0].to_owned()
        } else if name.contains('.') || (open_blocks > 0 && !is_helper) {
            format!("{{{{aitest_show {name}}}}}")
        } else if open_blocks > 0 {
            found[0].to_owned()
        } else if variables.contains_key(name) {
            format!("{{{{aitest_show this.{name}}}}}")
        } else if ["log", "raw", "len", "lookup", "not"].contains(&name) {
            format!("{{{{this.{name}}}}}")
        } else {
            found[0].to_owned()
        }
    });
    resolved.into_owned()
}

fn ends_in_escape(before: &str) -> bool {
    let end = &before[before.floor_char_boundary(before.len().saturating_sub(5))..];
    text::regex!(r"(?:^|[^\w:}])\\\z").is_match(end)
}

fn explain(error: &RenderError, known: &[String]) -> String {
    match error.reason() {
        RenderErrorReason::MissingVariable(Some(path)) => {
            let (name, hint) = (path.trim_start_matches("this."), text::did_you_mean(path, known));
            format!(
                "the prompt uses {{{{{name}}}}}, which is not defined.{hint} Pass it in variables, or set it in \
                 the prompt file or the environment."
            )
        }
        RenderErrorReason::HelperNotFound(name) => {
            let names = text::list(helpers::ALL.map(|(name, _)| name));
            format!("the prompt uses the helper {name:?}; the helpers are {names}")
        }
        RenderErrorReason::IOError(problem) => {
            format!("the prompt {problem}; simplify its template")
        }
        RenderErrorReason::Other(problem) => format!("the prompt cannot be expanded: {problem}"),
        _ => {
            format!("the prompt is not a valid template; write \\{{{{ for literal braces. {error}")
        }
    }
}

fn arguments(call: &Helper) -> Arguments {
    // A bare word such as `type=UUID` arrives as the path of a variable that does not exist.
    let text = |given: &handlebars::PathAndJson| match given.value() {
        Value::Null => given.relative_path().cloned().unwrap_or_default(),
        value => json::plain(value),
    };
    Arguments {
        first: call.param(0).map(text),
        named: call.hash().iter().map(|(name, given)| ((*name).to_owned(), text(given))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::support::arbitrary::{any_json, for_all};

    #[test]
    fn a_variable_is_written_as_it_is_whatever_its_name_or_value() {
        const NAMES: [&str; 5] = ["a", "user_name", "log", "len", "now"];
        let pieces = vec((r#"[ab <>&"'\n:é]{0,4}"#, 0..NAMES.len(), 0..3_usize), 0..5);
        for_all(128, (pieces, vec(any_json(), NAMES.len())), |(pieces, values)| {
            let (mut template, mut expected) = ("Say".to_owned(), "Say".to_owned());
            for (literal, variable, form) in pieces {
                let (name, value) = (NAMES[variable], &values[variable]);
                let shown = if value.is_null() { String::new() } else { json::plain(value) };
                let (written, meaning) = match form {
                    0 => (["{{", name, "}}"].concat(), shown),
                    1 => (["{{ ", name, " }}"].concat(), shown),
                    _ => ([r" \{{", name, "}}"].concat(), [" {{", name, "}}"].concat()),
                };
                template += &format!("{literal}{written}");
                expected += &format!("{literal}{meaning}");
            }
            let variables: Object = NAMES.map(str::to_owned).into_iter().zip(values).collect();
            let rendered =
                render(&format!("{template}."), variables, &|_: &str, fresh: String| fresh);
            assert_eq!(rendered.unwrap(), format!("{expected}."));
        });
    }
}
