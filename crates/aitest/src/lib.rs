//! Tests for AI agents and the tools they use. Give an agent a prompt and the real tools, then check
//! what it did.
//!
//! ```no_run
//! use aitest::{Agent, Lab, McpServer, Provider, json};
//!
//! #[aitest::test]
//! async fn stores_a_greeting(lab: &Lab) -> aitest::Result<()> {
//!     let agent = Agent::new(Provider::new("openai/gpt-6.1-terra")).server(McpServer::stdio(["aitest", "serve", "kv"]));
//!     let run = lab.run(&agent, "Store 'hello' under 'greeting'").await?;
//!     run.expect().called_with("set", json!({"key": "greeting"})).no_errors();
//!     Ok(())
//! }
//! ```
//!
//! Start at [`Lab`], [`Agent`], [`Run`] and [`Expect`]. `AITEST_MODE=record` keeps the model's replies,
//! and `AITEST_MODE=replay` then runs the test with no key and no cost, while the tools still run.

mod agent;
#[cfg(feature = "bridge")]
#[doc(hidden)]
pub mod bridge;
mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod demo;
#[cfg(feature = "cli")]
mod experiment;
mod fault;
#[cfg(feature = "gateway")]
mod gateway;
mod harness;
#[cfg(feature = "gateway")]
mod host;
mod judge;
mod lab;
#[cfg(feature = "cli")]
mod lint;
#[cfg(feature = "cli")]
mod migrate;
mod model;
mod opaque;
mod prompt;
mod record;
mod replay;
#[cfg(feature = "cli")]
mod report;
mod results;
mod run;
mod settings;
mod simulation;
mod stats;
mod support;
mod tools;
mod wire;
#[cfg(feature = "cli")]
mod writer;

pub use agent::{Agent, AnyServer, Budget, ClarificationDetection, Host, Policy};
pub use aitest_macros::test;
pub use check::{Expect, ExpectedCall, Limits, Matcher};
pub use fault::Fault;
#[cfg(feature = "gateway")]
pub use gateway::{Gateway, Program};
pub use judge::{
    AssertionResult, ConversationEnd, InstructionSuggestion, Rubric, ScoreResult, ScoringDimension,
    Subject, Thresholds, User, assert_score,
};
#[cfg(feature = "gateway")]
pub use lab::AttachPlan;
pub use lab::{Conversation, Judge, Lab, RunPlan, Trials, TrialsPlan};
pub use model::{AnyModel, Api, Model, Provider, Script, ScriptLog, Step};
pub use prompt::{
    Prompt, Skill, SkillMetadata, load_prompt, load_prompts, load_skill, load_system_prompts,
};
pub use record::{
    Assertion, Call, ClarificationLevel, Decision, Elicitation, ErrorCode, HostInfo, Image,
    Injection, InjectionOutcome, Message, RateLimitStats, Reply, Request, Run, Source, StopReason,
    ToolCall, ToolInfo, ToolOutput, ToolResult, Turn, Usage, call,
};
pub use run::UserPrompt;
/// Arguments and results are JSON, so these two come along.
pub use serde_json::{Value, json};
pub use settings::{Drift, LabOptions, Mode, Variant};
pub use simulation::SimulationPlan;
pub use support::BoxFuture;
pub use support::error::{Error, ErrorKind, Result};
pub use tools::{
    CallContext, CliServer, Instructions, McpServer, OAuth, Replay, Scope, ServerPrompt, Shell,
    Tool, Toolbox, Wait,
};

/// For the attribute and the program. Not a part of the interface.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "cli")]
    pub use crate::cli::main;
    pub use crate::harness::{TestResult, run_test};
    pub use crate::lab::Verdict;
}

/// Compiles the Rust examples of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/reference/agents.md")]
    mod agents {}
    #[doc = include_str!("../../../docs/reference/checks.md")]
    mod checks {}
    #[doc = include_str!("../../../docs/reference/control.md")]
    mod control {}
    #[doc = include_str!("../../../docs/reference/cost.md")]
    mod cost {}
    #[cfg(feature = "gateway")]
    #[doc = include_str!("../../../docs/reference/gateway.md")]
    mod gateway {}
    #[cfg(feature = "gateway")]
    #[doc = include_str!("../../../docs/hosts.md")]
    mod hosts {}
    #[doc = include_str!("../../../docs/reference/judges.md")]
    mod judges {}
    #[doc = include_str!("../../../docs/reference/prompts.md")]
    mod prompts {}
    #[doc = include_str!("../../../docs/reference/providers.md")]
    mod providers {}
    #[doc = include_str!("../../../docs/reference/replay.md")]
    mod replay {}
    #[doc = include_str!("../../../docs/reference/rust.md")]
    mod rust {}
    #[doc = include_str!("../../../docs/reference/servers.md")]
    mod servers {}
    #[doc = include_str!("../../../docs/reference/tools.md")]
    mod tools {}
    #[doc = include_str!("../../../docs/reference/trials.md")]
    mod trials {}
    #[doc = include_str!("../../../docs/reference/whole-server.md")]
    mod whole_server {}
}
