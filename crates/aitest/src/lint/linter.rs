//! Applies every rule to the tools of one list.

use super::finding::{Code, Finding};
use super::lookalikes::Lookalikes;
use super::references::KnownNames;
use super::{annotations, hidden_text, hosts, schema, wording};
use crate::model::portability;
use crate::record::ToolInfo;
use crate::support::text::thousands;

const HEAVY_TOKENS: usize = 1_000;

pub(crate) struct Linter<'a> {
    lookalikes: Lookalikes<'a>,
    names: KnownNames,
}

impl<'a> Linter<'a> {
    pub(crate) fn new(tools: &[&'a ToolInfo]) -> Self {
        Self { lookalikes: Lookalikes::among(tools), names: KnownNames::of(tools) }
    }

    /// The gravest first.
    pub(crate) fn of_tool(&self, tool: &ToolInfo) -> Vec<Finding> {
        let mut found = Vec::from_iter(wording::of_description(tool));
        found.extend(self.lookalikes.of(tool));
        found.extend(annotations::contradiction(tool));
        let parts = schema::parts(&tool.input_schema);
        let of_parameters = parts.iter().filter_map(|part| {
            Some((
                format!("the description of {}", part.shown_path()),
                part.schema["description"].as_str()?,
            ))
        });
        for (place, text) in
            [("its description".into(), &*tool.description)].into_iter().chain(of_parameters)
        {
            found.extend(self.of_text(&place, text));
        }
        found.extend(hidden_text::hidden("its name", &tool.name));
        found.extend(schema::findings(tool, &parts));
        found.extend((tool.tokens() > HEAVY_TOKENS).then(|| {
            let tokens = thousands(tool.tokens() as u64);
            Code::Heavy.found(format!("its definition adds about {tokens} tokens to every request; shorten it, or split the tool"))
        }));
        found.extend(tool.bare_name.as_ref().map(|_| {
            Code::NameClash.found("another server offers a tool of the same name; rename one")
        }));
        found.extend(
            portability(tool).into_iter().map(|message| Code::VendorRefuses.found(message)),
        );
        found.extend(hosts::of_tool(tool, &parts));
        found.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        found
    }

    pub(crate) fn of_instructions(&self, instructions: &str) -> Vec<Finding> {
        self.of_text("the server's text of instructions", instructions)
            .chain(hosts::of_instructions(instructions))
            .collect()
    }

    fn of_text(&self, place: &str, text: &str) -> impl Iterator<Item = Finding> {
        [
            hidden_text::orders(place, text),
            hidden_text::hidden(place, text),
            self.names.unknown_in(place, text),
        ]
        .into_iter()
        .flatten()
    }
}
