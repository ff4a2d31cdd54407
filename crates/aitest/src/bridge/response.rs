//! Everything that the engine can tell a front end.

use serde::Serialize;
use serde_json::Value;

use super::files::ConfigView;
use super::handle::Ref;
use super::view::{RequestView, RunView};
use crate::ErrorKind;
use crate::gateway::GatewayAddress;
use crate::judge::{AssertionResult, InstructionSuggestion, ScoreResult};
use crate::lab::Findings;
use crate::prompt::{Prompt, Skill};
use crate::record::summary::CallView;
use crate::record::{Assertion, Elicitation, ToolCall};
use crate::report::Published;
use crate::results::Outcome;
use crate::run::FinishedCall;

/// The number that a front end gave one of a job's functions.
pub(super) type FunctionId = u64;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(super) enum Response<'a> {
    /// Any request can get this. `run` is the run up to the error.
    Error {
        kind: ErrorKind,
        message: String,
        run: Option<Ref>,
    },
    Done {},
    Handle(Ref),
    Flag(bool),
    Number(usize),
    Share(f64),
    Text(String),
    Texts(Vec<String>),
    /// `count` includes a waiting call. `places` are those among the finished calls.
    Calls {
        count: usize,
        places: Vec<usize>,
        weak_checks: Vec<String>,
    },
    Answer {
        holds: bool,
        weak_checks: Vec<String>,
    },
    /// `assertions` are all that have been made on the last run.
    Checked {
        failure: Option<String>,
        assertions: Vec<Assertion>,
        weak_checks: Vec<String>,
    },
    Findings(Findings),
    Messages(Vec<Value>),
    /// Why a check failed; null if it held.
    Failure(Option<String>),
    /// A line to show, if one is due.
    Progress(Option<String>),
    /// The front end owns `socket`, which gets a byte whenever there may be an event. It is -1 if it gave a waker.
    Job {
        job: Ref,
        socket: i64,
    },
    Event(Option<Event>),
    Closed {
        record: String,
        warnings: Vec<String>,
        /// Whether to drop the record and run the test again, as a refresh may ask of one that `can_rerun`.
        rerun: bool,
    },
    Published(Published),
    Properties(Vec<(String, String)>),
    ScriptLog {
        consumed: usize,
        requests: Vec<RequestView>,
    },
    SeriesVerdict {
        record: String,
        outcome: Outcome,
        known_failure: Option<String>,
        message: String,
        warnings: Vec<String>,
    },
    /// The run of each trial that began one, and the trials whose verdict is up to the check.
    TrialRuns {
        runs: Vec<Option<Ref>>,
        ungraded: Vec<usize>,
    },
    Tally {
        passed: usize,
        failed: usize,
        errors: usize,
    },
    Rate {
        rate: f64,
        interval: (f64, f64),
    },
    Run(Box<RunView<'a>>),
    Assertions(Vec<Assertion>),
    Prompt(Prompt),
    Prompts(Vec<Prompt>),
    Skill(Skill),
    Servers(ConfigView),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    /// The front end calls the function, and sends `answer` with the ticket.
    Callback {
        ticket: u64,
        function: FunctionId,
        argument: Argument,
    },
    /// Nobody waits for this callback any more.
    Abandoned {
        ticket: u64,
    },
    /// `conversation` is the one that the run has joined.
    RunEnded {
        run: Ref,
        conversation: Option<usize>,
    },
    SimulationEnded {
        ended: crate::ConversationEnd,
        runs: Vec<Ref>,
    },
    TrialsEnded {
        trials: Ref,
    },
    Judged(Judgement),
    Called(
        #[serde(serialize_with = "as_view")]
        #[cfg_attr(test, schemars(with = "CallView"))]
        Box<ToolCall>,
    ),
}

/// What a front end's function is called with.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(super) enum Argument {
    /// For a line of a verbose run or of progress.
    Line(String),
    /// The prompt, for an observer.
    Started(String),
    /// For an observer.
    FinishedCall(FinishedCall),
    /// For a step of a script.
    Request(RequestView),
    /// For a tool.
    Arguments(Value),
    /// For a fault that rewrites a result.
    Result(Value),
    /// For a policy.
    Call(
        #[serde(serialize_with = "as_view")]
        #[cfg_attr(test, schemars(with = "CallView"))]
        Box<ToolCall>,
    ),
    Elicitation(Elicitation),
    /// The page of an authorization server that a person would open.
    AuthorizationUrl(String),
    /// For the code that is the agent. The gateway stays open until that answers.
    Gateway(GatewayAddress),
    /// For the function that makes a fault's error.
    Nothing {},
}

fn as_view<S: serde::Serializer>(call: &ToolCall, to: S) -> Result<S::Ok, S::Error> {
    CallView::from(call).serialize(to)
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(super) enum Judgement {
    Verdict(AssertionResult),
    Rating(f64),
    Scores(ScoreResult),
    Suggestion(InstructionSuggestion),
}
