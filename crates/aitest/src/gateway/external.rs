//! Runs an agent that has its own loop, with the gateway as its model endpoint and its MCP server.

use tokio_util::sync::CancellationToken;

use super::address::GatewayAddress;
use super::listener::GatewayListener;
use super::program::{self, Program};
use super::session::{CANNOT_PAUSE, GatewaySession};
use crate::agent::{Agent, Stop};
use crate::model::ModelKind;
use crate::record::{Recorder, StopReason};
use crate::run::{AgentExecution, ExternalLoop, RunContext};
use crate::support::Callback;
use crate::{BoxFuture, Error, Result};

#[derive(Clone)]
pub(crate) enum ExternalAgent {
    /// Is given the address, and returns when the test is done with it: with what the agent raised, if it did.
    Attached(Callback<GatewayAddress, Option<String>>),
    Program(Program),
}

impl ExternalLoop for ExternalAgent {
    fn check(&self, agent: &Agent) -> Result<()> {
        match self {
            _ if agent.policy.confirms() => Err(Error::config(CANNOT_PAUSE)),
            _ if agent.tool_search || !agent.skills.is_empty() => Err(Error::config(
                "tool_search and skills need aitest's own loop, which shows them in its system prompt; leave them out",
            )),
            Self::Program(program) => program.check(),
            Self::Attached(_) => Ok(()),
        }
    }

    fn explain(&self, error: Error) -> Error {
        if !error.names_unknown_tool {
            return error;
        }
        Error::config(format!(
            "{error}\nFaults and policies reach only the tools that the agent gets from the gateway's MCP proxy, \
         not those inside the agent. Give the tool to the Agent, and connect the agent to mcp_url."
        ))
    }

    fn run<'a>(
        &'a self,
        execution: &'a AgentExecution<'a>,
        context: RunContext<'a>,
    ) -> BoxFuture<'a, Result<Stop>> {
        Box::pin(serve(execution, self, context))
    }
}

impl ExternalAgent {
    /// Lets the agent work. Gives how it failed, if it did. A program is ended when `stopped`.
    async fn work(
        &self,
        address: GatewayAddress,
        agent: &Agent,
        context: RunContext<'_>,
        stopped: &CancellationToken,
    ) -> Result<Option<String>> {
        match self {
            Self::Attached(use_gateway) => {
                Ok(use_gateway(address).await?.map(|raised| format!("the agent raised {raised}")))
            }
            Self::Program(program) => program.run(&address.env, agent, context, stopped).await,
        }
    }
}

async fn serve(
    execution: &AgentExecution<'_>,
    external: &ExternalAgent,
    context: RunContext<'_>,
) -> Result<Stop> {
    let (agent, recorder) = (execution.prepared.agent, context.recorder);
    note_unused_settings(agent, recorder);
    let session = GatewaySession::open(execution, context).await?;
    let model = agent.model.name();
    let (listener, requests) =
        GatewayListener::open(model.split_once('/').map_or(&*model, |(_, name)| name).into())
            .await?;
    let (address, _config_file) = GatewayAddress::of(&listener, context)?;

    let mut running = Box::pin(external.work(address, agent, context, &session.closing));
    let mut ended = None;
    let stopped = session.serve(requests, async { ended = Some((&mut running).await) }).await;
    let cut_short = match &stopped {
        Ok(stop) => stop.clone(),
        Err(error) => Some(Stop::new(StopReason::Cancelled, error.to_string())),
    };
    listener.refuse(
        cut_short
            .as_ref()
            .and_then(|stop| stop.error.clone())
            .unwrap_or_else(|| "the agent is done".into()),
    );
    let (end, was_used) = session.settle(cut_short.as_ref());
    let failure = match ended {
        Some(ended) => ended,
        None => running.await,
    };
    listener.close().await;

    if let Some(stop) = stopped? {
        return Ok(stop);
    }
    let failure = failure?;
    if !was_used && (failure.is_none() || matches!(external, ExternalAgent::Program(_))) {
        return Err(unused(recorder, failure));
    }
    if end.is_none() {
        recorder.note("no model request reached the gateway");
    }
    let end = end.unwrap_or_else(Stop::done);
    let error = if end.reason == StopReason::Done { failure.or(end.error) } else { end.error };
    if error.is_none() {
        session.require_all_replayed()?;
    }
    Ok(Stop { error, reason: end.reason })
}

fn unused(recorder: &Recorder, failure: Option<String>) -> Error {
    let notes =
        recorder.preview().notes().iter().map(|note| format!("\n{note}")).collect::<String>();
    let program = recorder.edit(|data| data.program.as_ref().map(program::describe));
    let where_it_runs = match program {
        Some(_) if failure.is_some() => {
            " It starts in the workspace, so name its own files by their full paths."
        }
        _ => "",
    };
    let ending = program.or(failure).map(|ending| format!("\n{ending}")).unwrap_or_default();
    Error::config(format!(
        "no request reached the gateway, so nothing was tested.{notes}{ending}\nPoint the agent at its \
         openai_base_url or anthropic_base_url with its api_key; a program finds them in OPENAI_BASE_URL \
         and ANTHROPIC_BASE_URL.{where_it_runs}"
    ))
}

fn note_unused_settings(agent: &Agent, recorder: &Recorder) {
    let has_parameters = matches!(&agent.model.0, ModelKind::Provider(provider)
        if ["temperature", "max_tokens", "extra_body"].iter().any(|name| provider.parameters().get(name).is_some()));
    let unused = [
        (
            !recorder.edit(|data| std::mem::take(&mut data.agent.system_prompt)).is_empty(),
            "the Agent's system_prompt and skill text",
        ),
        (has_parameters, "the Provider's temperature, max_tokens and extra_body"),
    ];
    for (_, settings) in unused.iter().filter(|(given, _)| *given) {
        recorder
            .note(format!("{settings} are not applied, since the agent writes its own requests"));
    }
}
