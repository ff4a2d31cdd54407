//! Follows a host's conversation: what it did to the servers, and what of it a cassette compares.
//!
//! A host's own words hold the date, its version and its folders, and say nothing of the code under test.
//! So a cassette leaves them out, and has the servers' own definitions and results on the proxy's track.

use serde_json::{Value, json};

use super::conversations::ConversationStep;
use super::host_changes;
use super::known_host::KnownHost;
use super::session::GatewaySession;
use super::tracked::{AnsweredCall, ServerResult};
use crate::Result;
use crate::record::{HostChange, HostInfo, Message, Source, ToolResult};
use crate::replay::{HostOpening, RunLabel, TrackCursor};
use crate::support::json;
use crate::support::text::regex;
use crate::wire::IncomingRequest;

impl<'a> GatewaySession<'a> {
    pub(super) fn follow_host(&self, step: &mut ConversationStep, incoming: &mut IncomingRequest) {
        let Some(host) = self.host else { return };
        incoming.request.catalog = Some([].into());
        self.note_definitions(step, incoming);
        let mut compared = self.compared.lock();
        let compared = compared.entry(step.thread).or_default();
        for answered in &step.answered {
            self.note_results(answered);
            compared.extend(comparable(host, answered).map(Message::Tool));
        }
        step.new_messages.clone_from(compared);
    }

    pub(super) fn host_cursor(
        &self,
        host: &KnownHost<'_>,
        label: &RunLabel,
        incoming: &IncomingRequest,
    ) -> Result<Option<TrackCursor<'a>>> {
        let version = regex!(r"/v?(\d+\.\d+\.\d+[\w.-]*)")
            .captures(&incoming.raw.user_agent)
            .map(|found| found[1].to_owned());
        let info =
            HostInfo { name: host.settings.name.clone(), version: version.unwrap_or_default() };
        self.root.edit(|data| data.agent.host = Some(info.clone()));
        let said = incoming.request.messages().next_back().map_or("", Message::content);
        let own_words = regex!(
            r"(?s)<system-reminder>.*?</system-reminder>|<session_context>.*?</session_context>"
        );
        let prompt = match () {
            () if incoming.request.tools.is_empty() => "(a request on the side)".into(),
            () if said.contains(host.prompt.trim()) => host.prompt.into(),
            () => own_words.replace_all(said, "").trim().to_owned(),
        };
        let opening = HostOpening {
            host: info.clone(),
            model: incoming.model.clone(),
            settings: json!({"host": info.name, "args": host.settings.args, "own_tools": host.settings.own_tools, "files_in_prompt": host.files_in_prompt}),
            system_prompt: host.system_prompt.into(),
            prompt,
        };
        let cursor = self.execution.test.cassette.host_cursor(
            label,
            self.execution.prepared.agent,
            opening,
        )?;
        if let Some(recorded) = cursor
            .as_ref()
            .and_then(TrackCursor::recorded_host)
            .filter(|recorded| **recorded != info)
        {
            self.root.note(format!(
                "this was recorded with {} {}, and is replayed with {}",
                recorded.name, recorded.version, info.version
            ));
        }
        Ok(cursor)
    }

    fn note_change(&self, server: &str, tool: Option<&str>, what: String) {
        let Some(host) = self.host else { return };
        let subject = tool.map_or_else(|| format!("the server {server:?}"), str::to_owned);
        self.root.note(format!("{subject}: {} {what}", host.settings.name));
        let change = HostChange { server: server.into(), tool: tool.map(Into::into), what };
        self.root.edit(|data| {
            if !data.host_changes.contains(&change) {
                data.host_changes.push(change);
            }
        });
    }

    fn note_definitions(&self, step: &ConversationStep, incoming: &IncomingRequest) {
        let offered = &incoming.request.tools;
        for (known, shown) in step.tools.iter().zip(offered.iter()) {
            for what in
                known.original.iter().flat_map(|given| host_changes::of_definition(given, shown))
            {
                self.note_change(&known.server_name, Some(known.own_name()), what);
            }
        }
        if step.opens
            && step.thread == 0
            && !offered.is_empty()
            && offered.iter().all(|tool| !tool.routes_calls)
        {
            let catalog = self.catalog.lock().tools.clone();
            for tool in catalog.iter().filter(|tool| {
                step.tools.iter().all(|known| known.original.as_deref() != Some(tool))
            }) {
                self.note_change(
                    &tool.server_name,
                    Some(tool.own_name()),
                    "did not offer it to the model".into(),
                );
            }
        }
        let given = &self.execution.prepared.for_cassette.offer.instructions;
        let body = if given.is_empty() {
            Value::Null
        } else {
            json::parse(&String::from_utf8_lossy(&incoming.raw.body)).unwrap_or_default()
        };
        let said = host_changes::strings_of(&body);
        for (server, instructions) in given {
            let mut shown = self.instructions_shown.lock();
            let most = shown.entry(server.clone()).or_default();
            *most = host_changes::kept(instructions, &said).max(*most);
        }
    }

    /// At the end, since a host may show the rest with a tool that is found.
    pub(super) fn note_cut_instructions(&self) {
        let given = &self.execution.prepared.for_cassette.offer.instructions;
        for (server, kept) in std::mem::take(&mut *self.instructions_shown.lock()) {
            if let Some(what) = given
                .get(&server)
                .and_then(|text| host_changes::loss("its instructions", text, kept))
            {
                self.note_change(&server, None, what);
            }
        }
    }

    fn note_results(&self, AnsweredCall { open, shown, .. }: &AnsweredCall) {
        let catalog = self.catalog.lock().tools.clone();
        let home = self.host.map(|host| host.home.to_string_lossy()).unwrap_or_default();
        for ServerResult { result, output, .. } in &open.results {
            if shown.text != result.text {
                self.root.edit(|data| {
                    data.shown_results.insert(result.call_id.clone(), shown.text.clone())
                });
            }
            let Some(tool) = catalog
                .iter()
                .find(|tool| tool.name == result.name && output.source != Source::Fault)
            else {
                continue;
            };
            for what in host_changes::of_result(
                output,
                shown,
                shown.text.contains(&*home),
                open.carries_calls,
            ) {
                self.note_change(&tool.server_name, Some(tool.own_name()), what);
            }
        }
    }
}

/// What the model's next reply depends on, beyond the results that the proxy's track has.
fn comparable<'c>(
    host: &'c KnownHost<'_>,
    AnsweredCall { open, shown, routes_calls }: &'c AnsweredCall,
) -> impl Iterator<Item = ToolResult> + 'c {
    let as_result =
        |text: String| ToolResult { text, name: shown.name.clone(), ..ToolResult::default() };
    let of_servers = open
        .results
        .iter()
        .filter(|finished| !finished.is_on_track)
        .map(|finished| finished.result.clone());
    let home = host.home.to_string_lossy();
    let own = match host.skill_used_by(&open.call) {
        // Its name is made up, and a later call may read it.
        _ if !open.results.is_empty() => {
            let paths = shown.text.match_indices(&*home).filter_map(|(at, _)| {
                regex!(r#"^[^\s"'`\\)\]]*\w"#).find(&shown.text[at + home.len()..])
            });
            paths.map(|rest| format!("it is in {home}{}", rest.as_str())).next()
        }
        Some(skill) if host.loads_skill(&open.call) => Some(skill.content.clone()),
        _ if *routes_calls && !open.carries_calls => None,
        _ => Some(steady(&shown.text)),
    };
    of_servers.chain(own.map(as_result))
}

/// Without Codex's timings and ids, and the definitions of tools that its code has printed.
fn steady(text: &str) -> String {
    let changing = regex!(
        r#"(?x) Wall\ time:?\ [\d.]+\ seconds | Chunk\ ID:\ \w+ | Original\ token\ count:\ \d+
        | "(?:chunk_id|wall_time_seconds|original_token_count|session_id)":\s*[^,}]+
        | "description":\s*"(?:[^"\\]|\\.)*declare\ const\ tools(?:[^"\\]|\\.)*""#
    );
    changing.replace_all(text, "…").into_owned()
}
