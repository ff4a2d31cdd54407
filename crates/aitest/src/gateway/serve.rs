//! Opens the gateway for one run, serves its agent, and works out how the run ended.

use tokio_util::sync::CancellationToken;

use super::address::GatewayAddress;
use super::known_host::KnownHost;
use super::listener::GatewayListener;
use super::program;
use super::session::GatewaySession;
use crate::agent::{Agent, Stop};
use crate::model::ModelKind;
use crate::record::{Recorder, StopReason};
use crate::run::{AgentExecution, RunContext};
use crate::support::text;
use crate::{Error, Result};

pub(crate) trait GatewayUser: Sync {
    /// Lets the agent work. Gives how it failed, if it did. A program is ended when `stopped`.
    fn work(
        &self,
        address: GatewayAddress,
        agent: &Agent,
        context: RunContext<'_>,
        stopped: &CancellationToken,
    ) -> impl Future<Output = Result<Option<String>>> + Send;
}

pub(crate) async fn serve(
    execution: &AgentExecution<'_>,
    context: RunContext<'_>,
    user: &impl GatewayUser,
    host: Option<&KnownHost<'_>>,
) -> Result<Stop> {
    let (agent, recorder) = (execution.prepared.agent, context.recorder);
    note_unused_settings(agent, recorder);
    let session = GatewaySession::open(execution, context, host).await?;
    let model = agent.model.name();
    let (listener, requests) = GatewayListener::open(
        model.split_once('/').map_or(&*model, |(_, name)| name).into(),
        session.proxied_servers().await?,
        execution.test.cassette.wording_so_far(),
    )
    .await?;
    let (address, _config_file) =
        GatewayAddress::of(&listener, &execution.prepared.servers, context)?;

    let mut running = Box::pin(user.work(address, agent, context, &session.closing));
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
    session.note_cut_instructions();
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
    if !was_used && (failure.is_none() || recorder.edit(|data| data.program.is_some())) {
        return Err(unused(recorder, failure, session.refusals.lock().len(), host));
    }
    session.require_scripted_calls_offered()?;
    if end.is_none() {
        recorder.note(match session.refusals.lock().is_empty() {
            true => "no model request reached the gateway",
            false => "the gateway took no model request",
        });
    }
    let end = end.unwrap_or_else(Stop::done);
    let error = if end.reason == StopReason::Done { failure.or(end.error) } else { end.error };
    if error.is_none() {
        session.require_all_replayed()?;
    }
    Ok(Stop { error, reason: end.reason })
}

fn unused(
    recorder: &Recorder,
    failure: Option<String>,
    refused: usize,
    host: Option<&KnownHost<'_>>,
) -> Error {
    let notes =
        recorder.preview().notes().iter().map(|note| format!("\n{note}")).collect::<String>();
    let program = recorder.edit(|data| data.program.as_ref().map(program::describe));
    let where_it_runs = match program {
        Some(_) if failure.is_some() => {
            " It starts in the workspace, so name its own files by their full paths."
        }
        _ => "",
    };
    // A host may say on either stream why it did not start.
    let stdout = recorder
        .edit(|data| data.program.as_ref().map(|program| text::brief_end(&program.stdout, 600)));
    let notes = match stdout.filter(|said| host.is_some() && !said.is_empty()) {
        Some(said) => format!("{notes}\nstdout: {said}"),
        None => notes,
    };
    let ending = program.or(failure).map(|ending| format!("\n{ending}")).unwrap_or_default();
    let what = match refused {
        0 => "no request reached the gateway",
        _ => "the gateway refused each request that reached it",
    };
    let advice = match host {
        Some(host) if host.prompt.starts_with('/') => "The host has taken the prompt for one of its own commands. Begin it with something else than a slash.".into(),
        Some(host) => format!(
            "Check the command, args and env of the host {}, and that aitest knows this version of it.",
            host.settings.name
        ),
        None => format!(
            "Point the agent at its openai_base_url or anthropic_base_url with its api_key; a program finds them in \
             OPENAI_BASE_URL and ANTHROPIC_BASE_URL.{where_it_runs}"
        ),
    };
    Error::config(format!("{what}, so nothing was tested.{notes}{ending}\n{advice}"))
}

fn note_unused_settings(agent: &Agent, recorder: &Recorder) {
    let has_parameters = matches!(&agent.model.0, ModelKind::Provider(provider)
        if ["temperature", "max_tokens", "extra_body"].iter().any(|name| provider.parameters().get(name).is_some()));
    let unused = [
        (
            !recorder.edit(|data| std::mem::take(&mut data.agent.system_prompt)).is_empty()
                && agent.host.is_none(),
            "the Agent's system_prompt and skill text",
        ),
        (has_parameters, "the Provider's temperature, max_tokens and extra_body"),
    ];
    for (_, settings) in unused.iter().filter(|(given, _)| *given) {
        recorder
            .note(format!("{settings} are not applied, since the agent writes its own requests"));
    }
}
