//! The agent loop: ask the model, run its calls in order, and go on until something ends the run.

use super::budget::BudgetTracker;
use super::call_handler::{CallHandler, Dispatcher};
use super::catalog::{ToolCatalog, ToolSource};
use super::config::Agent;
use super::stop::Stop;
use crate::Result;
use crate::model::{ModelCall, Responder, retry};
use crate::record::{
    Call, EventKind, Finish, Message, Recorder, Reply, Request, StopReason, ToolInfo,
};
use crate::support::text;
use crate::tools::search;

#[derive(Clone)]
pub(crate) enum Opening {
    Prompt(Box<Message>),
    /// The calls that a pause left open, and the answer for the first of them.
    Resume {
        calls: Vec<Call>,
        approve: bool,
    },
}

pub(crate) struct AgentLoop<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) servers: &'a [ToolSource],
    pub(crate) catalog: ToolCatalog,
    /// Grows with the conversation.
    pub(crate) request: Request,
    pub(crate) responder: &'a dyn Responder,
    pub(crate) dispatcher: &'a dyn Dispatcher,
    pub(crate) recorder: &'a Recorder,
    pub(crate) tracker: &'a BudgetTracker,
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

impl AgentLoop<'_> {
    pub(crate) async fn run(mut self, opening: Opening) -> Result<Stop> {
        match opening {
            Opening::Prompt(message) => self.say(*message),
            Opening::Resume { calls, approve } => {
                self.offer_tools();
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

    fn offer_tools(&mut self) {
        let (tools, request) = (&self.catalog.tools, &mut self.request);
        if !self.agent.tool_search {
            request.tools = tools.clone();
            return;
        }
        if let Some(before) =
            request.catalog.replace(tools.clone()).filter(|before| before != tools)
        {
            request.system_prompt = request
                .system_prompt
                .replace(&search::listing(&before), &search::listing(tools))
                .into();
        }
        request.tools = search::loaded(tools, request);
    }

    async fn next_reply(&mut self) -> Flow<Reply> {
        if let Some(stop) = self.tracker.before_request()? {
            return Ok(Err(stop));
        }
        self.offer_tools();
        let model_call = ModelCall {
            request: &self.request,
            recorder: self.recorder,
            clock: &self.tracker.clock,
        };
        let max_retries = self.agent.model.max_retries();
        let attempt = retry::ask(self.responder, model_call, max_retries, |attempt| {
            self.tracker.count(attempt)
        })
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
            if let Some(stop) = self.tracker.before_call()? {
                return Ok(Err(stop));
            }
            let is_in = |tools: &[ToolInfo]| tools.iter().any(|tool| tool.name == call.name);
            if self.agent.tool_search && is_in(&self.catalog.tools) && !is_in(&self.request.tools) {
                self.recorder.note(format!(
                    "the model called {} without having loaded its definition",
                    call.name
                ));
            }
            let Self { agent, servers, dispatcher, recorder, .. } = *self;
            let handler =
                CallHandler { agent, servers, catalog: &self.catalog, dispatcher, recorder };
            let Some(output) = handler.answer(call, approval.take()).await? else {
                let waiting = format!("the call to {} is waiting for confirmation", call.name);
                return Ok(Err(Stop::new(StopReason::ConfirmationRequired, waiting)));
            };
            let result = handler.conclude(call, output).await?;
            self.request.push(Message::Tool(result));
        }
        if !calls.is_empty() && self.catalog.refresh(self.agent, self.servers).await {
            self.recorder.push(EventKind::ToolsChanged { tools: self.catalog.tools.to_vec() });
        }
        Ok(Ok(()))
    }
}
