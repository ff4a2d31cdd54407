//! The agent loop: ask the model, run its calls in order, and go on until something ends the run.

use std::sync::Arc;

use tokio::time::Instant;

use super::{Agent, Kind, Meter, Offer, Server, Target};
use crate::model::{Asking, Request, Responder, retry};
use crate::record::{
    Call, Decision, ErrorCode, EventKind, Finish, Message, Recorder, Reply, StopReason, ToolCall,
    ToolOutput, ToolResult,
};
use crate::support::{json, limits, text};
use crate::tools::CallContext;
use crate::{BoxFuture, Result};

/// The layers between the loop and a tool.
pub(crate) trait Dispatcher: Send + Sync {
    fn dispatch<'a>(
        &'a self,
        target: Target<'a>,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>>;

    /// Told of every call that has an outcome, whether or not it ran.
    fn finished<'a>(&'a self, call: &'a Call, result: &'a ToolResult) -> BoxFuture<'a, Result<()>>;
}

#[derive(Clone)]
pub(crate) enum Opening {
    Prompt(Message),
    /// The calls that a pause left open, and the answer for the first of them.
    Resume {
        calls: Vec<Call>,
        approve: bool,
    },
}

pub(crate) struct Stop {
    pub(crate) reason: StopReason,
    pub(crate) error: Option<String>,
}

impl Stop {
    pub(crate) fn new(reason: StopReason, error: impl Into<String>) -> Self {
        Self { reason, error: Some(error.into()) }
    }
}

pub(crate) struct Drive<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) servers: &'a [Server],
    pub(crate) offer: Offer,
    /// Grows with the conversation.
    pub(crate) request: Request,
    pub(crate) responder: &'a dyn Responder,
    pub(crate) dispatcher: &'a dyn Dispatcher,
    pub(crate) recorder: &'a Recorder,
    pub(crate) meter: &'a Meter,
}

/// Either the value to go on with, or the end of the run.
type Flow<T> = Result<std::result::Result<T, Stop>>;

macro_rules! go_on {
    ($flow:expr) => {
        match $flow? {
            Ok(value) => value,
            Err(stop) => return Ok(stop),
        }
    };
}

impl Drive<'_> {
    pub(crate) async fn run(mut self, opening: Opening) -> Result<Stop> {
        match opening {
            Opening::Prompt(message) => self.say(message),
            Opening::Resume { calls, approve } => {
                go_on!(self.answer_all(&calls, Some(approve)).await)
            }
        }
        let mut malformed_replies = 0;
        for _ in 0..self.agent.max_turns {
            let reply = go_on!(self.next_reply().await);
            match reply.finish {
                Finish::Truncated => {
                    return Ok(Stop::new(
                        StopReason::Truncated,
                        "the reply was cut off at the output limit; raise max_tokens",
                    ));
                }
                Finish::Refused => {
                    let words = text::brief(&reply.text, 300);
                    return Ok(Stop::new(
                        StopReason::Refused,
                        format!("the model or its provider refused. {words}").trim_end(),
                    ));
                }
                Finish::Complete if reply.calls.is_empty() => {
                    return Ok(Stop { reason: StopReason::Done, error: None });
                }
                Finish::Complete | Finish::Paused | Finish::MalformedCall => {}
            }
            go_on!(self.answer_all(&reply.calls, None).await);

            let malformed = reply.finish == Finish::MalformedCall
                || reply.calls.iter().any(|call| call.malformed.is_some());
            malformed_replies = if malformed { malformed_replies + 1 } else { 0 };
            if malformed_replies > self.agent.retries {
                let replies = text::count(malformed_replies as usize, "reply");
                return Ok(Stop::new(
                    StopReason::MalformedCalls,
                    format!("{replies} in a row had arguments that are not valid JSON"),
                ));
            }
            if reply.finish == Finish::MalformedCall && reply.calls.is_empty() {
                self.say(Message::user(
                    "Your tool call could not be read. Make it again, with valid JSON arguments.",
                ));
            }
        }
        let replies = text::count(self.agent.max_turns as usize, "reply");
        Ok(Stop::new(
            StopReason::MaxTurns,
            format!("the agent had not finished after {replies} (max_turns)"),
        ))
    }

    fn say(&mut self, message: Message) {
        self.request.messages.push(Arc::new(message.clone()));
        self.recorder.push(EventKind::User { message });
    }

    async fn next_reply(&mut self) -> Flow<Reply> {
        if let Some(stop) = self.meter.before_request()? {
            return Ok(Err(stop));
        }
        self.request.tools = self.offer.tools.clone();
        let asking =
            Asking { request: &self.request, recorder: self.recorder, clock: &self.meter.clock };
        let max_retries = self.agent.model.max_retries();
        let attempt =
            retry::ask(self.responder, asking, max_retries, |attempt| self.meter.count(attempt))
                .await?;
        let Some(reply) = attempt.reply else {
            return Ok(Err(Stop::new(
                StopReason::ModelError,
                attempt.failure.unwrap_or_default().message,
            )));
        };
        self.request.messages.push(Arc::new(Message::Assistant(reply.clone())));
        Ok(Ok(reply))
    }

    /// `approval` is for the first call only.
    async fn answer_all(&mut self, calls: &[Call], mut approval: Option<bool>) -> Flow<()> {
        for call in calls {
            if let Some(stop) = self.meter.before_call()? {
                return Ok(Err(stop));
            }
            let Some(output) = self.answer(call, approval.take()).await? else {
                let waiting = format!("the call to {} is waiting for confirmation", call.name);
                return Ok(Err(Stop::new(StopReason::ConfirmationRequired, waiting)));
            };
            let result = ToolResult::new(call, &output);
            self.recorder.push(EventKind::ToolFinished { id: call.id.clone(), output });
            self.dispatcher.finished(call, &result).await?;
            self.request.messages.push(Arc::new(Message::Tool(result)));
        }
        if !calls.is_empty() && self.offer.refresh(self.agent, self.servers).await {
            self.recorder.push(EventKind::ToolsChanged { tools: self.offer.tools.to_vec() });
        }
        Ok(Ok(()))
    }

    /// The call's outcome, or `None` if it has to wait for confirmation.
    async fn answer(&self, call: &Call, approval: Option<bool>) -> Result<Option<ToolOutput>> {
        let target = self.offer.find(&call.name, self.servers);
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
            let names = || self.offer.tools.iter().map(|tool| &tool.name);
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
        if !schema_errors.is_empty() && target.server.kind != Kind::Mcp {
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
                    format!("the call to {} was denied by {by}, and did not run", call.name),
                );
            }
            Some(Decision::Allow) | None => {}
        }

        self.recorder.push(EventKind::ToolStarted { id: call.id.clone() });
        let limit = target.time_limit(self.agent);
        let context =
            CallContext { recorder: self.recorder, limit, deadline: Instant::now() + limit };
        self.dispatcher.dispatch(target, call, context).await.map(Some)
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
