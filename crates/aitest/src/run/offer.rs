//! What a model is shown beside its tools' definitions: servers' instructions, and the lists of skills and of tools.

use super::prepare::PreparedAgent;
use crate::agent::ServerKind;
use crate::record::Wording;
use crate::support::{limits, text};
use crate::tools::{search, skills};

impl PreparedAgent<'_> {
    /// Decides which instructions are shown. `own` has those of each of the agent's servers, in order.
    pub(super) fn settle_offer(&mut self, own: Vec<String>) {
        let (cassette, offer) = (&self.context.test.cassette, &mut self.for_cassette.offer);
        for ((server, source), own) in self.agent.servers.iter().zip(&self.servers).zip(own) {
            let ServerKind::Mcp(server) = server else { continue };
            let name = &source.name;
            let mut tools =
                self.catalog.tools.iter().filter(|tool| tool.server_name == *name).peekable();
            let has_no_tools = tools.peek().is_none();
            let has_more_today = !own.trim().is_empty() || tools.any(|tool| tool.app_only);
            let is_old =
                has_more_today && !server.offers_app_tools && cassette.wording() == Wording::V1;
            if is_old {
                self.context.recorder.note(format!(
                    "this cassette shows the server {name:?} as an earlier release did, without its instructions and with the tools of its app. Record it again to test what hosts show"
                ));
            }
            let shown = self
                .agent
                .variant
                .as_ref()
                .and_then(|variant| variant.instructions.get(name))
                .or(server.instructions.replacement())
                .map_or(if is_old { "" } else { &own }, String::as_str)
                .trim();
            if self.for_cassette.served.contains(name) && (shown != own || has_no_tools) {
                offer.withheld_instructions.insert(name.clone(), own.clone());
            }
            if let Some(given) = Some(server.given())
                .filter(|given| !given.is_empty() && self.for_cassette.served.contains(name))
            {
                offer.given.insert(name.clone(), given);
            }
            if !shown.is_empty() {
                offer
                    .instructions
                    .insert(name.clone(), text::cut(shown, limits::RESULT_CHARS).into_owned());
            }
        }
        offer.variant = self.agent.variant.as_ref().map(crate::support::json::value).map(Box::new);
        let skills = self.agent.skills.iter().map(|skill| &skill.metadata);
        offer.skills =
            skills.map(|skill| (skill.name.clone(), skill.description.clone())).collect();
    }

    /// The agent's own system prompt, with what its servers and skills add.
    pub(super) fn whole_system_prompt(&self, own: &str) -> String {
        let (agent, tools) = (self.agent, &self.catalog.tools);
        let instructions = self.servers.iter().filter_map(|server| {
            let shown = self.for_cassette.offer.instructions.get(&server.name)?;
            Some(format!("# Instructions of the server {:?}\n\n{shown}", server.name))
        });
        let own = (!own.is_empty()).then(|| own.to_owned());
        let skills = (!agent.skills.is_empty()).then(|| skills::listing(&agent.skills, tools));
        let names = agent.tool_search.then(|| search::listing(tools));
        Vec::from_iter(own.into_iter().chain(instructions).chain(skills).chain(names)).join("\n\n")
    }
}
