//! The record of a run, and its views. Nothing here does I/O.

mod attempt;
mod audit;
mod call;
#[cfg(feature = "cli")]
mod compact;
mod decision;
mod details;
mod history;
mod injection;
mod message;
mod openai;
mod outcome;
mod recorder;
mod request;
mod resources_and_skills;
mod run;
mod source;
mod stop_reason;
pub(crate) mod store;
#[cfg(feature = "cli")]
pub(crate) mod summary;
mod tool;
mod transcript;
mod usage;
mod views;
mod wording;

pub(crate) use attempt::{Attempt, Failure};
pub(crate) use audit::{Audit, Seen, Unawaited};
pub use call::ToolCall;
#[cfg(feature = "cli")]
pub(crate) use compact::Compactor;
pub use decision::{ClarificationLevel, Decision};
#[cfg(feature = "gateway")]
pub(crate) use details::HostChange;
pub(crate) use details::PlainAgent;
pub(crate) use details::PlantedText;
pub(crate) use details::{
    AgentInfo, Files, ForExperiment, ProgramOutput, SamplingRequest, SkillInfo, VariantInfo,
};
pub use details::{Assertion, Elicitation, HostInfo};
pub(crate) use history::History;
pub use injection::{Injection, InjectionOutcome};
pub use message::{Call, Message, Reply, ToolResult, call};
pub(crate) use message::{Finish, Native, unanswered};
pub(crate) use openai::{chat_call, chat_text};
pub(crate) use recorder::{Listener, Recorder};
pub use request::Request;
pub(crate) use resources_and_skills::{LOAD_SKILL, READ_RESOURCE, SKILLS_SERVER, reads_resources};
#[cfg(test)]
pub(crate) use run::Event;
pub use run::Run;
pub(crate) use run::{EventKind, Origin, RunData};
pub use source::Source;
pub use stop_reason::StopReason;
#[cfg(feature = "cli")]
pub(crate) use summary::Summary;
#[cfg(feature = "gateway")]
pub(crate) use tool::INSIDE;
pub(crate) use tool::{Content, EMPTY_DATA};
pub use tool::{ErrorCode, Image, ToolInfo, ToolOutput};
pub(crate) use transcript::{DIFF_LEGEND, event_line, whole_call};
pub use usage::Usage;
pub use views::{RateLimitStats, Turn};
pub(crate) use wording::{DEFAULT_MODEL, Wording};
