//! The end of a run, with its reason.

use super::config::Agent;
use crate::record::{Finish, Reply, StopReason};
use crate::support::text;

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

    /// The stop that this reply causes; `None` if the loop should go on.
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
            Finish::Complete if reply.empty => Some(Self::after_empty_reply()),
            Finish::Complete if reply.calls.is_empty() => Some(Self::done()),
            Finish::Complete | Finish::Paused | Finish::MalformedCall => None,
        }
    }

    pub(crate) fn after_empty_reply() -> Self {
        Self::new(
            StopReason::MalformedCalls,
            "the model wrote a reply, but it arrived empty, with no answer and no tool call. \
             Some hosts drop a call to a tool that does not exist.",
        )
    }

    pub(crate) fn out_of_turns(agent: &Agent) -> Self {
        let replies = text::count(agent.max_turns as usize, "reply");
        Self::new(
            StopReason::MaxTurns,
            format!("the agent had not finished after {replies} (max_turns)"),
        )
    }
}
