//! The record of a run, and its views. Nothing here does I/O.

mod call;
mod event;
mod message;
mod openai;
mod recorder;
mod run;
pub(crate) mod store;
#[cfg(feature = "cli")]
pub(crate) mod summary;
mod tool;
mod transcript;
mod usage;
mod wording;

pub use call::ToolCall;
pub(crate) use event::{Attempt, Event, EventKind, Failure};
pub use event::{ClarificationLevel, Decision, Source, StopReason};
pub use message::{Call, Message, Reply, ToolResult, call};
pub(crate) use message::{Finish, Native, unanswered};
pub(crate) use openai::{chat_call, chat_text};
pub(crate) use recorder::{Listener, Recorder};
pub(crate) use run::{AgentInfo, Files, Origin, ProgramOutput, RunData, SkillInfo};
pub use run::{Assertion, Elicitation, RateLimitStats, Run, Turn};
pub(crate) use tool::Content;
pub use tool::{ErrorCode, Image, ToolInfo, ToolOutput};
pub(crate) use transcript::{event_line, whole_call};
pub use usage::Usage;
pub(crate) use wording::{DEFAULT_MODEL, Wording};
