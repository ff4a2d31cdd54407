//! Carries out a test's own call as a run of one scripted step, so that it finds the servers that runs do.

use tokio_util::sync::CancellationToken;

use super::context::TestContext;
use super::loop_kind::LoopKind;
use super::spec::{Role, RunSpec};
use crate::agent::{Agent, AnyServer, Budget, Opening, ServerKind};
use crate::model::Script;
use crate::record::{Call, ErrorCode, History, Message, ToolCall};
use crate::{Error, Result};

pub(crate) async fn call_directly(
    test: &TestContext,
    server: AnyServer,
    call: Call,
    stop: &CancellationToken,
) -> Result<ToolCall> {
    let tool = call.name.clone();
    let mut agent = Agent::new(Script::new().then(call)).max_turns(1).server(server);
    let mut label = Vec::new();
    // These limit what a model is offered, and the test may need more.
    for server in &mut agent.servers {
        match server {
            ServerKind::Mcp(server) => {
                (server.allowed_tools, server.offers_app_tools) = (None, true);
                // Its sampling needs a place in the cassette.
                if server.handlers.sampling.as_ref().is_some_and(|model| !model.is_script()) {
                    label = test.next_label();
                }
            }
            ServerKind::Cli(server) => server.allowed_tools = None,
            ServerKind::Custom(_) => {}
        }
    }
    let agent = agent.checked(test.settings.model.as_deref())?;
    let spec = RunSpec {
        label,
        role: Role::DirectCall,
        timeout: test
            .settings
            .timeout_for(&test.info, None)
            .unwrap_or(agent.model.default_timeout()),
        agent,
        own_variants: Vec::new(),
        history: History::default(),
        budget: Budget::default(),
        faults: Default::default(),
        observer: Default::default(),
        listener: None,
        origin: None,
        review: None,
    };
    let opening = Opening::Prompt(Box::new(Message::user(&tool)));
    let run = spec.execute(LoopKind::Own(opening), test, stop).await?;
    match run.all_tool_calls().first() {
        Some(call) if call.error_code == Some(ErrorCode::NotFound) => {
            let known: Vec<_> = run.0.tools.iter().map(|tool| &tool.name).collect();
            Err(Error::unknown_tool(&tool, "the call", &known))
        }
        Some(call) => Ok(call.clone()),
        None => {
            Err(Error::config(format!("the call to {tool} was cut short ({})", run.ended_as())))
        }
    }
}
