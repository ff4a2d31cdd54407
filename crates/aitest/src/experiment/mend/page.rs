//! A mend's outcome as one page, with no script.

use pulldown_cmark::{Event, html};

use super::outcome::MendOutcome;
use crate::support::secrets;

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"><title>aitest mend</title>
<style>:root { color-scheme: light dark } body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.3rem } h2 { font-size: 1.05rem; margin-top: 2rem } p, del, ins { display: block; margin: .2rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
del, ins { padding: .2rem .5rem; text-decoration: none } del { background: #e5484d26 } ins { background: #30a46c26 }</style>
"#;

fn element(tag: &str, text: &str) -> String {
    let mut escaped = String::new();
    html::push_html(&mut escaped, [Event::Text(secrets::scrub(text).into())].into_iter());
    format!("<{tag}>{escaped}</{tag}>\n")
}

pub(super) fn render(outcome: &MendOutcome) -> String {
    let mut page = HEAD.to_owned() + &element("h1", &outcome.summary);
    for (title, lines) in outcome
        .sections()
        .into_iter()
        .chain([("The search", outcome.candidates.clone())])
        .filter(|(_, lines)| !lines.is_empty())
    {
        page += &element("h2", title);
        for line in lines.iter().flat_map(|lines| lines.lines()) {
            page += &element(
                if line.starts_with("  - ") {
                    "del"
                } else if line.starts_with("  + ") {
                    "ins"
                } else {
                    "p"
                },
                line.trim_start(),
            );
        }
    }
    page
}
