//! The tools of all servers under one set of names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::config::Agent;
use crate::record::{Call, Recorder, ToolInfo, ToolOutput};
use crate::support::{duration, json_schema, limits, text};
use crate::tools::mcp::add_resource_tools;
use crate::tools::{CallContext, Toolbox};
use crate::{Error, ErrorKind, Result};

const DEFAULT_TOOL_TIMEOUT: Duration = Duration::from_secs(30);

/// A source of tools that is ready for calls.
pub(crate) struct ToolSource {
    pub(crate) name: String,
    pub(crate) kind: ToolSourceKind,
    pub(crate) toolbox: Arc<dyn Toolbox>,
    pub(crate) allowed_tools: Option<Vec<String>>,
    pub(crate) timeout: Option<Duration>,
    /// Whether the tools that read an MCP server's resources are added.
    pub(crate) has_resources: bool,
    pub(crate) hides_app_tools: bool,
    /// Held during each call. The wait for it is no part of the call's time.
    pub(crate) call_lock: Option<Arc<tokio::sync::Mutex<()>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolSourceKind {
    Mcp,
    Cli,
    /// Functions, and toolboxes of the user's own.
    InProcess,
    /// The tools of skills, and tool search.
    BuiltIn,
    Subagents,
}

impl ToolSource {
    pub(crate) fn new(kind: ToolSourceKind, toolbox: impl Toolbox) -> Self {
        Self::named(toolbox.name(), kind, Arc::new(toolbox))
    }

    pub(crate) fn named(name: String, kind: ToolSourceKind, toolbox: Arc<dyn Toolbox>) -> Self {
        Self {
            name,
            kind,
            toolbox,
            allowed_tools: None,
            timeout: None,
            has_resources: false,
            hides_app_tools: false,
            call_lock: None,
        }
    }

    fn offers(&self, tool: &ToolInfo) -> bool {
        let is_allowed = self.allowed_tools.as_ref().is_none_or(|names| names.contains(&tool.name));
        tool.built_in || (is_allowed && !(tool.app_only && self.hides_app_tools))
    }

    /// Only in-process toolboxes need `limit`: the other sources time out themselves, with better messages.
    async fn list(&self, limit: Duration) -> Result<Vec<ToolInfo>> {
        if self.kind != ToolSourceKind::InProcess {
            let mut tools = self.toolbox.list().await?;
            if self.has_resources {
                add_resource_tools(&mut tools);
            }
            return Ok(tools);
        }
        tokio::time::timeout(limit, self.toolbox.list()).await.unwrap_or_else(|_| {
            let (name, limit) = (&self.name, duration::show(limit));
            let message = format!("the toolbox {name:?} did not list its tools within {limit}");
            Err(Error::new(ErrorKind::ServerStart, message))
        })
    }

    /// Checks the server's `allowed_tools` against its list of tools, and that list for duplicate names.
    fn check(&self, listing: &[ToolInfo]) -> Result<()> {
        let names: Vec<&String> = listing.iter().map(|tool| &tool.name).collect();
        if let Some(unknown) = self.allowed_tools.iter().flatten().find(|n| !names.contains(n)) {
            let setting = format!("allowed_tools of the server {:?}", self.name);
            return Err(Error::unknown_tool(unknown, &setting, &names));
        }
        // An MCP server may be a third party's, so duplicates are allowed there and the first one wins.
        let mut seen = HashSet::new();
        match names.into_iter().find(|name| !seen.insert(*name)) {
            Some(twice) if self.kind != ToolSourceKind::Mcp => Err(Error::config(format!(
                "two of the agent's {} are named {twice:?}; rename one",
                self.name
            ))),
            _ => Ok(()),
        }
    }
}

/// One tool, and the server that has it.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) tool: &'a ToolInfo,
    pub(crate) server: &'a ToolSource,
}

impl Target<'_> {
    pub(super) fn time_limit(&self, agent: &Agent) -> Duration {
        // A sub-agent is bounded by the run's own timeout.
        if self.server.kind == ToolSourceKind::Subagents {
            return duration::bounded(Duration::MAX);
        }
        let given = [self.server.timeout, agent.tool_timeout];
        duration::bounded(given.into_iter().flatten().min().unwrap_or(DEFAULT_TOOL_TIMEOUT))
    }

    /// Calls the tool itself, within the call's deadline.
    pub(crate) async fn invoke(&self, call: &Call, context: CallContext<'_>) -> Result<ToolOutput> {
        let own = Call { name: self.tool.own_name().to_owned(), ..call.clone() };
        let running = self.server.toolbox.call(&own, context);
        // A command enforces the deadline itself, so that its output so far is not lost.
        if matches!(self.server.kind, ToolSourceKind::Cli | ToolSourceKind::BuiltIn) {
            return running.await;
        }
        let answer = tokio::time::timeout_at(context.deadline, running).await.ok();
        // A closure that blocks cannot be interrupted, but a late result still counts as a timeout.
        let is_late =
            self.server.kind == ToolSourceKind::InProcess && context.remaining().is_zero();
        answer
            .filter(|answer| !is_late || answer.is_err())
            .unwrap_or_else(|| Ok(ToolOutput::timed_out(&call.name, context.limit)))
    }

    pub(super) fn output_errors(&self, output: &ToolOutput, recorder: &Recorder) -> Vec<String> {
        if output.error.is_some() || !self.tool.output_schema.is_object() {
            return Vec::new();
        }
        let Some(value) = output.value.clone().filter(|value| !value.is_null()) else {
            return vec![
                "the tool has an output schema, but the result has no structuredContent".into(),
            ];
        };
        json_schema::errors(&self.tool.output_schema, value).unwrap_or_else(|error| {
            recorder.note(format!(
                "the result of {} cannot be checked, as its output schema is not valid: {error}",
                self.tool.name
            ));
            Vec::new()
        })
    }

    pub(super) fn schema_errors(&self, call: &Call, recorder: &Recorder) -> Vec<String> {
        let arguments = call.arguments.clone().into();
        json_schema::errors(&self.tool.input_schema, arguments).unwrap_or_else(|error| {
            recorder.note(format!(
                "the arguments of {} cannot be checked, as its schema is not valid: {error}",
                self.tool.name
            ));
            Vec::new()
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct ToolCatalog {
    pub(crate) tools: Arc<[ToolInfo]>,
    /// Each server's own list, before allow-lists and prefixes.
    listings: Vec<Vec<ToolInfo>>,
}

impl ToolCatalog {
    /// Asks each server for its tools, and checks the agent's settings against them.
    pub(crate) async fn gather(agent: &Agent, servers: &[ToolSource]) -> Result<Self> {
        let listings = futures::future::try_join_all(
            servers.iter().map(|server| server.list(limits::TOOL_LIST_TIME)),
        )
        .await?;
        for (server, listing) in servers.iter().zip(&listings) {
            server.check(listing)?;
        }
        let everything = Self::compose(None, servers, listings);
        agent
            .allowed_tools
            .iter()
            .flatten()
            .try_for_each(|name| everything.require(name, "allowed_tools"))?;
        // A misspelt name would let through the very call that it was meant to stop.
        let mut named = agent.policy.confirm.iter().chain(&agent.policy.deny);
        named.try_for_each(|name| everything.require(name, "the policy"))?;
        let catalog = Self::shown_to(agent, servers, everything.listings);
        let mut names = HashSet::new();
        match catalog.tools.iter().map(ToolInfo::shown).find(|name| !names.insert(*name)) {
            Some(name) if agent.variant.is_some() => Err(Error::config(format!(
                "under the variant, two tools are named {name:?}; give each a name of its own"
            ))),
            _ => Ok(catalog.clone()),
        }
    }

    /// Lists again where the list may have changed. Says whether it has.
    pub(crate) async fn refresh(&mut self, agent: &Agent, servers: &[ToolSource]) -> bool {
        let mut changed = false;
        for (server, listing) in servers.iter().zip(&mut self.listings) {
            // A server that fails now will fail its next call too, which is where the model should learn of it.
            if server.toolbox.may_have_changed()
                && let Ok(fresh) = server.list(limits::TOOL_LIST_TIME).await
            {
                changed |= fresh != *listing;
                *listing = fresh;
            }
        }
        let before = self.tools.clone();
        if changed {
            *self = Self::shown_to(agent, servers, std::mem::take(&mut self.listings));
        }
        changed && before != self.tools
    }

    fn shown_to(agent: &Agent, servers: &[ToolSource], listings: Vec<Vec<ToolInfo>>) -> Self {
        let mut catalog = Self::compose(agent.allowed_tools.as_deref(), servers, listings);
        if let Some(variant) = &agent.variant {
            Arc::make_mut(&mut catalog.tools).iter_mut().for_each(|tool| variant.apply(tool));
        }
        catalog
    }

    fn compose(
        allowed: Option<&[String]>,
        servers: &[ToolSource],
        listings: Vec<Vec<ToolInfo>>,
    ) -> Self {
        let mut tools: Vec<ToolInfo> = Vec::new();
        let mut owners: HashMap<&str, Vec<&str>> = HashMap::new();
        for (server, listing) in servers.iter().zip(&listings) {
            for tool in listing.iter().filter(|tool| server.offers(tool)) {
                let owners = owners.entry(&tool.name).or_default();
                if !owners.contains(&&*server.name) {
                    owners.push(&server.name);
                    tools.push(ToolInfo { server_name: server.name.clone(), ..tool.clone() });
                }
            }
        }
        let mut taken: Vec<String> = owners.keys().map(|name| (*name).to_owned()).collect();
        for tool in tools.iter_mut().filter(|tool| owners[&*tool.name].len() > 1) {
            let mut prefixed = format!("{}_{}", text::identifier(&tool.server_name), tool.name);
            while taken.contains(&prefixed) {
                prefixed.push('_');
            }
            taken.push(prefixed.clone());
            tool.bare_name = Some(std::mem::replace(&mut tool.name, prefixed));
        }
        tools.retain(|tool| {
            tool.built_in
                || allowed.is_none_or(|names| names.iter().any(|name| tool.answers_to(name)))
        });
        Self { tools: tools.into(), listings }
    }

    pub(super) fn find<'a>(&'a self, name: &str, servers: &'a [ToolSource]) -> Option<Target<'a>> {
        let tool = self.tools.iter().find(|tool| tool.name == name)?;
        Some(Target {
            tool,
            server: servers.iter().find(|server| server.name == tool.server_name)?,
        })
    }

    pub(super) fn require(&self, name: &str, setting: &str) -> Result<()> {
        let for_apps = self.listings.iter().flatten().filter(|tool| tool.app_only);
        if self.tools.iter().chain(for_apps).any(|tool| tool.answers_to(name)) {
            return Ok(());
        }
        let known: Vec<_> = self.tools.iter().map(|tool| &tool.name).collect();
        Err(Error::unknown_tool(name, setting, &known))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::BoxFuture;

    struct Stuck;

    impl Toolbox for Stuck {
        fn name(&self) -> String {
            "stuck".into()
        }

        fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
            Box::pin(std::future::pending())
        }

        fn call<'a>(
            &'a self,
            _: &'a Call,
            _: CallContext<'a>,
        ) -> BoxFuture<'a, Result<ToolOutput>> {
            Box::pin(std::future::pending())
        }
    }

    #[tokio::test]
    async fn a_toolbox_that_never_lists_its_tools_is_given_up() {
        let server = ToolSource::new(ToolSourceKind::InProcess, Stuck);
        let error = server.list(Duration::from_millis(1)).await.unwrap_err();
        assert_eq!(error.to_string(), "the toolbox \"stuck\" did not list its tools within 1 ms");
    }
}
