//! Has a script's call take the agent's own route to its tool, and keeps side requests from the script.

use serde_json::{Value, json};

use super::conversations::ConversationStep;
use super::session::GatewaySession;
use super::tools::{is_under_server, meant, plain};
use crate::record::{Attempt, Call, ErrorCode, Reply, Request, Source, ToolInfo, Usage, call};
use crate::support::json;
use crate::support::text::{self, regex};
use crate::wire::server::CLAUDE_SEARCH;
use crate::wire::{EXEC, IncomingRequest};
use crate::{Error, ErrorKind, Result};

impl GatewaySession<'_> {
    /// What a script's agent gets when it asks for a title, or which model to use.
    pub(super) fn reply_on_the_side(&self, incoming: &IncomingRequest) -> Option<Reply> {
        let request = &incoming.request;
        let is_known = || {
            self.host.is_some()
                || regex!("You are a title generator|Task Routing AI")
                    .is_match(request.system_prompt())
        };
        let is_aside = self.execution.prepared.agent.model.is_script()
            && request.tools.is_empty()
            && is_known();
        is_aside.then(|| {
            Reply::new(
                request
                    .output_schema()
                    .map_or_else(|| "A test".into(), |schema| json::write(&example(schema))),
            )
        })
    }

    /// If the reply needs tools that have to be found first, holds it back and puts a search in its place.
    /// Says whether it has.
    pub(super) fn route_scripted(
        &self,
        step: &ConversationStep,
        incoming: &IncomingRequest,
        attempt: &mut Attempt,
        has_searched: bool,
    ) -> Result<bool> {
        let Some(reply) = attempt.reply.as_mut().filter(|_| attempt.source == Source::Script)
        else {
            return Ok(false);
        };
        let (request, catalog) = (&incoming.request, self.catalog.lock().tools.clone());
        let proxied = |name: &str| {
            catalog
                .iter()
                .find(|tool| tool.name == name || tool.shown() == name)
                .or_else(|| meant(name, &catalog))
        };
        for call in &mut reply.calls {
            let offered = step.tools.iter().zip(&*request.tools).find(|(known, _)| {
                proxied(&call.name).is_some_and(|tool| {
                    (&tool.name, &tool.server_name) == (&known.name, &known.server_name)
                })
            });
            match (self.host, offered) {
                // The host may have a tool of the same name.
                (Some(_), Some((_, offered))) => call.name = offered.name.clone(),
                (Some(host), None) if proxied(&call.name).is_none() => {
                    host.own_call(call).into_iter().for_each(|own| *call = own)
                }
                _ => {}
            }
        }
        let is_offered = |name: &str| match (self.host, proxied(name)) {
            (Some(_), Some(tool)) => {
                step.tools.iter().any(|known| known.original.as_deref() == Some(tool))
            }
            _ => request.tools.iter().chain(&step.tools).any(|tool| tool.name == name),
        };
        let missing =
            reply.calls.iter().map(|call| (&*call.name, proxied(&call.name))).filter(
                |(name, tool)| !is_offered(name) && (tool.is_some() || self.host.is_some()),
            );
        let missing: Vec<_> = missing.collect();
        let Some((first, tool)) = missing.first() else { return Ok(false) };
        let searches = if has_searched { Vec::new() } else { searches(&missing, request) };
        if searches.is_empty() {
            return match self.host {
                Some(host) => Err(never_offered(
                    (first, *tool),
                    &host.settings.name,
                    step.tools.iter().chain(catalog.iter().filter(|tool| tool.name != *first)),
                )),
                None => Ok(false),
            };
        }
        let search = Reply { calls: searches, usage: Some(Usage::default()), ..Reply::default() };
        let held = std::mem::replace(attempt, Attempt::replied(Source::Script, search, Some(0.0)));
        self.held_replies.lock().insert(step.thread, held);
        Ok(true)
    }

    /// Otherwise a check on the call would pass though its server saw nothing.
    pub(super) fn require_scripted_calls_offered(&self) -> Result<()> {
        if !self.execution.prepared.agent.model.is_script() {
            return Ok(());
        }
        let (run, catalog) = (self.root.preview(), self.catalog.lock().tools.clone());
        let lost = run.all_tool_calls().iter().find(|call| {
            (call.source, call.error_code) == (Source::Inferred, Some(ErrorCode::NotFound))
                && catalog.iter().any(|tool| tool.name == call.name)
        });
        lost.map_or(Ok(()), |call| {
            let message = format!(
                "the script calls {}, but the agent never offered that tool to its model, so the call reached no server. Connect the agent to mcp_url.",
                call.name
            );
            Err(Error::new(ErrorKind::Script, message))
        })
    }
}

fn never_offered<'t>(
    (tool, real): (&str, Option<&ToolInfo>),
    host: &str,
    known: impl Iterator<Item = &'t ToolInfo>,
) -> Error {
    let names = std::collections::BTreeSet::from_iter(known.map(|tool| &tool.name));
    let (hint, names) = (text::did_you_mean(tool, &names), text::list(&names));
    let hint = real.map_or(hint, |real| {
        format!(
            " It may not take the name of the tool, or that of its server, {:?}.",
            real.server_name
        )
    });
    Error::new(
        ErrorKind::Script,
        format!(
            "the script calls {tool}, but {host} never offered that tool to its model.{hint} The other tools are: {names}"
        ),
    )
}

/// The calls with which a model would find these tools; none if the request has no way to.
fn searches(missing: &[(&str, Option<&ToolInfo>)], request: &Request) -> Vec<Call> {
    let search = request.tools.iter().find(|tool| tool.routes_calls).map(|tool| &*tool.name);
    let own_name = |(name, tool): &(&str, Option<&ToolInfo>)| {
        plain(tool.map_or(name, |tool| tool.shown_by_server()))
    };
    match search {
        Some(CLAUDE_SEARCH) => {
            let said = [request.system_prompt()]
                .into_iter()
                .chain(request.messages().map(|message| message.content()));
            let deferred: Vec<&str> = said
                .flat_map(|text| regex!(r"mcp__[\w-]+").find_iter(text))
                .map(|name| name.as_str())
                .collect();
            let listed = |(name, tool): &(&'_ str, Option<&ToolInfo>)| {
                let of_tool = |tool: &ToolInfo| {
                    let fitting = deferred.iter().filter(|listed| {
                        is_under_server(listed, tool)
                            || plain(listed) == format!("mcp__aitest__{}", plain(name))
                    });
                    fitting.min_by_key(|listed| !listed.ends_with(tool.shown_by_server()))
                };
                tool.and_then(of_tool).unwrap_or(name).to_string()
            };
            let query = format!("select:{}", Vec::from_iter(missing.iter().map(listed)).join(","));
            vec![call(CLAUDE_SEARCH, json!({"query": query, "max_results": missing.len()}))]
        }
        Some(EXEC) => {
            let names = json::write(&Vec::from_iter(missing.iter().map(own_name)));
            vec![call(
                EXEC,
                json!({"input": format!("text(ALL_TOOLS.filter(tool => {names}.some(name => tool.name.endsWith(name))))")}),
            )]
        }
        Some(search) => {
            let query = |wanted: &(&str, Option<&ToolInfo>)| {
                format!(
                    "{} {}",
                    own_name(wanted),
                    wanted.1.map(|tool| text::brief(&tool.description, 200)).unwrap_or_default()
                )
            };
            missing
                .iter()
                .map(|wanted| call(search, json!({"query": query(wanted).trim_end()})))
                .collect()
        }
        None => Vec::new(),
    }
}

/// Some value that fits `schema`.
fn example(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten();
    match &*json::text(&schema["type"]).to_lowercase() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        "object" => fields.map(|(name, field)| (name.clone(), example(field))).collect(),
        "array" => json!([]),
        "integer" | "number" => json!(1),
        "boolean" => json!(false),
        _ => json!("A test"),
    }
}
