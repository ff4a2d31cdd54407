//! Tells an agent's conversations apart, and makes one record of them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use super::tools::shown_as;
use super::tracked::{
    AnsweredCall, CallStatus, ConversationPhase, OpenCall, ServerResult, TrackedConversation,
};
use crate::agent::Stop;
use crate::record::{
    AgentInfo, Attempt, Call, Message, Recorder, Reply, Request, RunData, ToolInfo, ToolResult,
};
use crate::support::json;
use crate::wire::{IncomingRequest, ServedFormat};

pub(crate) struct Conversations<'a> {
    /// The run's own recorder. Each conversation is its child until the end shows which one is the agent's own.
    root: &'a Recorder,
    threads: Vec<TrackedConversation>,
    /// The conversation up to each response, for agents that leave it to the provider to keep that.
    responses: HashMap<String, Request>,
    /// Until the agent has come to the proxy, a tool with the name of a proxied one may be its own.
    pub(crate) uses_proxy: bool,
    prompt_of_host: Option<&'a str>,
}

/// A request, placed in its conversation.
pub(crate) struct ConversationStep {
    pub(crate) thread: usize,
    pub(crate) opens: bool,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) replies: u32,
    /// What the agent has said since the last reply, results in the order of their calls.
    pub(crate) new_messages: Vec<Message>,
    pub(super) answered: Vec<AnsweredCall>,
    /// The tools of the request, as the record knows them.
    pub(super) tools: Vec<ToolInfo>,
}

impl<'a> Conversations<'a> {
    pub(crate) fn new(root: &'a Recorder, prompt_of_host: Option<&'a str>) -> Self {
        Self {
            root,
            threads: Vec::new(),
            responses: HashMap::new(),
            uses_proxy: false,
            prompt_of_host,
        }
    }

    /// The response that `incoming` goes on from, if it is none of ours.
    pub(crate) fn unknown_previous<'q>(&self, incoming: &'q IncomingRequest) -> Option<&'q str> {
        incoming.previous.as_deref().filter(|id| !self.responses.contains_key(*id))
    }

    /// Completes `incoming` with the messages that it only refers to, and finds its conversation.
    pub(crate) fn receive(
        &mut self,
        incoming: &mut IncomingRequest,
        proxied: &[ToolInfo],
    ) -> ConversationStep {
        let request = &mut incoming.request;
        if let Some(earlier) = incoming.previous.as_ref().and_then(|id| self.responses.get(id)) {
            request.messages.splice(..0, earlier.messages.iter().cloned());
            if request.system_prompt.is_empty() {
                request.system_prompt = earlier.system_prompt.clone();
            }
        }
        name_results(request);
        let candidates = self.threads.iter().enumerate().filter_map(|(place, thread)| {
            Some((thread.match_strength(request)?, thread.last_active, place))
        });
        let found = candidates.max().map(|(.., place)| place);
        let answered = match found {
            Some(place) => self.threads[place].go_on(incoming, proxied),
            None => {
                let own = self.root.edit(|data| data.agent.clone());
                let name =
                    if self.threads.is_empty() { own.name } else { title(self.threads.len()) };
                let agent = AgentInfo {
                    name,
                    model: own.model,
                    fingerprint: own.fingerprint,
                    ..AgentInfo::default()
                };
                let recorder = self.root.start_child(RunData { agent, ..RunData::default() });
                self.threads.push(TrackedConversation::open(
                    incoming,
                    proxied,
                    recorder,
                    self.prompt_of_host,
                ));
                Vec::new()
            }
        };
        let thread = found.unwrap_or(self.threads.len() - 1);
        let TrackedConversation { recorder, replies, new_messages, tools, .. } =
            &self.threads[thread];
        ConversationStep {
            thread,
            opens: found.is_none(),
            recorder: recorder.clone(),
            replies: *replies,
            new_messages: new_messages.clone(),
            answered,
            tools: tools.clone(),
        }
    }

    /// Readies a script's or a cassette's reply for the agent.
    pub(crate) fn address(&self, thread: usize, reply: &mut Reply) {
        self.threads[thread].address(reply, thread + 1);
    }

    /// `None` for a request whose answer the agent did not wait for.
    pub(crate) fn record(
        &mut self,
        thread: usize,
        attempt: Option<Attempt>,
        incoming: &IncomingRequest,
    ) {
        let (number, thread) = (thread + 1, &mut self.threads[thread]);
        match attempt {
            Some(mut attempt) => {
                // Gemini sends none, and a replay would give these.
                if let (ServedFormat::Gemini, Some(reply)) =
                    (incoming.raw.format, &mut attempt.reply)
                {
                    thread.give_ids(reply, number);
                }
                thread.record(attempt, incoming, self.uses_proxy);
            }
            None => thread.phase = ConversationPhase::Unanswered(None),
        }
    }

    pub(super) fn open_calls(&mut self, thread: usize) -> &mut [OpenCall] {
        &mut self.threads[thread].calls
    }

    /// For a reply that the gateway has put before a script's own.
    pub(super) fn uncount_reply(&mut self, thread: usize) {
        self.threads[thread].replies -= 1;
    }

    pub(crate) fn keep_response(&mut self, id: String, request: &Request, reply: &Reply) {
        let mut whole = request.clone();
        whole.messages.push(Arc::new(Message::Assistant(reply.clone())));
        self.responses.insert(id, whole);
    }

    pub(crate) fn is_streaming(&self) -> bool {
        self.threads
            .iter()
            .any(|thread| matches!(thread.phase, ConversationPhase::ModelCall { streamed: true }))
    }

    /// Finds the model's call that a proxied one carries out. Gives its conversation, recorder and id.
    pub(crate) fn claim(&mut self, proxied: &Call) -> Option<(usize, Arc<Recorder>, String)> {
        self.uses_proxy = true;
        let arguments = proxied.arguments.clone().into();
        let open = self.threads.iter_mut().enumerate().flat_map(
            |(place, TrackedConversation { calls, recorder, .. })| {
                let recorder = &*recorder;
                calls.iter_mut().map(move |open| (place, recorder, open))
            },
        );
        let candidates = open.filter(|(.., open)| {
            open.progress == CallStatus::Asked
                && (open.call.name == proxied.name || open.carries_calls)
        });
        // An agent may fill in defaults or drop nulls on the way.
        let (place, recorder, open) = candidates.min_by_key(|(.., open)| {
            (open.carries_calls, !json::same(&open.call.arguments.clone().into(), &arguments))
        })?;
        if open.carries_calls {
            open.carried += 1;
            return Some((place, recorder.clone(), format!("{}/{}", open.call.id, open.carried)));
        }
        open.progress = CallStatus::Claimed;
        Some((place, recorder.clone(), open.call.id.clone()))
    }

    /// Of the proxy's calls that come before `id` in its reply: whether one is running, and whether one is yet to come.
    pub(crate) fn ahead_of(&self, thread: usize, id: &str) -> (bool, bool) {
        let calls = &self.threads[thread].calls;
        let earlier = &calls[..calls.iter().position(|open| open.call.id == id).unwrap_or(0)];
        let any = |progress| {
            earlier.iter().any(|open: &OpenCall| open.proxied && open.progress == progress)
        };
        (any(CallStatus::Claimed), any(CallStatus::Asked))
    }

    pub(super) fn finish_call(&mut self, thread: usize, finished: ServerResult) {
        let (thread, id) = (&mut self.threads[thread], &finished.result.call_id);
        let carrier = id.rsplit_once('/').map(|(carrier, _)| carrier);
        if let Some(open) = thread
            .calls
            .iter_mut()
            .find(|open| open.call.id == *id || carrier == Some(&open.call.id))
        {
            if !open.carries_calls {
                open.progress = CallStatus::Finished { injected: finished.result.injected };
            }
            open.results.push(finished);
        }
        thread.touch();
    }

    /// Puts the agent's own conversation into the run, and the others below it. `stopped` is what cut
    /// them short, if anything did. Gives the end of the own one; `None` if there was no conversation.
    pub(crate) fn settle(&mut self, stopped: Option<&Stop>) -> Option<Stop> {
        let threads = std::mem::take(&mut self.threads);
        if stopped.is_none() {
            threads.iter().for_each(TrackedConversation::close_calls);
        }
        let role = |thread: &TrackedConversation| {
            thread.recorder.edit(|data| (data.agent.system_prompt.clone(), data.tools.clone()))
        };
        // A request without tools that comes first is more often for a title or a route than the work itself.
        let first = threads.iter().position(|thread| !role(thread).1.is_empty()).unwrap_or(0);
        let mut latest = threads.get(first)?;
        let (own_role, mut others) = (role(latest), Vec::new());
        self.adopt(latest, &threads);
        for (place, thread) in threads.iter().enumerate().filter(|(place, _)| *place != first) {
            let (prompt, tools) = role(thread);
            // A system prompt may hold the time, so it decides only where there are no tools to go by.
            let same_agent = tools == own_role.1 && (prompt == own_role.0 || !tools.is_empty());
            if place > first && thread.began >= latest.last_active && same_agent {
                self.root.absorb(&thread.recorder);
                latest = thread;
            } else {
                others.push(thread);
            }
        }
        for (place, thread) in others.into_iter().enumerate() {
            thread
                .recorder
                .edit(|data| (data.agent.name, data.inferred) = (title(place + 1), true));
            let end =
                stopped.filter(|_| !thread.is_finished()).cloned().unwrap_or_else(|| thread.end());
            self.root.end_child(&thread.recorder, end.reason, end.error);
        }
        Some(latest.end())
    }

    fn adopt(&self, own: &TrackedConversation, all: &[TrackedConversation]) {
        let tools_of =
            |thread: &TrackedConversation| thread.recorder.edit(|data| data.tools.to_vec());
        let offered: Vec<ToolInfo> = all.iter().flat_map(tools_of).collect();
        let (history, agent) =
            own.recorder.edit(|data| (std::mem::take(&mut data.history), data.agent.clone()));
        let mut tools = tools_of(own);
        self.root.edit(|data| {
            // A tool that only another conversation had is that one's, so that a check on it here is refused.
            let rest = data.tools.iter().filter(|proxied| {
                !offered.iter().any(|tool| tool.original.as_deref().unwrap_or(tool) == *proxied)
            });
            // Of the rest, a host has shown at most the names, and only if it has a way to find them.
            if self.prompt_of_host.is_none() {
                tools.extend(rest.cloned());
            } else if tools.iter().any(|tool| tool.routes_calls) {
                tools.extend(rest.map(|tool| shown_as(tool, "", json!({}))));
            }
            data.tools = tools.into();
            data.history = history;
            data.agent.system_prompt = agent.system_prompt;
            data.agent.model = agent.model;
        });
        self.root.absorb(&own.recorder);
    }
}

fn title(place: usize) -> String {
    format!("conversation {}", place + 1)
}

/// The formats name a result's call by its id alone.
fn name_results(request: &mut Request) {
    let mut calls = Vec::new();
    for message in &mut request.messages {
        match &**message {
            Message::Assistant(reply) => calls.clone_from(&reply.calls),
            Message::Tool(ToolResult { call_id, name, .. }) if name.is_empty() => {
                let call = calls.iter().find(|call| call.id == *call_id);
                if let (Some(call), Message::Tool(result)) = (call, Arc::make_mut(message)) {
                    result.name = call.name.clone();
                }
            }
            _ => {}
        }
    }
}
