//! The agent loop: ask the model, run its calls in order, and go on until something ends the run.

use super::{Agent, Answering, Dispatcher, Meter, Offer, Server};
use crate::Result;
use crate::model::{Asking, Request, Responder, retry};
use crate::record::{Call, EventKind, Finish, Message, Recorder, Reply, StopReason};
use crate::support::text;

#[derive(Clone)]
pub(crate) enum Opening {
    Prompt(Message),
    /// The calls that a pause left open, and the answer for the first of them.
    Resume {
        calls: Vec<Call>,
        approve: bool,
    },
}

#[derive(Clone)]
pub(crate) struct Stop {
    pub(crate) reason: StopReason,
    pub(crate) error: Option<String>,
}

impl Stop {
    pub(crate) fn new(reason: StopReason, error: impl Into<String>) -> Self {
        Self { reason, error: Some(error.into()) }
    }

    pub(crate) fn done() -> Self {
        Self { reason: StopReason::Done, error: None }
    }

    /// The end that this reply makes of its conversation, unless it asks for more.
    pub(crate) fn after(reply: &Reply) -> Option<Self> {
        match reply.finish {
            Finish::Truncated => Some(Self::new(
                StopReason::Truncated,
                "the reply was cut off at the output limit; raise max_tokens",
            )),
            Finish::Refused => {
                let words = text::brief(&format!("{} {}", reply.stop_details, reply.text), 600);
                Some(Self::new(
                    StopReason::Refused,
                    format!("the model or its provider refused. {words}").trim_end(),
                ))
            }
            Finish::Complete if reply.empty => Some(Self::new(
                StopReason::MalformedCalls,
                "the model wrote a reply, but it arrived empty, with no answer and no tool call. \
                 Some hosts drop a call to a tool that does not exist.",
            )),
            Finish::Complete if reply.calls.is_empty() => Some(Self::done()),
            Finish::Complete | Finish::Paused | Finish::MalformedCall => None,
        }
    }

    pub(crate) fn out_of_turns(agent: &Agent) -> Self {
        let replies = text::count(agent.max_turns as usize, "reply");
        Self::new(
            StopReason::MaxTurns,
            format!("the agent had not finished after {replies} (max_turns)"),
        )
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
            if let Some(stop) = Stop::after(&reply) {
                return Ok(stop);
            }
            go_on!(self.answer_all(&reply.calls, None).await);

            let malformed = reply.finish == Finish::MalformedCall
                || reply.calls.iter().any(|call| call.malformed.is_some());
            malformed_replies = if malformed { malformed_replies + 1 } else { 0 };
            if malformed_replies > self.agent.retries {
                let replies = text::count(malformed_replies as usize, "reply");
                let fault = match reply.calls.is_empty() {
                    true => "a tool call that could not be read",
                    false => "arguments that are not valid JSON",
                };
                let error = format!("{replies} in a row had {fault}");
                return Ok(Stop::new(StopReason::MalformedCalls, error));
            }
            if reply.finish == Finish::MalformedCall && reply.calls.is_empty() {
                self.say(Message::user(
                    "Your tool call could not be read. Make it again, with valid JSON arguments.",
                ));
            }
        }
        Ok(Stop::out_of_turns(self.agent))
    }

    fn say(&mut self, message: Message) {
        self.request.push(message.clone());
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
        self.request.push(Message::Assistant(reply.clone()));
        Ok(Ok(reply))
    }

    /// `approval` is for the first call only.
    async fn answer_all(&mut self, calls: &[Call], mut approval: Option<bool>) -> Flow<()> {
        for call in calls {
            if let Some(stop) = self.meter.before_call()? {
                return Ok(Err(stop));
            }
            let Self { agent, servers, dispatcher, recorder, .. } = *self;
            let answering = Answering { agent, servers, offer: &self.offer, dispatcher, recorder };
            let Some(output) = answering.answer(call, approval.take()).await? else {
                let waiting = format!("the call to {} is waiting for confirmation", call.name);
                return Ok(Err(Stop::new(StopReason::ConfirmationRequired, waiting)));
            };
            let result = answering.conclude(call, output).await?;
            self.request.push(Message::Tool(result));
        }
        if !calls.is_empty() && self.offer.refresh(self.agent, self.servers).await {
            self.recorder.push(EventKind::ToolsChanged { tools: self.offer.tools.to_vec() });
        }
        Ok(Ok(()))
    }
}
