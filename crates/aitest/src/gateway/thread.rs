//! One conversation of an agent with its model, pieced together from the requests.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::Question;
use crate::agent::Stop;
use crate::model::Request;
use crate::record::{
    Attempt, Call, Content, ErrorCode, EventKind, Finish, Message, Recorder, Reply, Source,
    StopReason, ToolInfo, ToolOutput, ToolResult,
};
use crate::support::json;

/// What the record calls the server of a tool that is inside the agent.
const INSIDE: &str = "agent";

pub(super) struct Thread {
    pub(super) recorder: Arc<Recorder>,
    /// The latest request, and its settings.
    asked: Request,
    settings: Value,
    /// The tools of `asked`, as the record knows them.
    tools: Vec<ToolInfo>,
    pub(super) phase: Phase,
    pub(super) replies: u32,
    /// What the agent has said since the last reply.
    pub(super) news: Vec<Message>,
    /// The calls of the last reply.
    pub(super) calls: Vec<OpenCall>,
    used_ids: HashSet<String>,
    pub(super) began: Instant,
    pub(super) last_active: Instant,
}

pub(super) enum Phase {
    Asking {
        streamed: bool,
    },
    /// With the reply as the agent got it.
    Replied(Reply),
    /// With the error; `None` if the agent did not wait for an answer.
    Unanswered(Option<String>),
}

pub(super) struct OpenCall {
    /// The id that the agent knows. In the record, ids are unique and names are the servers' own.
    wire_id: String,
    pub(super) call: Call,
    /// Whether it can run only by coming to the proxy.
    pub(super) proxied: bool,
    pub(super) progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Asked,
    /// It has come to the proxy.
    Claimed,
    Finished {
        injected: bool,
    },
}

impl Thread {
    pub(super) fn open(question: &Question, proxied: &[ToolInfo], recorder: Arc<Recorder>) -> Self {
        let request = &question.request;
        let tools: Vec<ToolInfo> =
            request.tools.iter().map(|tool| identify(tool, proxied)).collect();
        let mut history: Vec<Message> = request.messages().cloned().collect();
        let prompt = history.pop_if(|last| last.role() == "user");
        recorder.edit(|data| {
            (data.history, data.tools) = (history, tools.clone());
            data.agent.system_prompt = request.system_prompt().to_owned();
        });
        if let Some(message) = prompt {
            recorder.push(EventKind::User { message });
        }
        Self {
            recorder,
            asked: request.clone(),
            settings: settings(question),
            tools,
            phase: Phase::Asking { streamed: question.streamed },
            replies: 0,
            news: Vec::new(),
            calls: Vec::new(),
            used_ids: HashSet::new(),
            began: Instant::now(),
            last_active: Instant::now(),
        }
    }

    /// How surely `request` carries this conversation on; `None` if it does not.
    pub(super) fn kinship(&self, request: &Request) -> Option<u8> {
        let same_start = request.messages.first() == self.asked.messages.first();
        let same_role = request.system_prompt == self.asked.system_prompt;
        let repeated = same_role && request.messages().eq(self.asked.messages());
        let (echo, after) = since_last_reply(request);
        let answers = |reply: &Reply| {
            after.iter().any(|message| matches!(&**message, Message::Tool(result) if reply.calls.iter().any(|call| call.id == result.call_id)))
        };
        let fits = match &self.phase {
            Phase::Asking { .. } => false,
            // A retry, or the same conversation with a further word from the agent.
            Phase::Unanswered(_) => {
                same_role
                    && (request.messages.starts_with(&self.asked.messages)
                        || (same_start && echo.is_some()))
            }
            // An empty reply is left out when the agent asks again, since providers refuse it.
            Phase::Replied(reply) if is_empty(reply) && goes_on_from(request, &self.asked) => true,
            Phase::Replied(reply) if repeated => reply.finish == Finish::Truncated,
            Phase::Replied(reply) if reply.calls.is_empty() => echo.is_some_and(|echo| {
                echo.calls.is_empty() && squeezed(&echo.text).eq(squeezed(&reply.text))
            }),
            Phase::Replied(reply) => {
                answers(reply)
                    || (same_role
                        && echo.is_some_and(|echo| {
                            echo.calls
                                .iter()
                                .map(|call| &call.id)
                                .eq(reply.calls.iter().map(|call| &call.id))
                        }))
            }
        };
        fits.then_some(2 * u8::from(same_start) + u8::from(same_role))
    }

    /// Takes the next request in. Gives the calls whose results it is the first to show.
    pub(super) fn go_on(
        &mut self,
        question: &Question,
        proxied: &[ToolInfo],
    ) -> Vec<(Call, ToolResult)> {
        let request = &question.request;
        let said = self.unheard(request);
        let (mut results, others): (Vec<_>, Vec<_>) = said
            .iter()
            .map(|message| (**message).clone())
            .partition(|message| message.role() == "tool");
        let mut inferred = Vec::new();
        for open in std::mem::take(&mut self.calls) {
            let place = results.iter().position(|message| matches!(message, Message::Tool(result) if result.call_id == open.wire_id));
            let Some(Message::Tool(mut result)) = place.map(|place| results.remove(place)) else {
                self.close_unanswered(open);
                continue;
            };
            result.name = open.call.name.clone();
            result.injected = open.progress == Progress::Finished { injected: true };
            if open.progress == Progress::Asked {
                self.infer(&open, Some(&result));
                inferred.push((open.call, result.clone()));
            }
            self.news.push(Message::Tool(result));
        }
        self.news.extend(results);
        for message in others {
            if message.role() == "user" {
                self.recorder.push(EventKind::User { message: message.clone() });
            }
            self.news.push(message);
        }
        self.notice_changes(question, proxied);
        self.asked = request.clone();
        self.phase = Phase::Asking { streamed: question.streamed };
        inferred
    }

    /// The messages that the record does not have yet. A request that is sent again repeats some.
    fn unheard<'r>(&self, request: &'r Request) -> &'r [Arc<Message>] {
        let ((echo, said), (echoed_before, said_before)) =
            (since_last_reply(request), since_last_reply(&self.asked));
        let answered = matches!(&self.phase, Phase::Replied(reply) if reply.finish != Finish::Truncated && !is_empty(reply));
        said.strip_prefix(said_before)
            .filter(|_| !answered && echo == echoed_before)
            .unwrap_or(said)
    }

    fn notice_changes(&mut self, question: &Question, proxied: &[ToolInfo]) {
        let request = &question.request;
        if request.system_prompt != self.asked.system_prompt {
            self.recorder.note(format!("the system prompt is now: {}", request.system_prompt));
            self.news.push(Message::System { text: request.system_prompt().to_owned() });
        }
        let settings = settings(question);
        if !json::same(&settings, &self.settings) {
            self.news.push(Message::System { text: settings.to_string() });
            self.settings = settings;
        }
        if request.tools != self.asked.tools {
            self.tools = request.tools.iter().map(|tool| identify(tool, proxied)).collect();
            self.recorder.push(EventKind::ToolsChanged { tools: self.tools.clone() });
        }
    }

    /// Gives a script's or a cassette's calls ids, and the names under which the agent offers their tools.
    pub(super) fn address(&self, reply: &mut Reply, number: usize) {
        let earlier = self.asked.messages().filter(|message| message.role() == "assistant").count();
        let turn = earlier.max(self.replies as usize) + 1;
        for (call, place) in reply.calls.iter_mut().zip(1..) {
            if call.id.is_empty() {
                call.id = format!("call_{number}_{turn}_{place}");
            }
            let mut names = self.tools.iter().zip(&*self.asked.tools);
            if self.asked.tools.iter().all(|offered| offered.name != call.name)
                && let Some((_, offered)) = names.find(|(known, _)| known.name == call.name)
            {
                call.name = offered.name.clone();
            }
        }
    }

    pub(super) fn record(&mut self, mut attempt: Attempt, uses_proxy: bool) {
        self.phase = match &mut attempt.reply {
            None => {
                Phase::Unanswered(attempt.failure.as_ref().map(|failure| failure.message.clone()))
            }
            Some(reply) => {
                let as_sent = reply.clone();
                self.calls =
                    reply.calls.iter_mut().map(|call| self.open_call(call, uses_proxy)).collect();
                self.replies += 1;
                self.news.clear();
                Phase::Replied(as_sent)
            }
        };
        self.recorder.push(EventKind::Model(attempt));
        self.touch();
    }

    fn open_call(&mut self, call: &mut Call, uses_proxy: bool) -> OpenCall {
        let wire_id = call.id.clone();
        while call.id.is_empty() || !self.used_ids.insert(call.id.clone()) {
            call.id = format!("call_{}_{}", self.used_ids.len() + 1, call.id);
        }
        let tool = self
            .tools
            .iter()
            .zip(&*self.asked.tools)
            .find(|(_, offered)| offered.name == call.name);
        if let Some((known, _)) = tool {
            call.name = known.name.clone();
        }
        let proxied = uses_proxy && tool.is_some_and(|(known, _)| known.server_name != INSIDE);
        OpenCall { wire_id, call: call.clone(), proxied, progress: Progress::Asked }
    }

    pub(super) fn touch(&mut self) {
        self.last_active = Instant::now();
        self.recorder.stop_clock();
    }

    /// How the conversation stands, if the agent leaves it here.
    pub(super) fn end(&self) -> Stop {
        match &self.phase {
            Phase::Replied(reply) => Stop::after(reply).unwrap_or_else(Stop::done),
            Phase::Unanswered(Some(error)) => Stop::new(StopReason::ModelError, error),
            _ => Stop::new(StopReason::Cancelled, "the agent did not wait for the model's reply"),
        }
    }

    /// Whether the model has had the last word.
    pub(super) fn is_at_rest(&self) -> bool {
        matches!(&self.phase, Phase::Replied(reply) if reply.calls.is_empty() && reply.finish != Finish::Truncated)
    }

    pub(super) fn close_calls(&mut self) {
        std::mem::take(&mut self.calls).into_iter().for_each(|open| self.close_unanswered(open));
    }

    /// Frameworks end a run with such a call, whose arguments are the structured answer.
    fn close_unanswered(&self, open: OpenCall) {
        if open.progress == Progress::Asked {
            self.infer(&open, None);
        }
    }

    fn infer(&self, open: &OpenCall, result: Option<&ToolResult>) {
        let call = &open.call;
        if open.proxied {
            self.recorder
                .note(format!("the agent did not pass a call to {} on to the proxy", call.name));
        }
        let server = self
            .tools
            .iter()
            .find(|tool| tool.name == call.name)
            .map(|tool| tool.server_name.clone());
        let mut output = ToolOutput { source: Source::Inferred, ..ToolOutput::default() };
        output.error = match server {
            None => Some(ErrorCode::NotFound),
            Some(_) if call.malformed.is_some() => Some(ErrorCode::InvalidArguments),
            Some(_) => None,
        };
        output.not_run = open.proxied || result.is_none() || output.error.is_some();
        if let Some(ToolResult { text, images, is_error, .. }) = result {
            output.content.push(Content::Text { text: text.clone() });
            output.content.extend(images.iter().cloned().map(Content::Image));
            output.error = output.error.or(is_error.then_some(ErrorCode::ToolError));
        }
        self.recorder.push(EventKind::ToolRequested {
            call: call.clone(),
            server,
            schema_errors: Vec::new(),
        });
        self.recorder.push(EventKind::ToolFinished { id: call.id.clone(), output });
    }
}

fn settings(question: &Question) -> Value {
    serde_json::json!({"model": question.model, "parameters": question.parameters})
}

fn is_empty(reply: &Reply) -> bool {
    reply.calls.is_empty() && reply.text.trim().is_empty()
}

/// Whether `request` has all that `earlier` has, perhaps with more words in its last message.
fn goes_on_from(request: &Request, earlier: &Request) -> bool {
    earlier.messages.split_last().is_some_and(|(last, start)| {
        let in_its_place = request.messages.get(start.len());
        request.messages.starts_with(start)
            && in_its_place.is_some_and(|now| now.content().starts_with(last.content()))
    })
}

/// The last reply in the request, and the messages after it.
fn since_last_reply(request: &Request) -> (Option<&Reply>, &[Arc<Message>]) {
    let replies = request.messages().enumerate().rev().find_map(|(place, message)| match message {
        Message::Assistant(reply) => Some((place, reply)),
        _ => None,
    });
    (
        replies.map(|(_, reply)| reply),
        &request.messages[replies.map_or(0, |(place, _)| place + 1)..],
    )
}

/// Agents trim and join a reply's text in their own ways.
fn squeezed(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|character| !character.is_whitespace())
}

/// The proxy's tool that an offered one stands for, perhaps under a prefix; else a tool of the agent's own.
fn identify(offered: &ToolInfo, proxied: &[ToolInfo]) -> ToolInfo {
    let plain = |name: &str| crate::support::text::identifier(name).replace('-', "_");
    let renamed = |tool: &&ToolInfo| {
        let prefix = plain(&offered.name).strip_suffix(&plain(&tool.name)).map(str::to_owned);
        prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('_'))
            && offered.description.contains(tool.description.trim())
    };
    let same = proxied.iter().find(|tool| tool.name == offered.name);
    let found = same.or_else(|| proxied.iter().filter(renamed).max_by_key(|tool| tool.name.len()));
    found.cloned().unwrap_or_else(|| ToolInfo { server_name: INSIDE.into(), ..offered.clone() })
}
