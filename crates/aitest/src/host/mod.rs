//! The coding agents that can run a test's loop. Each has its facts in a file of its own.

mod claude_code;
mod codex;
mod facts;
mod gemini_cli;
mod home;
mod hosted_loop;
mod opencode;

pub(crate) use hosted_loop::start;
#[cfg(feature = "cli")]
pub(crate) use {facts::Shown, hosted_loop::HOSTS};
