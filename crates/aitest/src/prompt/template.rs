//! `{{variable}}` and the helpers, through Handlebars: strict, and with no HTML escaping.

use handlebars::{
    Context, Handlebars, Helper, HelperResult, Output, RenderContext, RenderErrorReason,
};
use serde_json::Value;

use super::helpers::{self, Arguments};
use crate::support::json::{self, Object};
use crate::support::text;
use crate::{Error, Result};

/// Given a label and a value that was just made up, gives the value to use. Replay gives the stored one.
type Invent<'a> = &'a (dyn Fn(&str, String) -> String + Sync);

/// Looks a variable up in `variables`, then in the environment.
pub(crate) fn render(template: &str, variables: Object, invent: Invent<'_>) -> Result<String> {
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
    // A bare name always means the variable, even `log`; and a table or a list is written as JSON.
    handlebars::handlebars_helper!(show: |value: Json| if value.is_null() { String::new() } else { json::plain(value) });
    engine.register_helper("aitest_show", Box::new(show));
    let template = text::regex!(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}").replace_all(
        template,
        |found: &regex::Captures| {
            let before = &template[..found.get_match().start()];
            let literal = before.ends_with('{')
                || text::regex!(r"(?:^|[^\w:}])\\\z").is_match(
                    &before[before.floor_char_boundary(before.len().saturating_sub(5))..],
                );
            let in_block = before.matches("{{#each").count() + before.matches("{{#with").count()
                > before.matches("{{/each").count() + before.matches("{{/with").count();
            match variables.contains_key(&found[1]) && !literal && !in_block {
                true => format!("{{{{aitest_show this.{}}}}}", &found[1]),
                false
                    if !literal
                        && !in_block
                        && ["log", "raw", "len", "lookup", "not"].contains(&&found[1]) =>
                {
                    format!("{{{{this.{}}}}}", &found[1])
                }
                false => found[0].to_owned(),
            }
        },
    );
    let known: Vec<String> = variables.keys().cloned().collect();
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_str()?.into())));
    let mut data: Object = environment.collect();
    data.extend(variables);
    // In `C:\{{name}}` the backslash is a part of the path, not an escape.
    let template = text::regex!(r"([\w:}])\\\{\{").replace_all(&template, r"$1\\{{");
    engine.render_template(&template, &data).map_err(|error| {
        Error::config(match error.reason() {
            RenderErrorReason::MissingVariable(Some(path)) => format!(
                "the prompt uses {{{{{name}}}}}, which is not defined.{} Pass it in variables, or set it in \
                 the prompt file or the environment.",
                text::did_you_mean(path, &known), name = path.trim_start_matches("this.")),
            RenderErrorReason::HelperNotFound(name) => {
                format!("the prompt uses the helper {name:?}; the helpers are {}", text::list(helpers::ALL.map(|(name, _)| name)))
            }
            RenderErrorReason::Other(problem) => format!("the prompt cannot be expanded: {problem}"),
            _ => format!("the prompt is not a valid template; write \\{{{{ for literal braces. {error}"),
        })
    })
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
