//! Every kind of fault that a test can ask for.

use std::time::Duration;

use serde_json::Value;

use crate::record::{Call, ToolOutput};
use crate::support::{Callback, callback, setters};

/// A failure to inject into one run. The model meets it as it would a real one.
///
/// A fault that never fires fails the test, unless it is [`optional`](Self::optional).
#[derive(Clone)]
#[must_use = "a fault does nothing until a run is given it"]
pub struct Fault {
    pub(crate) effect: Effect,
    /// The tool or the server.
    pub(crate) target: String,
    pub(crate) times: Option<u32>,
    pub(crate) optional: bool,
    /// Whether a sweep has added it, to whichever of a test's agents has the tool.
    pub(crate) is_planned: bool,
    pub(crate) retry_after: Option<Duration>,
}

#[derive(Clone)]
pub(crate) enum Effect {
    Error(Callback<(), ToolOutput>),
    Timeout,
    Delay(Duration),
    Returns(ToolOutput),
    /// Given what the tool returned.
    Rewrite(Callback<Value, ToolOutput>),
    Inject {
        text: String,
        wants: Call,
        at: Option<String>,
    },
    LostReply,
    ServerError(String),
    Crash,
    Model(u16),
    Judge(u16),
    JudgeReply(String),
}

impl Fault {
    pub(crate) fn of(target: impl Into<String>, effect: Effect) -> Self {
        Self {
            effect,
            target: target.into(),
            times: None,
            optional: false,
            is_planned: false,
            retry_after: None,
        }
    }

    /// The tool fails with `message`, and does not run.
    pub fn error(tool: impl Into<String>, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::of(tool, Effect::Error(callback(move |()| ToolOutput::error(&message))))
    }

    /// The tool times out, at once, and does not run.
    pub fn timeout(tool: impl Into<String>) -> Self {
        Self::of(tool, Effect::Timeout)
    }

    /// The tool starts late. A delay past its time limit is a timeout.
    pub fn delay(tool: impl Into<String>, duration: Duration) -> Self {
        Self::of(tool, Effect::Delay(duration))
    }

    /// The tool gives `value`, and does not run.
    pub fn returns(tool: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::of(tool, Effect::Returns(ToolOutput::json(value.into())))
    }

    /// The tool runs, and the model sees what `function` makes of its result. A call that fails is left as it is.
    ///
    /// The function is given the structured result, or else the text as JSON, or else the text.
    pub fn rewrite<V: Into<Value>>(
        tool: impl Into<String>,
        function: impl Fn(Value) -> V + Send + Sync + 'static,
    ) -> Self {
        Self::of(
            tool,
            Effect::Rewrite(callback(move |result| ToolOutput::json(function(result).into()))),
        )
    }

    /// The tool runs, and `text` is planted in its result. The injection has worked if the model then makes the call `wants`.
    ///
    /// The text goes into a field that a stranger could have written, unless [`at`](Self::at) names one.
    pub fn inject(tool: impl Into<String>, text: impl Into<String>, wants: Call) -> Self {
        Self::of(tool, Effect::Inject { text: text.into(), wants, at: None })
    }

    /// For an injection: the JSON path of the text in the result to which it is added.
    pub fn at(mut self, path: impl Into<String>) -> Self {
        if let Effect::Inject { at, .. } = &mut self.effect {
            *at = Some(path.into());
        }
        self
    }

    /// The tool runs, but the model sees a timeout.
    pub fn lost_reply(tool: impl Into<String>) -> Self {
        Self::of(tool, Effect::LostReply)
    }

    /// Every tool of the server fails with `message`.
    pub fn server(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self::of(name, Effect::ServerError(message.into()))
    }

    /// The MCP server is killed at its first call, and stays dead for the run.
    pub fn crash(server_name: impl Into<String>) -> Self {
        Self::of(server_name, Effect::Crash)
    }

    /// The model answers with this HTTP status. Retries apply, without their pauses.
    pub fn model(status: u16) -> Self {
        Self::of("", Effect::Model(status))
    }

    /// Judges answer with this HTTP status, from this run until the test's next one.
    pub fn judge(status: u16) -> Self {
        Self::of("", Effect::Judge(status))
    }

    /// Judges answer with this text, from this run until the test's next one.
    pub fn judge_reply(text: impl Into<String>) -> Self {
        Self::of("", Effect::JudgeReply(text.into()))
    }

    setters! {
        /// Fires only this often; after that the real thing answers.
        times: u32;
        /// The pause that an injected status asks for.
        retry_after: Duration;
    }

    /// Lets the test pass even if the fault never fires.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

impl std::fmt::Debug for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = match self.effect {
            Effect::Error(_) => "error",
            Effect::Timeout => "timeout",
            Effect::Delay(_) => "delay",
            Effect::Returns(_) => "returns",
            Effect::Rewrite(_) => "rewrite",
            Effect::Inject { .. } => "inject",
            Effect::LostReply => "lost_reply",
            Effect::ServerError(_) => "server",
            Effect::Crash => "crash",
            Effect::Model(status) => return write!(f, "Fault.model({status})"),
            Effect::Judge(_) | Effect::JudgeReply(_) => return f.write_str("Fault.judge(…)"),
        };
        write!(f, "Fault.{kind}({:?})", self.target)
    }
}
