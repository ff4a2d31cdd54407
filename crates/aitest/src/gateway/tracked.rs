//! One conversation of an agent with its model, pieced together from the requests.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::tools::{identify, meant, observable};
use crate::agent::Stop;
use crate::model::is_filtered;
use crate::record::{
    Attempt, Call, Content, ErrorCode, EventKind, Finish, INSIDE, Message, Recorder, Reply,
    Request, Source, StopReason, ToolInfo, ToolOutput, ToolResult,
};
use crate::support::json;
use crate::wire::{EXEC, IncomingRequest, holds_unparsed_call};

pub(super) struct TrackedConversation {
    pub(super) recorder: Arc<Recorder>,
    /// The latest request, and its settings.
    asked: Request,
    settings: Value,
    /// The tools of `asked`, as the record knows them.
    pub(super) tools: Vec<ToolInfo>,
    proxied: Vec<ToolInfo>,
    is_host: bool,
    pub(super) phase: ConversationPhase,
    pub(super) replies: u32,
    /// What the agent has said since the last reply.
    pub(super) new_messages: Vec<Message>,
    /// The calls of the last reply.
    pub(super) calls: Vec<OpenCall>,
    used_ids: HashSet<String>,
    pub(super) began: Instant,
    pub(super) last_active: Instant,
}

pub(super) enum ConversationPhase {
    ModelCall {
        streamed: bool,
    },
    /// With the reply as the agent got it.
    Replied(Box<Reply>),
    /// With the end that the error makes; `None` if the agent did not wait for an answer.
    Unanswered(Option<Stop>),
}

pub(super) struct OpenCall {
    /// The id that the agent knows. In the record, ids are unique and names are the servers' own.
    wire_id: String,
    pub(super) call: Call,
    /// Whether it can run only by coming to the proxy.
    pub(super) proxied: bool,
    pub(super) progress: CallStatus,
    /// Whether it is code, which may call any of the proxy's tools.
    pub(super) carries_calls: bool,
    /// What the proxy answered to it, or to the calls that it carried.
    pub(super) results: Vec<ServerResult>,
    pub(super) carried: usize,
    pub(super) skill: Option<String>,
}

pub(super) struct ServerResult {
    pub(super) result: ToolResult,
    pub(super) output: ToolOutput,
    /// Whether the proxy's track in the cassette has it.
    pub(super) is_on_track: bool,
}

/// A call, with the result that the agent has now given its model.
pub(super) struct AnsweredCall {
    pub(super) open: OpenCall,
    pub(super) shown: ToolResult,
    pub(super) routes_calls: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallStatus {
    Asked,
    /// It has come to the proxy.
    Claimed,
    Finished {
        injected: bool,
    },
}

impl TrackedConversation {
    pub(super) fn open(
        incoming: &IncomingRequest,
        proxied: &[ToolInfo],
        recorder: Arc<Recorder>,
        prompt_of_host: Option<&str>,
    ) -> Self {
        let request = &incoming.request;
        let is_host = prompt_of_host.is_some();
        let tools = identify(&request.tools, proxied, is_host);
        let mut history: Vec<Message> = request.messages().cloned().collect();
        let mut prompt = history.pop_if(|last| last.role() == "user");
        let mut system_prompt = request.system_prompt().to_owned();
        // A host puts words of its own before the prompt, as the user's.
        if let Some((given, said)) = prompt_of_host.zip(prompt.as_ref())
            && let Some((before, after)) = said.content().rsplit_once(given.trim())
        {
            let parts = [&*system_prompt]
                .into_iter()
                .chain(history.iter().map(Message::content))
                .chain([before, after]);
            system_prompt =
                Vec::from_iter(parts.map(str::trim).filter(|part| !part.is_empty())).join("\n\n");
            (history, prompt) = (Vec::new(), Some(Message::user(given)));
        }
        recorder.edit(|data| {
            data.history = history.into();
            data.tools = observable(&tools).into();
            data.agent.system_prompt = system_prompt;
        });
        if let Some(message) = prompt {
            recorder.push(EventKind::User { message });
        }
        Self {
            recorder,
            asked: request.clone(),
            settings: settings(incoming),
            tools,
            proxied: proxied.to_vec(),
            is_host,
            phase: ConversationPhase::ModelCall { streamed: incoming.streamed },
            replies: 0,
            new_messages: Vec::new(),
            calls: Vec::new(),
            used_ids: HashSet::new(),
            began: Instant::now(),
            last_active: Instant::now(),
        }
    }

    /// How surely `request` carries this conversation on; `None` if it does not.
    pub(super) fn match_strength(&self, request: &Request) -> Option<u8> {
        let same_start = request.messages.first() == self.asked.messages.first();
        let same_role = request.system_prompt == self.asked.system_prompt;
        let echo = last_reply(request, !self.calls.is_empty()).map(|(_, echo)| echo);
        let fits = match &self.phase {
            ConversationPhase::ModelCall { .. } => false,
            // A retry, or the same conversation with a further word from the agent.
            ConversationPhase::Unanswered(_) => {
                same_role && (goes_on_from(request, &self.asked) || (same_start && echo.is_some()))
            }
            // An empty reply is left out when the agent asks again, since providers refuse it.
            ConversationPhase::Replied(reply)
                if reply.says_nothing() && goes_on_from(request, &self.asked) =>
            {
                true
            }
            ConversationPhase::Replied(reply) if request.messages == self.asked.messages => {
                same_role && reply.finish == Finish::Truncated
            }
            ConversationPhase::Replied(reply) if reply.calls.is_empty() => {
                let added = echo.and_then(|echo| added_to(reply, echo));
                // A request for a title or a summary carries the history too, but has no use for tools.
                let is_aside = request.tools.is_empty() && !self.asked.tools.is_empty();
                added.is_some_and(|added| same_role || (added.is_empty() && !is_aside))
            }
            ConversationPhase::Replied(reply) => {
                let ids =
                    |reply: &Reply| Vec::from_iter(reply.calls.iter().map(|call| call.id.clone()));
                let asked = ids(reply);
                let is_answer =
                    |message: &Arc<Message>| asked.iter().any(|id| answers(message, id));
                self.unrecorded(request).iter().any(is_answer)
                    || (same_role && echo.is_some_and(|echo| ids(echo) == asked))
            }
        };
        fits.then_some(2 * u8::from(same_start) + u8::from(same_role))
    }

    /// Takes the next request in. Gives the calls whose results it brings.
    pub(super) fn go_on(
        &mut self,
        incoming: &IncomingRequest,
        proxied: &[ToolInfo],
    ) -> Vec<AnsweredCall> {
        let request = &incoming.request;
        let said = self.unrecorded(request);
        let (mut results, others): (Vec<_>, Vec<_>) = said
            .iter()
            .map(|message| (**message).clone())
            .partition(|message| message.role() == "tool");
        let mut answered = Vec::new();
        for open in std::mem::take(&mut self.calls) {
            let place = results.iter().position(|message| answers(message, &open.wire_id));
            let Some(Message::Tool(mut result)) = place.map(|place| results.remove(place)) else {
                self.close_unanswered(&open);
                continue;
            };
            result.name = open.call.name.clone();
            result.injected = open.progress == CallStatus::Finished { injected: true };
            if open.progress == CallStatus::Asked {
                self.infer(&open, Some(&result));
            }
            let routes_calls =
                self.tools.iter().any(|tool| tool.routes_calls && tool.name == open.call.name);
            answered.push(AnsweredCall { open, shown: result.clone(), routes_calls });
            self.new_messages.push(Message::Tool(result));
        }
        self.new_messages.extend(results);
        for message in others {
            match (&message, &self.phase) {
                // What a host adds as the user, such as a skill's body, is not the test's.
                (Message::User { .. }, _) if !self.is_host => {
                    self.recorder.push(EventKind::User { message: message.clone() })
                }
                // An agent that calls tools in plain text writes their results into the model's turn.
                (Message::Assistant(echo), ConversationPhase::Replied(reply)) => {
                    let added = added_to(reply, echo).filter(|added| !added.is_empty());
                    self.new_messages
                        .extend(added.map(|text| Message::System { text: text.to_owned() }));
                }
                _ => {}
            }
            self.new_messages.push(message);
        }
        self.notice_changes(incoming, proxied);
        self.asked = request.clone();
        self.phase = ConversationPhase::ModelCall { streamed: incoming.streamed };
        answered
    }

    /// The messages that the record does not have yet, with the echo of the last reply among them.
    fn unrecorded<'r>(&self, request: &'r Request) -> &'r [Arc<Message>] {
        request.messages.strip_prefix(&self.asked.messages[..]).unwrap_or_else(|| {
            // The agent has edited its history, so all that follows the last reply is taken for new.
            let echo = last_reply(request, !self.calls.is_empty());
            &request.messages[echo.map_or(0, |(place, _)| place)..]
        })
    }

    fn notice_changes(&mut self, incoming: &IncomingRequest, proxied: &[ToolInfo]) {
        let request = &incoming.request;
        if request.system_prompt != self.asked.system_prompt && !self.is_host {
            self.recorder.note(format!("the system prompt is now: {}", request.system_prompt));
            self.new_messages.push(Message::System { text: request.system_prompt().to_owned() });
        }
        let settings = settings(incoming);
        if !json::same(&settings, &self.settings) {
            self.new_messages.push(Message::System { text: settings.to_string() });
            self.settings = settings;
        }
        if request.tools != self.asked.tools {
            self.tools = identify(&request.tools, proxied, self.is_host);
            self.proxied = proxied.to_vec();
            self.recorder.push(EventKind::ToolsChanged { tools: observable(&self.tools) });
        }
    }

    /// `number` is the conversation's.
    pub(super) fn give_ids(&self, reply: &mut Reply, number: usize) {
        let earlier = self.asked.messages().filter(|message| message.role() == "assistant").count();
        let step = earlier.max(self.replies as usize) + 1;
        for (call, place) in reply.calls.iter_mut().zip(1..).filter(|(call, _)| call.id.is_empty())
        {
            call.id = format!("call_{number}_{step}_{place}");
        }
    }

    /// Gives a script's or a cassette's calls ids, and the names under which the agent offers their tools.
    pub(super) fn address(&self, reply: &mut Reply, number: usize) {
        self.give_ids(reply, number);
        for call in &mut reply.calls {
            let mut names = self.tools.iter().zip(&*self.asked.tools);
            if self.asked.tools.iter().all(|offered| offered.name != call.name)
                && let Some((_, offered)) = names.find(|(known, _)| known.name == call.name)
            {
                call.name = offered.name.clone();
            }
        }
    }

    pub(super) fn record(
        &mut self,
        mut attempt: Attempt,
        incoming: &IncomingRequest,
        uses_proxy: bool,
    ) {
        self.phase = match &mut attempt.reply {
            None => ConversationPhase::Unanswered(attempt.failure.as_ref().map(|failure| {
                let filtered = failure.body.as_deref().is_some_and(is_filtered);
                let reason = if filtered { StopReason::Refused } else { StopReason::ModelError };
                Stop::new(reason, &failure.message)
            })),
            Some(reply) => {
                let mut as_sent = reply.clone();
                for (place, call) in as_sent.calls.iter_mut().enumerate() {
                    call.id = incoming.id_in_history(call, place);
                }
                let calls = reply.calls.iter_mut().zip(&as_sent.calls);
                self.calls = calls
                    .map(|(call, sent)| self.open_call(call, sent.id.clone(), uses_proxy))
                    .collect();
                self.replies += 1;
                self.new_messages.clear();
                ConversationPhase::Replied(Box::new(as_sent))
            }
        };
        self.recorder.push(EventKind::Model(attempt));
        self.touch();
    }

    fn open_call(&mut self, call: &mut Call, wire_id: String, uses_proxy: bool) -> OpenCall {
        while call.id.is_empty() || !self.used_ids.insert(call.id.clone()) {
            call.id = format!("call_{}_{}", self.used_ids.len() + 1, call.id);
        }
        let offered = self
            .tools
            .iter()
            .zip(&*self.asked.tools)
            .find(|(_, offered)| offered.name == call.name);
        // Claude Code runs a deferred tool that was never loaded.
        let tool = offered.map(|(known, _)| known).or_else(|| meant(&call.name, &self.proxied));
        if let Some(known) = tool {
            call.name = known.name.clone();
        }
        OpenCall {
            wire_id,
            call: call.clone(),
            proxied: uses_proxy && tool.is_some_and(|known| known.server_name != INSIDE),
            progress: CallStatus::Asked,
            carries_calls: tool.is_some_and(|known| known.routes_calls && known.name == EXEC),
            results: Vec::new(),
            carried: 0,
            skill: None,
        }
    }

    pub(super) fn touch(&mut self) {
        self.last_active = Instant::now();
        self.recorder.stop_clock();
    }

    /// How the conversation stands, if the agent leaves it here.
    pub(super) fn end(&self) -> Stop {
        match &self.phase {
            ConversationPhase::Replied(reply) if arrived_empty(reply) => Stop::after_empty_reply(),
            ConversationPhase::Replied(reply)
                if reply.finish == Finish::MalformedCall
                    || holds_unparsed_call(reply, &self.asked) =>
            {
                Stop::new(
                    StopReason::MalformedCalls,
                    "the last reply had a tool call that could not be read",
                )
            }
            ConversationPhase::Replied(reply) => Stop::after(reply).unwrap_or_else(|| {
                let left = self
                    .calls
                    .iter()
                    .find(|open| open.proxied && open.progress == CallStatus::Asked);
                let error = left.map(|open| {
                    format!("the agent left without making the model's call to {}", open.call.name)
                });
                Stop { error, ..Stop::done() }
            }),
            ConversationPhase::Unanswered(Some(stop)) => stop.clone(),
            _ => Stop::new(StopReason::Cancelled, "the agent did not wait for the model's reply"),
        }
    }

    /// Whether the model has had the last word.
    pub(super) fn is_finished(&self) -> bool {
        matches!(&self.phase, ConversationPhase::Replied(reply) if reply.calls.is_empty() && reply.finish != Finish::Truncated)
    }

    pub(super) fn close_calls(&self) {
        for open in &self.calls {
            self.close_unanswered(open);
        }
    }

    /// Frameworks end a run with such a call, whose arguments are the structured answer.
    fn close_unanswered(&self, open: &OpenCall) {
        if open.progress == CallStatus::Asked {
            self.infer(open, None);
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
        let mut output = ToolOutput {
            source: Source::Inferred,
            skill: open.skill.clone(),
            ..ToolOutput::default()
        };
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

fn settings(incoming: &IncomingRequest) -> Value {
    serde_json::json!({"model": incoming.model, "parameters": incoming.parameters})
}

fn answers(message: &Message, call_id: &str) -> bool {
    matches!(message, Message::Tool(result) if result.call_id == call_id)
}

/// Whether `request` has all that `earlier` has, perhaps with more words in its last message.
fn goes_on_from(request: &Request, earlier: &Request) -> bool {
    earlier.messages.split_last().is_some_and(|(last, start)| {
        let in_its_place = request.messages.get(start.len());
        request.messages.starts_with(start)
            && in_its_place.is_some_and(|now| now.content().starts_with(last.content()))
    })
}

/// The last reply in the request, with its place. Asking for one `with_calls` passes over a prefilled answer.
fn last_reply(request: &Request, with_calls: bool) -> Option<(usize, &Reply)> {
    request.messages().enumerate().rev().find_map(|(place, message)| match message {
        Message::Assistant(reply) if !with_calls || !reply.calls.is_empty() => Some((place, reply)),
        _ => None,
    })
}

/// What `echo` says after the words of `reply`; `None` if it does not begin with them.
fn added_to<'e>(reply: &Reply, echo: &'e Reply) -> Option<&'e str> {
    // Agents trim and join a reply's text in their own ways, and keep or drop what was no answer.
    let after = |said: &[&str]| {
        let mut words = said.iter().flat_map(|part| part.split_whitespace());
        words.try_fold(&*echo.text, |rest, word| rest.trim_start().strip_prefix(word))
    };
    let as_sent = reply.raw_text.as_deref().unwrap_or(&reply.text);
    after(&[&reply.commentary, as_sent]).or_else(|| after(&[&reply.text])).map(str::trim)
}

/// Some agents end on a turn with nothing in it, which costs the few tokens of its markers.
fn arrived_empty(reply: &Reply) -> bool {
    const TOKENS_OF_NOTHING: u64 = 5;
    let written = reply.usage.map_or(0, |usage| usage.output.saturating_sub(usage.reasoning));
    reply.finish == Finish::Complete && reply.says_nothing() && written > TOKENS_OF_NOTHING
}
