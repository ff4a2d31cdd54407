//! Handles one tool call: allow-list, argument validation, policy, recording, then dispatch.

use futures::future::OptionFuture;
use tokio::time::Instant;

use super::catalog::{Target, ToolCatalog, ToolSource, ToolSourceKind};
use super::config::Agent;
use crate::record::{
    Call, Decision, ErrorCode, EventKind, Recorder, ToolCall, ToolOutput, ToolResult,
};
use crate::support::{json, limits, text};
use crate::tools::{CallContext, RunServices};
use crate::{BoxFuture, Result};

/// Takes an allowed call to its tool, through the fault and cassette layers.
pub(crate) trait Dispatcher: RunServices {
    fn dispatch<'a>(
        &'a self,
        target: Target<'a>,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>>;

    /// Told of every call that has an outcome, whether or not it ran.
    fn finished<'a>(&'a self, call: &'a Call, result: &'a ToolResult) -> BoxFuture<'a, Result<()>>;
}

pub(crate) struct CallHandler<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) servers: &'a [ToolSource],
    pub(crate) catalog: &'a ToolCatalog,
    pub(crate) dispatcher: &'a dyn Dispatcher,
    pub(crate) recorder: &'a Recorder,
}

impl CallHandler<'_> {
    /// Records the call's outcome, and gives it as the model is shown it.
    pub(crate) async fn conclude(&self, call: &Call, output: ToolOutput) -> Result<ToolResult> {
        let result = ToolResult::new(call, &output);
        self.recorder.push(EventKind::ToolFinished { id: call.id.clone(), output });
        self.dispatcher.finished(call, &result).await?;
        Ok(result)
    }

    /// The call's outcome, or `None` if it has to wait for confirmation.
    pub(crate) async fn answer(
        &self,
        call: &Call,
        approval: Option<bool>,
    ) -> Result<Option<ToolOutput>> {
        let target = self.catalog.find(&call.name, self.servers);
        let server = target.map(|target| target.server.name.clone());
        let checkable = target.filter(|_| call.malformed.is_none());
        let schema_errors =
            checkable.map(|target| target.schema_errors(call, self.recorder)).unwrap_or_default();
        self.recorder.push(EventKind::ToolRequested {
            call: call.clone(),
            server: server.clone(),
            schema_errors: schema_errors.clone(),
        });

        let refuse = |code, message| Ok(Some(ToolOutput::refused(code, message)));
        let Some(target) = target else {
            let names = || self.catalog.tools.iter().map(crate::record::ToolInfo::shown);
            let (asked, hint) =
                (text::brief(&call.name, 130), text::did_you_mean(&call.name, names()));
            return refuse(
                ErrorCode::NotFound,
                format!("unknown tool {asked:?}.{hint} The tools are: {}", text::list(names())),
            );
        };
        if let Some(raw) = &call.malformed {
            return refuse(ErrorCode::InvalidArguments, why_malformed(raw));
        }
        // An MCP server gets bad arguments as a real host would send them: its error message is under test.
        if !schema_errors.is_empty() && target.server.kind != ToolSourceKind::Mcp {
            return refuse(
                ErrorCode::InvalidArguments,
                format!("invalid arguments: {}", schema_errors.join("; ")),
            );
        }

        let view = || ToolCall::requested(call, server, schema_errors);
        let decision = match (self.agent.policy.decision(target.tool, view).await?, approval) {
            (_, Some(false)) => Some(Decision::Deny),
            (Some(Decision::Ask), Some(true)) => Some(Decision::Allow),
            (decision, _) => decision,
        };
        if let Some(decision) = decision {
            self.recorder.push(EventKind::Policy { id: call.id.clone(), decision });
        }
        match decision {
            Some(Decision::Ask) => return Ok(None),
            Some(Decision::Deny) => {
                let by = if approval == Some(false) { "the user" } else { "policy" };
                return refuse(
                    ErrorCode::Denied,
                    format!(
                        "the call to {} was denied by {by}, and did not run",
                        target.tool.shown()
                    ),
                );
            }
            Some(Decision::Allow) | None => {}
        }

        let _turn =
            OptionFuture::from(target.server.call_lock.as_ref().map(|lock| lock.lock())).await;
        self.recorder.push(EventKind::ToolStarted { id: call.id.clone() });
        let limit = target.time_limit(self.agent);
        let context = CallContext {
            recorder: self.recorder,
            limit,
            deadline: Instant::now() + limit,
            tool: target.tool,
            catalog: &self.catalog.tools,
            services: self.dispatcher,
        };
        let output = self.dispatcher.dispatch(target, call, context).await?;
        Ok(Some(ToolOutput {
            output_errors: target.output_errors(&output, self.recorder),
            ..output
        }))
    }
}

fn why_malformed(raw: &str) -> String {
    if raw.len() > limits::ARGUMENT_BYTES {
        return format!(
            "the arguments are larger than the limit of {}; send less",
            limits::size(limits::ARGUMENT_BYTES)
        );
    }
    let cause = json::parse(raw).err().map(|error| format!(" ({error})")).unwrap_or_default();
    format!("the arguments are not a valid JSON object{cause}; make the call again")
}
